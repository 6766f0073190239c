//! Waiting for async queues, and sharing them with CUDA.

use std::ffi::c_int;

use super::{ASYNC_NOVAL, ASYNC_SYNC, current, debug, meet, when};
use crate::{
    abi::gomp::{Arguments, outcome::sure},
    device::Queue,
    runtime::offload::{Accelerator, Construct, When},
};

/// Makes `waiter` wait for one queue, or for all.
pub fn wait(waiter: c_int, awaited: Option<c_int>) {
    meet(Construct::Routine, || wait_for(waiter, awaited));
}

fn wait_for(waiter: c_int, awaited: Option<c_int>) {
    let waiter = when(waiter);
    if let Some(on) = current().filter(|_| awaited.map(when) != Some(When::Now)) {
        sure(on.wait(waiter, awaited));
    }
}

pub fn test(awaited: Option<c_int>) -> bool {
    meet(Construct::Routine, || {
        let on = current().filter(|_| awaited.map(when) != Some(When::Now));
        on.is_none_or(|on| sure(on.test(awaited)))
    })
}

/// Does a `wait` clause, in which no number stands for all queues.
///
/// # Safety
///
/// There must be `count` more arguments.
pub unsafe fn wait_clause(
    on: Option<&Accelerator>,
    waiter: When,
    count: usize,
    arguments: &mut Arguments,
) {
    for _ in 0..count {
        // SAFETY: our caller's promise.
        let awaited = unsafe { arguments.next() } as c_int;
        if let Some(on) = on
            && let When::Queued(number) = when(awaited)
        {
            sure(on.wait(waiter, Some(number).filter(|&number| number != ASYNC_NOVAL)));
        }
    }
}

variadic_entry_points! {
    fn GOACC_wait(arguments) {
        meet(Construct::Wait, || match [arguments.next() as c_int, arguments.next() as c_int] {
            [waiter, 0] => wait_for(waiter, None),
            [waiter, count] => wait_clause(current().as_deref(), when(waiter), count as usize, &mut arguments),
        });
    }
}

entry_points! {
    fn acc_wait(awaited: c_int) {
        wait(ASYNC_SYNC, Some(awaited));
    }

    fn acc_wait_all() {
        wait(ASYNC_SYNC, None);
    }

    fn acc_wait_async(awaited: c_int, waiter: c_int) {
        wait(waiter, Some(awaited));
    }

    fn acc_wait_all_async(waiter: c_int) {
        wait(waiter, None);
    }

    fn acc_async_test(awaited: c_int) -> c_int {
        test(Some(awaited)).into()
    }

    fn acc_async_test_all() -> c_int {
        test(None).into()
    }

    fn acc_get_cuda_stream(number: c_int) -> u64 {
        let queue = super::devices::open_accelerator().and_then(|on| on.native_queue(number));
        queue.map_or(0, |queue| queue.0)
    }

    fn acc_set_cuda_stream(number: c_int, stream: u64) -> c_int {
        if number == ASYNC_SYNC {
            debug(format_args!("Refusing request to set CUDA stream associated with \"acc_async_sync\""));
        }
        if number < ASYNC_NOVAL || stream == 0 {
            return 0;
        }
        let adopt = |on: &Accelerator| sure(on.adopt_queue(number, Queue(stream)).map(|()| 1));
        meet(Construct::Routine, || current().as_deref().map_or(-1, adopt))
    }
}

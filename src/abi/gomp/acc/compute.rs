//! The `parallel`, `kernels` and `serial` constructs. A gang is a block, a worker is a row of it,
//! and a vector lane is a thread.

use std::{env, ffi::c_int, sync::LazyLock};

use super::{ASYNC_SYNC, current_for, debug, directives, meet, on_host, queues::wait_clause, when};
use crate::{
    abi::gomp::{Arguments, image, maps::Maps, outcome::sure},
    runtime::{
        fatal,
        offload::{Accelerator, Construct, LoadedKernel, Model, When, acc},
    },
};

type Body = unsafe extern "C" fn(*mut u64);

const WARP: u32 = 32;
/// A worker with more than a warp of lanes needs one of a block's 16 barriers, and the block one.
const MOST_WIDE_WORKERS: u32 = 15;

/// `GOMP_OPENACC_DIM`: the gangs and workers for kernels that leave them open, as in `64:8`.
static USUAL_SHAPE: LazyLock<[u32; 2]> = LazyLock::new(|| {
    let text = env::var("GOMP_OPENACC_DIM").unwrap_or_default();
    let mut numbers = text
        .split(':')
        .map(|number| number.trim().parse().unwrap_or(0));
    [(); 2].map(|()| numbers.next().unwrap_or(0))
});

/// Settles the gangs, workers and vector length. What the kernel was compiled for comes first.
fn shape(
    on: &Accelerator,
    LoadedKernel { entry, kernel }: LoadedKernel,
    asked: [u32; 3],
) -> [u32; 3] {
    let given = |axis: usize| {
        let usual = USUAL_SHAPE.get(axis).copied().unwrap_or(0);
        [entry.shape[axis], asked[axis], usual]
            .into_iter()
            .find(|&n| n > 0)
    };
    let lanes = given(2).unwrap_or(WARP);
    let most = kernel.max_threads / lanes;
    let most = if lanes > WARP {
        most.min(MOST_WIDE_WORKERS)
    } else {
        most
    };
    let workers = given(1).unwrap_or(most.max(1));
    if workers > most {
        let short = if workers <= kernel.max_threads / lanes {
            "barrier resources"
        } else {
            "resources"
        };
        fatal(format_args!(
            "The Nvidia accelerator has insufficient {short} for `{}` with num_workers({workers}) and vector_length({lanes}); at that length it allows {most} workers",
            entry.name
        ));
    }
    // Two waves, so that uneven gangs even out.
    let gangs = given(0).unwrap_or_else(|| 2 * sure(on.capacity(kernel, workers * lanes)));
    [gangs, workers, lanes]
}

/// Reads the tagged list that ends a launch's arguments, and does its waits.
///
/// # Safety
///
/// `arguments` must be at that list.
unsafe fn launch_options(on: Option<&Accelerator>, arguments: &mut Arguments) -> ([u32; 3], When) {
    const IN_NEXT_ARGUMENT: u32 = 0xffff;
    let (mut asked, mut queue) = ([0; 3], when(ASYNC_SYNC));
    // SAFETY: each tag says how many arguments follow it, and a zero ends the list.
    unsafe {
        while let tag @ 1.. = arguments.next() as u32 {
            match (tag >> 16, tag & 0xffff) {
                (0x1000, axes) => (0..3)
                    .filter(|axis| axes >> axis & 1 != 0)
                    .for_each(|axis| asked[axis] = arguments.next() as u32),
                (0x2000, IN_NEXT_ARGUMENT) => queue = when(arguments.next() as c_int),
                (0x2000, number) => queue = when(number as c_int),
                (0x3000, count) => wait_clause(on, queue, count as usize, arguments),
                _ => fatal(format_args!(
                    "launch option {tag:#x} is not one that GCC 12 emits"
                )),
            }
        }
    }
    (asked, queue)
}

fn launch(on: &Accelerator, body: u64, maps: &Maps, asked: [u32; 3], queue: When) {
    let kernel = image::kernel(on, body);
    let [gangs, workers, lanes] = shape(on, kernel, asked);
    let name = kernel.entry.name;
    debug(format_args!(
        "GOACC_parallel_keyed: nvptx_exec: kernel {name}: launch gangs={gangs}, workers={workers}, vectors={lanes}"
    ));
    let clauses = maps.clauses();
    sure(on.compute(queue, |session| {
        let region = session.enter(Model::OpenAcc, &clauses)?;
        let arguments = session.arguments(&region.words[..maps.0.len()])?;
        session.launch(kernel, gangs, [lanes, workers], &[arguments])?;
        session.exit(region)
    }));
}

variadic_entry_points! {
    fn GOACC_parallel_keyed(arguments) {
        let (flags, body) = (arguments.next() as c_int, arguments.next());
        let (maps, addresses) = directives::maps(&mut arguments);
        meet(Construct::Compute, || {
            let on = current_for(flags);
            let (asked, queue) = launch_options(on.as_deref(), &mut arguments);
            match on {
                Some(on) => launch(&on, body as u64, &maps, asked, queue),
                None => on_host("compute", queue, || {
                    acc::on_host(|| std::mem::transmute::<usize, Body>(body)(addresses));
                }),
            }
        });
    }
}

entry_points! {
    /// GCC 5's form. Its device code is of a kind that no later runtime loads.
    fn GOACC_parallel(_: c_int, body: Body, _: usize, addresses: *mut u64) {
        if current_for(-1).is_some() {
            fatal("a program built by GCC 5 runs only with ACC_DEVICE_TYPE=host");
        }
        body(addresses);
    }

    /// A region on the host has one gang.
    fn GOACC_get_num_threads() -> c_int {
        1
    }

    fn GOACC_get_thread_num() -> c_int {
        0
    }
}

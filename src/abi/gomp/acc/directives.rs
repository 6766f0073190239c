//! The data directives.

use std::ffi::c_int;

use super::{current_for, queues::wait_clause, when};
use crate::{
    abi::gomp::{
        Arguments,
        maps::{Item, Kind, Maps},
        outcome::sure,
    },
    runtime::offload::{self, Accelerator, Error, Missing, Model, When},
};

/// Takes a count and three arrays. Returns them, and the array of addresses.
///
/// # Safety
///
/// `arguments` must be at them.
pub unsafe fn maps(arguments: &mut Arguments) -> (Maps, *mut u64) {
    // SAFETY: our caller's promise.
    unsafe {
        let [count, addresses, sizes, kinds] = [(); 4].map(|()| arguments.next());
        (
            Maps::new(count, addresses as _, sizes as _, kinds as _),
            addresses as _,
        )
    }
}

/// Runs a directive whose arguments are flags, maps, an async argument and a list of waits.
///
/// # Safety
///
/// They must be.
unsafe fn directive(arguments: &mut Arguments, body: impl FnOnce(&Accelerator, When, &Maps)) {
    // SAFETY: our caller's promise.
    unsafe {
        if let Some(on) = current_for(arguments.next() as c_int) {
            let (maps, _) = maps(arguments);
            let (queue, waits) = (when(arguments.next() as c_int), arguments.next() as u32);
            wait_clause(&on, queue, waits as usize, arguments);
            body(&on, queue, &maps);
        }
    }
}

fn enter(on: &Accelerator, queue: When, maps: &Maps) {
    sure(on.session("enter data", queue, |session| {
        session.acquire(Model::OpenAcc, &maps.clauses())
    }));
}

fn exit(on: &Accelerator, queue: When, maps: &Maps) {
    sure(on.session("exit data", queue, |session| {
        session.release(Model::OpenAcc, &maps.releases())
    }));
}

fn update(on: &Accelerator, queue: When, maps: &Maps) {
    sure(on.session("update", queue, |session| {
        session.update(Model::OpenAcc, &maps.updates())
    }));
}

/// Whether an entry can only belong to a directive that unmaps data.
fn unmaps(item: &Item) -> bool {
    matches!(
        item.kind,
        Kind::Map { from: true, .. } | Kind::Release { .. } | Kind::Detach { .. }
    )
}

fn enter_or_exit(on: &Accelerator, queue: When, maps: &Maps) {
    match maps.0.iter().any(unmaps) {
        true => exit(on, queue, maps),
        false => enter(on, queue, maps),
    }
}

/// `declare` comes as a call at each end of the variables' scope.
fn declare(on: &Accelerator, item: Item) {
    let present = on.device_address(item.host).is_some();
    match item.kind {
        Kind::Existing(Missing::Error) if !present => sure(Err(Error::NotMapped(item.host))),
        Kind::Map {
            to: false,
            from: false,
            forced: false,
            ..
        } if present => {}
        Kind::Map { .. } | Kind::Release { .. } => enter_or_exit(on, When::Now, &Maps(vec![item])),
        _ => {}
    }
}

variadic_entry_points! {
    fn GOACC_enter_data(arguments) {
        directive(&mut arguments, enter);
    }

    fn GOACC_exit_data(arguments) {
        directive(&mut arguments, exit);
    }

    fn GOACC_enter_exit_data(arguments) {
        directive(&mut arguments, enter_or_exit);
    }

    fn GOACC_update(arguments) {
        directive(&mut arguments, update);
    }
}

entry_points! {
    fn GOACC_data_start(flags: c_int, count: usize, addresses: *mut u64, sizes: *const u64, kinds: *const u16) {
        let maps = Maps::new(count, addresses, sizes, kinds);
        let words = sure(offload::begin_data(current_for(flags), Model::OpenAcc, &maps.clauses()));
        maps.answer(addresses, &words);
    }

    fn GOACC_data_end() {
        sure(offload::end_data());
    }

    fn GOACC_declare(flags: c_int, count: usize, addresses: *mut u64, sizes: *const u64, kinds: *const u16) {
        if let Some(on) = current_for(flags) {
            Maps::new(count, addresses, sizes, kinds).0.into_iter().for_each(|item| declare(&on, item));
        }
    }
}

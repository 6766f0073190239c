//! The data directives.

use std::ffi::c_int;

use super::{current_for, meet, on_host, queues::wait_clause, when};
use crate::{
    abi::gomp::{
        Arguments,
        maps::{Item, Kind, Maps},
        outcome::sure,
    },
    runtime::offload::{self, Accelerator, Construct, Error, Missing, Model, When},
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
unsafe fn directive(arguments: &mut Arguments, which: fn(&Maps) -> Construct) {
    // SAFETY: our caller's promise.
    unsafe {
        let (flags, (maps, _)) = (arguments.next() as c_int, maps(arguments));
        let (queue, waits) = (when(arguments.next() as c_int), arguments.next() as u32);
        let construct = which(&maps);
        meet(construct, || {
            let on = current_for(flags);
            wait_clause(on.as_deref(), queue, waits as usize, arguments);
            move_data(on.as_deref(), construct, queue, &maps);
        });
    }
}

/// The work of `enter data`, `exit data` or `update`.
fn move_data(on: Option<&Accelerator>, construct: Construct, queue: When, maps: &Maps) {
    let kind = match construct {
        Construct::EnterData => "enter data",
        Construct::ExitData => "exit data",
        _ => "update",
    };
    let Some(on) = on else {
        return on_host(kind, queue, || ());
    };
    sure(on.session(kind, queue, |session| {
        match construct {
            Construct::EnterData => session
                .acquire(Model::OpenAcc, &maps.lasting_clauses())
                .map(drop),
            Construct::ExitData => session.release(Model::OpenAcc, &maps.releases()),
            _ => session.update(Model::OpenAcc, &maps.updates()),
        }
    }));
}

/// Whether an entry can only belong to a directive that unmaps data.
fn unmaps(item: &Item) -> bool {
    matches!(
        item.kind,
        Kind::Map { from: true, .. } | Kind::Release { .. } | Kind::Detach { .. }
    )
}

fn enter_or_exit(maps: &Maps) -> Construct {
    match maps.0.iter().any(unmaps) {
        true => Construct::ExitData,
        false => Construct::EnterData,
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
        Kind::Map { .. } | Kind::Release { .. } => {
            let maps = Maps(smallvec::smallvec![item]);
            move_data(Some(on), enter_or_exit(&maps), When::Now, &maps);
        }
        _ => {}
    }
}

variadic_entry_points! {
    fn GOACC_enter_data(arguments) {
        directive(&mut arguments, |_| Construct::EnterData);
    }

    fn GOACC_exit_data(arguments) {
        directive(&mut arguments, |_| Construct::ExitData);
    }

    fn GOACC_enter_exit_data(arguments) {
        directive(&mut arguments, enter_or_exit);
    }

    fn GOACC_update(arguments) {
        directive(&mut arguments, |_| Construct::Update);
    }
}

entry_points! {
    fn GOACC_data_start(flags: c_int, count: usize, addresses: *mut u64, sizes: *const u64, kinds: *const u16) {
        let maps = Maps::new(count, addresses, sizes, kinds);
        let translates = maps.0.iter().any(|item| matches!(item.kind, Kind::UseDevice(_)));
        let words = meet(if translates { Construct::HostData } else { Construct::Data }, || {
            sure(offload::begin_data(current_for(flags), Model::OpenAcc, &maps.clauses()))
        });
        maps.answer(addresses, &words);
    }

    fn GOACC_data_end() {
        meet(Construct::EndData, || sure(offload::end_data()));
    }

    fn GOACC_declare(flags: c_int, count: usize, addresses: *mut u64, sizes: *const u64, kinds: *const u16) {
        meet(Construct::Declare, || {
            if let Some(on) = current_for(flags) {
                Maps::new(count, addresses, sizes, kinds).0.into_iter().for_each(|item| declare(&on, item));
            }
        });
    }
}

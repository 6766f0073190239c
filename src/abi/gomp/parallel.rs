//! Parallel regions, leagues of teams, and cancellation.

use std::{cell::RefCell, ffi::c_void, mem::ManuallyDrop};

use super::{Bool, reduction::Reductions};
use crate::runtime::{
    cancel::{self, Construct},
    fatal,
    icv::{self, Bind},
    task::reduction,
    team::{Fork, Running, league},
};

/// The code of a region, which GCC has made into a function.
pub(super) type Function = unsafe extern "C" fn(*mut c_void);

/// The argument of such a function.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Data(*mut c_void);

// SAFETY: GCC makes it for all the threads of a team.
unsafe impl Send for Data {}
// SAFETY: as above.
unsafe impl Sync for Data {}

impl Data {
    /// # Safety
    /// `function` came with this argument.
    pub unsafe fn pass_to(self, function: Function) {
        // SAFETY: the function's contract.
        unsafe { function(self.0) }
    }
}

/// GCC passes zero for a clause that is absent.
fn clause(value: u32) -> Option<u32> {
    (value != 0).then_some(value)
}

/// The low bits of `flags` are the `proc_bind` clause.
pub(super) fn fork(threads: u32, flags: u32) -> Fork {
    let bind = match flags & 7 {
        2 => Some(Bind::Primary),
        3 => Some(Bind::Close),
        4 => Some(Bind::Spread),
        _ => None,
    };
    Fork::new(clause(threads), bind)
}

type Started = (Running, Box<dyn Fn() + Sync>);

thread_local! {
    static STARTED: ManuallyDrop<RefCell<Vec<Started>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// Begins a region as GCC did before 4.9: the caller runs its own share, and then calls
/// `GOMP_parallel_end`. Every thread runs `prologue` first.
///
/// # Safety
/// `function` came with `data`.
pub(super) unsafe fn start(
    function: Function,
    data: Data,
    threads: u32,
    prologue: impl Fn() + Copy + Sync + 'static,
) {
    let body = Box::new(move || {
        prologue();
        // SAFETY: the function's contract.
        unsafe { data.pass_to(function) };
    });
    // SAFETY: the body is kept until `GOMP_parallel_end` has joined the region.
    let running = unsafe { fork(threads, 0).start(&*body) };
    STARTED.with(|started| started.borrow_mut().push((running, body)));
    prologue();
}

fn construct(which: i32) -> Construct {
    match which {
        1 => Construct::Parallel,
        8 => Construct::Taskgroup,
        _ => Construct::Worksharing,
    }
}

entry_points! {
    fn GOMP_parallel(function: Function, data: Data, threads: u32, flags: u32) {
        fork(threads, flags).run(&|| data.pass_to(function));
    }

    /// The region's data begins with the address of the descriptor.
    fn GOMP_parallel_reductions(function: Function, data: Data, threads: u32, flags: u32) -> u32 {
        let (fork, reductions) = (fork(threads, flags), *data.0.cast::<Reductions>());
        let size = fork.size();
        let (copies, items) = (reductions.allocate_kept(size), reductions.items());
        fork.run(&|| {
            reduction::open(copies.clone(), items.clone());
            data.pass_to(function);
        });
        size
    }

    fn GOMP_parallel_start(function: Function, data: Data, threads: u32) {
        start(function, data, threads, || {});
    }

    fn GOMP_parallel_end() {
        let Some((running, _body)) = STARTED.with(|started| started.borrow_mut().pop()) else {
            fatal("GOMP_parallel_end was called outside a parallel region")
        };
        running.join();
    }

    fn GOMP_teams_reg(function: Function, data: Data, teams: u32, thread_limit: u32, _: u32) {
        let bounds = clause(teams).map(|teams| (teams, teams));
        league::run(bounds, clause(thread_limit), &|| data.pass_to(function));
    }

    /// Inside a target region, GCC runs the body of a `teams` for as long as this is true.
    fn GOMP_teams4(least: u32, most: u32, thread_limit: u32, is_first: Bool) -> bool {
        if is_first.get() {
            let bounds = clause(most.max(least)).map(|most| (least.max(1), most));
            league::begin_in_place(bounds, clause(thread_limit));
        }
        is_first.get() || league::advance_in_place()
    }

    /// Before GCC 12 that body ran once, as a league of one team.
    fn GOMP_teams(_: u32, thread_limit: u32) {
        icv::update(|icvs| icvs.limit_threads(clause(thread_limit)));
    }

    fn GOMP_cancel(which: i32, condition: Bool) -> bool {
        let construct = construct(which);
        if condition.get() { cancel::cancel(construct) } else { cancel::point(construct) }
    }

    fn GOMP_cancellation_point(which: i32) -> bool {
        cancel::point(construct(which))
    }
}

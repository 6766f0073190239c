//! Where each thread is, and how it gets into and out of a team.

use std::{cell::Cell, mem::ManuallyDrop, ptr, sync::Arc};

use super::{Seat, Team, barrier::last_barrier, dismiss_crews};
use crate::runtime::{
    affinity::Placement,
    icv::{Icvs, settings},
    task::{Task, TaskRef},
    thread::Thread,
};

/// A thread's position. The references last only as long as the task runs, so no copy of this
/// outlives the call that got it.
#[derive(Clone, Copy)]
pub struct Here {
    /// The innermost team.
    pub team: &'static Team,
    /// The thread's part of it.
    pub seat: &'static Seat,
    /// The task that it runs.
    pub task: &'static Task,
}

thread_local! {
    static HERE: Cell<Option<Here>> = const { Cell::new(None) };
    /// The region of a thread that the program made itself.
    static INITIAL: Cell<Option<ManuallyDrop<Region>>> = const { Cell::new(None) };
}

/// Where the calling thread is.
#[inline]
pub fn here() -> Here {
    #[cold]
    fn begin() -> Here {
        let placement = Placement::initial();
        placement.bind();
        let region = Region::initial(settings().icvs, placement);
        let here = region.here;
        INITIAL.set(Some(ManuallyDrop::new(region)));
        here
    }
    HERE.get().unwrap_or_else(begin)
}

impl Here {
    /// Runs `body` with `task` as the current task.
    #[inline]
    pub(in crate::runtime) fn within(self, task: &Task, body: impl FnOnce()) {
        // SAFETY: the position is given up before the borrow ends.
        let task = unsafe { &*ptr::from_ref(task) };
        HERE.with(|position| {
            position.set(Some(Self { task, ..self }));
            body();
            position.set(Some(self));
        });
    }
}

/// One thread's stay in a team, which is an implicit task.
pub(super) struct Region {
    pub here: Here,
    outer: Option<Here>,
    task: TaskRef,
    _team: Arc<Team>,
}

impl Region {
    pub fn enter(team: Arc<Team>, number: u32, icvs: Icvs) -> Self {
        let task = TaskRef::implicit(&team, icvs);
        // SAFETY: the region keeps both alive for as long as the thread is in it.
        let (shared, implicit) = unsafe { (&*Arc::as_ptr(&team), &*ptr::from_ref(&*task)) };
        let here = Here {
            team: shared,
            seat: &shared.seats[number as usize],
            task: implicit,
        };
        Self {
            here,
            outer: HERE.replace(Some(here)),
            task,
            _team: team,
        }
    }

    /// Enters a team of one, in a contention group of its own.
    pub fn initial(icvs: Icvs, placement: Placement) -> Self {
        let seat = Seat::new(0, Thread::current(), placement);
        Self::enter(Arc::new(Team::new(Box::new([seat]), None)), 0, icvs)
    }

    /// Waits for the team and its tasks, and goes back to where the thread was.
    pub fn leave(self) {
        last_barrier(self.here);
        self.task.forget_children();
        HERE.set(self.outer);
    }
}

/// Runs `body` as the initial thread of a new contention group, with the ICVs that the program
/// began with. This is how a target region runs on the host.
pub fn as_initial_thread<R>(thread_limit: Option<u32>, body: impl FnOnce() -> R) -> R {
    let mut icvs = settings().icvs;
    icvs.limit_threads(thread_limit);
    let placement = HERE.get().map(|here| here.seat.placement.widened());
    let region = Region::initial(icvs, placement.unwrap_or_else(Placement::initial));
    let result = body();
    region.leave();
    result
}

/// Finishes the tasks of a thread that is ending, and ends the threads that it has made.
pub fn retire() {
    if let Some(region) = INITIAL.take() {
        ManuallyDrop::into_inner(region).leave();
    }
    dismiss_crews();
}

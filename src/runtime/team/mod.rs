//! Teams of threads: who is in them, how they begin and end, and how their members wait.

mod barrier;
mod crew;
mod idle;
pub mod league;
mod parallel;
mod region;

use std::{
    cell::{Cell, RefCell},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU32, AtomicU64},
    },
};

pub use barrier::barrier;
pub(super) use crew::{dismiss_crews, forget_crews};
pub(super) use idle::Interest;
pub use parallel::{Fork, Running};
pub(super) use region::retire;
pub use region::{Here, as_initial_thread, here};

use super::{affinity::Placement, task, thread::Thread, work};

/// The threads of one parallel region, or an initial thread on its own.
pub struct Team {
    pub(super) seats: Box<[Seat]>,
    /// How many parallel regions enclose it, its own included.
    pub level: u32,
    /// How many of those have more than one thread.
    pub active_level: u32,
    /// The team and the number of the thread that made it.
    parent: Option<(Arc<Team>, u32)>,
    pub(super) contention: Arc<ContentionGroup>,
    barrier: barrier::Barrier,
    /// How many members are parked, or about to be.
    sleepers: AtomicU32,
    pub(super) cancelled: AtomicBool,
    pub(super) work: work::Shared,
    pub(super) exclusions: Mutex<task::Exclusions>,
    /// How many of its tasks' completion events are not yet fulfilled.
    pub(super) unfulfilled: AtomicU32,
}

/// One thread's part of a team. It has cache lines to itself.
#[repr(align(128))]
pub struct Seat {
    /// The thread's number in the team.
    pub number: u32,
    /// The thread's place and its share of all places.
    pub placement: Placement,
    pub(super) thread: &'static Thread,
    pub(super) queue: task::Queue,
    /// The [`Interest`] of a member that sleeps, or else zero.
    interest: AtomicU64,
    pub(super) own: Own,
}

/// What only a seat's own thread touches.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Own {
    pub cursor: RefCell<work::Cursor>,
    /// How many explicit tasks are on the thread's stack.
    pub depth: Cell<u32>,
    /// A list of task records to use again.
    pub spare: Cell<Option<task::TaskRef>>,
    /// Whether a task is queued for which this thread, and no other, was to wake.
    pub on_call: Cell<bool>,
}

// SAFETY: other threads reach a seat, but leave this part alone until they drop it.
unsafe impl Sync for Own {}

/// An initial thread and all the threads below it.
pub(super) struct ContentionGroup {
    /// How many threads are in its teams.
    busy: AtomicU32,
    league: Mutex<league::League>,
}

impl Team {
    fn new(seats: Box<[Seat]>, parent: Option<Here>) -> Self {
        let outer = parent.map(|here| here.team);
        let is_active = seats.len() > 1;
        let fresh = || ContentionGroup {
            busy: AtomicU32::new(1),
            league: Mutex::default(),
        };
        Self {
            seats,
            level: outer.map_or(0, |team| team.level + 1),
            active_level: outer.map_or(0, |team| team.active_level + u32::from(is_active)),
            parent: parent.map(|here| (here.team.share(), here.seat.number)),
            contention: outer.map_or_else(|| Arc::new(fresh()), |team| team.contention.clone()),
            barrier: barrier::Barrier::default(),
            sleepers: AtomicU32::new(0),
            cancelled: AtomicBool::new(false),
            work: work::Shared::default(),
            exclusions: Mutex::default(),
            unfulfilled: AtomicU32::new(0),
        }
    }

    /// How many threads it has.
    pub fn size(&self) -> u32 {
        self.seats.len() as u32
    }

    pub(super) fn share(&self) -> Arc<Self> {
        // SAFETY: every team is put in an `Arc` as soon as it is made.
        unsafe {
            Arc::increment_strong_count(self);
            Arc::from_raw(self)
        }
    }
}

impl Seat {
    fn new(number: u32, thread: &'static Thread, placement: Placement) -> Self {
        Self {
            number,
            placement,
            thread,
            queue: task::Queue::default(),
            interest: AtomicU64::new(0),
            own: Own::default(),
        }
    }
}

/// Whether the caller is inside a parallel region, active or not.
pub fn in_parallel() -> bool {
    here().team.level > 0
}

/// The number of the caller's ancestor at nesting `level`, and the size of that ancestor's team.
pub fn ancestor(level: u32) -> Option<(u32, u32)> {
    let here = here();
    let (mut team, mut number) = (here.team, here.seat.number);
    while team.level != level {
        let (outer, leader) = team.parent.as_ref()?;
        (team, number) = (outer, *leader);
    }
    Some((number, team.size()))
}

//! Barriers, which wait for a team's threads and for its tasks.
//!
//! One word counts the threads at an inner barrier, the threads at the region's last barrier, and
//! the tasks that have unfinished children. Whoever makes it say "all here, no tasks" opens the
//! barrier. The two kinds of barrier count apart because, once the region is cancelled, some
//! threads go to the last one while others are still at an inner one.

use std::sync::{
    Mutex,
    atomic::{
        AtomicU64,
        Ordering::{AcqRel, Acquire, Relaxed, Release},
    },
};

use super::{Here, Interest, Team, here};
use crate::{
    device::{Mark, Phase, host, is_simulated},
    runtime::{
        event::{Event, Marks, emit},
        sync::locked,
        task::help_until,
    },
};

/// The most threads that the word can count.
pub const MOST_THREADS: u32 = (1 << 16) - 1;
const AT_INNER: u64 = 1;
const AT_LAST: u64 = 1 << 16;
const FAMILY: u64 = 1 << 32;

#[derive(Default)]
#[repr(align(64))]
pub struct Barrier {
    counts: AtomicU64,
    /// How many barriers have opened.
    opened: AtomicU64,
    arrivals: Marks,
    opening: Mutex<Option<Mark>>,
}

impl Team {
    /// Holds barriers back, because a task has got unfinished children.
    pub(in crate::runtime) fn family_begins(&self) {
        self.barrier.counts.fetch_add(FAMILY, Relaxed);
    }

    /// Undoes one `family_begins`.
    pub(in crate::runtime) fn family_ends(&self) {
        self.count(FAMILY.wrapping_neg());
    }

    /// Orders the next barrier's end after `mark`.
    pub(in crate::runtime) fn before_barrier(&self, mark: Option<Mark>) {
        self.barrier.arrivals.push(mark);
    }

    fn count(&self, change: u64) {
        let (barrier, size) = (&self.barrier, u64::from(self.size()));
        let counts = barrier
            .counts
            .fetch_add(change, AcqRel)
            .wrapping_add(change);
        if counts != size * AT_INNER && counts != size * AT_LAST {
            return;
        }
        barrier.counts.store(0, Relaxed);
        self.work.barrier_opens();
        if let Some(mark) = barrier
            .arrivals
            .precede(Phase::Instant, Event::BarrierOpens {})
        {
            *locked(&barrier.opening) = Some(mark);
        }
        let opened = barrier.opened.load(Relaxed);
        barrier.opened.store(opened + 1, Release);
        self.wake_all(|_| true);
    }
}

/// Waits for the team's threads and tasks. Returns true, having waited for neither, if the parallel
/// region is cancelled.
pub fn barrier() -> bool {
    let here = here();
    let is_cancelled = || here.team.cancelled.load(Acquire);
    let opened = !is_cancelled() && pass(here, AT_INNER, "at a barrier", is_cancelled);
    host().point();
    !opened
}

/// The barrier that ends a region.
pub(super) fn last_barrier(here: Here) {
    let team = here.team;
    let waiting = match team.level {
        0 => "for its tasks to complete",
        _ => "at the end of a parallel region",
    };
    pass(here, AT_LAST, waiting, || false);
}

fn pass(here: Here, arrival: u64, waiting: &'static str, gives_up: impl Fn() -> bool) -> bool {
    let (team, event) = (here.team, Event::Wait { kind: "barrier" });
    let earlier = team.barrier.opened.load(Relaxed);
    let has_opened = || team.barrier.opened.load(Acquire) != earlier;
    team.before_barrier(emit(Phase::Begin, event, &[]));
    team.count(arrival);
    help_until(here, Interest::Anything, waiting, || {
        has_opened() || gives_up()
    });
    let opened = has_opened();
    if !opened {
        // The thread that cancelled never arrives, so this barrier cannot open meanwhile.
        team.count(arrival.wrapping_neg());
    }
    if is_simulated() {
        let opening = locked(&team.barrier.opening).filter(|_| opened);
        emit(Phase::End, event, opening.as_slice());
    }
    opened
}

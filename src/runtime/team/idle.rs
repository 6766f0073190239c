//! How the members of a team sleep and wake each other.
//!
//! A sleeper publishes its [`Interest`] and then tests its condition; a waker changes the condition
//! and then reads the interests. A fence on each side makes at least one see the other.

use std::sync::atomic::{
    Ordering::{Acquire, Relaxed, Release, SeqCst},
    fence,
};

use super::{Here, Seat, Team};
use crate::{
    device::{Waiting, host, is_simulated},
    runtime::task::TaskId,
};

/// What a sleeping member wants to be woken for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interest {
    /// The end of a barrier, or any task.
    Anything,
    /// The descendants of a task.
    Below(TaskId),
    /// The turn of an iteration in the current loop.
    Turn(u64),
}

const TURN: u64 = 1 << 63;

impl Interest {
    fn encode(self) -> u64 {
        match self {
            Self::Anything => TURN - 1,
            Self::Below(task) => task.0,
            Self::Turn(iteration) => TURN | iteration,
        }
    }

    fn decode(word: u64) -> Option<Self> {
        match word {
            0 => None,
            TURN.. => Some(Self::Turn(word - TURN)),
            _ if word == TURN - 1 => Some(Self::Anything),
            _ => Some(Self::Below(TaskId(word))),
        }
    }
}

impl Here {
    /// Waits until `ready` may hold, and returns whether another thread woke this one for that.
    pub(in crate::runtime) fn doze(
        self,
        interest: Interest,
        waiting: &'static str,
        ready: impl Fn() -> bool,
    ) -> bool {
        if host().linger(&ready) {
            return false;
        }
        // Counted first, so that the count never misses a sleeper when a waker takes this one off.
        self.team.sleepers.fetch_add(1, SeqCst);
        self.seat.interest.store(interest.encode(), Release);
        fence(SeqCst);
        if !ready() {
            host().park(&self.seat.thread.parker, Waiting::Until(waiting));
        }
        let was_woken = self.seat.interest.swap(0, Relaxed) == 0;
        if !was_woken {
            self.team.sleepers.fetch_sub(1, Relaxed);
        }
        was_woken
    }
}

impl Team {
    /// Wakes every sleeper whose interest is `wanted`.
    #[inline]
    pub(in crate::runtime) fn wake_all(&self, wanted: impl Fn(Interest) -> bool) {
        if self.has_sleepers() {
            self.sleepers(&wanted)
                .for_each(|sleeper| _ = self.rouse(sleeper));
        }
    }

    /// Wakes one such sleeper, if there is any.
    #[inline]
    pub(in crate::runtime) fn wake_one(&self, wanted: impl Fn(Interest) -> bool) {
        if !self.has_sleepers() {
            return;
        }
        let passed_over = match is_simulated() {
            true => host().choose("thread for task", self.sleepers(&wanted).count()),
            false => 0,
        };
        let mut sleepers = self.sleepers(&wanted).skip(passed_over);
        sleepers.any(|sleeper| self.rouse(sleeper));
    }

    fn has_sleepers(&self) -> bool {
        fence(SeqCst);
        self.sleepers.load(SeqCst) != 0
    }

    fn sleepers(&self, wanted: &impl Fn(Interest) -> bool) -> impl Iterator<Item = (&Seat, u64)> {
        let words = self
            .seats
            .iter()
            .map(|seat| (seat, seat.interest.load(Relaxed)));
        words.filter(move |&(_, word)| Interest::decode(word).is_some_and(wanted))
    }

    /// Wakes a member, unless it has stopped waiting with this interest.
    fn rouse(&self, (seat, word): (&Seat, u64)) -> bool {
        let was_asleep = seat
            .interest
            .compare_exchange(word, 0, Acquire, Relaxed)
            .is_ok();
        if was_asleep {
            self.sleepers.fetch_sub(1, Relaxed);
            seat.thread.wake();
        }
        was_asleep
    }
}

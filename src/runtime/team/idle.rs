//! How the members of a team sleep and wake each other.
//!
//! A sleeper publishes its [`Interest`] and then tests its condition; a waker changes the condition
//! and then reads the interests. A fence on each side makes at least one see the other.

use std::sync::atomic::{
    Ordering::{Relaxed, SeqCst},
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
        self.seat.interest.store(interest.encode(), Relaxed);
        self.team.sleepers.fetch_add(1, SeqCst);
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
            self.sleepers(&wanted).for_each(|seat| _ = self.rouse(seat));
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
        sleepers.any(|seat| self.rouse(seat));
    }

    fn has_sleepers(&self) -> bool {
        fence(SeqCst);
        self.sleepers.load(SeqCst) != 0
    }

    fn sleepers(&self, wanted: &impl Fn(Interest) -> bool) -> impl Iterator<Item = &Seat> {
        let interest = |seat: &Seat| Interest::decode(seat.interest.load(Relaxed));
        let seats = self.seats.iter();
        seats.filter(move |seat| interest(seat).is_some_and(wanted))
    }

    fn rouse(&self, seat: &Seat) -> bool {
        let was_asleep = seat.interest.swap(0, Relaxed) != 0;
        if was_asleep {
            self.sleepers.fetch_sub(1, Relaxed);
            seat.thread.wake();
        }
        was_asleep
    }
}

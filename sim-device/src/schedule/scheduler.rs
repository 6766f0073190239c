//! Keeps virtual time and works out which actors may take the next step.
//!
//! Each runnable actor is due at some time. A step begins when its actor is due, or now if that
//! has passed, and makes the actor due again after the step's cost.

use std::time::Duration;

use super::Candidate;
use crate::{Actor, Time, actor::PerActor};

/// No actor is held back for longer than this, so a program's generous timeouts do not fire,
/// while a short sleep that stands in for a wait is still caught.
const HORIZON: Duration = Duration::from_millis(100);
/// What the stretch of host code between two scheduling points costs.
const HOST_STEP: Duration = Duration::from_micros(2);
/// What the code between two points of a runtime's own costs, such as one task or loop chunk.
const BRIEF_STEP: Duration = Duration::from_nanos(200);
/// How long a running thread keeps the CPU ahead of other threads by default. Switches are slow.
const TIME_SLICE: Duration = Duration::from_micros(100);
/// A poll costs this fraction of the time spent polling so far, which bounds the overshoot.
const POLL_GROWTH: u32 = 64;
/// The most that one poll costs.
const LONGEST_POLL: Duration = Duration::from_millis(1);
/// After this many polls with no progress anywhere, an actor counts as idle.
const IDLE_POLLS: u32 = 4;

/// How a host thread's step ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// It could go straight on.
    Point,
    /// As `Point`, in a place that threads pass far more often than they call the system.
    Brief,
    /// It could go on, but it looked for something that has not happened yet.
    Poll,
    /// This whole step changed nothing, and no later one will until another actor has acted.
    /// A step that did something before it began to spin is a `Poll`.
    Spin,
    /// It waits to be woken, or for the deadline.
    Block(Option<Time>),
    /// It has ended.
    Exit,
}

#[derive(Clone, Copy, Debug)]
struct Runnable {
    actor: Actor,
    due: Time,
}

#[derive(Debug, Default)]
struct Polling {
    /// The value of `Scheduler::progress` for which the other fields hold.
    progress: u64,
    since: Time,
    polls: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Scheduler {
    now: Time,
    /// Sorted by actor. Includes threads that wait with a deadline.
    runnable: Vec<Runnable>,
    spinning: Vec<Actor>,
    polling: PerActor<Polling>,
    progress: u64,
    /// The thread that ran last, unless it gave way. One that waits for a queue keeps its slice.
    running: Option<Actor>,
    candidates: Vec<Candidate>,
}

impl Scheduler {
    pub fn now(&self) -> Time {
        self.now
    }

    /// Notes that something happened, so that nobody counts as idle any more.
    pub fn progressed(&mut self) {
        self.progress += 1;
    }

    /// Makes `actor` runnable at `due`, whatever it was before.
    pub fn ready(&mut self, actor: Actor, due: Time) {
        self.spinning.retain(|&spinner| spinner != actor);
        match self.runnable.binary_search_by_key(&actor, |r| r.actor) {
            Ok(index) => self.runnable[index].due = due,
            Err(index) => self.runnable.insert(index, Runnable { actor, due }),
        }
    }

    fn suspend(&mut self, actor: Actor) {
        if let Ok(index) = self.runnable.binary_search_by_key(&actor, |r| r.actor) {
            self.runnable.remove(index);
        }
    }

    /// Ends a step of a host thread.
    pub fn pause(&mut self, actor: Actor, pause: Pause) {
        let cost = match pause {
            Pause::Poll | Pause::Block(Some(_)) => self.poll(actor),
            Pause::Brief => BRIEF_STEP,
            _ => HOST_STEP,
        };
        self.end_step(actor, pause, cost);
        let keeps_cpu = matches!(pause, Pause::Point | Pause::Brief | Pause::Block(None));
        self.running = keeps_cpu.then_some(actor);
    }

    /// Ends a step that took `cost`.
    pub fn end_step(&mut self, actor: Actor, pause: Pause, cost: Duration) {
        if pause != Pause::Spin {
            while let Some(spinner) = self.spinning.pop() {
                self.ready(spinner, self.now + HOST_STEP);
            }
        }
        match pause {
            Pause::Point | Pause::Brief | Pause::Poll => self.ready(actor, self.now + cost),
            Pause::Block(Some(deadline)) => self.ready(actor, deadline.max(self.now + HOST_STEP)),
            Pause::Block(None) | Pause::Exit => self.suspend(actor),
            Pause::Spin => {
                self.suspend(actor);
                self.spinning.push(actor);
            }
        }
    }

    /// Counts a poll and returns its cost.
    fn poll(&mut self, actor: Actor) -> Duration {
        let polling = self.polling.get(actor);
        if polling.progress != self.progress || polling.polls == 0 {
            *polling = Polling {
                progress: self.progress,
                since: self.now,
                polls: 0,
            };
        }
        polling.polls = polling.polls.saturating_add(1);
        ((self.now - polling.since) / POLL_GROWTH).clamp(HOST_STEP, LONGEST_POLL)
    }

    /// When the first actor is due, if any is runnable.
    pub fn next_due(&self) -> Option<Time> {
        self.runnable.iter().map(|r| r.due).min()
    }

    /// Lets time pass with no step taken.
    pub fn advance_to(&mut self, time: Time) {
        self.now = self.now.max(time);
    }

    /// Whether anyone but `actor` is runnable or spinning.
    pub fn has_others(&self, actor: Actor) -> bool {
        !self.spinning.is_empty() || self.runnable.iter().any(|r| r.actor != actor)
    }

    /// Whether someone is stopped in a loop, rather than blocked.
    pub fn has_spinners(&self) -> bool {
        !self.spinning.is_empty()
    }

    /// The actors that may go next and the index of the default one, or `None` if nobody can.
    pub fn candidates(&mut self) -> Option<(&[Candidate], usize)> {
        let latest = self.next_due()? + HORIZON;
        self.candidates.clear();
        let mut default = (Time(u64::MAX), 0);
        for &Runnable { actor, due } in self.runnable.iter().filter(|r| r.due <= latest) {
            let displaces =
                matches!(actor, Actor::Thread(_)) && self.running.is_some_and(|r| r != actor);
            let rank = if displaces { due + TIME_SLICE } else { due };
            default = default.min((rank, self.candidates.len()));
            let polling = self.polling.get(actor);
            let idle = polling.progress == self.progress && polling.polls >= IDLE_POLLS;
            self.candidates.push(Candidate { actor, idle });
        }
        Some((&self.candidates, default.1))
    }

    /// Begins a step of `actor`, which must be a candidate.
    pub fn begin_step(&mut self, actor: Actor) {
        if let Ok(index) = self.runnable.binary_search_by_key(&actor, |r| r.actor) {
            self.now = self.now.max(self.runnable[index].due);
        }
    }

    /// Forgets every actor but one.
    pub fn keep_only(&mut self, actor: Actor) {
        self.runnable.retain(|r| r.actor == actor);
        self.spinning.clear();
    }
}

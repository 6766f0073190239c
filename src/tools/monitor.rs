//! The `tool-protocol` monitor: it checks what an interface delivers against the rules that all the
//! interfaces share. A breach ends the run with a finding.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Mutex,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use crate::{device::host, runtime::sync::locked};

/// A line of events whose starts and ends nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Track {
    Thread(u32),
    /// What one thread has put in an async queue: the thread, the device and the queue.
    Queue(u32, u32, i32),
}

/// The calling thread's number among those that have had events, from 0. None is used twice.
pub fn thread_number() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    thread_local!(static NUMBER: u32 = NEXT.fetch_add(1, Relaxed));
    NUMBER.with(|number| *number)
}

impl Track {
    /// The calling thread's.
    pub fn here() -> Self {
        Self::Thread(thread_number())
    }
}

/// One thing that an interface does.
#[derive(Clone, Copy, Debug)]
#[allow(dead_code, reason = "not every interface has ids or tracks that end")]
pub enum Step {
    /// The start of a pair with this name is about to be delivered.
    Start(Track, &'static str),
    /// The tool has left this word with the innermost open pair.
    Word(Track, u64),
    /// The end of a pair is about to be delivered, with this word.
    End(Track, &'static str, u64),
    /// An event that is no part of a pair.
    Moment(&'static str),
    /// The track will have no more events.
    Close(Track),
    /// An id of this sort is given to the tool, is named in an event, or is destroyed.
    Create(&'static str, u64),
    Use(&'static str, u64),
    Destroy(&'static str, u64),
    /// The tool has been told that nothing follows. Open pairs are no breach, because a program may
    /// exit from anywhere.
    Finalise,
}

struct State {
    open: BTreeMap<Track, Vec<(&'static str, u64)>>,
    live: BTreeSet<(&'static str, u64)>,
    finalised: bool,
}

/// Watches one interface.
pub struct Monitor {
    interface: &'static str,
    state: Mutex<State>,
}

impl Monitor {
    pub const fn new(interface: &'static str) -> Self {
        Self {
            interface,
            state: Mutex::new(State::new()),
        }
    }

    /// Checks `step`, and does not return from a breach.
    pub fn report(&self, step: Step) {
        let verdict = locked(&self.state).take(step);
        if let Err(breach) = verdict {
            host().breach(format!("{}: {breach}", self.interface));
        }
    }
}

impl State {
    const fn new() -> Self {
        Self {
            open: BTreeMap::new(),
            live: BTreeSet::new(),
            finalised: false,
        }
    }

    fn take(&mut self, step: Step) -> Result<(), String> {
        use Step::*;
        let require = |holds: bool, breach: std::fmt::Arguments| match holds {
            true => Ok(()),
            false => Err(breach.to_string()),
        };
        match step {
            Start(_, name)
            | End(_, name, _)
            | Moment(name)
            | Create(name, _)
            | Use(name, _)
            | Destroy(name, _)
                if self.finalised =>
            {
                return Err(format!("an event for `{name}` comes after finalisation"));
            }
            Start(track, name) => self.open.entry(track).or_default().push((name, 0)),
            Word(track, word) => {
                if let Some(pair) = self.open.get_mut(&track).and_then(|open| open.last_mut()) {
                    pair.1 = word;
                }
            }
            End(track, name, word) => {
                let open = self.open.entry(track).or_default();
                let has_started = open.iter().any(|pair| pair.0 == name);
                let Some((inner, left)) = open.pop().filter(|_| has_started) else {
                    return Err(format!("`{name}` ends before it has started"));
                };
                require(
                    inner == name,
                    format_args!("`{name}` ends while `{inner}`, which started inside it, has not"),
                )?;
                require(
                    left == word,
                    format_args!(
                        "the tool's word for `{name}` has changed between its start and its end"
                    ),
                )?;
            }
            Moment(_) => {}
            Close(track) => {
                if let Some((name, _)) = self.open.remove(&track).and_then(|mut open| open.pop()) {
                    return Err(format!("`{name}` has started and never ends"));
                }
            }
            Create(sort, id) => require(
                self.live.insert((sort, id)),
                format_args!("the id of a live `{sort}` is given out again"),
            )?,
            Use(sort, id) => require(
                self.live.contains(&(sort, id)),
                format_args!(
                    "the id of a `{sort}` is used after it is destroyed, or before it is made"
                ),
            )?,
            Destroy(sort, id) => require(
                self.live.remove(&(sort, id)),
                format_args!("the id of a `{sort}` is destroyed twice, or before it is made"),
            )?,
            Finalise => self.finalised = true,
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{Step::*, *};

    const A: Track = Track::Thread(0);
    const B: Track = Track::Queue(0, 0, 1);

    fn verdict(steps: &[Step]) -> Result<(), String> {
        let mut state = State::new();
        steps.iter().try_for_each(|&step| state.take(step))
    }

    #[test]
    fn tracks_nest_apart_and_ids_may_be_made_again() {
        let pairs = [
            Start(A, "x"),
            Word(A, 7),
            Start(B, "y"),
            Start(A, "y"),
            End(A, "y", 0),
            End(A, "x", 7),
            Close(A),
        ];
        assert_eq!(verdict(&pairs), Ok(()));
        let ids = [
            Create("id", 1),
            Use("id", 1),
            Destroy("id", 1),
            Create("id", 1),
            Finalise,
        ];
        assert_eq!(verdict(&ids), Ok(()));
    }

    #[test]
    fn each_breach_is_named() {
        let (create, destroy) = (Create("id", 1), Destroy("id", 1));
        let cases: [(&[Step], &str); 8] = [
            (&[Start(A, "x"), End(B, "x", 0)], "before it has started"),
            (&[Start(A, "x"), Start(A, "y"), End(A, "x", 0)], "while `y`"),
            (&[Start(A, "x"), Word(A, 7), End(A, "x", 8)], "has changed"),
            (&[Start(A, "x"), Close(A)], "never ends"),
            (&[create, create], "given out again"),
            (&[create, destroy, Use("id", 1)], "after it is destroyed"),
            (&[create, destroy, destroy], "destroyed twice"),
            (&[Finalise, Moment("x")], "after finalisation"),
        ];
        for (steps, text) in cases {
            assert!(verdict(steps).unwrap_err().contains(text), "{steps:?}");
        }
    }
}

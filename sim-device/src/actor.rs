//! The things that take turns: host threads and GPU queues.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// A host thread, numbered in order of creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ThreadId(pub u32);

impl ThreadId {
    /// The thread that runs `main`.
    pub const MAIN: Self = Self(0);
}

/// A GPU queue (a CUDA stream), numbered in order of creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct QueueId(pub u32);

/// Something that the scheduler can pick. Files spell it as it is displayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Actor {
    /// A GPU queue. Queues sort first, so they win ties in virtual time.
    Queue(QueueId),
    /// A host thread.
    Thread(ThreadId),
}

impl From<ThreadId> for Actor {
    fn from(id: ThreadId) -> Self {
        Self::Thread(id)
    }
}

impl From<QueueId> for Actor {
    fn from(id: QueueId) -> Self {
        Self::Queue(id)
    }
}

impl fmt::Display for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::MAIN => f.write_str("main thread"),
            Self(number) => write!(f, "thread {number}"),
        }
    }
}

impl fmt::Display for QueueId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "queue {}", self.0)
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue(id) => id.fmt(f),
            Self::Thread(id) => id.fmt(f),
        }
    }
}

impl FromStr for Actor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(' ') {
            Some(("main", "thread")) => Some(ThreadId::MAIN.into()),
            Some(("thread", number)) => number.parse().ok().map(|n| ThreadId(n).into()),
            Some(("queue", number)) => number.parse().ok().map(|n| QueueId(n).into()),
            _ => None,
        }
        .ok_or_else(|| format!("`{text}` is not `main thread`, `thread N` or `queue N`"))
    }
}

impl From<Actor> for String {
    fn from(actor: Actor) -> Self {
        actor.to_string()
    }
}

impl TryFrom<String> for Actor {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// One value for each actor, made on first use.
#[derive(Debug, Default)]
pub(crate) struct PerActor<T> {
    queues: Vec<T>,
    threads: Vec<T>,
}

impl<T: Default> PerActor<T> {
    pub fn get(&mut self, actor: Actor) -> &mut T {
        let (values, index) = match actor {
            Actor::Queue(id) => (&mut self.queues, id.0 as usize),
            Actor::Thread(id) => (&mut self.threads, id.0 as usize),
        };
        if values.len() <= index {
            values.resize_with(index + 1, T::default);
        }
        &mut values[index]
    }
}

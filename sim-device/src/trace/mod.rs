//! The event stream, its digest, and the checkpoints that let a replay see where it went astray.

mod event;
mod span;

use std::fmt;

pub use event::{Edge, Event, EventId, Operation, Ticket, What};
use serde::{Deserialize, Serialize};
pub use span::{KeptSpan, Phase, Span, Value};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Actor, ThreadId};

/// A hash of a run's events and of the data that it copied to the host. Files spell it in hex.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(pub u64);

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        u64::from_str_radix(&text, 16)
            .map(Self)
            .map_err(|_| format!("`{text}` is not a digest of 16 hex digits"))
    }
}

/// The state of the trace after one of its events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The process, numbered in order of starting. The first is 0.
    #[serde(default, skip_serializing_if = "crate::journal::is_first")]
    pub process: u32,
    /// The event.
    pub event: EventId,
    /// The scheduler step in which it happened.
    pub step: u64,
    /// The event in words.
    pub text: String,
    /// The digest of the process's events so far.
    pub digest: Digest,
}

impl EventId {
    /// Every early event is a checkpoint, and then 32 in each doubling of the run's length.
    pub(crate) fn is_checkpoint(self) -> bool {
        self.0 < 256 || self.0.trailing_zeros() + 5 >= self.0.ilog2()
    }
}

/// Numbers and hashes events.
#[derive(Debug, Default)]
pub(crate) struct Trace {
    events: u64,
    pub digest: Digest,
    bytes: Vec<u8>,
}

impl Trace {
    pub fn push(&mut self, actor: Actor, what: &What) -> EventId {
        let actor = match actor {
            Actor::Queue(queue) => (true, queue.0),
            Actor::Thread(thread) => (false, thread.0),
        };
        self.bytes.clear();
        let bytes = postcard::to_extend(&(actor, what), std::mem::take(&mut self.bytes));
        self.bytes = bytes.expect("events hold only plain data");
        self.advance(xxh3_64_with_seed(&self.bytes, self.digest.0))
    }

    pub fn push_span(&mut self, thread: ThreadId, span: Span<'_>) -> EventId {
        self.advance(span.hash(self.digest.0 ^ u64::from(thread.0) << 8))
    }

    fn advance(&mut self, digest: u64) -> EventId {
        self.digest = Digest(digest);
        self.events += 1;
        self.latest()
    }

    pub fn latest(&self) -> EventId {
        EventId(self.events.saturating_sub(1))
    }
}

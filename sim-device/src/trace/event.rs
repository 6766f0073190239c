//! What can happen in a run.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use super::KeptSpan;
use crate::{Actor, QueueId, ThreadId, Time};

/// An event's position in its process's trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EventId(pub u64);

/// One thing that happened. Each actor's events are ordered among themselves.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// Its position in the trace.
    pub id: EventId,
    /// Who did it.
    pub actor: Actor,
    /// When.
    pub time: Time,
    /// What it was.
    pub what: What,
    /// The events of other actors that it came after.
    pub after: Vec<Edge>,
}

/// Why an event came after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Edge {
    /// The program asked for it: queue order, a wait, the start of a thread.
    Guaranteed(EventId),
    /// This run happened to go so: the order of a lock, a poll that succeeded.
    Incidental(EventId),
}

/// Names one piece of work by its position in a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ticket {
    /// The queue.
    pub queue: QueueId,
    /// The position, from 1. Position 0 stands for nothing, and is always done.
    pub number: u64,
}

/// The sorts of event. The digest hashes their postcard encoding, so they hold no addresses or
/// times, and a new sort goes last.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum What {
    /// A thread makes another.
    Spawns(ThreadId),
    /// A thread begins.
    Begins,
    /// A thread ends.
    Exits,
    /// A thread wakes a blocked one.
    Wakes(ThreadId),
    /// A blocked thread is woken.
    Woken,
    /// A module is loaded.
    Loads,
    /// This many bytes are allocated.
    Allocates(u64),
    /// This many bytes are freed.
    Frees(u64),
    /// A thread puts work in a queue.
    Queues(Ticket, Operation),
    /// A queue begins a piece of work.
    Starts(Ticket),
    /// A queue finishes a piece of work.
    Finishes(Ticket),
    /// A thread calls a queue's callback.
    Calls(Ticket),
    /// The callback returns.
    Returns(Ticket),
    /// Bytes with this hash land in host memory.
    Delivers(u64),
    /// A kernel prints text with this hash.
    Prints(u64),
    /// A kernel fails.
    Faults,
    /// A thread leaves a wait for a queue.
    Waited(Ticket),
    /// A thread asks about a piece of work and finds it done.
    Sees(Ticket),
    /// The runtime does something.
    Runtime(Box<KeptSpan>),
}

/// A piece of work in a queue, as the trace describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    /// A copy.
    Copy {
        /// Its size.
        bytes: u64,
        /// Whether it reads host memory.
        from_host: bool,
        /// Whether it writes host memory.
        to_host: bool,
    },
    /// A fill of this many bytes.
    Fill(u64),
    /// A launch.
    Kernel {
        /// The kernel's name.
        name: Arc<str>,
        /// Blocks in the grid.
        grid: [u32; 3],
        /// Threads in a block.
        block: [u32; 3],
    },
    /// The recording of an event.
    Record,
    /// A wait for work in another queue.
    Wait(Ticket),
    /// A call of a host function.
    Callback,
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "item {} of {}", self.number, self.queue)
    }
}

impl fmt::Display for What {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Spawns(thread) => write!(f, "creates {thread}"),
            Self::Begins => f.write_str("begins"),
            Self::Exits => f.write_str("exits"),
            Self::Wakes(thread) => write!(f, "wakes {thread}"),
            Self::Woken => f.write_str("is woken"),
            Self::Loads => f.write_str("loads a module"),
            Self::Calls(ticket) => write!(f, "calls the callback that is {ticket}"),
            Self::Returns(ticket) => write!(f, "returns from {ticket}"),
            Self::Allocates(bytes) => write!(f, "allocates {bytes} bytes"),
            Self::Frees(bytes) => write!(f, "frees {bytes} bytes"),
            Self::Queues(ticket, operation) => write!(f, "queues {operation} as {ticket}"),
            Self::Starts(ticket) => write!(f, "starts item {}", ticket.number),
            Self::Finishes(ticket) => write!(f, "finishes item {}", ticket.number),
            Self::Delivers(hash) => write!(f, "delivers data {hash:016x} to the host"),
            Self::Prints(hash) => write!(f, "prints text {hash:016x}"),
            Self::Faults => f.write_str("faults"),
            Self::Waited(ticket) => write!(f, "has waited for {ticket}"),
            Self::Sees(ticket) => write!(f, "sees that {ticket} is done"),
            Self::Runtime(span) => span.fmt(f),
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            &Self::Copy {
                bytes,
                from_host,
                to_host,
            } => {
                let side = |host| if host { "host" } else { "device" };
                let (from, to) = (side(from_host), side(to_host));
                write!(f, "a copy of {bytes} bytes from {from} to {to}")
            }
            Self::Fill(bytes) => write!(f, "a fill of {bytes} bytes"),
            Self::Kernel { name, grid, block } => write!(f, "kernel {name} {grid:?} x {block:?}"),
            Self::Record => f.write_str("an event"),
            Self::Wait(ticket) => write!(f, "a wait for {ticket}"),
            Self::Callback => f.write_str("a callback"),
        }
    }
}

//! The sorts of work that a queue holds, each with how far it has got.

use std::time::Duration;

use super::{Callback, LaneId};
use crate::{
    MarkerId,
    grid::{Grid, Launch},
};

/// Short enough that, by default, small work is over before the host's next call.
const LATENCY: u64 = 500;
/// Bytes that a copy or fill moves in a nanosecond.
const BANDWIDTH: u64 = 16;

pub(crate) enum Work {
    Copy(Transfer),
    Fill {
        to: u64,
        pattern: Vec<u8>,
        len: u64,
    },
    /// A kernel that has not begun.
    Launch(Box<Launch>),
    /// A kernel in flight.
    Kernel(Box<Grid>),
    Record(MarkerId),
    /// A host function that has not been handed to its thread.
    Callback(LaneId, Callback),
    /// A host function that its thread has. The thread finishes the item.
    Handed(LaneId),
    /// Nothing is left to do but finish.
    Nothing,
}

pub(crate) struct Transfer {
    pub from: Source,
    pub to: u64,
    pub len: u64,
    /// Whether the caller is blocked until it finishes, and so cannot unmap its buffers.
    pub attended: bool,
    /// What the target held at the call. If the source turns out the same, the copy counts as
    /// having landed then.
    pub unless: Option<Vec<u8>>,
}

pub(crate) enum Source {
    Address(u64),
    /// The bytes have been read and are on their way.
    Staged(Vec<u8>),
}

impl Work {
    /// How long after its turn has come it takes its first step.
    pub fn latency(&self) -> Duration {
        Duration::from_nanos(match self {
            Self::Copy(Transfer { len, .. }) | Self::Fill { len, .. } => LATENCY + len / BANDWIDTH,
            _ => LATENCY,
        })
    }
}

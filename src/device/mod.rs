//! What the runtime stands on: the host's threads and the devices, simulated or real.

mod host;
mod native;

pub use host::{Host, Mark, Parker, Phase, Span, Thread, Value, Waiting, spawn};

/// The host that this process runs on.
pub fn host() -> &'static dyn Host {
    &native::Native
}

/// Whether [`host`] is the simulator's. When it is not, nothing is chosen or traced, and callers
/// need not work out questions or events.
#[inline]
pub fn is_simulated() -> bool {
    false
}

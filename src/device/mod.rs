//! What the runtime stands on: the host's threads and the devices, simulated or real.

#[cfg(feature = "cuda")]
mod cuda;
mod gpu;
mod host;
mod native;
mod platform;
mod sim;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use gpu::{
    Callback, Device, DeviceError, DeviceResult, Extent, Kernel, Module, Platform, Properties,
    Queue, Transfer,
};
pub use host::{Host, Mark, Parker, Phase, Span, Thread, Value, Waiting, spawn};
pub use platform::{open_tally, platform};

static IS_SIMULATED: AtomicBool = AtomicBool::new(false);

/// Notes that the process runs under the simulator's scheduler, before the runtime is first used.
pub fn simulate() {
    IS_SIMULATED.store(true, Relaxed);
}

/// The host that this process runs on.
#[inline]
pub fn host() -> &'static dyn Host {
    if is_simulated() {
        &sim::host::Simulated
    } else {
        &native::Native
    }
}

/// Whether [`host`] is the simulator's. When it is not, nothing is chosen or traced, and callers
/// need not work out questions or events.
#[inline]
pub fn is_simulated() -> bool {
    IS_SIMULATED.load(Relaxed)
}

//! Which family of devices this process uses.

use std::{env, sync::OnceLock};

use sim_device::journal::Tally;

use super::{DeviceError, DeviceResult, Platform, is_simulated, sim::gpu::Simulator};

/// Where a run on a real GPU reports to the command.
static TALLY: OnceLock<Tally> = OnceLock::new();

/// Joins the run on a real GPU that the environment names, if it names one.
pub fn open_tally() {
    let path = env::var_os("DEJAWARP_TALLY");
    if let Some(Ok(tally)) = path.map(|path| Tally::attach(path.as_ref())) {
        _ = TALLY.set(tally);
    }
}

/// The simulator's GPUs under the scheduler, unless the command asks for the CUDA driver's.
pub fn platform() -> DeviceResult<&'static dyn Platform> {
    if is_simulated() && env::var_os("DEJAWARP_DEVICE").is_none_or(|name| name != "cuda") {
        return Ok(&Simulator);
    }
    #[cfg(feature = "cuda")]
    let driver: Option<&dyn Platform> = Some(&super::cuda::Cuda {
        on_launch: || TALLY.get().into_iter().for_each(Tally::count_launch),
    });
    #[cfg(not(feature = "cuda"))]
    let driver = None;
    driver.ok_or_else(|| DeviceError::Other("dejawarp was built without its `cuda` feature".into()))
}

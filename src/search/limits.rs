//! The machines that can be simulated, whether an option or a schedule file asks for them.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use sim_device::Config;

pub fn check(config: &Config) -> Result<()> {
    let gpu = &config.gpu;
    within("cpus", config.cpus.into(), 1..=1024)?;
    within("gpus", config.gpus.into(), 1..=16)?;
    within("sm", gpu.sm.into(), 30..=129)?;
    within("multiprocessors", gpu.multiprocessors.into(), 1..=1024)?;
    within("memory", gpu.memory, 1 << 20..=256 << 30)?;
    ensure!(config.max_steps != Some(0), "max-steps must be at least 1");
    Ok(())
}

fn within(name: &str, value: u64, range: RangeInclusive<u64>) -> Result<()> {
    let (least, most) = (range.start(), range.end());
    ensure!(
        range.contains(&value),
        "{name} is {value}, but must be from {least} to {most}"
    );
    Ok(())
}

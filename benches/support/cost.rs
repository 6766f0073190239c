//! Times a program that repeats one construct as often as its last argument says.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

/// Runs for each figure, of which the median counts.
const ROUNDS: usize = 5;

#[derive(Clone, Copy)]
pub struct Cost {
    pub nanos: f64,
    pub peak_kib: i64,
}

fn run(mut command: Command, count: u64, simulated: bool) -> Result<Cost> {
    command.arg(count.to_string());
    let (start, mut status) = (Instant::now(), -1);
    let child = command.spawn()?.id();
    // SAFETY: all zeros is a valid `rusage`, and both results are writable.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child as i32, &mut status, 0, &mut usage);
        usage
    };
    ensure!(status == 0, "{command:?} failed");
    let cpu = [usage.ru_utime, usage.ru_stime].map(|t| t.tv_sec * 1_000_000 + t.tv_usec);
    // The simulator runs one thread at a time, so CPU time is its time on an idle machine.
    let nanos = match simulated {
        true => (cpu[0] + cpu[1]) as f64 * 1e3,
        false => start.elapsed().as_nanos() as f64,
    };
    Ok(Cost {
        nanos,
        peak_kib: usage.ru_maxrss,
    })
}

/// The time of one construct, less that of starting the program, and the peak memory.
pub fn each(command: impl Fn() -> Command, count: u64, simulated: bool) -> Result<Cost> {
    let median = |count| -> Result<Cost> {
        let runs = (0..ROUNDS).map(|_| run(command(), count, simulated));
        let mut runs = runs.collect::<Result<Vec<_>>>()?;
        runs.sort_by(|a, b| a.nanos.total_cmp(&b.nanos));
        Ok(runs[ROUNDS / 2])
    };
    let (idle, busy) = (median(0)?, median(count)?);
    let nanos = (busy.nanos - idle.nanos) / count as f64;
    Ok(Cost { nanos, ..busy })
}

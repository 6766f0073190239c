//! The cost of a whole run: a trivial OpenMP target program, with the half megabyte of PTX that
//! GCC links into it, under `dejawarp run` against the same binary falling back to the host.
//!
//! ```text
//! cargo bench --bench startup
//! ```

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

const DEJAWARP: &str = env!("CARGO_BIN_EXE_dejawarp");
const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/startup/target.c");
const PROGRAM: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/startup");

/// Runs per side. The sides take turns, and each one's median counts.
const ROUNDS: usize = 101;

fn main() -> Result<()> {
    let compile = ["cc", "gcc-12", "-fopenmp", "-O2", SOURCE, "-o", PROGRAM];
    ensure!(
        Command::new(DEJAWARP).args(compile).status()?.success(),
        "cannot build {SOURCE}"
    );
    let mut native = Command::new(PROGRAM);
    native.env("CUDA_VISIBLE_DEVICES", "");
    let mut simulated = Command::new(DEJAWARP);
    simulated.args(["run", "--runtime", "system", "--", PROGRAM]);

    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push([
            time(&mut native, "host\n")?,
            time(&mut simulated, "device\n")?,
        ]);
    }
    println!(
        "{:10}{:>12}{:>14}{:>8}",
        "", "fallback ms", "dejawarp ms", "ratio"
    );
    for (clock, label) in ["CPU time", "wall time"].into_iter().enumerate() {
        let [native, simulated] =
            [0, 1].map(|side| median(rounds.iter().map(|round| round[side][clock])));
        println!(
            "{label:10}{native:12.2}{simulated:14.2}{:8.1}",
            simulated / native
        );
    }
    Ok(())
}

/// The CPU and wall milliseconds of one run, which must say that it ran where it was meant to.
fn time(command: &mut Command, expected: &str) -> Result<[f64; 2]> {
    // Cargo's library path would add the same failed look-ups to both sides, and flatter the ratio.
    command.env_remove("LD_LIBRARY_PATH");
    let (cpu, wall) = (children_cpu_ms(), Instant::now());
    let output = command.output()?;
    let times = [children_cpu_ms() - cpu, wall.elapsed().as_secs_f64() * 1e3];
    ensure!(
        output.status.success() && output.stdout == expected.as_bytes(),
        "{command:?}: {output:?}"
    );
    Ok(times)
}

fn children_cpu_ms() -> f64 {
    // SAFETY: all zeros is a valid `rusage`, and the pointer is to a live one.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let ms = |time: libc::timeval| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3;
    ms(usage.ru_utime) + ms(usage.ru_stime)
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

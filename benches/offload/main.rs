//! What an offloading construct costs in dejawarp's runtime and in libgomp on the same device, and
//! how time and memory grow with the number of live mappings.
//!
//! ```text
//! cargo bench --bench offload            on the simulator
//! cargo bench --bench offload -- cuda    on a real GPU
//! ```

#[path = "../support/cost.rs"]
mod cost;

use std::process::Command;

use anyhow::{Result, ensure};

const DEJAWARP: &str = env!("CARGO_BIN_EXE_dejawarp");
const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/offload/constructs.c");
const PROGRAM: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/offload");

const CASES: &str = "acc_launch acc_async_launch acc_map acc_update \
                     omp_launch omp_map omp_update omp_target_task";
const COUNT: u64 = 20_000;
const SCALES: [u64; 3] = [10_000, 30_000, 100_000];

fn main() -> Result<()> {
    for (model, flag) in [("acc", "-fopenacc"), ("omp", "-fopenmp")] {
        let mut compile = Command::new(DEJAWARP);
        compile.args([
            "cc",
            "gcc-12",
            SOURCE,
            flag,
            "-O2",
            "-o",
            &format!("{PROGRAM}-{model}"),
        ]);
        ensure!(compile.status()?.success(), "cannot build {SOURCE}");
    }

    let is_real = std::env::args().any(|argument| argument == "cuda");
    let measure = |runtime: &str, case: &str, count| {
        let program = &format!("{PROGRAM}-{}", &case[..3]);
        let words: &[&str] = match (is_real, runtime) {
            (true, "system") => &[program, case],
            (true, _) => &[DEJAWARP, "run", "--device", "cuda", program, case],
            (false, _) => &[DEJAWARP, "run", "--runtime", runtime, program, case],
        };
        let command = || {
            let mut command = Command::new(words[0]);
            command.args(&words[1..]);
            command
        };
        cost::each(command, count, !is_real)
    };

    println!(
        "{:18}{:>12}{:>13}{:>8}",
        "", "libgomp µs", "dejawarp µs", "ratio"
    );
    for case in CASES.split_whitespace() {
        let theirs = measure("system", case, COUNT)?.nanos / 1e3;
        let ours = measure("builtin", case, COUNT)?.nanos / 1e3;
        println!("{case:18}{theirs:12.2}{ours:13.2}{:8.2}", ours / theirs);
    }
    println!(
        "\n{:>13}{:>10}{:>10}",
        "live mappings", "µs each", "peak MiB"
    );
    for count in SCALES {
        let cost = measure("builtin", "acc_live_mappings", count)?;
        println!(
            "{count:13}{:10.2}{:10}",
            cost.nanos / 1e3,
            cost.peak_kib >> 10
        );
    }
    Ok(())
}

//! What an OpenMP construct costs in dejawarp's runtime and in libgomp, on native threads and under
//! the simulator, and how time and memory grow with the number of tasks.
//!
//! ```text
//! cargo bench --bench openmp [-- CASE...]
//! ```

#[path = "../support/cost.rs"]
mod cost;

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::cost::Cost;

const DEJAWARP: &str = env!("CARGO_BIN_EXE_dejawarp");
const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/openmp/constructs.c");

/// The cases of `constructs.c` that both runtimes can run, and how many constructs a run has.
/// libgomp is slow at `stencil` and `readers`, so their runs are short.
const COMPARED: [(&str, u64); 9] = [
    ("chain", 200_000),
    ("stencil", 20_000),
    ("scattered", 200_000),
    ("readers", 5_000),
    ("tree", 200_000),
    ("parallel", 3_000),
    ("barrier", 3_000),
    ("chunk", 1_000_000),
    ("critical", 1_000_000),
];
const SCALED: [&str; 5] = ["chain", "stencil", "scattered", "held", "tree"];
const SCALES: [u64; 3] = [10_000, 100_000, 1_000_000];

#[derive(Clone, Copy)]
struct Side {
    simulated: bool,
    builtin: bool,
}

/// Holds the program, and the shared object under libgomp's name.
struct Bench<'a>(&'a Path);

impl Bench<'_> {
    fn command(&self, side: Side, case: &str) -> Command {
        let program = self.0.join("constructs");
        let mut command = Command::new(if side.simulated {
            DEJAWARP.as_ref()
        } else {
            &*program
        });
        command.env_remove("LD_LIBRARY_PATH");
        if side.simulated {
            let runtime = if side.builtin { "builtin" } else { "system" };
            command
                .args(["run", "--runtime", runtime, "--"])
                .arg(&program);
        } else if side.builtin {
            command.env("LD_LIBRARY_PATH", self.0);
        }
        command.arg(case);
        command
    }

    fn each(&self, side: Side, case: &str, count: u64) -> Result<Cost> {
        cost::each(|| self.command(side, case), count, side.simulated)
    }
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut compile = Command::new("gcc-12");
    compile
        .args(["-fopenmp", "-O2", SOURCE, "-o"])
        .arg(folder.path().join("constructs"));
    ensure!(compile.status()?.success(), "cannot build {SOURCE}");
    let library = folder.path().join("libgomp.so.1");
    std::os::unix::fs::symlink(env!("DEJAWARP_SHARED_OBJECT"), library)?;
    let bench = Bench(folder.path());

    let names: Vec<_> = std::env::args()
        .skip(1)
        .filter(|a| !a.starts_with('-'))
        .collect();
    let is_wanted = |case: &str| names.is_empty() || names.iter().any(|name| name == case);
    for (simulated, title) in [(false, "native"), (true, "simulated")] {
        println!(
            "\n{title:12}{:>12}{:>13}{:>8}",
            "libgomp ns", "dejawarp ns", "ratio"
        );
        for (case, count) in COMPARED.into_iter().filter(|(case, _)| is_wanted(case)) {
            let each = |builtin| bench.each(Side { simulated, builtin }, case, count);
            let (theirs, ours) = (each(false)?.nanos, each(true)?.nanos);
            println!("{case:12}{theirs:12.0}{ours:13.0}{:8.2}", ours / theirs);
        }

        let scales = SCALES.map(|count| format!("{:>20}", format!("{count} tasks")));
        println!("\n{title:12}{}", scales.concat());
        for case in SCALED.into_iter().filter(|case| is_wanted(case)) {
            print!("{case:12}");
            for count in SCALES {
                let cost = bench.each(
                    Side {
                        simulated,
                        builtin: true,
                    },
                    case,
                    count,
                )?;
                print!("{:8.0} ns{:5} MiB", cost.nanos, cost.peak_kib >> 10);
            }
            println!();
        }
    }
    Ok(())
}

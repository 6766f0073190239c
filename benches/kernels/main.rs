//! Kernel speed on one core: nvcc's PTX under `dejawarp run` against the same source under PoCL.
//!
//! ```text
//! scripts/install-bench-peers
//! cargo bench --bench kernels [-- NAME...]
//! ```
//!
//! `BENCH_PEERS` names the prefix that holds nvcc and PoCL, if it is not `target/peers`.

mod catalogue;
mod cuda;
mod ffi;
mod opencl;
mod worker;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::catalogue::{Element, KERNELS, Kernel};
use crate::cuda::Cuda;
use crate::opencl::OpenCl;
use crate::worker::Worker;

/// Timed launches per side. The sides take turns, and each one's fastest counts.
const ROUNDS: usize = 9;

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--worker", api, name, file] => {
            let kernel = KERNELS
                .iter()
                .find(|kernel| kernel.name == *name)
                .context("no such kernel")?;
            match *api {
                "cuda" => worker::serve(&Cuda::load(kernel, file.as_ref())?, kernel.output_size()),
                _ => worker::serve(&OpenCl::load(kernel, file.as_ref())?, kernel.output_size()),
            }
        }
        words => compare(
            words
                .iter()
                .filter(|word| !word.starts_with('-'))
                .copied()
                .collect(),
        ),
    }
}

fn compare(filters: Vec<&str>) -> Result<()> {
    let default_peers = concat!(env!("CARGO_MANIFEST_DIR"), "/target/peers");
    let peers = PathBuf::from(env::var_os("BENCH_PEERS").unwrap_or(default_peers.into()));
    ensure!(
        peers.join("bin/nvcc").exists(),
        "no nvcc in {}: run scripts/install-bench-peers",
        peers.display()
    );
    stay_on_this_core()?;

    println!(
        "{:15}{:20}{:>12}{:>12}{:>8}",
        "kernel", "kind", "PoCL ms", "dejawarp ms", "speed"
    );
    let mut logarithms = Vec::new();
    for kernel in KERNELS {
        if filters.is_empty() || filters.iter().any(|filter| kernel.name.contains(filter)) {
            let [pocl, ours] = measure(kernel, &peers)
                .context(kernel.name)?
                .map(|time| time.as_secs_f64() * 1e3);
            println!(
                "{:15}{:20}{pocl:12.2}{ours:12.2}{:8.3}",
                kernel.name,
                kernel.kind,
                pocl / ours
            );
            logarithms.push((pocl / ours).ln());
        }
    }
    if !logarithms.is_empty() {
        let mean = (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp();
        println!("{:59}{mean:8.3}", "geometric mean (CPU time, one core)");
    }
    Ok(())
}

/// The CPU time of a launch under PoCL and under dejawarp, provided that their results agree.
fn measure(kernel: &Kernel, peers: &Path) -> Result<[Duration; 2]> {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernels");
    std::fs::create_dir_all(&scratch)?;
    let ptx = scratch.join(kernel.name).with_extension("ptx");
    let mut nvcc = Command::new(peers.join("bin/nvcc"));
    nvcc.args(["-ptx", "-arch=sm_80", "-x", "cu", "-include"])
        .arg(catalogue::prelude());
    ensure!(
        nvcc.arg(kernel.source())
            .arg("-o")
            .arg(&ptx)
            .status()?
            .success(),
        "nvcc failed"
    );

    let mut pocl = Command::new(env::current_exe()?);
    pocl.args(["--worker", "opencl", kernel.name])
        .arg(peers.join("lib/libOpenCL.so.1"));
    pocl.env("OCL_ICD_VENDORS", peers.join("etc/OpenCL/vendors"));
    pocl.env("POCL_CACHE_DIR", scratch.join("pocl"))
        .env("POCL_CPU_MAX_CU_COUNT", "1");
    let mut ours = Command::new(env!("CARGO_BIN_EXE_dejawarp"));
    ours.args(["run", "--runtime", "system", "--"])
        .arg(env::current_exe()?);
    ours.args(["--worker", "cuda", kernel.name]).arg(ptx);

    let mut workers = [Worker::start(&mut pocl)?, Worker::start(&mut ours)?];
    let mut best = [Duration::MAX; 2];
    for _ in 0..ROUNDS {
        for (worker, best) in workers.iter_mut().zip(&mut best) {
            *best = worker.time_launch()?.min(*best);
        }
    }
    let [expected, actual] = workers.map(Worker::finish);
    check(kernel, &expected?, &actual?)?;
    Ok(best)
}

/// Integers must be equal. Floats may differ as two compilers' contractions and libraries do.
fn check(kernel: &Kernel, expected: &[u8], actual: &[u8]) -> Result<()> {
    ensure!(
        [expected.len(), actual.len()] == [kernel.output_size(); 2],
        "an output is cut short"
    );
    ensure!(expected.iter().any(|&byte| byte != 0), "PoCL wrote nothing");
    let element = kernel.output.0;
    let read = |bytes: &[u8]| -> Result<(f64, f64)> {
        Ok(match element {
            Element::Byte => (bytes[0].into(), 0.0),
            Element::U32 => (u32::from_le_bytes(bytes.try_into()?).into(), 0.0),
            Element::F32 => (f32::from_le_bytes(bytes.try_into()?).into(), 1e-5),
            Element::F64 => (f64::from_le_bytes(bytes.try_into()?), 1e-10),
        })
    };
    let pairs = expected
        .chunks(element.size())
        .zip(actual.chunks(element.size()));
    for (index, (expected, actual)) in pairs.enumerate() {
        let ((expected, tolerance), (actual, _)) = (read(expected)?, read(actual)?);
        let close = (expected - actual).abs() <= tolerance * expected.abs().max(1.0);
        if !close {
            bail!("element {index} is {actual} under dejawarp and {expected} under PoCL");
        }
    }
    Ok(())
}

/// Confines this process, and so the workers, to one core.
fn stay_on_this_core() -> Result<()> {
    // SAFETY: all zeros is the empty `cpu_set_t`, and the size given is the set's own.
    let result = unsafe {
        let mut cores: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu().try_into()?, &mut cores);
        libc::sched_setaffinity(0, size_of_val(&cores), &cores)
    };
    ensure!(result == 0, std::io::Error::last_os_error());
    Ok(())
}

//! The options that several subcommands share.

use std::{ffi::OsString, path::PathBuf};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use sim_device::{Config, EXIT_REFUSED, GpuSpec};

use crate::{
    report::json,
    search::{
        files,
        launch::{AccProf, Device, Launcher, Runtime, Setup},
        limits,
        program::CannotRun,
    },
};

/// The program, and the machine that it runs on.
#[derive(clap::Args)]
pub struct Target {
    /// Whose OpenMP and OpenACC runtime to use
    #[arg(long, value_enum, default_value_t)]
    runtime: Runtime,
    /// Simulated GPUs [default: 1]
    #[arg(long, value_name = "N")]
    gpus: Option<u32>,
    /// The shape of each GPU, as any part of sm_80,multiprocessors=2,memory=8G
    #[arg(long, value_name = "SPEC", value_parser = parse_gpu)]
    gpu: Option<GpuSpec>,
    /// CPUs that the program sees [default: 4]
    #[arg(long, value_name = "N")]
    cpus: Option<u32>,
    /// Where the OpenACC profiling callbacks of async work run
    #[arg(long, value_enum, value_name = "WHERE", default_value_t)]
    acc_prof: AccProf,
    /// Call a run of more scheduler steps than this a hang
    #[arg(long, value_name = "N")]
    max_steps: Option<u64>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Target {
    pub fn shapes_the_simulator(&self) -> bool {
        self.gpus.or(self.cpus).is_some() || self.gpu.is_some() || self.max_steps.is_some()
    }

    pub fn launcher(&self, device: Device) -> Result<Launcher> {
        let usual = Config::default();
        let config = Config {
            gpus: self.gpus.unwrap_or(usual.gpus),
            gpu: self.gpu.clone().unwrap_or(usual.gpu),
            cpus: self.cpus.unwrap_or(usual.cpus),
            max_steps: self.max_steps,
        };
        limits::check(&config)?;
        let setup = Setup::new(self.command.clone(), self.runtime, config);
        Launcher::new(Setup {
            device,
            acc_prof: self.acc_prof,
            ..setup
        })
    }
}

fn parse_gpu(text: &str) -> Result<GpuSpec> {
    let mut gpu = GpuSpec::default();
    for part in text.split(',') {
        let number = || format!("`{part}` does not end in a whole number");
        match part.split_once(['=', '_']) {
            Some(("sm", value)) => gpu.sm = value.parse().with_context(number)?,
            Some(("multiprocessors", n)) => gpu.multiprocessors = n.parse().with_context(number)?,
            Some(("memory", size)) => {
                gpu.memory = parse_size(size).context("a size is like 512M or 8G")?;
            }
            _ => bail!("`{part}` is not sm_NN, multiprocessors=N or memory=SIZE"),
        }
    }
    Ok(gpu)
}

fn parse_size(text: &str) -> Option<u64> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number: u64 = text.strip_suffix(unit)?.parse().ok()?;
    let shift = match unit.to_ascii_uppercase().trim_end_matches(['I', 'B']) {
        "" => 0,
        "K" => 10,
        "M" => 20,
        "G" => 30,
        _ => return None,
    };
    number.checked_mul(1 << shift)
}

/// Where the result goes as JSON.
#[derive(clap::Args)]
pub struct Report {
    /// Write the result to FILE as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl Report {
    pub fn prepare(&mut self) -> Result<()> {
        prepare(&mut self.report)
    }

    pub fn write(&self, report: impl Serialize) -> Result<()> {
        let path = self.report.as_ref();
        path.map_or(Ok(()), |path| json::write(path, report))
    }
}

/// Where the result and the events of a single run go.
#[derive(clap::Args)]
pub struct Outputs {
    #[command(flatten)]
    pub report: Report,
    /// Write every event to FILE, one to a line
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
}

impl Outputs {
    pub fn prepare(&mut self) -> Result<()> {
        self.report.prepare()?;
        prepare(&mut self.events)
    }
}

/// Checks an output's path, and ties it to the present directory.
fn prepare(path: &mut Option<PathBuf>) -> Result<()> {
    if let Some(path) = path {
        files::check_writable(path)?;
        *path = std::path::absolute(&path)?;
    }
    Ok(())
}

/// The exit status for an error of the command's own.
pub fn status_of(fault: &anyhow::Error) -> i32 {
    fault.downcast_ref().map_or(EXIT_REFUSED, CannotRun::status)
}

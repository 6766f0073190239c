//! `dejawarp run`: one schedule.

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, anyhow, ensure};

use super::{
    driver,
    options::{Outputs, Target, status_of},
};
use crate::{
    report::{events, json::RunReport, symbols::Symbols, terminal},
    search::{
        files,
        input::Input,
        launch::{self, DEFAULT_SEED, Device, Run},
        program::Program,
        schedule::{Origin, Schedule},
    },
};

/// How long a recording waits for a pipe to begin before it hands it to the program unread.
const PATIENCE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Arguments {
    /// The schedule, as `explore` prints it. 0 is the default one
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Save the schedule to FILE, for `replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
    /// Where kernels run
    #[arg(long, value_enum, default_value_t)]
    device: Device,
    #[command(flatten)]
    target: Target,
}

impl Arguments {
    pub fn execute(mut self) -> Result<i32> {
        self.outputs.prepare()?;
        conclude(self.run(), &self.outputs)
    }

    fn run(&self) -> Result<Run> {
        let mut launcher = self.target.launcher(self.device)?;
        launcher.keep_events = self.outputs.events.is_some();
        if self.device == Device::Cuda {
            let is_scheduled = self.seed.is_some() || self.record.is_some() || launcher.keep_events;
            ensure!(
                !is_scheduled && !self.target.shapes_the_simulator(),
                "--seed, --record, --events, --max-steps, --cpus, --gpus and --gpu are for the \
                 simulator, and do not go with --device cuda"
            );
            driver::real_gpus()
                .map_err(|why| anyhow!("{why:#}\nLeave out --device cuda to use the simulator."))?;
        }
        let seed = self.seed.unwrap_or(DEFAULT_SEED);
        let (mut input, mut recording) = (Input::Live, None);
        if let Some(path) = &self.record {
            files::check_writable(path)?;
            input = Input::capture(Some(PATIENCE))?;
            recording = Some((path, Origin::of(&launcher, &input)?));
        }
        let mut run = launcher.run(launch::source(seed), &input)?;
        show(&mut run, &launcher.program);
        if let Some((path, origin)) = recording {
            terminal::inexact(&run.outcome.inexact);
            Schedule::new(&launcher.setup, origin, seed, &run)?.save(path)?;
        }
        Ok(run)
    }
}

/// Says whatever there is to say about a run, which for a clean one is nothing.
pub fn show(run: &mut Run, program: &Program) {
    Symbols::default().resolve(&mut run.outcome);
    terminal::outcome(&run.outcome, &program.path);
    // A shell would say this, but it sees only the command's exit status.
    let quiet = [libc::SIGINT, libc::SIGPIPE];
    if run.signal.is_some_and(|signal| !quiet.contains(&signal)) {
        terminal::note(&terminal::ending(run));
    }
    if program.has_kernels && run.outcome.launches == 0 && run.outcome.refusal.is_none() {
        terminal::no_launches(&program.path);
    }
}

/// Writes the report, even of a run that never began, so that an old one is not taken for it.
pub fn conclude(run: Result<Run>, outputs: &Outputs) -> Result<i32> {
    let run = run.unwrap_or_else(|fault| {
        let (mut run, message) = (Run::default(), format!("{fault:#}"));
        terminal::error(&message);
        run.refuse(message);
        run.status = status_of(&fault);
        run
    });
    outputs.report.write(RunReport::from(&run))?;
    if let Some(path) = &outputs.events {
        events::write(path, &run.outcome.events)?;
    }
    Ok(run.status)
}

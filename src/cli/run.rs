//! `dejawarp run`: one schedule.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;

use super::options::{Report, Target, status_of};
use crate::{
    report::{json::RunReport, symbols::Symbols, terminal},
    search::{
        files,
        input::Input,
        launch::{self, DEFAULT_SEED, Run},
        program::Program,
        schedule::{Origin, Schedule},
    },
};

/// How long a recording waits for a pipe to begin before it hands it to the program unread.
const PATIENCE: Duration = Duration::from_millis(200);

/// Where kernels run.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Device {
    /// The simulator
    #[default]
    Sim,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The schedule, as `explore` prints it. 0 is the default one
    #[arg(long, value_name = "N", default_value_t = DEFAULT_SEED)]
    seed: u64,
    /// Save the schedule to FILE, for `replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    #[command(flatten)]
    report: Report,
    /// Where kernels run
    #[arg(long, value_enum, default_value_t)]
    device: Device,
    #[command(flatten)]
    target: Target,
}

impl Arguments {
    pub fn execute(mut self) -> Result<i32> {
        self.report.prepare()?;
        let run = match self.device {
            Device::Sim => self.simulate(),
        };
        conclude(run, &self.report)
    }

    fn simulate(&self) -> Result<Run> {
        let launcher = self.target.launcher()?;
        let (mut input, mut recording) = (Input::Live, None);
        if let Some(path) = &self.record {
            files::check_writable(path)?;
            input = Input::capture(Some(PATIENCE))?;
            recording = Some((path, Origin::of(&launcher, &input)?));
        }
        let mut run = launcher.run(launch::source(self.seed), &input)?;
        show(&mut run, &launcher.program);
        if let Some((path, origin)) = recording {
            terminal::inexact(&run.outcome.inexact);
            Schedule::new(&launcher.setup, origin, self.seed, &run)?.save(path)?;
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
pub fn conclude(run: Result<Run>, report: &Report) -> Result<i32> {
    let run = run.unwrap_or_else(|fault| {
        let (mut run, message) = (Run::default(), format!("{fault:#}"));
        terminal::error(&message);
        run.refuse(message);
        run.status = status_of(&fault);
        run
    });
    report.write(RunReport::from(&run))?;
    Ok(run.status)
}

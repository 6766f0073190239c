//! `dejawarp demo`: finds and replays the failure of a built-in flaky program.

mod program;

use std::{env, ffi::OsString, path::PathBuf};

use anyhow::{Context, Result, ensure};
pub use program::Program;
use sim_device::{Config, journal::Source};

use super::{explore, replay, run};
use crate::{
    report::{json::ExploreReport, terminal},
    search::{
        explore::Budget,
        input::Input,
        launch::{Launcher, Runtime, Setup},
    },
};

/// The hidden subcommand that is the program.
pub const PROGRAM: &str = "demo-program";

#[derive(clap::Args)]
pub struct Demo {
    /// Where the failing schedule is saved
    #[arg(long, value_name = "DIR", default_value = explore::DEFAULT_OUT)]
    out: PathBuf,
}

/// The built-in program, with its fault or without.
pub fn launcher(fixed: bool) -> Result<Launcher> {
    let own = env::current_exe().context("cannot find dejawarp's own executable")?;
    let mut command: Vec<OsString> = vec![own.into(), PROGRAM.into()];
    command.extend(fixed.then(|| "--fixed".into()));
    Launcher::new(Setup::new(command, Runtime::System, Config::default()))
}

impl Demo {
    pub fn execute(self) -> Result<i32> {
        terminal::say(
            "The demo is a CUDA program. A kernel on one stream fills an array, and a kernel on\n\
             another stream sums it. Nothing makes the second wait for the first.\n\n\
             1. `run` takes the default schedule, on which the program looks correct.",
        );
        let flaky = launcher(false)?;
        let mut plain = flaky.run(Source::Default, &Input::Empty)?;
        run::show(&mut plain, &flaky.program);
        ensure!(plain.status == 0, "the default schedule did not pass");

        terminal::say("\n2. `explore` tries other schedules that a real GPU is allowed to take.");
        let found = self.explore(flaky)?;
        let failure = found.failures.first().context("no schedule failed")?;

        terminal::say("\n3. `replay` takes that schedule again, and fails in the same way.");
        let again = replay::replay(
            failure.schedule.as_ref(),
            Vec::new(),
            Some(Input::Empty),
            false,
        )?;
        ensure!(again.status == failure.status, "the replay was not exact");
        terminal::say(&format!(
            "digest of the events: {} when explored, {} when replayed",
            failure.digest, again.outcome.digest
        ));

        terminal::say(
            "\n4. With a cuStreamWaitEvent between the kernels, `explore` finds nothing.",
        );
        let fixed = self.explore(launcher(true)?)?;
        ensure!(fixed.failed == 0, "the fixed program failed");
        Ok(0)
    }

    fn explore(&self, launcher: Launcher) -> Result<ExploreReport> {
        let (budget, mut report) = (Budget::default(), ExploreReport::default());
        explore::explore(
            launcher,
            Some(Input::Empty),
            &budget,
            &self.out,
            &mut report,
        )?;
        ensure!(report.error.is_none(), "the exploration was cut short");
        Ok(report)
    }
}

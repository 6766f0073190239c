//! `dejawarp replay`: a saved schedule again.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use super::{
    options::Outputs,
    run::{conclude, show},
};
use crate::{
    report::terminal,
    search::{
        input::Input,
        launch::{Launcher, Run},
        replay::Replay,
        schedule::Schedule,
    },
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file that `explore` or `run --record` wrote
    schedule: PathBuf,
    #[command(flatten)]
    outputs: Outputs,
    /// Run this, in the current directory, in place of the recorded command
    #[arg(value_name = "PROGRAM", last = true)]
    command: Vec<OsString>,
}

impl Arguments {
    pub fn execute(mut self) -> Result<i32> {
        self.outputs.prepare()?;
        let keep_events = self.outputs.events.is_some();
        conclude(
            replay(&self.schedule, self.command, None, keep_events),
            &self.outputs,
        )
    }
}

/// Replays the schedule at `path`, with its own command if `command` is empty. `input` takes the
/// place of standard input.
pub fn replay(
    path: &Path,
    command: Vec<OsString>,
    input: Option<Input>,
    keep_events: bool,
) -> Result<Run> {
    let schedule = Schedule::load(path)?;
    let mut setup = schedule.setup();
    let mut place = String::new();
    if command.is_empty() {
        let directory = Path::new(schedule.directory.as_os_str());
        if env::current_dir().ok().as_deref() != Some(directory) {
            enter(directory)?;
            place = format!(" in {}", terminal::quote([directory]));
        }
    } else {
        setup.command = command;
    }
    let variables = setup.variables.iter();
    let variables = variables.map(|(k, v)| format!("{}={} ", k.display(), terminal::quote([v])));
    let variables: String = variables.collect();
    let command = terminal::quote(&setup.command);
    terminal::say(&format!("replaying{place}: {variables}{command}"));

    let mut launcher = Launcher::new(setup)?;
    launcher.keep_events = keep_events;
    let replay = Replay::new(&schedule, &launcher, input)?;
    replay.changes.iter().for_each(|c| terminal::warning(c));
    let mut run = replay.run()?;
    show(&mut run, &launcher.program);
    terminal::inexact(&run.outcome.inexact);
    if run.outcome.refusal.is_some() {
        if !schedule.exact {
            terminal::note("the recorded run was not exact");
        }
        if schedule.dejawarp != env!("CARGO_PKG_VERSION") {
            terminal::note(&format!("dejawarp {} recorded it", schedule.dejawarp));
        }
    }
    Ok(run)
}

fn enter(directory: &Path) -> Result<()> {
    env::set_current_dir(directory)
        .map_err(|cause| {
            anyhow::anyhow!("{cause}\nName the program: dejawarp replay SCHEDULE -- PROGRAM ARGS")
        })
        .with_context(|| format!("cannot enter the recorded {}", directory.display()))?;
    // SAFETY: the command has no other thread at this point.
    unsafe { env::set_var("PWD", directory) };
    Ok(())
}

//! Runs a recorded schedule again, and checks that the run was the same.
//!
//! The simulator stops at the first checkpoint or choice that a run contradicts. What can be known
//! only at the end is checked here.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Result, bail};
use sim_device::journal::Source;

use super::{
    files::Fingerprint,
    input::Input,
    launch::{Launcher, Run},
    schedule::Schedule,
};

/// A replay that is ready to run.
pub struct Replay<'a> {
    schedule: &'a Schedule,
    launcher: &'a Launcher,
    input: Input,
    /// How this run's starting point differs from the recording's.
    pub changes: Vec<String>,
}

impl<'a> Replay<'a> {
    /// `input` takes the place of standard input.
    pub fn new(
        schedule: &'a Schedule,
        launcher: &'a Launcher,
        input: Option<Input>,
    ) -> Result<Self> {
        let mut changes = Vec::new();
        if launcher.program.fingerprint()? != schedule.program {
            let path = launcher.program.path.display();
            changes.push(format!("{path} has changed since the recording"));
        }
        let input = match schedule.stdin {
            None => input.unwrap_or(Input::Live),
            Some(recorded) => {
                // Only a recording that had some input is worth waiting on a silent pipe for.
                let patience = (recorded.bytes == 0).then_some(Duration::ZERO);
                let input = match input.map_or_else(|| Input::capture(patience), Ok)? {
                    Input::Live => Input::Empty,
                    input => input,
                };
                let given = input.fingerprint()?.unwrap_or_else(Fingerprint::empty);
                if given.bytes == 0 && recorded.bytes > 0 {
                    bail!(
                        "the recorded run had {} bytes of standard input, and this one has none\n\
                         Give it the same: dejawarp replay SCHEDULE < FILE",
                        recorded.bytes
                    );
                } else if given != recorded {
                    changes.push("standard input differs from the recording's".into());
                }
                input
            }
        };
        Ok(Self {
            schedule,
            launcher,
            input,
            changes,
        })
    }

    /// A run that departs from the recording comes back refused.
    pub fn run(&self) -> Result<Run> {
        let source = Source::Replay {
            choices: self.schedule.choices.clone(),
            checkpoints: self.schedule.checkpoints.clone(),
            yields: self.schedule.yields.clone(),
        };
        let mut run = self.launcher.run(source, &self.input)?;
        if run.outcome.refusal.is_none()
            && let Some(why) = self.divergence(&run)
        {
            let step = run.outcome.steps;
            run.refuse(format!("the replay diverged at step {step}: {why}"));
        }
        Ok(run)
    }

    fn divergence(&self, run: &Run) -> Option<String> {
        let (recorded, outcome, status) = (self.schedule, &run.outcome, run.status);
        let reached = outcome.checkpoints.iter().map(|c| (c.process, c.event));
        let reached: BTreeSet<_> = reached.collect();
        let mut checkpoints = recorded.checkpoints.iter();
        if let Some(next) = checkpoints.find(|c| !reached.contains(&(c.process, c.event))) {
            return Some(format!(
                "the program ended with status {status}, but the recording goes on to \"{}\" at \
                 step {}",
                next.text, next.step
            ));
        }

        let made = outcome.choices.iter().map(|c| (c.process, &c.key));
        let made: BTreeSet<_> = made.collect();
        let mut choices = recorded.choices.iter();
        if let Some(unused) = choices.find(|c| !made.contains(&(c.process, &c.key))) {
            return Some(format!("the run ended without using {}", unused.key));
        }

        if outcome.digest != recorded.digest {
            let (now, then) = (outcome.digest, recorded.digest);
            return Some(format!(
                "the run ended with digest {now}, the recording with {then}"
            ));
        }
        // A changed program that takes the same steps to another end is how a fix looks.
        (status != recorded.status && self.changes.is_empty()).then(|| {
            format!(
                "the events are the same, but the program ended with status {status} and the \
                 recording with {}",
                recorded.status
            )
        })
    }
}

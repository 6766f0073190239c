//! Runs a program on many schedules.
//!
//! Results are reported in the order of their seeds, so nothing depends on the number of jobs.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, IsTerminal},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use sim_device::{FindingKind, journal::Source, schedule::Strategy};

use super::{
    input::{self, Input},
    launch::{self, DEFAULT_SEED, Launcher, Run},
};

/// Without `--max-steps`, every schedule may take this many steps.
const LEAST_LIMIT: u64 = 1_000_000;
/// The host's steps are much shorter than a kernel's, so a default schedule that runs out of steps
/// with no kernel running is tried again with this many.
const HOST_LIMIT: u64 = 10_000_000;
/// The other schedules may be this many times as long as the default one.
const SLACK: u64 = 100;

/// Which schedules to run, and when to stop.
#[derive(Clone, Debug)]
pub struct Budget {
    pub first_seed: u64,
    pub strategy: Option<Strategy>,
    /// The number of schedules in all shards together.
    pub runs: usize,
    /// No schedule but the first begins after this long.
    pub time: Option<Duration>,
    pub shard: Shard,
    pub jobs: usize,
    pub keep_going: bool,
}

/// Every `count`th schedule, beginning with the one at `index`.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            first_seed: DEFAULT_SEED,
            strategy: None,
            runs: 200,
            time: None,
            shard: Shard { index: 0, count: 1 },
            jobs: 1,
            keep_going: false,
        }
    }
}

impl Budget {
    /// Whether the default schedule counts. It is run in any case, to measure the program.
    pub fn has_default(&self) -> bool {
        self.seeds().next() == Some(DEFAULT_SEED)
    }

    fn seeds(&self) -> impl Iterator<Item = u64> + Send {
        let wanted = |&seed: &u64| {
            seed == DEFAULT_SEED || self.strategy.is_none_or(|s| s == Strategy::of(seed))
        };
        let all = (self.first_seed..=u64::MAX).filter(wanted).take(self.runs);
        all.skip(self.shard.index).step_by(self.shard.count)
    }
}

/// One schedule's result.
pub struct Trial {
    pub seed: u64,
    pub run: Run,
    /// The step limit that it ran under.
    pub max_steps: Option<u64>,
    /// What it wrote to both its streams, unless it passed.
    pub output: Option<File>,
}

impl Trial {
    /// Whether the step limit is what ended it.
    pub fn is_out_of_steps(&self) -> bool {
        let outcome = &self.run.outcome;
        self.max_steps.is_some_and(|limit| outcome.steps >= limit)
            && outcome.findings.iter().any(|f| f.kind == FindingKind::Hang)
    }

    fn new(launcher: &Launcher, seed: u64, run: Run, output: File) -> Self {
        Self {
            seed,
            max_steps: launcher.setup.config.max_steps,
            output: (run.status != 0).then_some(output),
            run,
        }
    }
}

/// An exploration that has run the default schedule.
pub struct Explorer {
    pub launcher: Launcher,
    pub input: Input,
    began: Instant,
}

impl Explorer {
    /// Runs the default schedule, which settles standard input and the step limit for the rest.
    /// `input` takes the place of standard input.
    pub fn begin(mut launcher: Launcher, input: Option<Input>) -> Result<(Self, Trial)> {
        let began = Instant::now();
        let asked = launcher.setup.config.max_steps;
        launcher.setup.config.max_steps = asked.or(Some(LEAST_LIMIT));

        let input = input.map_or_else(|| Input::capture(Some(Duration::ZERO)), Ok)?;
        let (input, default) = match input {
            Input::Live if io::stdin().is_terminal() => (Input::Empty, None),
            Input::Live => match run_while_silent(&launcher)? {
                Some(default) => (Input::Empty, Some(default)),
                None => (Input::capture(None)?, None),
            },
            input => (input, None),
        };
        let mut default = default.map_or_else(|| attempt(&launcher, &input, DEFAULT_SEED), Ok)?;

        let mut places = default
            .run
            .outcome
            .findings
            .iter()
            .flat_map(|f| &f.locations);
        if asked.is_none() && default.is_out_of_steps() && places.all(|p| p.kernel.is_none()) {
            launcher.setup.config.max_steps = Some(HOST_LIMIT);
            default = attempt(&launcher, &input, DEFAULT_SEED)?;
        }
        if asked.is_none() && !default.is_out_of_steps() {
            let steps = default.run.outcome.steps;
            launcher.setup.config.max_steps = Some(LEAST_LIMIT.max(steps * SLACK));
        }
        let explorer = Self {
            launcher,
            input,
            began,
        };
        Ok((explorer, default))
    }

    /// Gives `each` the schedules of `budget` in order. `default` is what [`Self::begin`] returned.
    pub fn search(
        &self,
        default: Trial,
        budget: &Budget,
        mut each: impl FnMut(Trial) -> Result<()>,
    ) -> Result<()> {
        let is_last = |trial: &Trial| {
            trial.run.outcome.refusal.is_some() || trial.run.status != 0 && !budget.keep_going
        };
        let mut seeds = budget.seeds().peekable();
        let counts_default = seeds.next_if_eq(&DEFAULT_SEED).is_some();
        if counts_default {
            let last = is_last(&default);
            each(default)?;
            if last {
                return Ok(());
            }
        }

        let (seeds, stop) = (Mutex::new(seeds.enumerate()), AtomicBool::new(false));
        // A seed that has been taken is always run, so the results have no gaps.
        let take = || {
            let mut seeds = seeds.lock().ok()?;
            let late = budget.time.is_some_and(|time| self.began.elapsed() >= time);
            let (index, seed) = seeds.next()?;
            if late && (counts_default || index > 0) {
                stop.store(true, Relaxed);
            }
            (!stop.load(Relaxed)).then_some((index, seed))
        };
        let work = |results: mpsc::SyncSender<_>| {
            while let Some((index, seed)) = take() {
                let trial = attempt(&self.launcher, &self.input, seed);
                let last = trial.as_ref().map_or(true, is_last);
                if results.send((index, trial)).is_err() || last {
                    stop.store(true, Relaxed);
                }
            }
        };
        thread::scope(|scope| {
            let (sender, results) = mpsc::sync_channel(budget.jobs);
            for sender in std::iter::repeat_n(sender, budget.jobs) {
                scope.spawn(move || work(sender));
            }
            let (mut early, mut next) = (BTreeMap::new(), 0);
            for (index, trial) in results {
                early.insert(index, trial);
                while let Some(trial) = early.remove(&next).transpose()? {
                    let last = is_last(&trial);
                    each(trial)?;
                    if last {
                        return Ok(());
                    }
                    next += 1;
                }
            }
            Ok(())
        })
    }
}

fn output_file() -> Result<File> {
    tempfile::tempfile().context("cannot make a temporary file for the program's output")
}

fn attempt(launcher: &Launcher, input: &Input, seed: u64) -> Result<Trial> {
    let output = output_file()?;
    let running = launcher.start(launch::source(seed), input.stdio()?, Some(&output))?;
    Ok(Trial::new(launcher, seed, running.finish()?, output))
}

/// Runs the default schedule while standard input is a pipe that has said nothing yet. It may be
/// a slow producer, or one that a test harness leaves open for ever, so the program gets a pipe
/// that is just as silent. If the real one speaks first, the run is given up.
fn run_while_silent(launcher: &Launcher) -> Result<Option<Trial>> {
    let (output, (silence, _open)) = (output_file()?, io::pipe()?);
    let mut running = launcher.start(Source::Default, silence.into(), Some(&output))?;
    while running.child.try_wait()?.is_none() {
        if input::is_ready(Some(Duration::from_millis(2))) {
            running.child.kill()?;
            running.child.wait()?;
            return Ok(None);
        }
    }
    let run = running.finish()?;
    Ok(Some(Trial::new(launcher, DEFAULT_SEED, run, output)))
}

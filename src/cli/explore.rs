//! `dejawarp explore`: many schedules.

use std::{
    ffi::OsString,
    fs, io,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use sim_device::{EXIT_FINDING, EXIT_REFUSED, journal::Refusal, schedule::Strategy};

use super::options::{Report, Target};
use crate::{
    report::{
        json::{ExploreReport, Failure},
        symbols::Symbols,
        terminal,
    },
    search::{
        explore::{Budget, Explorer, Shard, Trial},
        files,
        input::Input,
        launch::{DEFAULT_SEED, Device, Launcher},
        schedule::{Origin, Schedule},
    },
};

pub const DEFAULT_OUT: &str = "dejawarp-out";

#[derive(clap::Args)]
pub struct Explore {
    /// Stop after N schedules [default: 200, or no limit with --time]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroUsize>,
    /// Begin no schedule after this long, such as 30s or 5m
    #[arg(long, value_name = "DURATION", value_parser = parse_time)]
    time: Option<Duration>,
    /// The first seed. 0 is the default schedule
    #[arg(long, value_name = "N", default_value_t = DEFAULT_SEED)]
    seed: u64,
    /// Use only the seeds of one strategy [default: each in turn]
    #[arg(long, value_name = "NAME", value_parser = strategies())]
    strategy: Option<Strategy>,
    /// Go on after a failure, and save every schedule that fails
    #[arg(long)]
    keep_going: bool,
    /// Run N schedules at once, in the same directory
    #[arg(long, short, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: u16,
    /// Run only the Kth of N equal parts of the schedules, counting from 1
    #[arg(long, value_name = "K/N", default_value = "1/1", value_parser = parse_shard)]
    shard: Shard,
    /// Where failing schedules are saved
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT)]
    out: PathBuf,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    target: Target,
}

fn strategies() -> impl TypedValueParser<Value = Strategy> {
    PossibleValuesParser::new(Strategy::ALL.map(Strategy::name)).try_map(|name| {
        let strategy = Strategy::ALL.into_iter().find(|s| s.name() == name);
        strategy.ok_or("there is no such strategy")
    })
}

fn parse_time(text: &str) -> Result<Duration> {
    match text.parse() {
        Ok(seconds) => Ok(Duration::try_from_secs_f64(seconds)?),
        Err(_) => Ok(humantime::parse_duration(text)?),
    }
}

fn parse_shard(text: &str) -> Result<Shard> {
    let (part, count) = text.split_once('/').context("write it like 2/8")?;
    let (part, count) = (part.parse::<usize>()?, count.parse()?);
    ensure!((1..=count).contains(&part), "K must be from 1 to N");
    let index = part - 1;
    Ok(Shard { index, count })
}

impl Explore {
    pub fn execute(mut self) -> Result<i32> {
        self.report.prepare()?;
        let usual = Budget::default().runs;
        let runs = self.time.map_or(usual, |_| usize::MAX);
        let budget = Budget {
            first_seed: self.seed,
            strategy: self.strategy,
            runs: self.runs.map_or(runs, NonZeroUsize::get),
            time: self.time,
            shard: self.shard,
            jobs: self.jobs.into(),
            keep_going: self.keep_going,
        };
        let mut report = ExploreReport::default();
        let launcher = self.target.launcher(Device::Sim);
        let result = launcher.and_then(|l| explore(l, None, &budget, &self.out, &mut report));
        if let Err(fault) = &result {
            let (message, location) = (format!("{fault:#}"), None);
            report.error = Some(Refusal { message, location });
        }
        let written = self.report.write(&report);
        result.and(written)?;
        Ok(match (report.error, report.failed) {
            (Some(_), _) => EXIT_REFUSED,
            (None, 0) => 0,
            (None, _) => EXIT_FINDING,
        })
    }
}

/// Explores, shows what it finds, saves failing schedules in `out`, and adds it all to `report`.
pub fn explore(
    launcher: Launcher,
    input: Option<Input>,
    budget: &Budget,
    out: &Path,
    report: &mut ExploreReport,
) -> Result<()> {
    let (explorer, default) = Explorer::begin(launcher, input)?;
    if default.run.status != 0 && !budget.has_default() && default.run.outcome.refusal.is_none() {
        terminal::warning("the default schedule fails, but is not among those asked for");
    }
    let mut session = Session {
        origin: Origin::of(&explorer.launcher, &explorer.input)?,
        explorer: &explorer,
        out,
        report,
        symbols: Symbols::default(),
        input_file: None,
    };
    explorer.search(default, budget, |trial| session.take(trial))?;

    report.exact = report.inexact.is_empty();
    terminal::inexact(&report.inexact);
    let program = &explorer.launcher.program;
    let runs = terminal::count(report.runs, "schedule");
    if report.error.is_some() {
        return Ok(());
    } else if program.has_kernels && report.launches == 0 && report.runs > 0 {
        terminal::no_launches(&program.path);
    }
    match report.failed {
        0 => terminal::say(&format!("{runs} passed")),
        failed if budget.keep_going => terminal::say(&format!("{failed} of {runs} failed")),
        _ => {}
    }
    Ok(())
}

struct Session<'a> {
    explorer: &'a Explorer,
    origin: Origin,
    out: &'a Path,
    report: &'a mut ExploreReport,
    symbols: Symbols,
    /// The copy of standard input that all saved schedules share.
    input_file: Option<PathBuf>,
}

impl Session<'_> {
    fn take(&mut self, mut trial: Trial) -> Result<()> {
        let report = &mut *self.report;
        report.runs += 1;
        report.launches += trial.run.outcome.launches;
        for why in &trial.run.outcome.inexact {
            if !report.inexact.contains(why) {
                report.inexact.push(why.clone());
            }
        }
        let Some(output) = &trial.output else {
            return Ok(());
        };

        self.symbols.resolve(&mut trial.run.outcome);
        let (seed, run) = (trial.seed, &trial.run);
        let program = &self.explorer.launcher.program.path;
        let name = match seed {
            DEFAULT_SEED => format!("schedule {} (seed {seed}, the default)", report.runs),
            _ => format!("schedule {} (seed {seed})", report.runs),
        };
        if run.outcome.refusal.is_some() {
            terminal::error(&format!("{name} could not be run"));
            terminal::output(output)?;
            terminal::outcome(&run.outcome, program);
            report.error = run.outcome.refusal.clone();
            return Ok(());
        }

        terminal::error(&format!("{name} failed: {}", terminal::ending(run)));
        if report.failed == 0 {
            terminal::output(output)?;
            terminal::outcome(&run.outcome, program);
            if trial.is_out_of_steps() {
                terminal::note("if the program is only long, raise --max-steps");
            }
        }
        let path = self.save(&trial)?;
        self.report.failed += 1;
        self.report.failures.push(Failure {
            seed,
            schedule: path.display().to_string(),
            status: run.status,
            digest: run.outcome.digest,
            findings: trial.run.outcome.findings,
        });
        Ok(())
    }

    /// Saves the schedule, and says how to replay it.
    fn save(&mut self, trial: &Trial) -> Result<PathBuf> {
        let (launcher, out) = (&self.explorer.launcher, self.out);
        fs::create_dir_all(out)
            .with_context(|| format!("cannot make {} (see --out)", out.display()))?;
        let mut stem = OsString::from(launcher.program.path.file_name().unwrap_or_default());
        stem.push(format!("-{}", trial.seed));
        let mut setup = launcher.setup.clone();
        setup.config.max_steps = trial.max_steps;
        let schedule = Schedule::new(&setup, self.origin, trial.seed, &trial.run)?;
        let schedule = schedule.save_in(out, &stem)?;
        if self.input_file.is_none()
            && let Some(mut input) = self.explorer.input.open()?
        {
            let copy = self.input_file.insert(schedule.with_extension("stdin"));
            files::write(copy, |out| io::copy(&mut input, out).map(drop))?;
        }

        let mut command = terminal::quote([terminal::own_name(), "replay".into()]);
        command += &format!(" {}", terminal::quote([&schedule]));
        if let Some(copy) = &self.input_file {
            command += &format!(" < {}", terminal::quote([copy]));
        }
        terminal::say(&format!("  replay: {command}"));
        Ok(schedule)
    }
}

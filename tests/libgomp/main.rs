//! Runs GCC's libgomp test suite under dejawarp. The book's conformance chapter gives the method
//! and the parameters.
//!
//! ```text
//! cargo test --test libgomp                              a fixed sample
//! cargo test --test libgomp -- asyncwait                 every test with that in its name
//! LIBGOMP_TESTS=all cargo test --release --test libgomp  the whole suite
//! ```

mod compile;
mod config;
mod directives;
mod execute;
mod lists;
mod profiling;
mod selector;
mod self_check;
mod suite;
mod summary;
mod tcl;

use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use libtest_mimic::{Arguments, Failed, Trial};
use xxhash_rust::xxh3::xxh3_64;

use crate::compile::Build;
use crate::config::{Config, Selection};
use crate::execute::{Fault, Run};
use crate::lists::List;
use crate::suite::{Suite, Test};
use crate::summary::{Outcome, Summary};

/// The sample holds one test in this many, picked by a hash of its name.
const SAMPLE_ONE_IN: u64 = 10;

/// How many of the last lines of its output a failure shows.
const SHOWN_LINES: usize = 25;

struct Runner {
    config: Config,
    suite: Suite,
    exceptions: List,
    /// The tests that some legal schedule fails. A short search need not find it.
    races: List,
    /// The tests that hold kernels and rightly launch none.
    kernel_free: List,
    summary: Mutex<Summary>,
}

impl Runner {
    /// Runs one test, and holds the result against the list of exceptions.
    fn trial(&self, test: &Test) -> Result<(), Failed> {
        let mut log = String::new();
        let result = self.attempt(test, &mut log);
        let result = result.unwrap_or_else(|error| Err(Fault::Crash(format!("{error:#}"))));
        let (outcome, complaint) = match (result, self.exceptions.cause(test)) {
            (Ok(outcome), None) => (outcome, None),
            (Ok(outcome), Some(cause)) => {
                (outcome, Some(format!("passes, but is excepted: {cause}")))
            }
            (Err(Fault::Failure(_)), Some(_)) => (Outcome::Excepted, None),
            (Err(Fault::Failure(why)), None) => (Outcome::Failed, Some(format!("failure: {why}"))),
            (Err(Fault::Crash(why)), _) => (Outcome::Crashed, Some(format!("crash: {why}"))),
            (Err(Fault::Hang), _) => (Outcome::Hung, Some("hang: the time limit ran out".into())),
        };
        self.record(test, outcome);
        complaint.map_or(
            Ok(()),
            |complaint| Err(format!("{complaint}\n{log}").into()),
        )
    }

    /// Builds and runs one test, leaving in `log` what is needed to follow up a fault.
    fn attempt(&self, test: &Test, log: &mut String) -> Result<Result<Outcome, Fault>> {
        let Self { config, suite, .. } = self;
        let program = match compile::build(config, suite, test, &[])? {
            Build::Program(program) => program,
            Build::Rejected(_) if test.plan.may_not_build => {
                return Ok(Ok(Outcome::NotApplicable(
                    "cannot be built by GCC (xfail)".into(),
                )));
            }
            Build::Rejected(diagnostics) => {
                *log = last_lines(&diagnostics);
                return Ok(Err(Fault::Failure("does not build".into())));
            }
        };
        let describe = |run: &Run| {
            let environment = test
                .plan
                .environment
                .iter()
                .map(|(name, value)| format!("{name}={value} "));
            let environment: String = environment.collect();
            format!(
                "program: {environment}{}\n{}",
                program.display(),
                last_lines(&run.output)
            )
        };

        let run = Run::once(config, suite, &test.plan, &program)?;
        *log = describe(&run);
        let has_kernels = compile::has_kernels(&program)?;
        let listed = self.kernel_free.cause(test).is_some();
        let result = run
            .judge(&test.plan)
            .and_then(|n| account_for(n, has_kernels, listed));
        // To `explore`, the non-zero exit that some tests are meant to have is a failure.
        if result.is_err() || config.schedules == 0 || test.plan.should_fail {
            return Ok(result);
        }
        let exploration = Run::explore(config, suite, &test.plan, &program)?;
        *log = describe(&exploration);
        Ok(match exploration.judge_schedules() {
            Err(Fault::Failure(_)) if self.races.cause(test).is_some() => Ok(Outcome::Excepted),
            explored => explored.and(result),
        })
    }

    fn record(&self, test: &Test, outcome: Outcome) {
        self.summary
            .lock()
            .expect("recording does not panic")
            .record(test.group, outcome);
    }
}

/// Refuses a pass that may have come from falling back to the host.
fn account_for(launches: u64, has_kernels: bool, listed: bool) -> Result<Outcome, Fault> {
    match (launches, listed) {
        (0, false) if has_kernels => Err(Fault::Failure("has kernels, and launched none".into())),
        (0, _) => Ok(Outcome::KernelFree),
        (_, false) => Ok(Outcome::Launched),
        (_, true) => Err(Fault::Failure(
            "launched kernels, but is listed as kernel-free".into(),
        )),
    }
}

fn last_lines(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::from_args();
    let config = Config::from_environment()?;
    let suite = Suite::unpack(&config.cache)?;
    let tests = suite.tests(&config)?;
    let selection = config.selection;
    let is_selected = |test: &Test| match selection {
        Selection::Sample if arguments.filter.is_none() => {
            xxh3_64(test.name().as_bytes()).is_multiple_of(SAMPLE_ONE_IN)
        }
        Selection::Async => test.is_async,
        _ => true,
    };
    let runner = Arc::new(Runner {
        exceptions: List::read(&config.exception_lists(), &suite)?,
        races: List::read(config.race_list().as_slice(), &suite)?,
        kernel_free: List::read(&["kernel-free.txt".into()], &suite)?,
        summary: Mutex::default(),
        config,
        suite,
    });

    let mut trials = self_check::trials();
    for test in tests {
        let (name, test) = (test.name(), Arc::new(test));
        if profiling::covers(&runner.config, &test) {
            let (runner, test) = (Arc::clone(&runner), Arc::clone(&test));
            let name = format!("logging::{}", test.file);
            let check = move || Ok(profiling::check(&runner.config, &runner.suite, &test)?);
            trials.push(Trial::test(name, check));
        }
        if let Some(reason) = &test.plan.not_applicable {
            runner.record(&test, Outcome::NotApplicable(reason.clone()));
        } else if is_selected(&test) {
            let runner = Arc::clone(&runner);
            trials.push(Trial::test(name, move || runner.trial(&test)));
        }
    }
    let conclusion = libtest_mimic::run(&arguments, trials);
    if conclusion.num_passed + conclusion.num_failed > 0 {
        println!(
            "{}",
            runner.summary.lock().expect("recording does not panic")
        );
    }
    Ok(conclusion.exit_code())
}

//! Runs one program under dejawarp and judges what happened.

use std::fs;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::config::Config;
use crate::directives::Plan;
use crate::suite::Suite;
use crate::tcl;

/// dejawarp's exit status when it could not do its job.
const GAVE_UP: i32 = 125;

/// Signals that no test raises on purpose. The simulator shares the program's process, so they
/// are held against it.
const CRASH_SIGNALS: [i32; 7] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
    libc::SIGSYS,
    libc::SIGKILL,
];

/// Why a test did not pass.
#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    /// The test went wrong in an orderly way. Only this can be excused by an exception.
    Failure(String),
    Crash(String),
    Hang,
}

/// What one invocation of dejawarp left behind.
pub struct Run {
    /// The exit status, or `None` if the time limit was reached.
    pub status: Option<i32>,
    /// Standard output and standard error, merged as DejaGnu merges them.
    pub output: String,
    pub report: Option<Value>,
}

impl Run {
    /// Runs the default schedule.
    pub fn once(config: &Config, suite: &Suite, plan: &Plan, program: &Path) -> Result<Self> {
        let options = ["run".into(), format!("--device={}", config.device)];
        Self::start(config, suite, plan, program, &options, config.timeout)
    }

    /// Explores the configured number of schedules.
    pub fn explore(config: &Config, suite: &Suite, plan: &Plan, program: &Path) -> Result<Self> {
        let options = [
            "explore".into(),
            format!("--runs={}", config.schedules),
            "--jobs=1".into(),
        ];
        Self::start(
            config,
            suite,
            plan,
            program,
            &options,
            config.timeout * config.schedules,
        )
    }

    fn start(
        config: &Config,
        suite: &Suite,
        plan: &Plan,
        program: &Path,
        options: &[String],
        seconds: u64,
    ) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        fs::copy(suite.loadable_ptx(), scratch.path().join("subr.ptx"))?;
        let mut command = Command::new("timeout");
        command
            .args(["--kill-after=5", &seconds.to_string()])
            .arg(&config.dejawarp)
            .args(options);
        command
            .args([
                "--runtime",
                &config.runtime,
                "--report",
                "report.json",
                "--",
            ])
            .arg(program);
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if ["OMP_", "ACC_", "GOMP_", "CUDA_"]
                .iter()
                .any(|prefix| text.starts_with(prefix))
            {
                command.env_remove(&name);
            }
        }
        let (mut reader, writer) = std::io::pipe()?;
        command
            .env("LC_ALL", "C")
            .envs(plan.environment.iter().cloned())
            .current_dir(&scratch);
        command
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer);

        let started = Instant::now();
        let mut child = command.spawn().context("cannot run `timeout`")?;
        // The command holds write ends of the pipe, which would keep it open.
        drop(command);
        let mut output = Vec::new();
        reader.read_to_end(&mut output)?;
        let status = child.wait()?;
        let status = status.code().or(status.signal().map(|signal| 128 + signal));
        let report = fs::read(scratch.path().join("report.json")).ok();
        Ok(Self {
            status: status.filter(|_| started.elapsed().as_secs() < seconds),
            output: String::from_utf8_lossy(&output).into_owned(),
            report: report.and_then(|bytes| serde_json::from_slice(&bytes).ok()),
        })
    }

    /// Judges a run of the default schedule, and gives the number of kernels launched.
    pub fn judge(&self, plan: &Plan) -> Result<u64, Fault> {
        let (status, report) = self.completed()?;
        let launches = report["launches"].as_u64();
        let launches = launches.ok_or(Fault::Crash("the report has no `launches`".into()))?;
        let expected =
            tcl::regex(&plan.output).map_err(|error| Fault::Failure(error.to_string()))?;
        let failure = if let Some(kind) = report["findings"][0]["kind"].as_str() {
            format!("finding: {kind}")
        } else if (status != 0) != plan.should_fail {
            format!("exit status {status}")
        } else if !expected.is_match(&self.output) {
            format!("the output does not match {:?}", plan.output)
        } else {
            return Ok(launches);
        };
        Err(Fault::Failure(failure))
    }

    /// Judges an exploration.
    pub fn judge_schedules(&self) -> Result<(), Fault> {
        let (status, report) = self.completed()?;
        let failure = &report["failures"][0];
        let seed = &failure["seed"];
        match failure["status"].as_i64() {
            _ if status == 0 => Ok(()),
            Some(status) if is_crash(status) => {
                Err(Fault::Crash(format!("seed {seed}: exit status {status}")))
            }
            _ => Err(Fault::Failure(format!("seed {seed} fails"))),
        }
    }

    /// The exit status and the report, provided that the simulator did its job.
    fn completed(&self) -> Result<(i32, &Value), Fault> {
        let status = self.status.ok_or(Fault::Hang)?;
        let crash = match &self.report {
            _ if self.output.contains("panicked at") => "a panic".into(),
            _ if status == GAVE_UP => "dejawarp gave up".into(),
            _ if is_crash(status.into()) => format!("signal {}", status - 128),
            None => format!("exit status {status} and no report"),
            Some(report) => return Ok((status, report)),
        };
        Err(Fault::Crash(crash))
    }
}

fn is_crash(status: i64) -> bool {
    CRASH_SIGNALS
        .iter()
        .any(|&signal| status == i64::from(128 + signal))
}

//! A scratch directory in which a test builds programs and runs the command.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use serde_json::Value;
use tempfile::TempDir;

pub const DEJAWARP: &str = env!("CARGO_BIN_EXE_dejawarp");
pub const SCENARIOS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios");

pub struct Sandbox {
    directory: TempDir,
    reports: AtomicU32,
    pub environment: Vec<(String, String)>,
}

/// How a command ended.
pub struct Ended {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    /// Null unless a report was asked for.
    pub report: Value,
}

impl Sandbox {
    pub fn new() -> Self {
        // Every path that a test uses then holds a space and a letter outside ASCII.
        let directory = TempDir::with_prefix("déjà warp ").expect("a temporary directory");
        Self {
            directory,
            reports: AtomicU32::new(0),
            environment: Vec::new(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// The command, under a time limit that only a hang of its own would reach.
    pub fn command(&self, arguments: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new("timeout");
        command
            .args(["--foreground", "-k", "5", "600", DEJAWARP])
            .args(arguments);
        command.current_dir(&self.directory).stdin(Stdio::null());
        command.envs(self.environment.iter().cloned());
        command
    }

    /// Runs a subcommand, which is the first argument, with `--report`.
    pub fn report(&self, arguments: &[&str]) -> Ended {
        let name = format!("report-{}.json", self.reports.fetch_add(1, Relaxed));
        let (subcommand, rest) = arguments.split_at(1);
        let arguments = [subcommand, &["--report", &name], rest].concat();
        let mut ended = Ended::of(&mut self.command(&arguments));
        let text = fs::read(self.path(&name));
        let text = text.unwrap_or_else(|_| panic!("no report:\n{}", ended.stderr));
        ended.report = serde_json::from_slice(&text).expect("the report is JSON");
        ended
    }

    /// Compiles `source` to `output` through `dejawarp cc`.
    pub fn build(&self, source: &Path, flags: &[&str], output: &str) {
        let compiler = match source.extension().and_then(OsStr::to_str) {
            Some("cpp") => "g++",
            Some("f90" | "F90") => "gfortran",
            _ => "gcc",
        };
        let include = format!("-I{SCENARIOS}/support");
        let mut command = self.command(&["cc", compiler, "-O1", "-g", &include, "-o", output]);
        Ended::of(command.arg(source).args(flags)).exits(0);
    }
}

impl Ended {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the command starts");
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            report: Value::Null,
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let stderr = &self.stderr;
        assert!(stderr.contains(text), "expected `{text}` in:\n{stderr}");
        self
    }
}

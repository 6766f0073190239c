//! The runner's parameters. They come from the environment: libtest owns the command line.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TestSet {
    /// All of OpenACC, and the OpenMP tests that use a device.
    Offload,
    /// The other OpenMP tests.
    Host,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Selection {
    Sample,
    /// The tests that use async queues or tasks.
    Async,
    All,
}

pub struct Config {
    /// `LIBGOMP_TESTS`: `sample`, `async` or `all`.
    pub selection: Selection,
    /// `LIBGOMP_SET`: `offload` or `host`.
    pub set: TestSet,
    /// `LIBGOMP_LEVEL`: the optimisation option.
    pub level: String,
    /// `LIBGOMP_RUNTIME`: the value of `--runtime`.
    pub runtime: String,
    /// `LIBGOMP_DEVICE`: the value of `--device`.
    pub device: String,
    /// `LIBGOMP_SCHEDULES`: how many schedules to explore after the default one.
    pub schedules: u64,
    /// `LIBGOMP_TIMEOUT`: the seconds after which one schedule counts as a hang.
    pub timeout: u64,
    /// `LIBGOMP_CACHE`: where sources and programs are kept. Checkouts can share it.
    pub cache: PathBuf,
    /// `LIBGOMP_DEJAWARP`: the command under test.
    pub dejawarp: PathBuf,
}

impl Config {
    pub fn from_environment() -> Result<Self> {
        let default_cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/libgomp");
        let cache = variable("LIBGOMP_CACHE", default_cache);
        std::fs::create_dir_all(&cache).with_context(|| format!("cannot create {cache}"))?;
        Ok(Self {
            selection: match variable("LIBGOMP_TESTS", "sample").as_str() {
                "sample" => Selection::Sample,
                "async" => Selection::Async,
                "all" => Selection::All,
                other => bail!("LIBGOMP_TESTS is `{other}`, not `sample`, `async` or `all`"),
            },
            set: match variable("LIBGOMP_SET", "offload").as_str() {
                "offload" => TestSet::Offload,
                "host" => TestSet::Host,
                other => bail!("LIBGOMP_SET is `{other}`, not `offload` or `host`"),
            },
            level: variable("LIBGOMP_LEVEL", "-O2"),
            runtime: variable("LIBGOMP_RUNTIME", "builtin"),
            device: variable("LIBGOMP_DEVICE", "sim"),
            schedules: number("LIBGOMP_SCHEDULES", "0")?,
            timeout: number("LIBGOMP_TIMEOUT", "600")?,
            cache: std::fs::canonicalize(cache)?,
            dejawarp: variable("LIBGOMP_DEJAWARP", env!("CARGO_BIN_EXE_dejawarp")).into(),
        })
    }

    /// The names of the exception lists that apply, in `exceptions/`.
    pub fn exception_lists(&self) -> [String; 2] {
        let Self {
            runtime, device, ..
        } = self;
        [format!("{runtime}.txt"), format!("{runtime}-{device}.txt")]
    }

    /// The name of the list of tests that may fail on an explored schedule, if any are explored.
    pub fn race_list(&self) -> Option<String> {
        (self.schedules > 0).then(|| format!("{}-explore.txt", self.runtime))
    }
}

fn variable(name: &str, default: &str) -> String {
    env::var(name).unwrap_or_else(|_| default.into())
}

fn number(name: &str, default: &str) -> Result<u64> {
    variable(name, default)
        .parse()
        .with_context(|| format!("{name} must be a number"))
}

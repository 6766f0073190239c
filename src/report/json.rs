//! The files that `--report` writes.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use sim_device::{Finding, Location, journal::Refusal, trace::Digest};

use crate::search::{files, launch::Run};

/// Keys may be added without changing this.
const VERSION: u32 = 1;

/// The report of `run` and `replay`.
#[derive(Serialize)]
pub struct RunReport<'a> {
    status: i32,
    exact: bool,
    inexact: &'a [String],
    steps: u64,
    launches: u64,
    digest: Digest,
    findings: &'a [Finding],
    traps: &'a [Location],
    error: &'a Option<Refusal>,
}

impl<'a> From<&'a Run> for RunReport<'a> {
    fn from(run: &'a Run) -> Self {
        let outcome = &run.outcome;
        Self {
            status: run.status,
            exact: outcome.processes > 0 && outcome.inexact.is_empty(),
            inexact: &outcome.inexact,
            steps: outcome.steps,
            launches: outcome.launches,
            digest: outcome.digest,
            findings: &outcome.findings,
            traps: &outcome.traps,
            error: &outcome.refusal,
        }
    }
}

/// The report of `explore`.
#[derive(Default, Serialize)]
pub struct ExploreReport {
    pub runs: u64,
    pub failed: u64,
    /// Whether every schedule was covered. A strategy that samples cannot know that.
    pub complete: bool,
    pub exact: bool,
    pub inexact: Vec<String>,
    pub launches: u64,
    pub failures: Vec<Failure>,
    pub error: Option<Refusal>,
}

/// A schedule that failed.
#[derive(Serialize)]
pub struct Failure {
    pub seed: u64,
    pub schedule: String,
    pub status: i32,
    pub digest: Digest,
    pub findings: Vec<Finding>,
}

pub fn write(path: &Path, report: impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct Versioned<T> {
        version: u32,
        #[serde(flatten)]
        report: T,
    }
    let version = VERSION;
    files::write(path, |out| {
        serde_json::to_writer_pretty(&mut *out, &Versioned { version, report })?;
        writeln!(out)
    })
}

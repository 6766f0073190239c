//! The table that follows the tests' own lines.

use std::collections::BTreeMap;
use std::fmt;

use crate::suite::{Group, Model};

/// How one test ended.
pub enum Outcome {
    /// Passed, and ran kernels on the device.
    Launched,
    /// Passed, and either has no kernels or is listed as launching none.
    KernelFree,
    Excepted,
    Failed,
    Crashed,
    Hung,
    NotApplicable(String),
}

const COLUMNS: [&str; 6] = [
    "launched",
    "kernel-free",
    "excepted",
    "failed",
    "crashed",
    "hung",
];

#[derive(Default)]
pub struct Summary {
    counts: BTreeMap<Group, [u32; COLUMNS.len()]>,
    not_applicable: BTreeMap<String, u32>,
}

impl Summary {
    pub fn record(&mut self, group: Group, outcome: Outcome) {
        let column = match outcome {
            Outcome::Launched => 0,
            Outcome::KernelFree => 1,
            Outcome::Excepted => 2,
            Outcome::Failed => 3,
            Outcome::Crashed => 4,
            Outcome::Hung => 5,
            Outcome::NotApplicable(reason) => {
                *self.not_applicable.entry(reason).or_default() += 1;
                return;
            }
        };
        self.counts.entry(group).or_default()[column] += 1;
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:16}{:>20}", "", "passed")?;
        COLUMNS
            .iter()
            .try_for_each(|column| write!(f, "{column:>13}"))?;
        writeln!(f)?;
        for (group, counts) in &self.counts {
            let model = match group.model {
                Model::OpenAcc => "OpenACC",
                Model::OpenMp => "OpenMP",
            };
            row(f, &format!("{model} {}", group.language.name()), *counts)?;
        }
        row(
            f,
            "total",
            std::array::from_fn(|i| self.counts.values().map(|row| row[i]).sum()),
        )?;
        writeln!(f, "\nnot applicable, in the whole set:")?;
        self.not_applicable
            .iter()
            .try_for_each(|(reason, count)| writeln!(f, "{count:6} {reason}"))
    }
}

fn row(f: &mut fmt::Formatter<'_>, label: &str, counts: [u32; COLUMNS.len()]) -> fmt::Result {
    let (passed, all) = (counts[0] + counts[1], counts.iter().sum::<u32>());
    let percent = 100.0 * f64::from(passed) / f64::from(all.max(1));
    write!(
        f,
        "{label:16}{:>20}",
        format!("{passed}/{all} {percent:5.1}%")
    )?;
    counts
        .iter()
        .try_for_each(|count| write!(f, "{count:13}"))?;
    writeln!(f)
}

//! Runs the tests of the OpenACC Profiling Interface with an `assert` that logs and goes on. Some pin
//! what GCC leaves out, and would otherwise stop before they have checked the rest.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use xxhash_rust::xxh3::xxh3_64;

use crate::compile::{self, Build};
use crate::config::Config;
use crate::execute::Run;
use crate::suite::{Language, Suite, Test};

const PREFIX: &str = "oacc-c-c++-common/acc_prof-";
const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/libgomp/logging");
const HEADER: &[u8] = include_bytes!("logging/assert.h");
const OMISSIONS: &str = include_str!("logging/omissions.txt");

/// Whether `test` is one of them, and the list is about the configured runtime.
pub fn covers(config: &Config, test: &Test) -> bool {
    config.runtime == "builtin"
        && test.file.starts_with(PREFIX)
        && test.group.language == Language::C
}

/// The assertions that fail must be exactly the listed ones.
pub fn check(config: &Config, suite: &Suite, test: &Test) -> Result<()> {
    // Programs are cached by their flags.
    let flags = [
        format!("-I{FOLDER}"),
        format!("-DASSERT_H={}", xxh3_64(HEADER)),
    ];
    let program = match compile::build(config, suite, test, &flags)? {
        Build::Program(program) => program,
        Build::Rejected(diagnostics) => bail!("does not build\n{diagnostics}"),
    };
    let run = Run::once(config, suite, &test.plan, &program)?;
    ensure!(run.status == Some(0), "{:?}\n{}", run.status, run.output);

    let logged = run
        .output
        .lines()
        .filter_map(|line| line.strip_prefix("does not hold: "));
    let failed: BTreeSet<_> = logged.collect();
    let name = test.file[PREFIX.len()..].trim_end_matches(".c");
    let entries = OMISSIONS.lines().filter(|line| !line.starts_with('#'));
    let listed: BTreeSet<_> = entries
        .filter_map(|line| line.split_once(": "))
        .filter(|(tests, _)| tests.split(' ').any(|test| test == name))
        .map(|(_, claim)| claim)
        .collect();
    ensure!(
        failed == listed,
        "these fail: {failed:#?}\nthese are listed: {listed:#?}"
    );
    Ok(())
}

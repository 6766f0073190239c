//! The checked-in lists in `exceptions/`. Each line is `TEST: CAUSE`, where TEST is a test's
//! name, or its file to mean every language that the file is built in.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::suite::{Suite, Test};

#[derive(Default)]
pub struct List {
    causes: BTreeMap<String, String>,
}

impl List {
    /// Merges the named lists. One that does not exist is empty.
    pub fn read(names: &[String], suite: &Suite) -> Result<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/libgomp/exceptions");
        let mut list = Self::default();
        for name in names {
            let text = match std::fs::read_to_string(folder.join(name)) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                text => text?,
            };
            for (index, line) in text.lines().enumerate() {
                list.add(line, suite)
                    .with_context(|| format!("{name}:{}", index + 1))?;
            }
        }
        Ok(list)
    }

    fn add(&mut self, line: &str, suite: &Suite) -> Result<()> {
        if line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        let Some((test, cause)) = line.trim().split_once(": ") else {
            bail!("expected `TEST: CAUSE`");
        };
        let file = test.split_once("::").map_or(test, |(_, file)| file);
        ensure!(suite.path(file).exists(), "the suite has no {file}");
        ensure!(
            self.causes.insert(test.into(), cause.into()).is_none(),
            "{test} is listed twice"
        );
        Ok(())
    }

    pub fn cause(&self, test: &Test) -> Option<&str> {
        self.causes
            .get(&test.name())
            .or_else(|| self.causes.get(&test.file))
            .map(String::as_str)
    }
}

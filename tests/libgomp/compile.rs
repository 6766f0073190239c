//! Builds tests through `dejawarp cc`, into a cache that outlives any one build of dejawarp.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::xxh3_128;

use crate::config::Config;
use crate::suite::{Language, Suite, Test};

pub enum Build {
    Program(PathBuf),
    /// The compiler ran and rejected the test, with these diagnostics.
    Rejected(String),
}

/// Finds the test's program in the cache, or builds it there with some more `flags`.
pub fn build(config: &Config, suite: &Suite, test: &Test, flags: &[String]) -> Result<Build> {
    let scratch = tempfile::tempdir_in(&config.cache)?;
    let mut arguments = arguments(suite, test);
    arguments.extend(flags.iter().map(OsString::from));
    let compile = |extra: &[&str]| {
        Command::new(&config.dejawarp)
            .arg("cc")
            .args(&arguments)
            .args(extra)
            .envs([("LC_ALL", Path::new("C")), ("TMPDIR", scratch.path())])
            .current_dir(&scratch)
            .output()
            .with_context(|| format!("cannot run {}", config.dejawarp.display()))
    };

    let dry_run = compile(&["-###"])?;
    let commands = String::from_utf8_lossy(&dry_run.stderr);
    ensure!(
        dry_run.status.success(),
        "no toolchain: run scripts/install-test-tools\n{commands}"
    );
    let programs = config.cache.join("programs");
    let program = programs.join(key(&arguments, &commands, scratch.path()));
    if !program.exists() {
        let output = compile(&[])?;
        if !output.status.success() {
            return Ok(Build::Rejected(
                String::from_utf8_lossy(&output.stderr).into_owned(),
            ));
        }
        fs::create_dir_all(programs)?;
        fs::rename(scratch.path().join("a.out"), &program)?;
    }
    Ok(Build::Program(program))
}

fn arguments(suite: &Suite, test: &Test) -> Vec<OsString> {
    let compiler = match test.group.language {
        Language::C => "gcc-12",
        Language::Cxx => "g++-12",
        Language::Fortran => "gfortran-12",
    };
    let mut arguments = vec![compiler.into(), test.source.clone().into()];
    let additional = test.plan.additional_sources.iter();
    arguments.extend(additional.map(|name| test.source.with_file_name(name).into()));
    arguments.extend(
        suite
            .include_dirs()
            .into_iter()
            .flat_map(|dir| ["-I".into(), dir.into()]),
    );
    arguments.extend(test.plan.flags().into_iter().map(OsString::from));
    // The suite assumes upstream's linker default. Under Debian's, a program that calls nothing in
    // libgomp drops it before the offload image asks for it.
    arguments.extend(["-Wl,--no-as-needed".into(), "-lm".into()]);
    arguments
}

/// Names a program by its sources and flags, and by the compiler version and commands that
/// `-###` printed, which show what `dejawarp cc` added. Temporary files and library folders are
/// left out: the folder of dejawarp's `libcuda` changes with every build, and the program does not.
fn key(arguments: &[OsString], commands: &str, scratch: &Path) -> String {
    let scratch = scratch.to_string_lossy();
    let words: BTreeSet<_> = commands
        .split([' ', '\n', '\'', '"'])
        .filter(|word| !word.starts_with("-L") && !word.contains(&*scratch))
        .collect();
    format!(
        "{:032x}",
        xxh3_128(format!("{arguments:?}{words:?}").as_bytes())
    )
}

/// Whether the program's embedded PTX defines a kernel.
pub fn has_kernels(program: &Path) -> Result<bool> {
    Ok(String::from_utf8_lossy(&fs::read(program)?).contains(".entry "))
}

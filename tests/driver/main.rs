//! Holds our CUDA driver API to what NVIDIA's answered to the C program in this directory.
//!
//! `expected.txt` is that program's output on a GPU. `differences.txt` lists every line in which
//! the simulator departs from it on purpose.

#[path = "../hardware/mod.rs"]
mod hardware;

use std::path::{Path, PathBuf};
use std::process::Command;

use hardware::Mode;
use similar::{ChangeTag, TextDiff};

/// Relative to the package's root, where Cargo runs tests.
const DIRECTORY: &str = "tests/driver";
const REFUSED: i32 = 125;

fn build(directory: &Path) -> PathBuf {
    let program = directory.join("driver");
    let files = Path::new(DIRECTORY)
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let sources = files.filter(|path| path.extension().is_some_and(|extension| extension == "c"));
    let mut compiler = Command::new("cc");
    compiler
        .args(sources)
        .args(["-pthread", "-ldl", "-o"])
        .arg(&program);
    assert!(
        compiler
            .status()
            .expect("a C compiler is installed")
            .success()
    );
    program
}

/// What all sections print, each in a process of its own.
fn transcript(mode: Mode, program: &Path) -> String {
    let sections = Command::new(program).output().unwrap().stdout;
    let mut transcript = String::new();
    for section in String::from_utf8(sections).unwrap().lines() {
        let output = mode.command(program).arg(section).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        transcript += &format!("\n## {section}\n{printed}");
        // Any other status may be right: the simulator reports the faults that sections provoke.
        if output.status.code() == Some(REFUSED) {
            transcript += "refused\n";
        } else if !printed.ends_with("end\n") {
            transcript += &format!(
                "{}: {}\n",
                output.status,
                String::from_utf8_lossy(&output.stderr)
            );
        }
    }
    transcript
}

/// The lines that are only in `expected` (`-`) or only in `found` (`+`), with their sections.
fn differences(expected: &str, found: &str) -> String {
    let (mut section, mut lines) = ("", String::new());
    for change in TextDiff::from_lines(expected, found).iter_all_changes() {
        section = change
            .value()
            .strip_prefix("## ")
            .map_or(section, str::trim_end);
        if change.tag() != ChangeTag::Equal {
            lines += &format!("{section}: {} {}", change.tag(), change.value());
        }
    }
    lines
}

#[test]
fn the_driver_answers_as_recorded() {
    let mode = Mode::from_environment();
    let directory = tempfile::tempdir().unwrap();
    let found = transcript(mode, &build(directory.path()));
    let expected = Path::new(DIRECTORY).join("expected.txt");
    if mode == Mode::Record {
        hardware::record(&expected, &found);
    }
    let mut known = String::new();
    if mode == Mode::Simulator {
        let listed = hardware::read(&Path::new(DIRECTORY).join("differences.txt"));
        let lines = listed.split_inclusive('\n');
        known.extend(lines.filter(|line| *line != "\n" && !line.starts_with("//")));
    }
    let found = differences(&hardware::read(&expected), &found);
    assert!(
        found == known,
        "\n{}",
        TextDiff::from_lines(&known, &found)
            .unified_diff()
            .context_radius(0)
    );
}

//! Holds PTX instructions and small kernels to the answers that a real GPU gave.
//!
//! This program knows only the CUDA driver API, so it runs on a GPU as it does on the simulator.
//! Arguments select the files whose paths contain them. The book's chapter on hardware describes
//! the files and how to record them.

mod answers;
mod cuda;
mod form;
mod forms;
#[path = "../hardware/mod.rs"]
mod hardware;
mod kernels;
mod operands;
mod warps;

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use hardware::Mode;

/// Relative to the package's root, where Cargo runs tests.
const DIRECTORY: &str = "tests/instructions";
/// Set in the copy of this program that runs on the device.
const ON_DEVICE: &str = "DEJAWARP_TEST_ON_DEVICE";
/// Names a directory that receives every row of every form with its answers.
const DUMP: &str = "DEJAWARP_TEST_DUMP";

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let mode = Mode::from_environment();
    let filters: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    let passed = if std::env::var_os(ON_DEVICE).is_some() {
        check_files(mode, &select(&filters)?)?
    } else {
        mode.command(&std::env::current_exe()?)
            .args(filters)
            .env(ON_DEVICE, "1")
            .status()?
            .success()
    };
    Ok(if passed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn select(filters: &[String]) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for folder in ["forms", "kernels"] {
        for entry in Path::new(DIRECTORY).join(folder).read_dir()? {
            paths.push(entry?.path());
        }
    }
    paths.retain(|path| {
        filters.is_empty()
            || filters
                .iter()
                .any(|part| path.to_string_lossy().contains(part))
    });
    paths.sort();
    Ok(paths)
}

fn check_files(mode: Mode, paths: &[PathBuf]) -> Result<bool, Box<dyn std::error::Error>> {
    let gpu = cuda::Gpu::open()?;
    let sets = operands::parse(&hardware::read(&Path::new(DIRECTORY).join("operands.txt")))?;
    let (mut cases, mut failed) = (0, 0);
    for path in paths {
        let text = hardware::read(path);
        let outcome = if path.extension().is_some_and(|extension| extension == "ptx") {
            kernels::check(&gpu, &text)
        } else {
            let dump = std::env::var_os(DUMP).zip(path.file_name());
            let dump = dump.map(|(directory, name)| File::create(Path::new(&directory).join(name)));
            forms::check(&gpu, &sets, &text, dump.transpose()?.map(BufWriter::new))
        };
        let mut failures = outcome.errors;
        if mode != Mode::Record {
            failures.extend(outcome.differences);
        } else if failures.is_empty() {
            hardware::record(path, &outcome.rewritten);
        }
        for failure in &failures {
            println!("FAILED {}: {failure}", path.display());
        }
        cases += outcome.cases;
        failed += failures.len();
    }
    println!(
        "{cases} forms and launches in {} files, {failed} failed",
        paths.len()
    );
    Ok(failed == 0)
}

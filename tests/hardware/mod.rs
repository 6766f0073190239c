//! What the tests that hold the simulator to a real GPU's answers have in common.

use std::path::Path;
use std::process::Command;

const PROVENANCE: &str = "// Recorded on ";

/// Where a test runs, as the variable `DEJAWARP_TEST_GPU` says.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Unset: check the simulator against the recorded answers.
    Simulator,
    /// `check`: check the machine's own GPU against them.
    Check,
    /// `record`: replace them with the answers of the machine's own GPU.
    Record,
}

impl Mode {
    pub fn from_environment() -> Self {
        match std::env::var("DEJAWARP_TEST_GPU").as_deref() {
            Err(_) => Self::Simulator,
            Ok("check") => Self::Check,
            Ok("record") => Self::Record,
            Ok(other) => panic!("DEJAWARP_TEST_GPU is `{other}`; it must be `check` or `record`"),
        }
    }

    /// A command that runs `program` on this mode's device.
    pub fn command(self, program: &Path) -> Command {
        if self != Self::Simulator {
            return Command::new(program);
        }
        let mut command = Command::new(env!("CARGO_BIN_EXE_dejawarp"));
        command.args(["run", "--"]).arg(program);
        command
    }
}

/// The text of a file of answers, without the line that says where they come from.
pub fn read(path: &Path) -> String {
    let text =
        std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let lines = text.lines().filter(|line| !line.starts_with(PROVENANCE));
    lines.map(|line| format!("{line}\n")).collect()
}

/// Writes a file of answers, under a line that names the GPU and the driver.
pub fn record(path: &Path, text: &str) {
    let query = [
        "--id=0",
        "--query-gpu=name,driver_version",
        "--format=csv,noheader",
    ];
    let output = Command::new("nvidia-smi")
        .args(query)
        .output()
        .expect("nvidia-smi runs");
    let answer = String::from_utf8_lossy(&output.stdout);
    let (gpu, driver) = answer
        .trim()
        .split_once(", ")
        .expect("nvidia-smi names a GPU");
    std::fs::write(path, format!("{PROVENANCE}{gpu}, driver {driver}.\n{text}"))
        .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
}

//! The command line: one module for each subcommand.

mod cc;
mod demo;
mod doctor;
mod driver;
mod explore;
mod options;
mod replay;
mod run;

use std::io;

use clap::Parser;
use sim_device::EXIT_REFUSED;

/// Run, explore and replay GPU programs on a deterministic simulated GPU
#[derive(Parser)]
#[command(name = "dejawarp", version, after_help = EXAMPLES)]
enum Command {
    /// Find and replay the failure of a built-in flaky program
    Demo(demo::Demo),
    /// Run a compiler with the flags that offloading needs
    Cc(cc::Cc),
    /// Run a program on one schedule: the default one, or that of a seed
    Run(run::Arguments),
    /// Run a program on many schedules, and save the first that fails
    Explore(explore::Explore),
    /// Run a saved schedule again
    Replay(replay::Arguments),
    /// Say what is installed, and whether a program can run
    Doctor(doctor::Doctor),
    #[command(name = demo::PROGRAM, hide = true)]
    DemoProgram(demo::Program),
}

const EXAMPLES: &str = "\
Examples:
  dejawarp cc gcc -fopenacc -O2 -g solver.c -o solver
  dejawarp explore -- ./solver
  dejawarp replay dejawarp-out/solver-7.json";

/// Does what the command line says, and returns the exit status.
pub fn main() -> i32 {
    let command = match Command::try_parse() {
        Ok(command) => command,
        Err(fault) => {
            _ = fault.print();
            return if fault.use_stderr() { EXIT_REFUSED } else { 0 };
        }
    };
    let result = match command {
        Command::Demo(demo) => demo.execute(),
        Command::DemoProgram(program) => program.execute(),
        Command::Doctor(doctor) => doctor.execute(),
        Command::Cc(cc) => cc.execute(),
        Command::Run(run) => run.execute(),
        Command::Explore(explore) => explore.execute(),
        Command::Replay(replay) => replay.execute(),
    };
    result.unwrap_or_else(|fault| {
        // A reader that has seen enough, such as `head`, is not worth a message.
        if fault.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
            crate::report::terminal::error(&format!("{fault:#}"));
        }
        options::status_of(&fault)
    })
}

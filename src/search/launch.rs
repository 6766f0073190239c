//! Starts a program under the simulator, in a process that is laid out the same way every time.

use std::{
    ffi::OsString,
    fs::File,
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, bail};
use rustix::process::{Resource, Rlimit, Signal, getrlimit};
use serde::{Deserialize, Serialize};
use sim_device::{
    Config, EXIT_FINDING, EXIT_REFUSED,
    journal::{self, Journal, Outcome, Plan, Refusal, Source},
};

use super::{
    environment::{self, Variables},
    faces::Faces,
    input::Input,
    library,
    program::{CannotRun, Program},
    signals::Forwarding,
};

/// The seed that stands for the default schedule.
pub const DEFAULT_SEED: u64 = 0;
const USUAL_STACK: u64 = 8 << 20;
/// Tells the builtin runtime which back end to use.
const DEVICE: &str = "DEJAWARP_DEVICE";
/// Tells it where profiling callbacks run.
const ACC_PROF: &str = "DEJAWARP_ACC_PROF";
/// The journal's path in a run without the scheduler, where only the totals are kept.
const TALLY: &str = "DEJAWARP_TALLY";

/// Whose OpenMP and OpenACC runtime the program uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Runtime {
    /// The one that the program was linked with, on the simulator's CUDA driver
    System,
    /// dejawarp's own
    #[default]
    Builtin,
}

/// Where kernels run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Device {
    /// The simulator
    #[default]
    Sim,
    /// A real GPU, with the builtin runtime and no scheduler
    Cuda,
    /// The simulator, reached through the builtin runtime's back end for real GPUs
    CudaOnSim,
}

/// Where the OpenACC profiling callbacks of async work run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum AccProf {
    /// On the thread that meets the directive
    #[default]
    Inline,
    /// In the queue's order, on the callback thread
    Queued,
}

/// Everything but the schedule and standard input that decides a run's result.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The values of the [recorded](environment::is_recorded) variables.
    pub variables: Variables,
    pub runtime: Runtime,
    pub device: Device,
    pub acc_prof: AccProf,
    pub config: Config,
    /// Bytes, or `None` for no limit. It moves every mapping in the process.
    pub stack_limit: Option<u64>,
}

impl Setup {
    /// Takes the rest from the command's own process.
    pub fn new(command: Vec<OsString>, runtime: Runtime, config: Config) -> Self {
        // Programs with large automatic arrays rely on a raised limit, so that one is kept.
        let Rlimit { current, maximum } = getrlimit(Resource::Stack);
        let usual = USUAL_STACK.min(maximum.unwrap_or(u64::MAX));
        Self {
            command,
            variables: environment::recorded(),
            runtime,
            device: Device::Sim,
            acc_prof: AccProf::Inline,
            config,
            stack_limit: current.map(|limit| limit.max(usual)),
        }
    }

    pub fn faces(&self) -> Result<Faces> {
        Ok(match (self.runtime, self.device) {
            (Runtime::System, _) if self.acc_prof == AccProf::Queued => {
                bail!(
                    "only the builtin runtime can queue profiling callbacks; add --runtime builtin"
                )
            }
            (Runtime::System, Device::Sim) => Faces::Driver,
            (Runtime::System, _) => bail!("only the builtin runtime can use that device"),
            (Runtime::Builtin, Device::Cuda) => Faces::Runtime,
            (Runtime::Builtin, _) => Faces::Both,
        })
    }
}

/// Who answers the questions of the run with this seed.
pub fn source(seed: u64) -> Source {
    match seed {
        DEFAULT_SEED => Source::Default,
        _ => Source::Seed(seed),
    }
}

/// Turns address randomisation off for the programs that this thread starts from now on.
pub fn fix_addresses() -> io::Result<()> {
    // SAFETY: `personality` takes and returns plain numbers. All ones asks without changing.
    let personality = |value: i32| match unsafe { libc::personality(value as u32 as _) } {
        -1 => Err(io::Error::last_os_error()),
        previous => Ok(previous),
    };
    let current = personality(-1)?;
    if current & libc::ADDR_NO_RANDOMIZE == 0 {
        personality(current | libc::ADDR_NO_RANDOMIZE)?;
    }
    Ok(())
}

/// A program that is ready to run any number of times.
pub struct Launcher {
    pub setup: Setup,
    pub program: Program,
    /// Whether outcomes list every event.
    pub keep_events: bool,
    library: PathBuf,
}

impl Launcher {
    pub fn new(setup: Setup) -> Result<Self> {
        let faces = setup.faces()?;
        let library = library::unpack(faces)?;
        let name = setup.command.first().context("the command is empty")?;
        let program = Program::find(name, &library)?;
        if faces == Faces::Driver {
            program.check_plugin(&library)?;
        }
        Ok(Self {
            program,
            setup,
            keep_events: false,
            library,
        })
    }

    /// Runs the program in the command's place: with its output streams and its signals.
    pub fn run(&self, source: Source, input: &Input) -> Result<Run> {
        let signals = Forwarding::begin();
        let running = self.start(source, input.stdio()?, None)?;
        signals.to(running.child.id());
        running.finish()
    }

    /// Starts the program. Both its output streams go to `output`, if that is given.
    pub fn start(&self, source: Source, stdin: Stdio, output: Option<&File>) -> Result<Running> {
        let setup = &self.setup;
        let plan = Plan {
            config: setup.config.clone(),
            source,
            keep_events: self.keep_events,
        };
        let journal = Journal::create(&plan).context("cannot make the run's journal")?;
        let mut variables = environment::preloading(&self.library, &setup.variables);
        variables.retain(|name, _| {
            ![ACC_PROF, DEVICE, TALLY, journal::VARIABLE]
                .iter()
                .any(|own| name == own)
        });
        if setup.acc_prof == AccProf::Queued {
            variables.insert(ACC_PROF.into(), "queued".into());
        }
        if setup.device != Device::Sim {
            variables.insert(DEVICE.into(), "cuda".into());
        }
        let mut stack = getrlimit(Resource::Stack);
        let inexact = if setup.device == Device::Cuda {
            variables.insert(TALLY.into(), journal.path().into());
            vec!["it ran on a real GPU".into()]
        } else {
            variables.insert(journal::VARIABLE.into(), journal.path().into());
            self.fix_layout(&mut variables, &mut stack)
        };

        let mut command = Command::new(&self.program.path);
        command.arg0(&setup.command[0]).args(&setup.command[1..]);
        command.env_clear().envs(variables).stdin(stdin);
        if let Some(file) = output {
            command.stdout(file.try_clone()?).stderr(file.try_clone()?);
        }

        let parent = rustix::process::getpid();
        let prepare = move || {
            rustix::process::setrlimit(Resource::Stack, stack)?;
            rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
            match rustix::process::getppid() == Some(parent) {
                true => Ok(()),
                false => Err(io::ErrorKind::BrokenPipe.into()),
            }
        };
        // SAFETY: `prepare` makes system calls and nothing else.
        let child = unsafe { command.pre_exec(prepare) }.spawn();
        let child = child.map_err(|cause| CannotRun {
            name: setup.command[0].clone(),
            cause,
        })?;
        Ok(Running {
            child,
            journal,
            inexact,
        })
    }

    /// Arranges for the same addresses in every run, and returns the reasons if it cannot.
    fn fix_layout(&self, variables: &mut Variables, stack: &mut Rlimit) -> Vec<String> {
        let (setup, mut inexact) = (&self.setup, Vec::new());
        environment::pad(variables, &self.program.path, &setup.command);
        if fix_addresses().is_err() {
            inexact.push("this system does not let address randomisation be turned off".into());
        }
        if setup.stack_limit.unwrap_or(u64::MAX) <= stack.maximum.unwrap_or(u64::MAX) {
            stack.current = setup.stack_limit;
        } else {
            inexact.push("this system does not allow the recorded stack limit".into());
        }
        inexact
    }
}

/// A run in progress. The program dies with the thread that started it.
pub struct Running {
    pub child: Child,
    journal: Journal,
    inexact: Vec<String>,
}

impl Running {
    pub fn finish(mut self) -> Result<Run> {
        let exit = self.child.wait()?;
        let mut outcome = self.journal.outcome();
        outcome.inexact.append(&mut self.inexact);
        let signal = exit.signal();
        let status = exit.code().unwrap_or(128 + signal.unwrap_or(0));
        let mut run = Run {
            status,
            signal,
            outcome,
        };
        if run.outcome.processes == 0 {
            run.refuse(format!(
                "the program ended with status {status} before the simulator had started in it\n\
                 It must be dynamically linked with glibc, find all its libraries, and not be \
                 setuid. `dejawarp doctor PROGRAM` checks it and this system."
            ));
            // The loader's status for a library that it cannot find.
            if status == 127 {
                run.status = status;
            }
        } else if run.outcome.refusal.is_some() {
            run.status = EXIT_REFUSED;
        } else if status == 0 && !run.outcome.findings.is_empty() {
            run.status = EXIT_FINDING;
        }
        Ok(run)
    }
}

/// A run that has ended.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// The status for `run` and `replay` to exit with.
    pub status: i32,
    /// The signal that killed the program.
    pub signal: Option<i32>,
    pub outcome: Outcome,
}

impl Run {
    /// Marks the run as one in which dejawarp could not do its job. The first reason stands.
    pub fn refuse(&mut self, message: String) {
        self.status = EXIT_REFUSED;
        let location = None;
        let refusal = &mut self.outcome.refusal;
        refusal.get_or_insert(Refusal { message, location });
    }
}

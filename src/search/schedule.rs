//! The schedule file: all that is needed to repeat one run.
//!
//! Every later version must open these files. So a new key needs a default, and any other change
//! needs a new [`FORMAT`] with a reader for the old one.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, Read, Write},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sim_device::{
    Config, GpuSpec,
    journal::Yield,
    schedule::Choice,
    trace::{Checkpoint, Digest},
};

use super::{
    environment,
    files::{self, Fingerprint},
    input::Input,
    launch::{AccProf, Device, Launcher, Run, Runtime, Setup},
    limits,
};

const FORMAT: u64 = 1;
/// No run's journal is larger.
const SIZE_LIMIT: u64 = 2 << 30;

/// A recorded run.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    format: u64,
    /// The release that wrote it.
    pub dejawarp: String,
    command: Vec<Text>,
    pub directory: Text,
    pub program: Fingerprint,
    /// `None` if the program was given a terminal or a live pipe.
    pub stdin: Option<Fingerprint>,
    environment: BTreeMap<String, Text>,
    options: Options,
    /// Where the choices came from. A replay does not use it.
    pub seed: u64,
    pub status: i32,
    pub exact: bool,
    pub steps: u64,
    pub digest: Digest,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub yields: Vec<Yield>,
    #[serde(skip_serializing)]
    pub choices: Vec<Choice>,
    #[serde(skip_serializing)]
    pub checkpoints: Vec<Checkpoint>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    runtime: Runtime,
    #[serde(default)]
    device: Device,
    #[serde(default)]
    acc_prof: AccProf,
    cpus: u32,
    gpus: u32,
    gpu: GpuSpec,
    max_steps: Option<u64>,
    stack_limit: Option<u64>,
}

/// A string of the operating system's: JSON text where it is UTF-8, and an array of bytes where not.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a string, or an array of bytes")]
pub enum Text {
    Unicode(String),
    Bytes(Vec<u8>),
}

impl Text {
    fn new(text: impl Into<OsString>) -> Self {
        let text = text.into().into_string();
        text.map_or_else(|text| Self::Bytes(text.into_vec()), Self::Unicode)
    }

    pub fn as_os_str(&self) -> &OsStr {
        match self {
            Self::Unicode(text) => text.as_ref(),
            Self::Bytes(bytes) => OsStr::from_bytes(bytes),
        }
    }
}

/// What a recording says of the things that a run starts from. A run may change them, so this is
/// taken before it.
#[derive(Clone, Copy)]
pub struct Origin {
    program: Fingerprint,
    stdin: Option<Fingerprint>,
}

impl Origin {
    pub fn of(launcher: &Launcher, input: &Input) -> Result<Self> {
        let program = launcher.program.fingerprint();
        Ok(Self {
            program: program.context("cannot read the program")?,
            stdin: input.fingerprint().context("cannot read standard input")?,
        })
    }
}

impl Schedule {
    pub fn new(setup: &Setup, origin: Origin, seed: u64, run: &Run) -> Result<Self> {
        let variables = setup.variables.iter();
        let directory = env::current_dir().context("cannot name the current directory")?;
        Ok(Self {
            format: FORMAT,
            dejawarp: env!("CARGO_PKG_VERSION").into(),
            command: setup.command.iter().map(Text::new).collect(),
            directory: Text::new(directory),
            program: origin.program,
            stdin: origin.stdin,
            environment: variables
                .map(|(name, value)| (name.display().to_string(), Text::new(value)))
                .collect(),
            options: Options {
                runtime: setup.runtime,
                device: setup.device,
                acc_prof: setup.acc_prof,
                cpus: setup.config.cpus,
                gpus: setup.config.gpus,
                gpu: setup.config.gpu.clone(),
                max_steps: setup.config.max_steps,
                stack_limit: setup.stack_limit,
            },
            seed,
            status: run.status,
            exact: run.outcome.inexact.is_empty(),
            steps: run.outcome.steps,
            digest: run.outcome.digest,
            yields: run.outcome.yields.clone(),
            choices: run.outcome.choices.clone(),
            checkpoints: run.outcome.checkpoints.clone(),
        })
    }

    pub fn setup(&self) -> Setup {
        let options = &self.options;
        let variables = self.environment.iter();
        Setup {
            command: self.command.iter().map(|a| a.as_os_str().into()).collect(),
            variables: variables
                .map(|(name, value)| (name.into(), value.as_os_str().into()))
                .collect(),
            runtime: options.runtime,
            device: options.device,
            acc_prof: options.acc_prof,
            config: Config {
                gpus: options.gpus,
                gpu: options.gpu.clone(),
                cpus: options.cpus,
                max_steps: options.max_steps,
            },
            stack_limit: options.stack_limit,
        }
    }

    /// Saves the schedule in `directory` as `STEM.json`, and returns its path. A number is added to
    /// the name where that would replace anything but an earlier recording of the same test.
    pub fn save_in(&self, directory: &Path, stem: &OsStr) -> Result<PathBuf> {
        let mut number = 1;
        loop {
            let mut name = stem.to_owned();
            if number > 1 {
                name.push(format!("-{number}"));
            }
            name.push(".json");
            let path = directory.join(name);
            if !path.exists() || Self::load(&path).is_ok_and(|old| self.is_same_test(&old)) {
                return self.save(&path).map(|()| path);
            }
            number += 1;
        }
    }

    fn is_same_test(&self, other: &Self) -> bool {
        self.command == other.command
            && self.directory == other.directory
            && self.environment == other.environment
            && self.stdin == other.stdin
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        files::write(path, |out| {
            let head = serde_json::to_string_pretty(self)?;
            out.write_all(head.trim_end_matches('}').trim_end().as_bytes())?;
            write_list(out, "choices", &self.choices)?;
            write_list(out, "checkpoints", &self.checkpoints)?;
            out.write_all(b"\n}\n")
        })
    }

    pub fn load(path: &Path) -> Result<Self> {
        let load = || {
            let mut file = io::BufReader::new(File::open(path)?).take(SIZE_LIMIT);
            // The first bytes tell a wrong file, which may be huge, from a damaged one.
            let mut bytes = Vec::new();
            file.by_ref().take(4096).read_to_end(&mut bytes)?;
            check_start(&bytes)?;
            file.read_to_end(&mut bytes)?;
            ensure!(file.limit() > 0, "it is larger than 2 GiB");
            Self::parse(without_mark(&bytes))
        };
        load().with_context(|| format!("cannot read the schedule {}", path.display()))
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            format: Option<u64>,
        }
        match from_json::<Head>(bytes)?.format {
            Some(FORMAT) => {}
            Some(newer) if newer > FORMAT => bail!(
                "it has format {newer}, and this dejawarp reads format {FORMAT}\n\
                 Install a newer dejawarp."
            ),
            _ => bail!("it has no `format` that dejawarp ever wrote\n{WHERE_FROM}"),
        }
        let schedule: Self = from_json(bytes)?;
        ensure!(!schedule.command.is_empty(), "its `command` is empty");
        limits::check(&schedule.setup().config).context("its `options` are wrong")?;
        ensure!(
            schedule.options.device != Device::Cuda,
            "a run on a real GPU cannot be replayed"
        );
        for name in schedule.environment.keys() {
            ensure!(
                environment::is_recorded(name.as_ref()),
                "its `environment` sets {name}, but may set only names that begin with {}",
                environment::RECORDED_PREFIXES.join(", ")
            );
        }
        let mut keys = BTreeSet::new();
        for Choice { process, key, .. } in &schedule.choices {
            ensure!(keys.insert((process, key)), "it has {key} twice");
        }
        Ok(schedule)
    }
}

const WHERE_FROM: &str = "Schedules are written by `dejawarp explore` and `dejawarp run --record`.";

fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

fn check_start(bytes: &[u8]) -> Result<()> {
    match without_mark(bytes).trim_ascii_start() {
        [] => bail!("it is empty"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'{', 0, ..] | [0, b'{', ..] => {
            bail!("it is in UTF-16\nSave it as UTF-8.")
        }
        [b'{', ..] => Ok(()),
        _ => bail!("it is not a JSON object\n{WHERE_FROM}"),
    }
}

fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    if let Err(fault) = str::from_utf8(bytes) {
        let line = 1 + memchr::memchr_iter(b'\n', &bytes[..fault.valid_up_to()]).count();
        bail!("line {line} is not UTF-8\nSave it as UTF-8.");
    }
    serde_json::from_slice(bytes).map_err(|fault| match fault.is_eof() {
        true => anyhow!("it is cut short at line {}", fault.line()),
        false => fault.into(),
    })
}

/// One item to a line, so that the file can be compared and trimmed with tools for text.
fn write_list(out: &mut dyn Write, key: &str, items: &[impl Serialize]) -> io::Result<()> {
    write!(out, ",\n  \"{key}\": [")?;
    for (index, item) in items.iter().enumerate() {
        write!(out, "{}\n    ", if index == 0 { "" } else { "," })?;
        serde_json::to_writer(&mut *out, item)?;
    }
    write!(out, "{}]", if items.is_empty() { "" } else { "\n  " })
}

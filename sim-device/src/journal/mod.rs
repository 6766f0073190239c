//! What passes between the command and the program: a [`Plan`] in, an [`Outcome`] out.
//!
//! Both travel through shared memory, and each record is written before it takes effect, so a
//! crash loses nothing.

mod memory;

use std::{
    fs::File,
    io,
    os::fd::AsRawFd,
    path::{Path, PathBuf},
    sync::atomic::Ordering::Relaxed,
};

pub(crate) use memory::{Mark, Shared};
use serde::{Deserialize, Serialize};

use crate::{
    Config, Finding, Location,
    schedule::Choice,
    trace::{Checkpoint, Digest, Event},
};

/// The environment variable that holds the journal's path.
pub const VARIABLE: &str = "DEJAWARP_JOURNAL";

/// What the command asks of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// The machine.
    pub config: Config,
    /// Who answers its questions.
    pub source: Source,
    /// Whether the outcome lists every event.
    pub keep_events: bool,
}

/// Where a run's answers come from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Source {
    /// The default schedule.
    #[default]
    Default,
    /// The strategy that this seed fixes.
    Seed(u64),
    /// A recording.
    Replay {
        /// Its answers.
        choices: Vec<Choice>,
        /// What it saw. The run stops at the first of these that it contradicts.
        checkpoints: Vec<Checkpoint>,
        /// The yields that it had planted.
        yields: Vec<Yield>,
    },
}

/// A place in host code that is made a scheduling point, because a thread waits there in a loop
/// that counts its turns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Yield {
    /// The file name of the executable or shared object.
    pub object: String,
    /// The instruction, as the object's own symbols count.
    pub address: u64,
    /// The first bytes there, in hexadecimal, which tell a rebuilt object from the original.
    pub code: String,
}

/// What a process that starts again hands on to itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Rerun {
    pub process: u32,
    pub yields: Vec<Yield>,
    /// Bytes of standard output and error that have been written already.
    pub output: [u64; 2],
}

/// Why dejawarp stopped a run that it could not carry on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// The cause, and what to do about it.
    pub message: String,
    /// The place, for a fault in PTX.
    pub location: Option<Location>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Record {
    Choice(Choice),
    Checkpoint(Checkpoint),
    Event(Event),
    Finding(Finding),
    Trap(Location),
    Inexact(String),
    Refusal(Refusal),
    Rerun(Rerun),
}

/// What a run left in its journal.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// How many processes ran under the simulator. None did if the program is statically linked.
    pub processes: u32,
    /// Scheduler steps taken.
    pub steps: u64,
    /// Kernels begun.
    pub launches: u64,
    /// The digest of all events.
    pub digest: Digest,
    /// The answers given that differ from the default, in order. After a faithful replay these
    /// are the plan's.
    pub choices: Vec<Choice>,
    /// A sample of the events, for a replay to check itself against.
    pub checkpoints: Vec<Checkpoint>,
    /// The yields that the run came to need. A replay must be given them.
    pub yields: Vec<Yield>,
    /// Every event, if the plan asked.
    pub events: Vec<Event>,
    /// Defects of the program.
    pub findings: Vec<Finding>,
    /// Where kernels trapped or failed an assertion. The program is told, and decides what follows.
    pub traps: Vec<Location>,
    /// Why the run may not repeat. Empty if it is exact.
    pub inexact: Vec<String>,
    /// Why the run was stopped, if dejawarp could not do its job.
    pub refusal: Option<Refusal>,
}

/// The command's end of one run's journal.
pub struct Journal {
    file: File,
    shared: Shared,
}

impl Journal {
    /// Makes a journal that holds `plan`.
    pub fn create(plan: &Plan) -> io::Result<Self> {
        let (file, shared) = Shared::create(&serde_json::to_vec(plan)?)?;
        Ok(Self { file, shared })
    }

    /// The value for [`VARIABLE`]. The program inherits no descriptor, so it cannot close it.
    pub fn path(&self) -> PathBuf {
        format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd()).into()
    }

    /// Reads what the run has written. Call it once the program has ended.
    pub fn outcome(&self) -> Outcome {
        let totals = self.shared.totals();
        let mut outcome = Outcome {
            processes: totals.processes.load(Relaxed),
            steps: totals.steps.load(Relaxed),
            launches: totals.launches.load(Relaxed),
            digest: Digest(totals.digest.load(Relaxed)),
            ..Outcome::default()
        };
        // A record that does not parse is one whose writer was killed half way through it.
        let records = self.shared.lines().map(serde_json::from_slice);
        for record in records.flatten() {
            match record {
                Record::Choice(choice) => outcome.choices.push(choice),
                Record::Checkpoint(checkpoint) => outcome.checkpoints.push(checkpoint),
                Record::Event(event) => outcome.events.push(event),
                Record::Finding(finding) => outcome.findings.push(finding),
                Record::Trap(location) => outcome.traps.push(location),
                Record::Inexact(why) if outcome.inexact.contains(&why) => {}
                Record::Inexact(why) => outcome.inexact.push(why),
                Record::Rerun(rerun) => outcome.yields = rerun.yields,
                Record::Refusal(refusal) => _ = outcome.refusal.get_or_insert(refusal),
            }
        }
        outcome
    }
}

/// The program's end of the journal of a run that is not simulated, which holds only counts.
pub struct Tally(Shared);

impl Tally {
    /// Opens the journal at `path`, and counts this process.
    pub fn attach(path: &Path) -> io::Result<Self> {
        let shared = Shared::open(path)?;
        shared.totals().processes.fetch_add(1, Relaxed);
        Ok(Self(shared))
    }

    /// Counts a kernel.
    pub fn count_launch(&self) {
        self.0.totals().launches.fetch_add(1, Relaxed);
    }
}

pub(crate) fn is_first(process: &u32) -> bool {
    *process == 0
}

//! The internal control variables.

mod display;
mod environment;
pub(super) mod places;

use std::sync::{
    OnceLock,
    atomic::{AtomicU32, Ordering::Relaxed},
};

pub use display::display;

use super::{allocator::Handle, here};

/// The most levels of active parallel regions.
pub const SUPPORTED_ACTIVE_LEVELS: u8 = u8::MAX;
/// The thread limit that stands for none.
const NO_LIMIT: u32 = i32::MAX as u32;

/// The variables that each task has a copy of.
#[derive(Clone, Copy, Debug)]
pub struct Icvs {
    /// The first item of *nthreads-var*. The rest go by nesting level, and are in [`Settings`].
    pub threads: u32,
    /// *thread-limit-var*.
    pub thread_limit: u32,
    /// *dyn-var*.
    pub dynamic: bool,
    /// *max-active-levels-var*.
    pub max_active_levels: u8,
    /// *default-device-var*.
    pub default_device: i32,
    /// *run-sched-var*.
    pub schedule: Schedule,
    /// *def-allocator-var*.
    pub allocator: Handle,
}

impl Icvs {
    /// Applies a `thread_limit` clause, if there is one.
    pub fn limit_threads(&mut self, limit: Option<u32>) {
        self.thread_limit = limit.map_or(self.thread_limit, |limit| limit.min(NO_LIMIT));
    }
}

/// How a loop's iterations are shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// The rule.
    pub kind: ScheduleKind,
    /// The chunk size, or zero for the rule's default.
    pub chunk: u64,
    /// Whether each thread must get its chunks in order.
    pub monotonic: bool,
}

/// The schedule kinds, numbered as in `omp_sched_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScheduleKind {
    /// `static`.
    Static = 1,
    /// `dynamic`.
    Dynamic,
    /// `guided`.
    Guided,
    /// `auto`.
    Auto,
}

impl ScheduleKind {
    /// The kind with this number.
    pub fn numbered(number: u32) -> Option<Self> {
        let all = [Self::Static, Self::Dynamic, Self::Guided, Self::Auto];
        all.into_iter().find(|&kind| kind as u32 == number)
    }
}

impl Schedule {
    /// A schedule whose chunk size is made explicit where the default is a size.
    pub fn new(kind: ScheduleKind, chunk: u64, monotonic: bool) -> Self {
        let least = matches!(kind, ScheduleKind::Dynamic | ScheduleKind::Guided).into();
        Self {
            kind,
            chunk: chunk.max(least),
            monotonic,
        }
    }
}

/// The thread affinity policies, numbered as in `omp_proc_bind_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bind {
    /// Threads are not bound.
    False,
    /// They are, as under `Close`.
    True,
    /// They share the place of the team's primary thread.
    Primary,
    /// They take the places after it.
    Close,
    /// They divide its partition.
    Spread,
}

impl Bind {
    /// The policy of a region that has this `proc_bind` clause.
    pub fn overridden_by(self, clause: Option<Self>) -> Self {
        clause.filter(|_| self != Self::False).unwrap_or(self)
    }
}

/// *target-offload-var*.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetOffload {
    /// A construct whose device is missing runs on the host.
    Default,
    /// It ends the program.
    Mandatory,
    /// The host is the only device.
    Disabled,
}

/// What the environment asked for when the runtime was first used.
#[derive(Debug)]
pub struct Settings {
    /// Those of an initial task.
    pub icvs: Icvs,
    /// *cancel-var*.
    pub cancellation: bool,
    /// *max-task-priority-var*.
    pub max_priority: u32,
    /// The CPUs of each place. There are none if threads are not bound.
    pub places: Vec<Vec<u32>>,
    pub(super) stack_size: Option<usize>,
    pub(super) active_wait: Option<bool>,
    pub(super) display_affinity: bool,
    pub(super) affinity_format: String,
    threads: Vec<u32>,
    /// It is not empty.
    bind: Vec<Bind>,
    target_offload: TargetOffload,
    display: bool,
    teams: AtomicU32,
    teams_thread_limit: AtomicU32,
}

impl Settings {
    /// The policy for parallel regions that begin at nesting `level`.
    pub fn bind_at(&self, level: u32) -> Bind {
        self.bind[(level as usize).min(self.bind.len() - 1)]
    }

    /// The size of the teams that begin at nesting `level`, if the environment gives one.
    pub(super) fn threads_at(&self, level: u32) -> Option<u32> {
        self.threads.get(level as usize).copied()
    }
}

/// The settings of this process.
#[inline]
pub fn settings() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        let settings = environment::read();
        if settings.display {
            display(&settings);
        }
        settings
    })
}

/// The current task's variables.
#[inline]
pub fn current() -> Icvs {
    here().task.icvs.get()
}

/// Changes the current task's variables.
pub fn update(change: impl FnOnce(&mut Icvs)) {
    let mut icvs = current();
    change(&mut icvs);
    here().task.icvs.set(icvs);
}

/// *default-device-var*.
pub fn default_device() -> i32 {
    current().default_device
}

/// *target-offload-var*.
pub fn target_offload() -> TargetOffload {
    settings().target_offload
}

/// *nteams-var*, which is zero unless the program has a preference.
pub fn teams() -> u32 {
    settings().teams.load(Relaxed)
}

/// Sets *nteams-var*.
pub fn set_teams(teams: u32) {
    settings().teams.store(teams, Relaxed);
}

/// *teams-thread-limit-var*, which is zero unless the program has a preference.
pub fn teams_thread_limit() -> u32 {
    settings().teams_thread_limit.load(Relaxed)
}

/// Sets *teams-thread-limit-var*.
pub fn set_teams_thread_limit(limit: u32) {
    settings().teams_thread_limit.store(limit, Relaxed);
}

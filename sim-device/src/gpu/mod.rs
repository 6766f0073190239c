//! The state of all GPUs: contexts and what they own.

mod context;
mod execute;

use std::{collections::BTreeMap, ops::Range, sync::Arc};

pub(crate) use context::Context;
pub use context::Settings;
use ptx_interp::{Kernel, Program};

use crate::{
    Config, ContextId, GpuError, KernelId, MarkerId, ModuleId, QueueId, ThreadId, Time,
    grid::Block,
    handle::Table,
    memory::Memory,
    queue::{Lanes, Queues},
    trace::Ticket,
};

pub(crate) struct Module {
    pub context: ContextId,
    pub program: Arc<Program>,
    pub kernels: BTreeMap<String, KernelId>,
}

pub(crate) struct LoadedKernel {
    pub module: ModuleId,
    pub kernel: Arc<Kernel>,
    pub max_dynamic_shared: u32,
}

pub(crate) struct Marker {
    pub context: ContextId,
    pub timed: bool,
    /// Its latest recording, and when the queue reached that.
    pub recorded: Option<Ticket>,
    pub reached: Option<Time>,
}

/// What the driver keeps for a host thread.
#[derive(Default)]
pub(crate) struct Client {
    /// Its stack of contexts. The last is current.
    pub contexts: Vec<ContextId>,
    /// How many of each context's submissions it has waited for.
    pub synchronised: BTreeMap<ContextId, u64>,
    /// Its per-thread default queues.
    pub queues: BTreeMap<ContextId, QueueId>,
    /// What it is blocked on.
    pub awaits: Option<Ticket>,
}

/// Whether the driver can be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Power {
    Off,
    On,
    /// The process is a fork of one that had initialised it.
    Lost,
}

pub(crate) struct Gpu {
    pub power: Power,
    /// The fault that a wait or a poll has met, by GPU. As on hardware, every call that needs a
    /// context there fails from then on, in new contexts too.
    pub faults: BTreeMap<u32, GpuError>,
    pub memory: Memory,
    pub queues: Queues,
    pub lanes: Lanes,
    /// Copies to pageable memory whose callers did not wait. Some may have finished.
    pub downloads: Vec<(Ticket, Range<u64>)>,
    pub contexts: Table<ContextId, Context>,
    /// Each GPU's primary context, and how often it is retained.
    pub primaries: BTreeMap<u32, (ContextId, u32)>,
    pub modules: Table<ModuleId, Module>,
    pub kernels: Table<KernelId, LoadedKernel>,
    pub markers: Table<MarkerId, Marker>,
    pub clients: BTreeMap<ThreadId, Client>,
    /// What kernels have printed, and the host has not yet written out.
    pub output: Vec<u8>,
    spare_blocks: Vec<Block>,
}

impl Gpu {
    pub fn new(config: &Config) -> Self {
        Self {
            power: Power::Off,
            faults: BTreeMap::new(),
            memory: Memory::new(config.gpus, config.gpu.memory),
            queues: Queues::default(),
            lanes: Lanes::default(),
            downloads: vec![],
            contexts: Table::default(),
            primaries: BTreeMap::new(),
            modules: Table::default(),
            kernels: Table::default(),
            markers: Table::default(),
            clients: BTreeMap::new(),
            output: vec![],
            spare_blocks: vec![],
        }
    }
}

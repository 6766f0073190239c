//! The shape of the simulated machine.

use serde::{Deserialize, Serialize};

/// The options that affect a run's result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// How many GPUs the program sees.
    pub gpus: u32,
    /// The shape of each.
    pub gpu: GpuSpec,
    /// How many CPUs the program sees.
    pub cpus: u32,
    /// A run of more scheduler steps than this is a hang.
    pub max_steps: Option<u64>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            gpus: 1,
            gpu: GpuSpec::default(),
            cpus: 4,
            max_steps: None,
        }
    }
}

/// The shape of one GPU.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GpuSpec {
    /// The compute capability that it reports, as in `sm_80`.
    pub sm: u32,
    /// Runtimes size their default launches by this, so a small GPU is a fast one.
    pub multiprocessors: u32,
    /// Bytes of device memory.
    pub memory: u64,
}

impl GpuSpec {
    /// What it calls itself.
    pub const NAME: &str = "dejawarp simulated GPU";
    /// The most threads in a block.
    pub const MAX_BLOCK_THREADS: u32 = 1024;
    /// The largest block, by dimension.
    pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
    /// The largest grid, by dimension.
    pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
    /// The most threads resident on one multiprocessor.
    pub const RESIDENT_THREADS: u32 = 2048;
    /// The most blocks resident on one multiprocessor.
    pub const RESIDENT_BLOCKS: u32 = 32;
    /// Bytes of shared memory that a block may have without asking for more.
    pub const BLOCK_SHARED: u32 = 48 << 10;
    /// Bytes of shared memory that a block may ask for.
    pub const BLOCK_SHARED_OPT_IN: u32 = 163 << 10;
    /// Bytes of shared memory on one multiprocessor.
    pub const MULTIPROCESSOR_SHARED: u32 = 164 << 10;
    /// Registers on one multiprocessor.
    pub const REGISTERS: u32 = 65536;
    /// The registers that every kernel is said to use: few enough never to limit occupancy.
    pub const KERNEL_REGISTERS: u32 = Self::REGISTERS / Self::RESIDENT_THREADS;
    /// One cycle is one nanosecond of virtual time.
    pub const CLOCK_KHZ: u32 = 1_000_000;

    /// How many blocks of this many threads and bytes of shared memory fit one multiprocessor.
    pub fn resident_blocks(threads: u32, shared: u64) -> u32 {
        if threads == 0 || threads > Self::MAX_BLOCK_THREADS {
            return 0;
        }
        let by_threads = Self::RESIDENT_THREADS / threads.next_multiple_of(32);
        let by_shared = u64::from(Self::MULTIPROCESSOR_SHARED) / shared.max(1);
        Self::RESIDENT_BLOCKS.min(by_threads).min(by_shared as u32)
    }
}

impl Default for GpuSpec {
    fn default() -> Self {
        Self {
            sm: 80,
            multiprocessors: 2,
            memory: 8 << 30,
        }
    }
}

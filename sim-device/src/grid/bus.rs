//! What a running warp can reach outside its block: memory, the heap, output and the clock.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use ptx_interp::{Device, Region};

use crate::{MemoryKind, Owner, Time, memory::Memory};

/// A warp that has read the clock more often than this is taken to be waiting for it.
const FREE_CLOCK_READS: u64 = 16;
/// The most nanoseconds that one such read skips.
const LONGEST_CLOCK_SKIP: u64 = 20_000;

/// The memory that a context's kernels may take with `malloc`.
pub(crate) struct Heap<'a> {
    pub limit: u64,
    pub used: &'a mut u64,
}

/// The world as it is during one step of a launch.
pub(crate) struct Bus<'a> {
    pub(super) memory: &'a mut Memory,
    pub(super) owner: Owner,
    heap: Heap<'a>,
    output: &'a mut Vec<u8>,
    start: Time,
    /// Nanoseconds since `start`. The whole GPU runs one warp instruction in each.
    pub(super) elapsed: u64,
    /// The running warp's count of instructions when it was last added to `elapsed`.
    pub(super) counted: u64,
    /// How often the running warp has read the clock.
    pub(super) clock_reads: u64,
    /// The first addresses of the allocations used, while a spin is being proved.
    pub(super) touched: Option<BTreeSet<u64>>,
    /// Whether a warp has done something that its registers and memory do not show.
    pub(super) effects: bool,
    /// Changes whenever an allocation may have gone.
    epoch: u64,
}

fn new_epoch() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl<'a> Bus<'a> {
    pub fn new(
        memory: &'a mut Memory,
        owner: Owner,
        heap: Heap<'a>,
        output: &'a mut Vec<u8>,
        start: Time,
    ) -> Self {
        Self {
            memory,
            owner,
            heap,
            output,
            start,
            elapsed: 0,
            counted: 0,
            clock_reads: 0,
            touched: None,
            effects: false,
            epoch: new_epoch(),
        }
    }

    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.elapsed)
    }

    pub(super) fn count(&mut self, executed: u64) {
        self.elapsed += executed - std::mem::replace(&mut self.counted, executed);
    }
}

// SAFETY: a region's bytes live until its allocation is freed, which only `free` does while the
// bus holds the memory.
unsafe impl Device for Bus<'_> {
    fn region(&mut self, address: u64) -> Option<Region> {
        let region = self.memory.region(self.owner.gpu, address)?;
        if let Some(touched) = &mut self.touched {
            touched.insert(region.start);
        }
        Some(region)
    }

    /// While a spin is being proved, every region must be asked for.
    fn epoch(&self) -> Option<u64> {
        self.touched.is_none().then_some(self.epoch)
    }

    fn malloc(&mut self, size: u64) -> u64 {
        self.effects = true;
        let size = size.max(1);
        if size > self.heap.limit.saturating_sub(*self.heap.used) {
            return 0;
        }
        let block = self.memory.allocate(self.owner, MemoryKind::Heap, size);
        block.inspect(|_| *self.heap.used += size).unwrap_or(0)
    }

    fn free(&mut self, address: u64) -> bool {
        self.effects = true;
        self.epoch = new_epoch();
        let ours = self.memory.find(address);
        let ours = ours.is_some_and(|a| a.kind == MemoryKind::Heap && a.owner == self.owner);
        let freed = ours.then(|| self.memory.free(address)).flatten();
        *self.heap.used -= freed.unwrap_or(0);
        freed.is_some() || address == 0
    }

    fn print(&mut self, text: &[u8]) {
        self.effects = true;
        self.output.extend_from_slice(text);
    }

    /// Time passes ever faster for a warp that polls the clock, so its wait costs little.
    fn clock(&mut self, executed: u64) -> u64 {
        self.effects = true;
        self.count(executed);
        self.clock_reads += 1;
        let polls = self.clock_reads.saturating_sub(FREE_CLOCK_READS);
        self.elapsed += polls.saturating_mul(polls).min(LONGEST_CLOCK_SKIP);
        self.start.0.saturating_add(self.elapsed)
    }

    fn sleep(&mut self, nanoseconds: u64) {
        self.elapsed += nanoseconds;
    }
}

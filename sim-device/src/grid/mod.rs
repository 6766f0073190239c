//! A launch in flight: which blocks are resident, and which warp goes next.

mod barrier;
mod block;
mod bus;
mod failure;
mod order;
mod spin;

use std::sync::Arc;

pub(crate) use block::Block;
pub(crate) use bus::{Bus, Heap};
use failure::Scene;
pub(crate) use failure::{Failure, locate_error};
use order::Order;
use ptx_interp::{Kernel, Program, Quantum};
use spin::Suspicion;

use crate::{GpuSpec, Location};

/// A kernel with its shape and arguments. The shape is within the GPU's limits.
pub(crate) struct Launch {
    pub program: Arc<Program>,
    pub kernel: Arc<Kernel>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    pub params: Vec<u8>,
    pub multiprocessors: u32,
    /// The value of `%gridid`.
    pub number: u64,
}

impl Launch {
    fn threads(&self) -> u32 {
        self.block.iter().product()
    }

    fn warps(&self) -> u32 {
        self.threads().div_ceil(32)
    }

    fn blocks(&self) -> u64 {
        self.grid.iter().map(|&n| u64::from(n)).product()
    }

    fn shared_bytes(&self) -> u32 {
        self.kernel.shared_bytes + self.dynamic_shared
    }
}

/// How a step of a launch ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    Running,
    /// The step changed nothing, and no other will until another actor has.
    Spinning,
    Done,
}

pub(crate) struct Grid {
    launch: Launch,
    order: Order,
    resident: Vec<Block>,
    /// Blocks that have finished, whose warps are set up for this launch.
    finished: Vec<Block>,
    capacity: usize,
    /// Blocks become resident in index order.
    admitted: u64,
    suspicion: Suspicion,
}

impl Grid {
    /// `interleaving` fixes the order of warps. Zero is the default order.
    pub fn new(launch: Launch, interleaving: u64) -> Self {
        let each = GpuSpec::resident_blocks(launch.threads(), launch.shared_bytes().into());
        Self {
            capacity: each.max(1) as usize * launch.multiprocessors as usize,
            launch,
            order: Order::new(interleaving),
            resident: vec![],
            finished: vec![],
            admitted: 0,
            suspicion: Suspicion::default(),
        }
    }

    fn has_room(&self) -> bool {
        self.resident.len() < self.capacity && self.admitted < self.launch.blocks()
    }

    /// Runs for a slice of virtual time. Blocks are taken from `spare` and go back to it.
    pub fn step(&mut self, bus: &mut Bus, spare: &mut Vec<Block>) -> Result<Progress, Failure> {
        if self.suspicion.is_due() && !self.has_room() {
            let progress = self.probe(bus)?;
            spare.extend(self.resident.extract_if(.., |block| block.live == 0));
            return Ok(progress);
        }
        let slice = self.order.slice();
        loop {
            let room = self.has_room();
            if self.resident.is_empty() && !room {
                spare.append(&mut self.finished);
                return Ok(Progress::Done);
            }
            if bus.elapsed >= slice {
                return Ok(Progress::Running);
            }
            let index = self.order.block(self.resident.len(), room);
            if index == self.resident.len() {
                self.admit(spare)?;
            }
            let Block { runnable, turn, .. } = self.resident[index];
            let (warp, quantum) = self.order.warp(runnable, turn);
            let before = bus.elapsed;
            self.run_warp(index, warp, quantum, bus)?;
            let finished = self.resident[index].live == 0;
            self.order.ran(bus.elapsed - before, finished);
            if finished {
                self.finished.push(self.resident.remove(index));
            }
        }
    }

    fn admit(&mut self, spare: &mut Vec<Block>) -> Result<(), Failure> {
        let mut block = match self.finished.pop() {
            Some(mut block) => {
                block.restart_warps(&self.launch);
                block
            }
            None => {
                let mut block = spare.pop().unwrap_or_default();
                let started = block.start_warps(&self.launch);
                started.map_err(|error| Failure::Ptx(Box::new(error)))?;
                block
            }
        };
        block.begin(&self.launch, self.admitted);
        self.resident.push(block);
        self.admitted += 1;
        Ok(())
    }

    #[inline(always)]
    fn run_warp(
        &mut self,
        index: usize,
        warp: u32,
        quantum: Quantum,
        bus: &mut Bus,
    ) -> Result<(), Failure> {
        let (launch, block) = (&self.launch, &mut self.resident[index]);
        let live = block.live;
        let result = block.run(warp, launch, bus, quantum);
        if block.live != live {
            self.suspicion.clear();
        }
        result.map_err(|trouble| Scene { launch, block }.failure(trouble, bus))
    }

    pub fn name(&self) -> &str {
        &self.launch.kernel.name
    }

    /// How many blocks cannot start until a resident one has finished.
    pub fn crowded_out(&self) -> u64 {
        match self.has_room() {
            true => 0,
            false => self.launch.blocks() - self.admitted,
        }
    }

    /// The stack of one running thread.
    pub fn whereabouts(&self, label: &str) -> Vec<Location> {
        let running = self.resident.iter().find(|block| block.runnable != 0);
        let Some(block) = running else {
            return vec![];
        };
        let warp = block.runnable.trailing_zeros();
        let (lane, sites) = block.backtrace(warp);
        let launch = &self.launch;
        Scene { launch, block }.stack(warp * 32 + lane, &sites, label)
    }
}

/// The set bits of `mask`, lowest first.
fn bits(mut mask: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then_some(mask.trailing_zeros())?;
        mask &= mask - 1;
        Some(bit)
    })
}

fn coordinates(linear: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u64::from);
    [linear % x, linear / x % y, linear / x / y].map(|n| n as u32)
}

fn warp_names(mask: u32) -> String {
    let numbers: Vec<_> = bits(mask).map(|warp| warp.to_string()).collect();
    let noun = if numbers.len() == 1 { "warp" } else { "warps" };
    format!("{noun} {}", numbers.join(", "))
}

//! One resident block: its warps, shared memory and barriers.

use std::hash::{Hash, Hasher};

use ptx_interp::{Arrival, Error, Fault, Quantum, Site, Stop, Warp};

use super::{Launch, barrier::Barriers, bits, bus::Bus};

/// Why a block cannot go on.
pub(super) enum Trouble {
    /// This warp faulted.
    Fault(u32, Box<Fault>),
    /// This warp broke a rule of barriers.
    Misuse(u32, String),
    /// Every live warp waits at a barrier.
    Stuck,
    /// A function that it called cannot be run.
    Ptx(Box<Error>),
}

struct Slot {
    warp: Warp,
    /// Its latest arrival at a barrier.
    arrival: Option<Arrival>,
    clock_reads: u64,
}

/// Blocks are reused, so that a short kernel allocates nothing.
#[derive(Default)]
pub(crate) struct Block {
    pub(super) index: [u32; 3],
    multiprocessor: u32,
    shared: Vec<u8>,
    slots: Vec<Slot>,
    pub(super) barriers: Barriers,
    /// The warps that have not exited, as a mask.
    pub(super) live: u32,
    /// Those of them that are not waiting at a barrier.
    pub(super) runnable: u32,
    /// The warp after the one that ran last.
    pub(super) turn: u32,
}

impl Block {
    /// Puts its warps at the start of the kernel.
    pub(super) fn start_warps(&mut self, launch: &Launch) -> Result<(), Error> {
        let warps = launch.warps();
        while self.slots.len() < warps as usize {
            self.slots.push(Slot {
                warp: Warp::new(),
                arrival: None,
                clock_reads: 0,
            });
        }
        for (number, slot) in (0..warps).zip(&mut self.slots) {
            let lanes = u32::MAX >> (32 - (launch.threads() - number * 32).min(32));
            slot.warp
                .start(&launch.program, &launch.kernel, number, lanes)?;
        }
        Ok(())
    }

    /// The same, for a block that has just finished in this launch.
    pub(super) fn restart_warps(&mut self, launch: &Launch) {
        for slot in &mut self.slots[..launch.warps() as usize] {
            slot.warp.restart(&launch.program);
        }
    }

    /// Becomes the block with this linear index, once its warps have been started.
    pub(super) fn begin(&mut self, launch: &Launch, linear: u64) {
        self.index = super::coordinates(linear, launch.grid);
        self.multiprocessor = (linear % u64::from(launch.multiprocessors)) as u32;
        self.shared.clear();
        self.shared.resize(launch.shared_bytes() as usize, 0);
        let warps = launch.warps();
        for slot in &mut self.slots[..warps as usize] {
            slot.clock_reads = 0;
        }
        self.barriers.reset();
        self.live = u32::MAX >> (32 - warps);
        self.runnable = self.live;
        self.turn = 0;
    }

    /// Runs a runnable warp until it stops.
    #[inline(always)]
    pub(super) fn run(
        &mut self,
        number: u32,
        launch: &Launch,
        bus: &mut Bus,
        quantum: Quantum,
    ) -> Result<(), Trouble> {
        let slot = &mut self.slots[number as usize];
        let mut view = ptx_interp::Block {
            grid: launch.grid,
            size: launch.block,
            index: self.index,
            multiprocessor: self.multiprocessor,
            multiprocessors: launch.multiprocessors,
            launch: launch.number,
            params: &launch.params,
            shared: &mut self.shared,
        };
        (bus.counted, bus.clock_reads) = (slot.warp.executed(), slot.clock_reads);
        let stop = slot.warp.run(&launch.program, &mut view, bus, quantum);
        bus.count(slot.warp.executed());
        slot.clock_reads = bus.clock_reads;
        self.turn = (number + 1) % 32;
        match stop {
            Stop::Quantum => return Ok(()),
            Stop::Fault(fault) => return Err(Trouble::Fault(number, fault)),
            Stop::Error(error) => return Err(Trouble::Ptx(error)),
            Stop::Exited => {
                self.live &= !(1 << number);
                self.runnable &= self.live;
            }
            Stop::Barrier(ref arrival) => {
                self.runnable &= !(u32::from(arrival.waits) << number);
                let arrived = self.barriers.arrive(number, launch.warps(), arrival);
                slot.arrival = Some(*arrival);
                arrived.map_err(|rule| Trouble::Misuse(number, rule))?;
            }
        }
        while let Some(barrier) = self.barriers.complete(self.live) {
            self.runnable |= barrier.waiting();
            // By default warp 0 leaves last. It is usually the one that has just published
            // something, and GCC's code lets it overwrite that before the others have read it.
            self.turn = 1;
            for waiter in bits(barrier.waiting()) {
                let Slot { warp, arrival, .. } = &mut self.slots[waiter as usize];
                warp.release(barrier.reduced(arrival.take().and_then(|a| a.reduction)));
            }
        }
        match self.live != 0 && self.runnable == 0 {
            true => Err(Trouble::Stuck),
            false => Ok(()),
        }
    }

    /// Where a warp last arrived at a barrier that has not released it.
    pub(super) fn arrival(&self, warp: u32) -> Option<&Arrival> {
        self.slots[warp as usize].arrival.as_ref()
    }

    /// A running lane of a warp, and its stack.
    pub(super) fn backtrace(&self, warp: u32) -> (u32, Vec<Site>) {
        self.slots[warp as usize].warp.backtrace()
    }

    pub(super) fn fingerprint(&self, hasher: &mut impl Hasher) {
        (self.live, self.runnable, &self.barriers, &self.shared).hash(hasher);
        for warp in bits(self.live) {
            self.slots[warp as usize].warp.fingerprint(hasher);
        }
    }
}

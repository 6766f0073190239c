//! Proves that a launch is going round in a circle.
//!
//! Every resident warp is stepped one loop iteration at a time. If all their registers come back
//! to where they were, and the memory that they touched has not changed, nothing but another actor
//! can get the launch out, once its warps have also been tried out of step with each other.
//! Loops that count, or whose period is long, are left to the step limit.

use std::{collections::BTreeSet, hash::Hasher};

use oorandom::Rand32;
use ptx_interp::Quantum;
use xxhash_rust::xxh3::Xxh3Default;

use super::{Failure, Grid, Progress, bits, bus::Bus};

const LONGEST_PERIOD: usize = 24;
const ONE_ITERATION: Quantum = Quantum {
    back_edges: 1,
    sync_points: u32::MAX,
};

/// The quiet steps before the first probe of a launch that has never spun.
const FIRST_PROBE: u64 = 128;

#[derive(Default)]
pub(super) struct Suspicion {
    /// Steps since a warp last exited, or the launch left a circle.
    quiet_steps: u64,
    /// The allocations that the launch used when its registers last went in a circle.
    watched: Option<BTreeSet<u64>>,
    /// How many probes in a row have proved a circle.
    proofs: usize,
    /// Whether it has ever been proved to spin. It is then likely to do so again.
    has_spun: bool,
}

impl Suspicion {
    /// Notes that the launch has got somewhere.
    pub fn clear(&mut self) {
        (self.quiet_steps, self.watched, self.proofs) = (0, None, 0);
    }

    /// Counts a step. Probes are spaced ever wider, so honest work pays next to nothing for them.
    pub fn is_due(&mut self) -> bool {
        self.quiet_steps += 1;
        let first = if self.has_spun { 2 } else { FIRST_PROBE };
        self.watched.is_some() || (self.quiet_steps >= first && self.quiet_steps.is_power_of_two())
    }
}

impl Grid {
    /// Takes a step that also looks for a circle. No further block can become resident.
    pub(super) fn probe(&mut self, bus: &mut Bus) -> Result<Progress, Failure> {
        let Some(period) = self.circle(bus)? else {
            if self.suspicion.proofs > 0 {
                self.suspicion.clear();
            }
            return Ok(Progress::Running);
        };
        self.suspicion.proofs += 1;
        self.suspicion.has_spun = true;
        if period == 1 {
            return Ok(Progress::Spinning);
        }
        // The circle may take a lock and give it back. So each step ends one place further round,
        // where other actors may find the lock free.
        self.round(bus)?;
        let proofs = self.suspicion.proofs;
        if proofs > 8 + 4 * period {
            return Ok(Progress::Spinning);
        }
        // The launch's own warps may keep missing that place, for as long as they stay in step.
        let mut rng = Rand32::new(proofs as u64);
        self.round_of(bus, || rng.rand_u32())?;
        (0..2 * period).try_for_each(|_| self.round(bus))?;
        Ok(Progress::Running)
    }

    /// Runs each runnable warp for one iteration.
    fn round(&mut self, bus: &mut Bus) -> Result<(), Failure> {
        self.round_of(bus, || u32::MAX)
    }

    /// The same, for the warps in the mask that `warps` gives for each block.
    fn round_of(&mut self, bus: &mut Bus, mut warps: impl FnMut() -> u32) -> Result<(), Failure> {
        for index in 0..self.resident.len() {
            for warp in bits(self.resident[index].runnable & warps()) {
                self.run_warp(index, warp, ONE_ITERATION, bus)?;
            }
        }
        Ok(())
    }

    /// Runs some rounds. If they come back to the same registers and memory, says how many it took.
    fn circle(&mut self, bus: &mut Bus) -> Result<Option<usize>, Failure> {
        if self.suspicion.watched.is_none() {
            // An ordinary step leaves warps at places to which rounds may never come back.
            (0..LONGEST_PERIOD).try_for_each(|_| self.round(bus))?;
        }
        let watched = self.suspicion.watched.take().unwrap_or_default();
        let (registers, memory) = (self.fingerprint(), hash_allocations(bus, &watched));
        bus.touched = Some(BTreeSet::new());
        for period in 1..=LONGEST_PERIOD {
            self.round(bus)?;
            if bus.effects || self.suspicion.quiet_steps == 0 {
                break;
            }
            if self.fingerprint() == registers {
                let mut touched = bus.touched.take().unwrap_or_default();
                let same = touched.is_subset(&watched) && hash_allocations(bus, &watched) == memory;
                // A circle that changes memory each time round is work, however pointless.
                if same || watched.is_empty() {
                    touched.extend(watched);
                    self.suspicion.watched = Some(touched);
                }
                return Ok(same.then_some(period));
            }
        }
        Ok(None)
    }

    fn fingerprint(&self) -> u64 {
        let mut hasher = Xxh3Default::new();
        self.resident
            .iter()
            .for_each(|block| block.fingerprint(&mut hasher));
        hasher.finish()
    }
}

fn hash_allocations(bus: &Bus, starts: &BTreeSet<u64>) -> u64 {
    let mut hasher = Xxh3Default::new();
    for region in starts
        .iter()
        .filter_map(|&start| bus.memory.region(bus.owner.gpu, start))
    {
        // SAFETY: the region is a live allocation, and no other actor runs during this step.
        hasher.update(unsafe { std::slice::from_raw_parts(region.host, region.len as usize) });
    }
    hasher.finish()
}

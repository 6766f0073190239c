//! Proves that a launch is going round in a circle.
//!
//! Every resident warp is stepped one loop iteration at a time. If all their registers come back
//! to where they were, and the memory that they touched has not changed, nothing but another actor
//! can get the launch out. Loops that count, or whose period is long, are left to the step limit.

use std::{collections::BTreeSet, hash::Hasher};

use ptx_interp::Quantum;
use xxhash_rust::xxh3::Xxh3Default;

use super::{Failure, Grid, Progress, bits, bus::Bus};

const LONGEST_PERIOD: usize = 24;
const ONE_ITERATION: Quantum = Quantum {
    back_edges: 1,
    sync_points: u32::MAX,
};

#[derive(Default)]
pub(super) struct Suspicion {
    /// Steps since a warp last exited.
    pub quiet_steps: u64,
    /// The allocations that the launch used when its registers last went in a circle.
    watched: Option<BTreeSet<u64>>,
}

impl Suspicion {
    /// Counts a step. Probes are spaced ever wider, so honest work pays next to nothing for them.
    pub fn is_due(&mut self) -> bool {
        self.quiet_steps += 1;
        self.watched.is_some() || (self.quiet_steps >= 128 && self.quiet_steps.is_power_of_two())
    }
}

impl Grid {
    /// Takes a step that also looks for a circle. No further block can become resident.
    pub(super) fn probe(&mut self, bus: &mut Bus) -> Result<Progress, Failure> {
        let watched = self.suspicion.watched.take().unwrap_or_default();
        let (registers, memory) = (self.fingerprint(), hash_allocations(bus, &watched));
        bus.touched = Some(BTreeSet::new());
        for _ in 0..LONGEST_PERIOD {
            for index in 0..self.resident.len() {
                for warp in bits(self.resident[index].runnable) {
                    self.run_warp(index, warp, ONE_ITERATION, bus)?;
                }
            }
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
                return Ok(if same {
                    Progress::Spinning
                } else {
                    Progress::Running
                });
            }
        }
        Ok(Progress::Running)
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

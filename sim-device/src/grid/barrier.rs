//! A block's sixteen named barriers. They count warps, as the hardware does.

use ptx_interp::{Arrival, Reduction};

const WARP: u32 = 32;

#[derive(Clone, Copy, Debug, Default, Hash)]
struct Barrier {
    /// The warps that have arrived, as a mask.
    arrived: u32,
    /// Those of them that wait.
    waiting: u32,
    /// How many arrivals there have been. A warp that does not wait can arrive twice.
    arrivals: u32,
    /// The number of threads expected. `None` means every warp that has not exited.
    threads: Option<u32>,
    reduces: bool,
    voters: u32,
    ayes: u32,
}

/// Keeps the wording of a broken rule out of the way of arrivals that break none.
#[cold]
fn broken(rule: std::fmt::Arguments<'_>) -> String {
    rule.to_string()
}

/// A barrier that has completed.
pub(super) struct Completed(Barrier);

impl Completed {
    /// The warps that may go on, as a mask.
    pub fn waiting(&self) -> u32 {
        self.0.waiting
    }

    pub fn reduced(&self, reduction: Option<Reduction>) -> u32 {
        if !self.0.reduces {
            return 0;
        }
        match reduction {
            Some(Reduction::Count) => self.0.ayes,
            Some(Reduction::All) => (self.0.ayes == self.0.voters).into(),
            Some(Reduction::Any) => (self.0.ayes != 0).into(),
            None => 0,
        }
    }
}

#[derive(Clone, Debug, Default, Hash)]
pub(super) struct Barriers {
    barriers: [Barrier; 16],
    /// Those at which some warp has arrived, as a mask.
    open: u32,
}

impl Barriers {
    /// Forgets the arrivals at barriers that never completed.
    pub fn reset(&mut self) {
        if self.open != 0 {
            *self = Self::default();
        }
    }

    /// Notes a warp's arrival, or says which rule it breaks. The block has `warps` warps.
    #[inline(always)]
    pub fn arrive(&mut self, warp: u32, warps: u32, arrival: &Arrival) -> Result<(), String> {
        let &Arrival { id, threads, .. } = arrival;
        let Some(barrier) = self.barriers.get_mut(id as usize) else {
            return Err(broken(format_args!(
                "barrier {id} does not exist: they are numbered 0 to 15"
            )));
        };
        if let Some(count) = threads.filter(|count| count % WARP != 0) {
            return Err(broken(format_args!(
                "barrier {id} is given {count} threads, not a multiple of 32"
            )));
        }
        // The hardware takes a count of zero for no count.
        let threads = threads.filter(|&count| count != 0);
        if threads.is_none() && !arrival.waits {
            return Err(broken(format_args!(
                "an arrival at barrier {id} must give a thread count"
            )));
        }
        let reduces = arrival.reduction.is_some();
        let count = |threads: Option<u32>| threads.unwrap_or(warps * WARP);
        if barrier.arrivals == 0 {
            (barrier.threads, barrier.reduces) = (threads, reduces);
        } else if count(barrier.threads) != count(threads) {
            let (ours, theirs) = (count(threads), count(barrier.threads));
            return Err(broken(format_args!(
                "barrier {id} is given {ours} threads while other warps wait there for {theirs}"
            )));
        } else if barrier.reduces != reduces {
            return Err(broken(format_args!(
                "some warps at barrier {id} reduce and others do not"
            )));
        }
        barrier.arrived |= 1 << warp;
        barrier.waiting |= u32::from(arrival.waits) << warp;
        barrier.arrivals += 1;
        if reduces {
            barrier.voters += arrival.lanes.count_ones();
            barrier.ayes += (arrival.votes & arrival.lanes).count_ones();
        }
        self.open |= 1 << id;
        Ok(())
    }

    /// Takes a barrier that is complete, given the mask of warps that have not exited.
    #[inline(always)]
    pub fn complete(&mut self, live: u32) -> Option<Completed> {
        let id = super::bits(self.open).find(|&id| {
            let barrier = &self.barriers[id as usize];
            match barrier.threads {
                Some(threads) => barrier.arrivals * WARP >= threads,
                None => live & !barrier.arrived == 0,
            }
        })?;
        self.open &= !(1 << id);
        Some(Completed(std::mem::take(&mut self.barriers[id as usize])))
    }

    /// Says what barrier `id` is waiting for.
    pub fn shortfall(&self, id: u32, live: u32) -> String {
        let barrier = &self.barriers[id as usize];
        match barrier.threads {
            Some(threads) => {
                let arrived = barrier.arrivals * WARP;
                format!("{threads} threads, of which {arrived} have arrived")
            }
            None => super::warp_names(live & !barrier.arrived),
        }
    }
}

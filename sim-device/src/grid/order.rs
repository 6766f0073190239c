//! The interleaving of one launch's warps, which one number fixes.

use oorandom::Rand64;
use ptx_interp::Quantum;

use super::bits;

/// How long a launch runs in one step of the scheduler, in nanoseconds of virtual time.
const SLICE: u64 = 20_000;
/// How long a block keeps its turn by default. Staying with one block keeps its data in the cache.
const BLOCK_TURN: u64 = 200_000;
const PLAIN_QUANTUM: Quantum = Quantum {
    back_edges: 256,
    sync_points: u32::MAX,
};

pub(super) enum Order {
    /// Blocks and warps in index order, each for as long as it can go.
    Plain {
        /// The resident block whose turn it is.
        block: usize,
        /// How long it has had.
        spent: u64,
    },
    /// Any resident warp, for a random while.
    Shuffled {
        rng: Rand64,
        /// Steps start short, so that even a small kernel overlaps other work, and then grow.
        slice: u64,
        /// The most that a warp does at a stretch.
        longest: Quantum,
    },
}

impl Order {
    pub fn new(seed: u64) -> Self {
        if seed == 0 {
            return Self::Plain { block: 0, spent: 0 };
        }
        let mut rng = Rand64::new(seed.into());
        Self::Shuffled {
            slice: 1 << rng.rand_range(0..10),
            longest: Quantum {
                back_edges: 4 << rng.rand_range(0..7),
                sync_points: [1, 2, 8, u32::MAX][rng.rand_range(0..4) as usize],
            },
            rng,
        }
    }

    pub fn slice(&mut self) -> u64 {
        match self {
            Self::Plain { .. } => SLICE,
            Self::Shuffled { slice, .. } => std::mem::replace(slice, (*slice * 2).min(SLICE)),
        }
    }

    /// Picks one of `resident` blocks or, if `room` allows, a new one, whose index is `resident`.
    /// There is at least one to pick.
    #[inline(always)]
    pub fn block(&mut self, resident: usize, room: bool) -> usize {
        let choices = resident + usize::from(room);
        match self {
            Self::Plain { block, spent } => {
                if *spent >= BLOCK_TURN {
                    (*block, *spent) = (*block + 1, 0);
                }
                if *block >= choices {
                    *block = 0;
                }
                *block
            }
            Self::Shuffled { rng, .. } => match room && rng.rand_range(0..4) != 0 {
                true => resident,
                false => rng.rand_range(0..choices as u64) as usize,
            },
        }
    }

    /// Picks a warp from the mask `runnable`, in which `turn` would be next, and its quantum.
    #[inline(always)]
    pub fn warp(&mut self, runnable: u32, turn: u32) -> (u32, Quantum) {
        match self {
            Self::Plain { .. } => {
                let ahead = runnable.rotate_right(turn).trailing_zeros();
                ((turn + ahead) % 32, PLAIN_QUANTUM)
            }
            Self::Shuffled { rng, longest, .. } => {
                let mut up_to = |most: u32| match most {
                    u32::MAX => most,
                    _ => 1 + rng.rand_range(0..most.into()) as u32,
                };
                let quantum = Quantum {
                    back_edges: up_to(longest.back_edges),
                    sync_points: up_to(longest.sync_points),
                };
                let nth = up_to(runnable.count_ones()) - 1;
                (bits(runnable).nth(nth as usize).unwrap_or(0), quantum)
            }
        }
    }

    /// Notes that the chosen block ran for `nanoseconds`, and whether it has finished.
    pub fn ran(&mut self, nanoseconds: u64, finished: bool) {
        if let Self::Plain { spent, .. } = self {
            *spent = if finished { 0 } else { *spent + nanoseconds };
        }
    }
}

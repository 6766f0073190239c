//! A random walk, which leaves the default order with a probability that the seed fixes.

use oorandom::Rand64;

use super::{Candidate, Chooser, Key};

pub(super) struct Random {
    rng: Rand64,
    /// One step in this many is picked at random.
    rarity: u64,
}

impl Random {
    pub fn new(mut rng: Rand64) -> Self {
        let rarity = [1, 1, 2, 8][rng.rand_range(0..4) as usize];
        Self { rng, rarity }
    }
}

impl Chooser for Random {
    fn next(&mut self, _: &Key, candidates: &[Candidate], default: usize) -> Result<usize, String> {
        Ok(match self.rng.rand_range(0..self.rarity) {
            0 => self.rng.rand_range(0..candidates.len() as u64) as usize,
            _ => default,
        })
    }
}

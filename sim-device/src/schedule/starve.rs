//! Holds one actor back for as long as anyone else has something to do.
//!
//! This is the direct way to show a missing wait: the queue that nobody waits for runs last.

use oorandom::Rand64;

use super::{Candidate, Chooser, Key};
use crate::Actor;

pub(super) struct Starve {
    rng: Rand64,
    victim: Option<Actor>,
    /// How many steps of contention are left before a victim is picked, or picked anew.
    countdown: u64,
    /// The longest that the next countdown can be. It doubles, so that actors that appear late in
    /// a long run get their turn too.
    span: u64,
}

impl Starve {
    pub fn new(mut rng: Rand64) -> Self {
        let span = 1 << rng.rand_range(0..6);
        Self {
            countdown: rng.rand_range(0..span),
            rng,
            victim: None,
            span: span * 8,
        }
    }
}

impl Chooser for Starve {
    fn next(&mut self, _: &Key, candidates: &[Candidate], default: usize) -> Result<usize, String> {
        if self.countdown == 0 {
            let victim = self.rng.rand_range(0..candidates.len() as u64);
            self.victim = Some(candidates[victim as usize].actor);
            self.span = self.span.saturating_mul(2);
            self.countdown = self.rng.rand_range(self.span / 2..self.span);
        }
        self.countdown -= 1;
        let others = (default..candidates.len()).chain(0..default);
        let mut busy = others.filter(|&index| !candidates[index].idle);
        let first = busy.clone().next().unwrap_or(default);
        Ok(busy
            .find(|&index| Some(candidates[index].actor) != self.victim)
            .unwrap_or(first))
    }
}

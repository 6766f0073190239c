//! Holds one actor back for as long as anyone else has something to do.
//!
//! This is the direct way to show a missing wait: the queue that nobody waits for runs last.

use oorandom::Rand64;

use super::{Candidate, Chooser, Key};
use crate::{Actor, ThreadId, actor::PerActor};

pub(super) struct Starve {
    rng: Rand64,
    victim: Option<Actor>,
    pick: Pick,
}

/// How the victim is picked.
enum Pick {
    /// One in this many actors is taken as it first appears, unless the present victim is a candidate too.
    Newcomer { rarity: u64, seen: PerActor<bool> },
    /// Any candidate, anew after a countdown. The span of those doubles, so that the late part of
    /// a long run gets victims too.
    Periodic { countdown: u64, span: u64 },
}

impl Starve {
    pub fn new(mut rng: Rand64) -> Self {
        let span = 1 << rng.rand_range(0..6);
        let pick = match rng.rand_range(0..3) {
            0 => Pick::Periodic {
                countdown: rng.rand_range(0..span),
                span: span * 8,
            },
            _ => Pick::Newcomer {
                rarity: rng.rand_range(2..4),
                seen: PerActor::default(),
            },
        };
        Self {
            rng,
            victim: None,
            pick,
        }
    }

    fn pick_victim(&mut self, candidates: &[Candidate]) {
        match &mut self.pick {
            Pick::Newcomer { rarity, seen } => {
                for &Candidate { actor, .. } in candidates {
                    let is_new = !std::mem::replace(seen.get(actor), true);
                    let is_vacant = || candidates.iter().all(|c| Some(c.actor) != self.victim);
                    // The main thread is always first to appear, and by default it waits for others anyway.
                    if is_new
                        && actor != ThreadId::MAIN.into()
                        && is_vacant()
                        && self.rng.rand_range(0..*rarity) == 0
                    {
                        self.victim = Some(actor);
                    }
                }
            }
            Pick::Periodic {
                countdown: left @ 1..,
                ..
            } => *left -= 1,
            Pick::Periodic { countdown, span } => {
                let victim = self.rng.rand_range(0..candidates.len() as u64);
                self.victim = Some(candidates[victim as usize].actor);
                *span = span.saturating_mul(2);
                *countdown = self.rng.rand_range(*span / 2..*span);
            }
        }
    }
}

impl Chooser for Starve {
    fn next(&mut self, _: &Key, candidates: &[Candidate], default: usize) -> Result<usize, String> {
        self.pick_victim(candidates);
        let others = (default..candidates.len()).chain(0..default);
        let mut busy = others.filter(|&index| !candidates[index].idle);
        let first = busy.clone().next().unwrap_or(default);
        Ok(busy
            .find(|&index| Some(candidates[index].actor) != self.victim)
            .unwrap_or(first))
    }
}

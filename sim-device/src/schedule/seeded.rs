//! Turns a seed into a chooser: a strategy for the order of actors, made fair, and random answers
//! to all other questions.

use oorandom::Rand64;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Candidate, Chooser, Key, pct::Pct, random::Random, starve::Starve};
use crate::actor::PerActor;

/// How often a candidate can be passed over before it runs regardless. The limit falls as it is
/// hit, so that a loop which waits in a way that we cannot see costs a bounded factor.
const PATIENCE: std::ops::Range<u32> = 16..1024;

/// A way to order actors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Holds one actor back.
    Starve,
    /// Runs by random priorities that change at a few random steps.
    Pct,
    /// Picks at random.
    Random,
}

impl Strategy {
    /// Every strategy. Consecutive seeds take them in turn.
    pub const ALL: [Self; 3] = [Self::Random, Self::Starve, Self::Pct];

    /// The strategy that `seed` runs.
    pub fn of(seed: u64) -> Self {
        Self::ALL[(seed % Self::ALL.len() as u64) as usize]
    }

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Starve => "starve",
            Self::Pct => "pct",
            Self::Random => "random",
        }
    }
}

pub(crate) fn seeded(seed: u64) -> Box<dyn Chooser> {
    let rng = |purpose: &str| Rand64::new(xxh3_64_with_seed(purpose.as_bytes(), seed).into());
    let order: Box<dyn Chooser> = match Strategy::of(seed) {
        Strategy::Starve => Box::new(Starve::new(rng("order"))),
        Strategy::Pct => Box::new(Pct::new(rng("order"))),
        Strategy::Random => Box::new(Random::new(rng("order"))),
    };
    Box::new(Seeded {
        seed,
        order,
        rng: rng("answers"),
        passed_over: PerActor::default(),
        patience: PATIENCE.end,
    })
}

struct Seeded {
    seed: u64,
    order: Box<dyn Chooser>,
    rng: Rand64,
    passed_over: PerActor<u32>,
    patience: u32,
}

impl Chooser for Seeded {
    fn next(&mut self, key: &Key, all: &[Candidate], default: usize) -> Result<usize, String> {
        let mut pick = self.order.next(key, all, default)?;
        let mut longest = self.patience + all.len() as u32;
        for (index, candidate) in all.iter().enumerate() {
            let passed_over = self.passed_over.get(candidate.actor);
            *passed_over += 1;
            if *passed_over > longest {
                (pick, longest) = (index, *passed_over);
            }
        }
        if std::mem::take(self.passed_over.get(all[pick].actor)) > self.patience {
            self.patience = (self.patience - self.patience / 8).max(PATIENCE.start);
        }
        Ok(pick)
    }

    /// Each kind of question has its own temper for the whole run, because many failures need one
    /// freedom taken every time and another left alone.
    fn answer(&mut self, key: &Key, options: u64) -> Result<u64, String> {
        let temper = xxh3_64_with_seed(key.kind.name().as_bytes(), self.seed);
        Ok(match temper % 4 {
            0 => 0,
            1 => 1 + (temper / 4) % (options - 1),
            _ => self.rng.rand_range(0..options),
        })
    }
}

//! Probabilistic concurrency testing (Burckhardt, Kothari, Musuvathi and Nagarakatte, "A
//! Randomized Scheduler with Probabilistic Guarantees of Finding Bugs", ASPLOS 2010).
//!
//! The runnable actor of highest priority always goes, and at a few random steps it drops to the
//! lowest. This departs from the paper in three ways. The seed alone must fix the schedule, so the
//! run's length is guessed on a logarithmic scale and not measured. An idle actor also drops to
//! the lowest priority, or a polling loop would never end. And in half the runs every host thread
//! starts above every queue, because a host that runs far ahead is what shows a missing wait.

use oorandom::Rand64;

use super::{Candidate, Chooser, Key};
use crate::{Actor, actor::PerActor};

pub(super) struct Pct {
    rng: Rand64,
    /// Initial priorities are positive, and lowered ones negative.
    priorities: PerActor<Option<i64>>,
    /// What is added to the initial priority of a host thread.
    head_start: i64,
    lowest: i64,
    change_points: Vec<u64>,
    steps: u64,
}

impl Pct {
    pub fn new(mut rng: Rand64) -> Self {
        // The smaller of two draws favours short runs, which are the common case.
        let length = 8 << rng.rand_range(0..12).min(rng.rand_range(0..12));
        let changes = rng.rand_range(0..4);
        Self {
            change_points: (0..changes).map(|_| rng.rand_range(0..length)).collect(),
            head_start: (rng.rand_range(0..2) << 62) as i64,
            rng,
            priorities: PerActor::default(),
            lowest: 0,
            steps: 0,
        }
    }

    fn highest(&mut self, candidates: &[Candidate]) -> usize {
        let priority = |&index: &usize| {
            let actor = candidates[index].actor;
            *self.priorities.get(actor).get_or_insert_with(|| {
                let is_thread = matches!(actor, Actor::Thread(_));
                self.rng.rand_range(1..1 << 62) as i64 + self.head_start * i64::from(is_thread)
            })
        };
        (0..candidates.len()).max_by_key(priority).unwrap_or(0)
    }
}

impl Chooser for Pct {
    fn next(&mut self, _: &Key, candidates: &[Candidate], _: usize) -> Result<usize, String> {
        let mut pick = self.highest(candidates);
        if candidates[pick].idle || self.change_points.contains(&self.steps) {
            self.lowest -= 1;
            *self.priorities.get(candidates[pick].actor) = Some(self.lowest);
            pick = self.highest(candidates);
        }
        self.steps += 1;
        Ok(pick)
    }
}

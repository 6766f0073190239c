//! Who decides what: the [`Chooser`], its strategies, and the scheduler that asks it.

mod choice;
mod pct;
mod random;
mod replay;
mod scheduler;
mod seeded;
mod starve;

pub use choice::{Answer, Choice, Key, Kind};
pub(crate) use replay::Replay;
pub use scheduler::Pause;
pub(crate) use scheduler::Scheduler;
pub use seeded::Strategy;
pub(crate) use seeded::seeded;

use crate::Actor;

/// Answers every question that hardware leaves to chance.
///
/// Questions with a single legal answer are not asked. An error says why the run cannot go on as
/// the chooser wants, and ends it.
pub trait Chooser: Send {
    /// Returns the index of the candidate that takes the next step. There are at least two, in
    /// a fixed order, and `default` is the index of the one that virtual time would pick.
    fn next(
        &mut self,
        key: &Key,
        candidates: &[Candidate],
        default: usize,
    ) -> Result<usize, String>;

    /// Returns a number below `options`, which is at least two. Zero is the default.
    fn answer(&mut self, _key: &Key, _options: u64) -> Result<u64, String> {
        Ok(0)
    }
}

/// An actor that could take the next step.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    /// Who it is.
    pub actor: Actor,
    /// Whether it has only been polling or sleeping lately, so that running it achieves little.
    pub idle: bool,
}

/// The default schedule.
pub(crate) struct Plain;

impl Chooser for Plain {
    fn next(&mut self, _: &Key, _: &[Candidate], default: usize) -> Result<usize, String> {
        Ok(default)
    }
}

//! How a `taskloop` shares its iterations among tasks.

use std::ops::Range;

use crate::runtime::{here, work::share};

/// The clause that sizes the tasks.
#[derive(Clone, Copy)]
pub enum Grain {
    /// Neither clause.
    Default,
    /// `num_tasks`, strict or not.
    Tasks(u64),
    /// `grainsize`: each task has at least this many iterations, and fewer than twice as many.
    AtLeast(u64),
    /// `grainsize(strict:)`: each task but the last has this many.
    Exactly(u64),
}

/// The iterations of each task of a loop that has `count` in all.
pub fn split(count: u64, grain: Grain) -> impl Iterator<Item = Range<u64>> {
    let tasks = match grain {
        Grain::Default => here().team.size().into(),
        Grain::Tasks(tasks) => tasks,
        Grain::AtLeast(size) => count / size.max(1),
        Grain::Exactly(size) => count.div_ceil(size.max(1)),
    };
    let tasks = tasks.max(1).min(count);
    (0..tasks).map(move |task| match grain {
        Grain::Exactly(size @ 1..) => task * size..count.min((task + 1).saturating_mul(size)),
        _ => share(count, tasks, task),
    })
}

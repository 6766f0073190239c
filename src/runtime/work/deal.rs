//! The loop schedules: which thread gets which iterations.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use crate::{
    device::host,
    runtime::icv::{Schedule, ScheduleKind},
};

/// Part number `index` of `count` things in `parts` runs, of which the first are one longer.
/// Compilers divide the loops that they schedule themselves in the same way.
pub fn share(count: u64, parts: u64, index: u64) -> Range<u64> {
    let start = |index: u64| index * (count / parts) + index.min(count % parts);
    start(index)..start(index + 1)
}

/// The part that holds thing number `position`.
pub fn part_of(count: u64, parts: u64, position: u64) -> u64 {
    let (short, longer) = (count / parts, count % parts);
    match position.checked_sub(longer * (short + 1)) {
        None => position / (short + 1),
        Some(rest) => longer + rest / short.max(1),
    }
}

#[derive(Clone, Copy)]
enum Rule {
    /// Each thread has one block.
    Blocks,
    /// Chunks go round the threads.
    RoundRobin,
    /// Chunks go to whoever asks.
    Dynamic { is_backwards: bool },
    /// So do shares of what is left.
    Guided,
}

pub struct Dealer {
    rule: Rule,
    count: u64,
    /// The size of a chunk, or for guided the least.
    size: u64,
    threads: u64,
    dealt: Dealt,
}

/// How many chunks have been taken, or for guided how many iterations.
#[repr(align(64))]
struct Dealt(AtomicU64);

impl Dealer {
    pub fn new(schedule: Schedule, count: u64, threads: u32) -> Self {
        let size = schedule.chunk.max(1);
        let rule = match schedule.kind {
            ScheduleKind::Auto => Rule::Blocks,
            ScheduleKind::Static if schedule.chunk == 0 => Rule::Blocks,
            ScheduleKind::Static => Rule::RoundRobin,
            ScheduleKind::Guided => Rule::Guided,
            ScheduleKind::Dynamic => Rule::Dynamic {
                is_backwards: !schedule.monotonic
                    && count.div_ceil(size) > 2
                    && host().choose("chunks backwards", 2) == 1,
            },
        };
        Self {
            rule,
            count,
            size,
            threads: threads.into(),
            dealt: Dealt(AtomicU64::new(0)),
        }
    }

    /// The next chunk for `thread`, which has had `earlier` ones.
    #[inline]
    pub fn deal(&self, thread: u32, earlier: u64) -> Option<Range<u64>> {
        let chunk = match self.rule {
            Rule::Blocks if earlier > 0 => return None,
            Rule::Blocks => share(self.count, self.threads, thread.into()),
            Rule::RoundRobin => {
                self.chunk(earlier.checked_mul(self.threads)? + u64::from(thread))?
            }
            Rule::Dynamic { is_backwards } => {
                let mut index = self.dealt.0.fetch_add(1, Relaxed);
                // The last chunk stays last: compilers find `lastprivate` values by that.
                if is_backwards
                    && let last = (self.count - 1) / self.size
                    && index < last
                {
                    index = last - 1 - index;
                }
                self.chunk(index)?
            }
            Rule::Guided => {
                let end = |start: u64| {
                    let left = self.count - start;
                    start + left.div_ceil(self.threads).max(self.size).min(left)
                };
                let start = self
                    .dealt
                    .0
                    .fetch_update(Relaxed, Relaxed, |start| Some(end(start)));
                start.map(|start| start..end(start)).ok()?
            }
        };
        (!chunk.is_empty()).then_some(chunk)
    }

    fn chunk(&self, index: u64) -> Option<Range<u64>> {
        let start = index.checked_mul(self.size)?;
        Some(start..self.count.min(start.saturating_add(self.size)))
    }

    /// The thread that has `iteration`, if the schedule settles that in advance.
    pub fn fixed_owner(&self, iteration: u64) -> Option<u32> {
        match self.rule {
            Rule::Blocks => Some(part_of(self.count, self.threads, iteration) as u32),
            Rule::RoundRobin => Some((iteration / self.size % self.threads) as u32),
            Rule::Dynamic { .. } | Rule::Guided => None,
        }
    }
}

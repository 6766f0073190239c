//! Tells, from a few single-stepped turns of a loop, whether it can end by itself.
//!
//! - An *idempotent* loop comes back to the same registers and memory. However long it has run,
//!   its state is the same, so the moment at which it was noticed leaves no trace.
//! - A *counting* loop changes something on each turn, but no branch or address depends on that.
//!   It cannot end by itself either, but its count tells how long it ran.
//! - A *polling* loop does real work, and has a way out that depends only on memory which it does
//!   not write. That is a guess at intent, so it is only made of loops that have run for long.

mod flow;
mod sites;
mod trace;

use std::time::Duration;

pub use sites::Sites;
pub use trace::{Cycle, State, Trace, Verdict, Watch, is_nap};

/// How often a thread is looked at when it begins.
const USUAL: Duration = Duration::from_millis(1);
/// How soon after a spin the next is looked for.
const SHORTEST: Duration = Duration::from_micros(20);
/// The longest interval for a thread that passes scheduling points.
const LONGEST_BUSY: Duration = Duration::from_millis(8);
const LONGEST: Duration = Duration::from_millis(32);
/// The instructions that a look may step through.
const SHORT_LOOK: usize = 96;
/// A longer look gets one instruction for each such span of running, which costs about 2%.
const TIME_PER_STEP: Duration = Duration::from_micros(200);
const LONGEST_GAP: Duration = Duration::from_secs(2);

/// Decides when to look at a thread and how closely. It affects speed, and not what is found.
pub struct Patience {
    /// The time to the next tick.
    pub interval: Duration,
    /// The thread's count of scheduling points at the last tick.
    pauses: u64,
    /// Its CPU time at the first tick with that count.
    since: Duration,
    /// How long it had run without a scheduling point at the last long look.
    looked: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self {
            interval: USUAL,
            pauses: u64::MAX,
            since: Duration::ZERO,
            looked: Duration::ZERO,
        }
    }
}

impl Patience {
    pub fn is_short(&self) -> bool {
        self.interval < USUAL
    }

    /// A thread that has just spun is likely to do so again.
    pub fn expect_spin(&mut self) {
        self.interval = SHORTEST;
    }

    /// Notes a tick. Returns how long the thread has run without a scheduling point, and how many
    /// instructions to step through.
    pub fn tick(&mut self, pauses: u64, cpu_time: Duration, in_loop: bool) -> (Duration, usize) {
        let was_short = self.is_short();
        let is_busy = std::mem::replace(&mut self.pauses, pauses) != pauses;
        self.interval = (self.interval * 2).min(if is_busy { LONGEST_BUSY } else { LONGEST });
        if is_busy {
            (self.since, self.looked) = (cpu_time, Duration::ZERO);
        }
        let stuck = cpu_time.saturating_sub(self.since);
        let gap = stuck - self.looked;
        let steps = if in_loop {
            SHORT_LOOK
        } else if is_busy || was_short {
            0
        } else if gap >= self.looked.min(LONGEST_GAP) {
            self.looked = stuck;
            SHORT_LOOK.max((gap.as_nanos() / TIME_PER_STEP.as_nanos()) as usize)
        } else {
            SHORT_LOOK
        };
        (stuck, steps)
    }
}

/// Why the running thread is being single-stepped.
pub enum Stepping {
    /// To get past a planted yield.
    Over,
    /// To see what its loop does.
    Looking {
        trace: Trace,
        /// How long it has run without a scheduling point, or `None` if the look began at a
        /// place that the schedule fixes, and not at a tick.
        stuck: Option<Duration>,
    },
    /// To reach the place in an idempotent loop where it gives way.
    Arriving { cycle: Cycle, steps_left: usize },
}

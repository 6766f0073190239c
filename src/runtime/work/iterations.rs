//! The values that a loop's variable takes.

use std::ops::Range;

/// A loop in canonical form. Values are the bits of a signed or an unsigned variable.
#[derive(Clone, Copy, Debug)]
pub struct Iterations {
    start: u64,
    end: u64,
    step: u64,
    count: u64,
}

impl Iterations {
    /// From `start` up to `end`, or down to it if `step` is negative.
    pub fn signed(start: i64, end: i64, step: i64) -> Self {
        let runs = if step > 0 { start < end } else { start > end };
        let count = Self::count_steps(runs, start.abs_diff(end), step.unsigned_abs());
        let [start, end, step] = [start, end, step].map(i64::cast_unsigned);
        Self {
            start,
            end,
            step,
            count,
        }
    }

    /// From `start` up or down to `end`. Going down, `step` is in two's complement.
    pub fn unsigned(up: bool, start: u64, end: u64, step: u64) -> Self {
        let runs = if up { start < end } else { start > end };
        let stride = if up { step } else { step.wrapping_neg() };
        let count = Self::count_steps(runs, start.abs_diff(end), stride);
        Self {
            start,
            end,
            step,
            count,
        }
    }

    /// The numbers of `range`.
    pub fn of(range: Range<u64>) -> Self {
        Self::unsigned(true, range.start, range.end, 1)
    }

    fn count_steps(runs: bool, distance: u64, stride: u64) -> u64 {
        if runs && stride != 0 {
            distance.div_ceil(stride)
        } else {
            0
        }
    }

    /// How many there are.
    pub fn count(self) -> u64 {
        self.count
    }

    /// The value in the first of these iterations, and the value to stop at. The loop's own bound
    /// ends the last chunk, because the value after the last may overflow.
    pub fn values(self, iterations: Range<u64>) -> (u64, u64) {
        let value = |index: u64| self.start.wrapping_add(index.wrapping_mul(self.step));
        let is_last = iterations.end == self.count;
        (
            value(iterations.start),
            if is_last {
                self.end
            } else {
                value(iterations.end)
            },
        )
    }
}

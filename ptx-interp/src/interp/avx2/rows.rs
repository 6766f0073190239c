//! Rows of registers as host vectors.

use std::arch::x86_64::*;

use crate::interp::machine::{Cursor, Machine, Next};
use crate::interp::registers::{File, Slot, Word, by_width};
use crate::ir::Reg;
use crate::types::{ALL_LANES, Class, LANES};

/// The host vectors in a row of `W`.
#[inline(always)]
pub(super) const fn vectors<W>() -> usize {
    size_of::<[W; LANES]>() / size_of::<__m256i>()
}

#[inline(always)]
pub(super) fn vector<W: Word>(values: &[W; LANES], index: usize) -> __m256i {
    assert!(index < vectors::<W>());
    // SAFETY: that vector is inside the array.
    unsafe {
        values
            .as_ptr()
            .cast::<__m256i>()
            .add(index)
            .read_unaligned()
    }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn splat<W: Word>(value: u64) -> __m256i {
    if size_of::<W>() == 4 {
        _mm256_set1_epi32(value as i32)
    } else {
        _mm256_set1_epi64x(value as i64)
    }
}

/// Vector `index` of a row whose elements have their sign bit set in these lanes.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn signs<W: Word>(lanes: u32, index: usize) -> __m256i {
    if size_of::<W>() == 4 {
        let shifts = _mm256_sub_epi32(
            _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24),
            splat::<W>(8 * index as u64),
        );
        _mm256_sllv_epi32(splat::<W>(lanes.into()), shifts)
    } else {
        let shifts = _mm256_sub_epi64(
            _mm256_setr_epi64x(63, 62, 61, 60),
            splat::<W>(4 * index as u64),
        );
        _mm256_sllv_epi64(splat::<W>(lanes.into()), shifts)
    }
}

/// The lanes whose element has its sign bit set, given each vector of a row.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn negative<W: Word>(vector: impl Fn(usize) -> __m256i) -> u32 {
    let mut lanes = 0;
    for index in 0..vectors::<W>() {
        let signs = match size_of::<W>() {
            4 => _mm256_movemask_ps(_mm256_castsi256_ps(vector(index))),
            _ => _mm256_movemask_pd(_mm256_castsi256_pd(vector(index))),
        };
        lanes |= (signs as u32) << (index * LANES / vectors::<W>());
    }
    lanes
}

/// Vector `index` of a row that has `new` in these lanes and `old` in the others.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn blend<W: Word>(old: __m256i, new: __m256i, lanes: u32, index: usize) -> __m256i {
    let signs = signs::<W>(lanes, index);
    if size_of::<W>() == 4 {
        let [old, new, signs] = [
            _mm256_castsi256_ps(old),
            _mm256_castsi256_ps(new),
            _mm256_castsi256_ps(signs),
        ];
        _mm256_castps_si256(_mm256_blendv_ps(old, new, signs))
    } else {
        let [old, new, signs] = [
            _mm256_castsi256_pd(old),
            _mm256_castsi256_pd(new),
            _mm256_castsi256_pd(signs),
        ];
        _mm256_castpd_si256(_mm256_blendv_pd(old, new, signs))
    }
}

/// A vector of the first few elements.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn assemble<W: Word>(element: impl Fn(usize) -> W) -> __m256i {
    let (narrow, wide) = (
        |index| element(index).get() as i32,
        |index| element(index).get() as i64,
    );
    match size_of::<W>() {
        4 => _mm256_setr_epi32(
            narrow(0),
            narrow(1),
            narrow(2),
            narrow(3),
            narrow(4),
            narrow(5),
            narrow(6),
            narrow(7),
        ),
        _ => _mm256_setr_epi64x(wide(0), wide(1), wide(2), wide(3)),
    }
}

/// Writes these lanes of one vector of a row.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn put_vector<W: Word>(file: File, slot: Slot, lanes: u32, index: usize, new: __m256i) {
    let blended = if lanes == ALL_LANES {
        new
    } else {
        blend::<W>(file.row_to_blend(slot, index), new, lanes, index)
    };
    file.set_row(slot, index, blended);
}

/// Writes these lanes of a register.
macro_rules! put {
    ($word:ty, $file:expr, $slot:expr, $lanes:expr, $values:expr) => {{
        use $crate::interp::avx2::rows::{blend, vector, vectors};
        let (file, slot, lanes, values): (_, _, u32, &[$word; $crate::types::LANES]) =
            ($file, $slot, $lanes, $values);
        if lanes == $crate::types::ALL_LANES {
            for index in 0..vectors::<$word>() {
                file.set_row(slot, index, vector(values, index));
            }
            file.written(slot, $crate::types::ALL_LANES);
        } else {
            for index in 0..vectors::<$word>() {
                file.set_row(
                    slot,
                    index,
                    blend::<$word>(
                        file.row_to_blend(slot, index),
                        vector(values, index),
                        lanes,
                        index,
                    ),
                );
            }
            file.written(slot, lanes);
        }
    }};
}
pub(super) use put;

/// Writes these lanes of a register, given an expression for the vector that starts at lane `$first`.
/// Vectors are put together in host registers, as one that is stored in parts is slow to load.
macro_rules! put_each {
    ($word:ty, $file:expr, $slot:expr, $lanes:expr, |$first:ident| $vector:expr) => {{
        use $crate::interp::avx2::rows::{put_vector, vectors};
        for index in 0..vectors::<$word>() {
            let $first = index * $crate::types::LANES / vectors::<$word>();
            put_vector::<$word>($file, $slot, $lanes, index, $vector);
        }
        $file.written($slot, $lanes);
    }};
}
pub(super) use put_each;

/// Brings a row up to date if that is just a matter of filling it with one value. Returns whether these
/// lanes are now up to date.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn is_ready<W: Word>(file: File, slot: Slot, lanes: u32) -> bool {
    let pending = file.pending(slot);
    if pending & lanes == 0 {
        return true;
    }
    let line = file.line::<W>(slot);
    if pending != ALL_LANES || line.stride != 0 {
        return false;
    }
    for index in 0..vectors::<W>() {
        file.set_row(slot, index, splat::<W>(line.base));
    }
    file.settled(slot);
    true
}

/// Brings a row up to date.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn settle<W: Word>(file: File, slot: Slot) {
    let pending = file.pending(slot);
    if pending == 0 {
        return;
    }
    let line = file.line::<W>(slot);
    let step = splat::<W>(line.stride.wrapping_mul((LANES / vectors::<W>()) as u64));
    let mut next = match size_of::<W>() {
        4 => {
            let ramp = _mm256_mullo_epi32(
                _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
                splat::<W>(line.stride),
            );
            _mm256_add_epi32(splat::<W>(line.base), ramp)
        }
        _ => assemble(|lane| line.at(lane)),
    };
    for index in 0..vectors::<W>() {
        put_vector::<W>(file, slot, pending, index, next);
        next = if size_of::<W>() == 4 {
            _mm256_add_epi32(next, step)
        } else {
            _mm256_add_epi64(next, step)
        };
    }
    file.settled(slot);
}

#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn settle_all(file: File, registers: &[Reg]) {
    for &reg in registers.iter().filter(|reg| reg.class != Class::Pred) {
        by_width!(reg.class, W => settle::<W>(file, reg.into()));
    }
}

/// Brings the rows of a step's sources up to date, and tries the step again.
#[inline(never)]
#[target_feature(enable = "avx2,fma")]
pub(super) fn settle_sources(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Next {
    settle_all(file, &at.op().src);
    at.run_bare(machine, file, lanes)
}

/// Brings the row of a step's destination up to date, so that its head is free, and tries again.
#[inline(never)]
#[target_feature(enable = "avx2,fma")]
pub(super) fn settle_destination<W: Word>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Next {
    settle::<W>(file, at.dst);
    at.run_bare(machine, file, lanes)
}

//! Checks the accesses of a whole warp at once.
//!
//! Here and in the handlers that use this, the generic parameters are `A`, the word of the address; `W`,
//! the word of the value's register; `SIZE` and `SIGNED`, which describe the value in memory; and `ONE`,
//! which says that the access is not of a vector.

use std::arch::x86_64::*;

use super::rows::{blend, settle};
use crate::interp::interface::Region;
use crate::interp::machine::{Cursor, Handler, Machine, Next};
use crate::interp::memory::resolve;
use crate::interp::registers::{Affine, File, Word};
use crate::ir::Reg;
use crate::types::{ALL_LANES, Class, LANES, Space};

/// The lanes whose offsets fill one host vector.
pub(super) const CHUNK: usize = 8;

pub(super) fn common_class(registers: &[Reg]) -> Option<Class> {
    Some(registers[0].class).filter(|&class| registers.iter().all(|reg| reg.class == class))
}

/// The addresses of a step, if its head describes them.
#[inline(always)]
pub(super) fn addresses<A: Word>(at: Cursor, file: File, lanes: u32) -> Option<Affine> {
    if lanes & !file.known(at.src[0]) != 0 {
        return None;
    }
    let line = file.line::<A>(at.src[0]);
    Some(Affine {
        base: A::of(line.base.wrapping_add(at.offset)).get(),
        ..line
    })
}

/// Tries a step again once the device has told the region of its address, if there is one.
#[inline(never)]
pub(super) fn look_up<A: Word>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
    otherwise: Handler,
) -> Next {
    match addresses::<A>(at, file, lanes)
        .and_then(|line| machine.memory.region(at.space, line.base))
    {
        Some(_) => at.run_bare(machine, file, lanes),
        // SAFETY: this is reached only from handlers that need the same instructions.
        None => unsafe { otherwise(machine, at, file, lanes) },
    }
}

/// Tells apart the callers of [`plan`].
pub(super) struct Flag<const SET: bool>;

/// Where the accesses of all active lanes are, once they have been checked.
pub(super) enum Plan {
    /// At one place.
    Same(*mut u8),
    /// This many bytes apart, from this place on. Those of idle lanes are in bounds too.
    Strided(*mut u8, usize),
    /// At their offsets from this place. An idle lane has the offset of an active one.
    Apart(*mut u8),
    /// At the same row of each lane's local memory.
    Local(usize),
}

/// Checks accesses of `count` values. Each `Caller` gets a copy of its own, which is then inlined.
#[allow(clippy::extra_unused_type_parameters)]
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn plan<A: Word, Caller, const SIZE: u32>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
    count: usize,
    write: bool,
    offsets: &mut [__m256i; 4],
) -> Option<Plan> {
    let (bytes, lane, narrow) = (
        SIZE * count as u32,
        lanes.trailing_zeros() as usize % LANES,
        size_of::<A>() == 4,
    );
    let line = addresses::<A>(at, file, lanes);
    if line.is_none() {
        settle::<A>(file, at.src[0]);
    }
    let first = line.map_or_else(
        || file.row::<A>(at.src[0], lane).get().wrapping_add(at.offset),
        |line| line.at(lane),
    );
    let first = A::of(first).get();
    let same = line.is_some_and(|line| line.stride == 0) || lanes.is_power_of_two();
    let misaligned = |offset: u64| offset & u64::from(bytes - 1) != 0;
    if let (Space::Local, offset) = resolve(at.space, first) {
        let whole_rows = same && SIZE >= 4 && !misaligned(offset);
        return (whole_rows && machine.memory.touch_local(offset, bytes))
            .then_some(Plan::Local(offset as usize / 4));
    }
    let region = machine.memory.region(at.space, first)?;
    let start = region
        .locate(first, bytes.into())
        .filter(|_| !misaligned(first) && (region.writable || !write))?;
    if same {
        return Some(Plan::Same(start));
    }
    if let Some(Affine { base, stride }) = line
        && stride < 1 << 24
        && !misaligned(stride)
        && let Some(start) = region.locate(base, stride * (LANES as u64 - 1) + u64::from(bytes))
    {
        return Some(Plan::Strided(start, stride as usize));
    }
    let near = if region.len <= u32::MAX.into() && !misaligned(region.start) {
        region
    } else {
        window(region, first, bytes)
    };
    let bias = at.offset.wrapping_sub(near.start);
    if narrow && near.start != 0 {
        return None;
    }
    if line.is_some() {
        settle::<A>(file, at.src[0]);
    }
    let mut above = _mm256_setzero_si256();
    for (chunk, offset) in offsets.iter_mut().enumerate() {
        let mut high = _mm256_setzero_si256();
        if narrow {
            *offset = _mm256_add_epi32(file.row(at.src[0], chunk), _mm256_set1_epi32(bias as i32));
        } else {
            let half = |index| {
                _mm256_add_epi64(
                    file.row(at.src[0], 2 * chunk + index),
                    _mm256_set1_epi64x(bias as i64),
                )
            };
            (*offset, high) = split(half(0), half(1));
        }
        if lanes != ALL_LANES {
            *offset = blend::<u32>(
                _mm256_set1_epi32((first - near.start) as i32),
                *offset,
                lanes,
                chunk,
            );
            high = blend::<u32>(_mm256_setzero_si256(), high, lanes, chunk);
        }
        above = _mm256_or_si256(above, high);
    }
    let [a, b, c, d] = *offsets;
    let last = _mm256_set1_epi32((near.len - u64::from(bytes)) as i32);
    let greatest = _mm256_max_epu32(
        _mm256_max_epu32(_mm256_max_epu32(a, b), _mm256_max_epu32(c, d)),
        last,
    );
    let low_bits = _mm256_and_si256(
        _mm256_or_si256(_mm256_or_si256(a, b), _mm256_or_si256(c, d)),
        _mm256_set1_epi32(bytes as i32 - 1),
    );
    let wrong = _mm256_or_si256(
        _mm256_or_si256(above, low_bits),
        _mm256_xor_si256(greatest, last),
    );
    (_mm256_testz_si256(wrong, wrong) != 0).then_some(Plan::Apart(near.host))
}

/// The part of a region around `first` that aligned offsets of 32 bits can reach.
#[inline(always)]
fn window(region: Region, first: u64, bytes: u32) -> Region {
    let skip = (first - region.start).saturating_sub(1 << 31)
        + ((first - region.start).min(1 << 31) & u64::from(bytes - 1));
    Region {
        start: region.start + skip,
        len: (region.len - skip).min(u32::MAX.into()),
        host: region.host.wrapping_add(skip as usize),
        ..region
    }
}

/// The low and the high halves of eight 64-bit values.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn split(first: __m256i, second: __m256i) -> (__m256i, __m256i) {
    let (first, second) = (_mm256_castsi256_ps(first), _mm256_castsi256_ps(second));
    let in_order = |halves| _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_castps_si256(halves));
    (
        in_order(_mm256_shuffle_ps::<0b10_00_10_00>(first, second)),
        in_order(_mm256_shuffle_ps::<0b11_01_11_01>(first, second)),
    )
}

/// Whether the offsets of each chunk step evenly by `stride`, as they do where a warp spans several rows
/// of its block. They cannot wrap in doing so, as the last aligned offset is never in bounds.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn chunks_step_by(offsets: &[__m256i; 4], stride: u32) -> bool {
    let ramp = _mm256_mullo_epi32(
        _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
        _mm256_set1_epi32(stride as i32),
    );
    let mut wrong = _mm256_setzero_si256();
    for &chunk in offsets {
        let even = _mm256_add_epi32(_mm256_broadcastd_epi32(_mm256_castsi256_si128(chunk)), ramp);
        wrong = _mm256_or_si256(wrong, _mm256_xor_si256(chunk, even));
    }
    _mm256_testz_si256(wrong, wrong) != 0
}

/// Asks for the cache lines that a warp will want soon if it, or the next block, goes on from a run of
/// `bytes` consecutive bytes. The processor loses track of such runs when there are many at once.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn prefetch_after(start: *const u8, bytes: usize) {
    const LINE: usize = 64;
    const RUNS_AHEAD: usize = 4;
    for line in 0..bytes.div_ceil(LINE) {
        _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(RUNS_AHEAD * bytes + line * LINE).cast());
    }
}

/// A lane's offset. The read is volatile because a load is faster than taking a vector apart.
#[inline(always)]
pub(super) fn offset_of(offsets: &[__m256i; 4], lane: usize) -> usize {
    // SAFETY: the array has a `u32` for each lane.
    unsafe {
        offsets
            .as_ptr()
            .cast::<u32>()
            .add(lane % LANES)
            .read_volatile() as usize
    }
}

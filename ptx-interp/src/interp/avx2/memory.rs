//! Loads and stores with one check for the whole warp.
//!
//! The generic parameters are `A`, the word of the address; `W`, the word of the value's register; and
//! `SIZE` and `SIGNED`, which describe the value in memory.

use std::arch::x86_64::*;

use super::rows::{
    blend, is_ready, put, settle, settle_all, settle_destination, settle_sources, vectors,
};
use crate::interp::interface::Region;
use crate::interp::machine::{Cursor, Handler, Machine, Next};
use crate::interp::memory::{read_host, resolve, write_host};
use crate::interp::portable;
use crate::interp::registers::{Affine, File, Slot, Word, by_width};
use crate::ir::{Memory, Op, Reg};
use crate::types::{ALL_LANES, Class, LANES, Space, lanes_of};

/// The lanes whose offsets fill one host vector.
const CHUNK: usize = 8;

fn common_class(registers: &[Reg]) -> Option<Class> {
    Some(registers[0].class).filter(|&class| registers.iter().all(|reg| reg.class == class))
}

pub(super) fn load_handler(op: &Op, memory: &Memory) -> Option<Handler> {
    macro_rules! choose {
        ($word:ty, $size:literal, $signed:literal) => {
            match memory.count {
                1 => by_width!(op.src[0].class, A => load::<A, $word, $size, $signed> as Handler),
                _ => load_any::<$word, $size, $signed>,
            }
        };
    }
    Some(
        match (
            common_class(&op.dst)?,
            memory.ty.bytes(),
            memory.ty.is_signed(),
        ) {
            (Class::Narrow, 1, false) => choose!(u32, 1, false),
            (Class::Narrow, 1, true) => choose!(u32, 1, true),
            (Class::Narrow, 2, false) => choose!(u32, 2, false),
            (Class::Narrow, 2, true) => choose!(u32, 2, true),
            (Class::Narrow, 4, _) => choose!(u32, 4, false),
            (Class::Wide, 4, false) => choose!(u64, 4, false),
            (Class::Wide, 4, true) => choose!(u64, 4, true),
            (Class::Wide, 8, _) => choose!(u64, 8, false),
            _ => return None,
        },
    )
}

pub(super) fn store_handler(op: &Op, memory: &Memory) -> Option<Handler> {
    macro_rules! choose {
        ($word:ty, $size:literal) => {
            match memory.count {
                1 => by_width!(op.src[0].class, A => store::<A, $word, $size> as Handler),
                _ => store_any::<$word, $size>,
            }
        };
    }
    Some(match (common_class(&op.src[1..])?, memory.ty.bytes()) {
        (Class::Narrow, 1) => choose!(u32, 1),
        (Class::Narrow, 2) => choose!(u32, 2),
        (Class::Narrow, 4) => choose!(u32, 4),
        (Class::Wide, 4) => choose!(u64, 4),
        (Class::Wide, 8) => choose!(u64, 8),
        _ => return None,
    })
}

/// # Safety
///
/// `SIZE` bytes at `start + offset` must be readable.
#[inline(always)]
unsafe fn value<W: Word, const SIZE: u32, const SIGNED: bool>(
    start: *const u8,
    offset: usize,
) -> W {
    // SAFETY: the caller's promise.
    let bits = unsafe { read_host(start.add(offset), SIZE) };
    let spare = 64 - 8 * SIZE;
    W::of(if SIGNED {
        ((bits << spare) as i64 >> spare) as u64
    } else {
        bits
    })
}

/// The addresses of a step, if its head describes them.
#[inline(always)]
fn addresses<A: Word>(at: Cursor, file: File, lanes: u32) -> Option<Affine> {
    let head = file.head::<A>(at.src[0]);
    let base = A::of(head.base.get().wrapping_add(at.offset)).get();
    (lanes & !head.known == 0).then_some(Affine {
        base,
        stride: head.stride.get(),
    })
}

/// A load of one value, from one address or from consecutive ones.
#[target_feature(enable = "avx2,fma")]
fn load<A: Word, W: Word, const SIZE: u32, const SIGNED: bool>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Next {
    let size = u64::from(SIZE);
    if let Some(Affine { base, stride }) = addresses::<A>(at, file, lanes)
        && base % size == 0
    {
        let Some(region) = machine.memory.known_region(at.space, base) else {
            return look_up(machine, at, file, lanes, base, load_any::<W, SIZE, SIGNED>);
        };
        if stride == 0
            && let Some(start) = region.locate(base, size)
        {
            if file.pending(at.dst) & !lanes != 0 {
                return settle_destination::<W>(machine, at, file, lanes);
            }
            // SAFETY: `locate` found these bytes inside a region.
            let value = unsafe { value::<W, SIZE, SIGNED>(start, 0) };
            file.set_head::<W>(at.dst, lanes, Affine::uniform(value.get()));
            return at.proceed(machine, file, lanes);
        }
        if stride == size
            && let Some(start) = region.locate(base, size * LANES as u64)
        {
            let mut values = [W::default(); LANES];
            for (lane, slot) in values.iter_mut().enumerate() {
                // SAFETY: `locate` found the bytes of all 32 lanes inside a region.
                *slot = unsafe { value::<W, SIZE, SIGNED>(start, lane * SIZE as usize) };
            }
            put!(W, file, at.dst, lanes, &values);
            return at.proceed(machine, file, lanes);
        }
    }
    load_any::<W, SIZE, SIGNED>(machine, at, file, lanes)
}

/// A store of one value, to one address or to consecutive ones.
#[target_feature(enable = "avx2,fma")]
fn store<A: Word, W: Word, const SIZE: u32>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Next {
    let (size, src) = (u64::from(SIZE), at.src[1]);
    if let Some(Affine { base, stride }) = addresses::<A>(at, file, lanes)
        && base % size == 0
    {
        let Some(region) = machine.memory.known_region(at.space, base) else {
            return look_up(machine, at, file, lanes, base, store_any::<W, SIZE>);
        };
        if stride == 0
            && region.writable
            && let Some(start) = region.locate(base, size)
        {
            let (head, last) = (file.head::<W>(src), lanes.ilog2() as usize);
            let value = if head.known >> last & 1 != 0 {
                head.affine().at(last)
            } else {
                file.row::<W>(src, last).get()
            };
            // SAFETY: `locate` found these bytes inside a writable region.
            unsafe { write_host(start, SIZE, value) };
            return at.proceed(machine, file, lanes);
        }
        if stride == size
            && region.writable
            && let Some(start) = region.locate(base, size * LANES as u64)
        {
            if !is_ready::<W>(file, src, lanes) {
                return settle_sources(machine, at, file, lanes);
            }
            // SAFETY: `locate` found the bytes of all 32 lanes inside a writable region.
            let write = |lane: usize, value: W| unsafe {
                write_host(start.add(lane * SIZE as usize), SIZE, value.get())
            };
            if lanes == ALL_LANES {
                let values: [W; LANES] = file.row(src, 0);
                (0..LANES).for_each(|lane| write(lane, values[lane]));
            } else {
                lanes_of(lanes).for_each(|lane| write(lane, file.row(src, lane)));
            }
            return at.proceed(machine, file, lanes);
        }
    }
    store_any::<W, SIZE>(machine, at, file, lanes)
}

/// Tries a step again if the device knows a region at this address, and else does it by `otherwise`.
#[inline(always)]
fn look_up(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
    address: u64,
    otherwise: Handler,
) -> Next {
    #[inline(never)]
    fn found(machine: &mut Machine<'_>, at: Cursor, address: u64) -> bool {
        machine.memory.look_up(at.space, address).is_some()
    }
    let handler = if found(machine, at, address) {
        at.bare
    } else {
        otherwise
    };
    // SAFETY: this is reached only from handlers that need the same instructions.
    unsafe { handler(machine, at, file, lanes) }
}

/// Where the accesses of all active lanes are, once they have been checked.
enum Plan {
    /// At one place.
    Same(*mut u8),
    /// At their offsets from this place. An idle lane has the offset of an active one.
    Apart(*mut u8),
    /// At the same row of each lane's local memory.
    Local(usize),
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn plan(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
    (size, count): (u32, usize),
    write: bool,
    offsets: &mut [__m256i; 4],
) -> Option<Plan> {
    let (reg, bytes) = (at.op().src[0], size * count as u32);
    let first = by_width!(reg.class, A => A::of(file.get(reg, lanes.trailing_zeros() as usize).wrapping_add(at.offset)).get());
    let same = file.uniform(reg, lanes).is_some();
    if let (Space::Local, offset) = resolve(at.space, first) {
        let whole_rows = same && size >= 4 && offset % u64::from(bytes) == 0;
        return (whole_rows && machine.memory.touch_local(offset, bytes))
            .then_some(Plan::Local(offset as usize / 4));
    }
    let region = machine
        .memory
        .known_region(at.space, first)
        .or_else(|| machine.memory.look_up(at.space, first))?;
    let start = region
        .locate(first, bytes.into())
        .filter(|_| first % u64::from(bytes) == 0 && (region.writable || !write))?;
    if same {
        return Some(Plan::Same(start));
    }
    // Offsets have 32 bits, so in a larger region they are relative to a place near the first lane's.
    let skip = (first - region.start).saturating_sub(1 << 31)
        + (first - region.start).min(1 << 31) % u64::from(bytes);
    let near = Region {
        start: region.start + skip,
        len: (region.len - skip).min(u32::MAX.into()),
        host: region.host.wrapping_add(skip as usize),
        ..region
    };
    let bias = at.offset.wrapping_sub(near.start);
    if reg.class == Class::Narrow && near.start != 0 {
        return None;
    }
    by_width!(reg.class, A => settle::<A>(file, at.src[0]));
    let mut above = _mm256_setzero_si256();
    for (chunk, offset) in offsets.iter_mut().enumerate() {
        let mut high = _mm256_setzero_si256();
        if reg.class == Class::Narrow {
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

/// The low and the high halves of eight 64-bit values.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn split(first: __m256i, second: __m256i) -> (__m256i, __m256i) {
    let (first, second) = (_mm256_castsi256_ps(first), _mm256_castsi256_ps(second));
    let in_order = |halves| _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_castps_si256(halves));
    (
        in_order(_mm256_shuffle_ps::<0b10_00_10_00>(first, second)),
        in_order(_mm256_shuffle_ps::<0b11_01_11_01>(first, second)),
    )
}

/// Whether eight offsets step evenly by `stride`.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn steps_by(offsets: __m256i, stride: u32) -> bool {
    let ramp = _mm256_mullo_epi32(
        _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
        _mm256_set1_epi32(stride as i32),
    );
    let first = _mm256_broadcastd_epi32(_mm256_castsi256_si128(offsets));
    // No offset may be below the first, as the subtraction wraps.
    let wrong = _mm256_or_si256(
        _mm256_xor_si256(_mm256_sub_epi32(offsets, first), ramp),
        _mm256_xor_si256(_mm256_max_epu32(offsets, first), offsets),
    );
    _mm256_testz_si256(wrong, wrong) != 0
}

#[inline(always)]
fn elements(offsets: &[__m256i; 4]) -> &[u32; LANES] {
    // SAFETY: the sizes are equal, and any bits are a `u32`.
    unsafe { &*offsets.as_ptr().cast() }
}

#[inline(never)]
#[target_feature(enable = "avx2,fma")]
fn load_any<W: Word, const SIZE: u32, const SIGNED: bool>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Next {
    if gather::<W, SIZE, SIGNED>(machine, at, file, lanes).is_some() {
        at.proceed(machine, file, lanes)
    } else {
        portable::access(machine, at, file, lanes)
    }
}

#[inline(never)]
#[target_feature(enable = "avx2,fma")]
fn gather<W: Word, const SIZE: u32, const SIGNED: bool>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Option<()> {
    let (registers, mut offsets) = (&at.op().dst[..], [_mm256_setzero_si256(); 4]);
    let plan = plan(
        machine,
        at,
        file,
        lanes,
        (SIZE, registers.len()),
        false,
        &mut offsets,
    )?;
    for (index, &reg) in registers.iter().enumerate() {
        let (dst, skip) = (Slot::from(reg), index * SIZE as usize);
        let mut values = [W::default(); LANES];
        let same = match plan {
            // SAFETY: the plan has checked all the values of the access.
            Plan::Same(start) => Some(unsafe { value::<W, SIZE, SIGNED>(start, skip) }),
            Plan::Apart(start) => {
                // SAFETY: the plan has checked all the values at each offset.
                let read =
                    |offset: usize| unsafe { value::<W, SIZE, SIGNED>(start, offset + skip) };
                for (chunk, values) in values.as_chunks_mut::<CHUNK>().0.iter_mut().enumerate() {
                    let offset = |lane: usize| elements(&offsets)[chunk * CHUNK + lane] as usize;
                    if steps_by(offsets[chunk], SIZE) {
                        (0..CHUNK)
                            .for_each(|lane| values[lane] = read(offset(0) + lane * SIZE as usize));
                    } else if steps_by(offsets[chunk], 0) {
                        *values = [read(offset(0)); CHUNK];
                    } else {
                        (0..CHUNK).for_each(|lane| values[lane] = read(offset(lane)));
                    }
                }
                None
            }
            Plan::Local(row) => {
                let rows = &machine.memory.local[row + skip / 4..][..(SIZE as usize).div_ceil(4)];
                for (lane, slot) in values.iter_mut().enumerate() {
                    let words = [rows[0].0[lane], rows[rows.len() - 1].0[lane]];
                    // SAFETY: the array has eight bytes.
                    *slot = unsafe { value::<W, SIZE, SIGNED>(words.as_ptr().cast(), 0) };
                }
                // Code that keeps its variables in local memory would lose all uniformity without this.
                let first = values[lanes.trailing_zeros() as usize % LANES];
                let differences = values.iter().fold(0, |differences, value| {
                    differences | (value.get() ^ first.get())
                });
                (differences == 0 || lanes.is_power_of_two()).then_some(first)
            }
        };
        match same {
            Some(value) => {
                if file.pending(dst) & !lanes != 0 {
                    settle::<W>(file, dst);
                }
                file.set_head::<W>(dst, lanes, Affine::uniform(value.get()));
            }
            None => put!(W, file, dst, lanes, &values),
        }
    }
    Some(())
}

#[inline(never)]
#[target_feature(enable = "avx2,fma")]
fn store_any<W: Word, const SIZE: u32>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Next {
    if scatter::<W, SIZE>(machine, at, file, lanes).is_some() {
        at.proceed(machine, file, lanes)
    } else {
        portable::access(machine, at, file, lanes)
    }
}

/// Accesses are aligned, so those of two lanes overlap wholly or not at all, and the higher lane wins.
#[inline(never)]
#[target_feature(enable = "avx2,fma")]
fn scatter<W: Word, const SIZE: u32>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Option<()> {
    let (registers, mut offsets) = (&at.op().src[1..], [_mm256_setzero_si256(); 4]);
    let plan = plan(
        machine,
        at,
        file,
        lanes,
        (SIZE, registers.len()),
        true,
        &mut offsets,
    )?;
    settle_all(file, registers);
    for (index, &reg) in registers.iter().enumerate() {
        let (src, skip) = (Slot::from(reg), index * SIZE as usize);
        // SAFETY: it is used only for what the plan has checked.
        let write = |start: *mut u8, offset: usize, value: W| unsafe {
            write_host(start.add(offset + skip), SIZE, value.get())
        };
        match plan {
            Plan::Same(start) => write(start, 0, file.row(src, lanes.ilog2() as usize)),
            Plan::Apart(start) if lanes == ALL_LANES => {
                for chunk in 0..LANES / CHUNK {
                    let values: [W; CHUNK] = file.row(src, chunk);
                    let offset = |lane: usize| elements(&offsets)[chunk * CHUNK + lane] as usize;
                    if steps_by(offsets[chunk], SIZE) {
                        let first = offset(0);
                        (0..CHUNK).for_each(|lane| {
                            write(start, first + lane * SIZE as usize, values[lane])
                        });
                    } else {
                        (0..CHUNK).for_each(|lane| write(start, offset(lane), values[lane]));
                    }
                }
            }
            Plan::Apart(start) => {
                lanes_of(lanes).for_each(|lane| {
                    write(
                        start,
                        elements(&offsets)[lane] as usize,
                        file.row(src, lane),
                    )
                });
            }
            Plan::Local(row) => {
                let rows =
                    &mut machine.memory.local[row + skip / 4..][..(SIZE as usize).div_ceil(4)];
                for chunk in 0..vectors::<u32>() {
                    let words = match size_of::<W>() {
                        4 => [file.row(src, chunk); 2],
                        _ => split(file.row(src, 2 * chunk), file.row(src, 2 * chunk + 1)).into(),
                    };
                    for (row, words) in rows.iter_mut().zip(words) {
                        let old = row.0.as_chunks_mut::<CHUNK>().0[chunk]
                            .as_mut_ptr()
                            .cast::<__m256i>();
                        // SAFETY: eight words of an aligned row are one vector.
                        unsafe { old.write(blend::<u32>(old.read(), words, lanes, chunk)) };
                    }
                }
            }
        }
    }
    Some(())
}

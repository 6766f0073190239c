//! Loads.

use std::arch::x86_64::*;

use super::plan::{
    CHUNK, Flag, Plan, addresses, chunks_step_by, common_class, look_up, offset_of, plan,
    prefetch_after,
};
use super::rows::{assemble, put, put_each, settle, settle_destination, splat};
use crate::interp::machine::{Cursor, Handler, Machine, Next};
use crate::interp::memory::read_host;
use crate::interp::portable;
use crate::interp::registers::{Affine, File, Slot, Word, by_width};
use crate::ir::{Memory, Op};
use crate::types::{Class, LANES};

pub(super) fn handler(op: &Op, memory: &Memory) -> Option<Handler> {
    macro_rules! choose {
        ($word:ty, $size:literal, $signed:literal) => {
            match memory.count {
                1 => by_width!(op.src[0].class, A => load::<A, $word, $size, $signed> as Handler),
                _ => by_width!(op.src[0].class, A => load_any::<A, $word, $size, $signed, false> as Handler),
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
            return look_up::<A>(
                machine,
                at,
                file,
                lanes,
                load_any::<A, W, SIZE, SIGNED, true>,
            );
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
            prefetch_after(start, SIZE as usize * LANES);
            let mut values = [W::default(); LANES];
            for (lane, slot) in values.iter_mut().enumerate() {
                // SAFETY: `locate` found the bytes of all 32 lanes inside a region.
                *slot = unsafe { value::<W, SIZE, SIGNED>(start, lane * SIZE as usize) };
            }
            put!(W, file, at.dst, lanes, &values);
            return at.proceed(machine, file, lanes);
        }
    }
    load_any::<A, W, SIZE, SIGNED, true>(machine, at, file, lanes)
}

#[inline(never)]
#[target_feature(enable = "avx2,fma")]
fn load_any<A: Word, W: Word, const SIZE: u32, const SIGNED: bool, const ONE: bool>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Next {
    if gather::<A, W, SIZE, SIGNED, ONE>(machine, at, file, lanes).is_some() {
        at.proceed(machine, file, lanes)
    } else {
        portable::access(machine, at, file, lanes)
    }
}

#[inline(never)]
#[target_feature(enable = "avx2,fma")]
fn gather<A: Word, W: Word, const SIZE: u32, const SIGNED: bool, const ONE: bool>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Option<()> {
    let count = if ONE { 1 } else { at.op().dst.len() };
    let mut offsets = [_mm256_setzero_si256(); 4];
    let plan = plan::<A, (W, Flag<SIGNED>, Flag<ONE>), SIZE>(
        machine,
        at,
        file,
        lanes,
        count,
        false,
        &mut offsets,
    )?;
    for index in 0..count {
        let dst = if ONE {
            at.dst
        } else {
            at.op().dst[index].into()
        };
        let skip = index * SIZE as usize;
        let same = match plan {
            // SAFETY: the plan has checked all the values of the access.
            Plan::Same(start) => unsafe { value::<W, SIZE, SIGNED>(start, skip) },
            Plan::Strided(start, stride) => {
                // SAFETY: the plan has checked all the values of every lane.
                unsafe {
                    load_strided::<W, SIZE, SIGNED>(file, dst, lanes, start.add(skip), stride)
                };
                continue;
            }
            Plan::Apart(start) => {
                // SAFETY: the plan has checked all the values at each offset.
                unsafe {
                    load_apart::<W, SIZE, SIGNED>(file, dst, lanes, start.add(skip), &offsets)
                };
                continue;
            }
            Plan::Local(row) => {
                let mut values = [W::default(); LANES];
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
                if differences != 0 && !lanes.is_power_of_two() {
                    put!(W, file, dst, lanes, &values);
                    continue;
                }
                first
            }
        };
        if file.pending(dst) & !lanes != 0 {
            settle::<W>(file, dst);
        }
        file.set_head::<W>(dst, lanes, Affine::uniform(same.get()));
    }
    Some(())
}

/// # Safety
///
/// All 32 values must be readable.
#[inline(never)]
#[target_feature(enable = "avx2,fma")]
unsafe fn load_strided<W: Word, const SIZE: u32, const SIGNED: bool>(
    file: File,
    dst: Slot,
    lanes: u32,
    start: *const u8,
    stride: usize,
) {
    // SAFETY: the caller's promise.
    let read = |lane: usize| unsafe { value::<W, SIZE, SIGNED>(start, lane * stride) };
    put_each!(W, file, dst, lanes, |first| assemble(|lane| read(
        first + lane
    )));
}

/// # Safety
///
/// The value at each offset must be readable.
#[inline(never)]
#[target_feature(enable = "avx2,fma")]
unsafe fn load_apart<W: Word, const SIZE: u32, const SIGNED: bool>(
    file: File,
    dst: Slot,
    lanes: u32,
    start: *const u8,
    offsets: &[__m256i; 4],
) {
    // SAFETY: the caller's promise, as it is given only those offsets.
    let read = |offset: usize| unsafe { value::<W, SIZE, SIGNED>(start, offset) };
    let offset = |lane: usize| offset_of(offsets, lane);
    if chunks_step_by(offsets, SIZE) {
        put_each!(W, file, dst, lanes, |first| {
            let first = offset(first);
            prefetch_after(start.wrapping_add(first), CHUNK * SIZE as usize);
            assemble(|lane| read(first + lane * SIZE as usize))
        });
    } else if chunks_step_by(offsets, 0) {
        put_each!(W, file, dst, lanes, |first| splat::<W>(
            read(offset(first)).get()
        ));
    } else {
        put_each!(W, file, dst, lanes, |first| assemble(|lane| read(offset(
            first + lane
        ))));
    }
}

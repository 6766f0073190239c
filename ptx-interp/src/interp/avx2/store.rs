//! Stores.

use std::arch::x86_64::*;

use super::plan::{
    CHUNK, Flag, Plan, addresses, chunks_step_by, common_class, look_up, offset_of, plan,
    prefetch_after, split,
};
use super::rows::{blend, is_ready, settle, settle_sources, vectors};
use crate::interp::machine::{Cursor, Handler, Machine, Next};
use crate::interp::memory::write_host;
use crate::interp::portable;
use crate::interp::registers::{Affine, File, Slot, Word, by_width};
use crate::ir::{Memory, Op};
use crate::types::{ALL_LANES, Class, LANES, lanes_of};

pub(super) fn handler(op: &Op, memory: &Memory) -> Option<Handler> {
    macro_rules! choose {
        ($word:ty, $size:literal) => {
            match memory.count {
                1 => by_width!(op.src[0].class, A => store::<A, $word, $size> as Handler),
                _ => by_width!(op.src[0].class, A => store_any::<A, $word, $size, false> as Handler),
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
            return look_up::<A>(machine, at, file, lanes, store_any::<A, W, SIZE, true>);
        };
        if stride == 0
            && region.writable
            && let Some(start) = region.locate(base, size)
        {
            let last = (lanes | 1).ilog2() as usize;
            let value = if file.known(src) >> last & 1 != 0 {
                file.line::<W>(src).at(last)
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
            prefetch_after(start, SIZE as usize * LANES);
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
    store_any::<A, W, SIZE, true>(machine, at, file, lanes)
}

#[inline(never)]
#[target_feature(enable = "avx2,fma")]
fn store_any<A: Word, W: Word, const SIZE: u32, const ONE: bool>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Next {
    if scatter::<A, W, SIZE, ONE>(machine, at, file, lanes).is_some() {
        at.proceed(machine, file, lanes)
    } else {
        portable::access(machine, at, file, lanes)
    }
}

/// Visits these lanes from the lowest up, in a loop that can be unrolled when they are all there.
#[inline(always)]
fn each_lane(lanes: u32, visit: impl FnMut(usize)) {
    if lanes == ALL_LANES {
        (0..LANES).for_each(visit)
    } else {
        lanes_of(lanes).for_each(visit)
    }
}

/// Accesses are aligned, so those of two lanes overlap wholly or not at all, and the higher lane wins.
#[inline(never)]
#[target_feature(enable = "avx2,fma")]
fn scatter<A: Word, W: Word, const SIZE: u32, const ONE: bool>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Option<()> {
    let count = if ONE { 1 } else { at.op().src.len() - 1 };
    let mut offsets = [_mm256_setzero_si256(); 4];
    let plan =
        plan::<A, (*mut W, Flag<ONE>), SIZE>(machine, at, file, lanes, count, true, &mut offsets)?;
    for index in 0..count {
        let src: Slot = if ONE {
            at.src[1]
        } else {
            at.op().src[1 + index].into()
        };
        let skip = index * SIZE as usize;
        settle::<W>(file, src);
        // SAFETY: it is used only for what the plan has checked.
        let write = |start: *mut u8, offset: usize, value: W| unsafe {
            write_host(start.add(offset + skip), SIZE, value.get())
        };
        match plan {
            Plan::Same(start) => write(start, 0, file.row(src, lanes.ilog2() as usize)),
            Plan::Strided(start, stride) => each_lane(lanes, |lane| {
                write(start, lane * stride, file.row(src, lane))
            }),
            Plan::Apart(start) if lanes == ALL_LANES && chunks_step_by(&offsets, SIZE) => {
                for chunk in 0..LANES / CHUNK {
                    let values: [W; CHUNK] = file.row(src, chunk);
                    let first = offset_of(&offsets, chunk * CHUNK);
                    (0..CHUNK)
                        .for_each(|lane| write(start, first + lane * SIZE as usize, values[lane]));
                }
            }
            Plan::Apart(start) => each_lane(lanes, |lane| {
                write(start, offset_of(&offsets, lane), file.row(src, lane))
            }),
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
                        unsafe {
                            old.write(blend::<u32>(old.read_volatile(), words, lanes, chunk))
                        };
                    }
                }
            }
        }
    }
    Some(())
}

//! The commonest atomics.

use std::arch::x86_64::*;

use super::plan::{Plan, offset_of, plan};
use super::rows::{put, settle};
use crate::interp::machine::{Cursor, Handler, Machine, Next};
use crate::interp::memory::{read_host, resolve, write_host};
use crate::interp::portable;
use crate::interp::registers::{File, Word, by_width};
use crate::ir::{Memory, Op};
use crate::ops::atomic::Update;
use crate::types::{LANES, Space, Type, lanes_of};

pub(super) fn handler(op: &Op, memory: &Memory, update: Update) -> Option<Handler> {
    by_width!(op.src[0].class, A => match (update, memory.ty) {
        (Update::Add, Type::U32 | Type::S32) => Some(atomic_add::<A, false>),
        (Update::Add, Type::F32) => Some(atomic_add::<A, true>),
        _ => None,
    })
}

/// The addition of 32-bit integers or floats, lane by lane from the lowest up.
#[target_feature(enable = "avx2,fma")]
fn atomic_add<A: Word, const FLOAT: bool>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Next {
    let mut offsets = [_mm256_setzero_si256(); 4];
    let (start, stride) = match plan::<A, (), 4>(machine, at, file, lanes, 1, true, &mut offsets) {
        Some(Plan::Same(start) | Plan::Apart(start)) => (start, 0),
        Some(Plan::Strided(start, stride)) => (start, stride),
        Some(Plan::Local(_)) | None => return portable::access(machine, at, file, lanes),
    };
    let address = A::of(
        file.get(at.op().src[0], lanes.trailing_zeros() as usize)
            .wrapping_add(at.offset),
    );
    let global = resolve(at.space, address.get()).0 == Space::Global;
    let (mut olds, mut changed) = ([0; LANES], false);
    settle::<u32>(file, at.src[1]);
    for lane in lanes_of(lanes) {
        let (ty, operand) = (
            if FLOAT { Type::F32 } else { Type::U32 },
            file.row::<u32>(at.src[1], lane),
        );
        // SAFETY: the plan has checked this place. It leaves the offsets at 0 unless it needs them.
        let (old, new) = unsafe {
            let place = start.add(lane * stride + offset_of(&offsets, lane));
            let old = read_host(place, 4);
            let new = Update::Add.apply(ty, global, old, operand.into(), 0);
            write_host(place, 4, new);
            (old, new)
        };
        olds[lane] = old as u32;
        changed |= old != new;
    }
    machine.turn.note_atomic(changed);
    if !at.op().dst.is_empty() {
        put!(u32, file, at.dst, lanes, &olds);
    }
    at.proceed(machine, file, lanes)
}

//! Moves, logic, shifts and bit fields.

use super::{Args, Form, Mods};
use crate::types::lanes_of;

const NOT_FOUND: u64 = u32::MAX as u64;

#[inline(always)]
fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

#[inline(always)]
pub(super) fn mov(_: Form, [a, ..]: Args) -> u64 {
    a
}

#[inline(always)]
pub(super) fn pack(form: Form, [a, b, c, d]: Args) -> u64 {
    let part = |value, index| {
        form.from
            .truncate(value)
            .unbounded_shl(index * form.from.bits())
    };
    part(a, 0) | part(b, 1) | part(c, 2) | part(d, 3)
}

/// The element that starts at bit `start`.
#[inline(always)]
pub(super) fn unpack(form: Form, [a, start, ..]: Args) -> u64 {
    form.ty.extend(a >> (start & 63))
}

#[inline(always)]
pub(super) fn and(_: Form, [a, b, ..]: Args) -> u64 {
    a & b
}

#[inline(always)]
pub(super) fn or(_: Form, [a, b, ..]: Args) -> u64 {
    a | b
}

#[inline(always)]
pub(super) fn xor(_: Form, [a, b, ..]: Args) -> u64 {
    a ^ b
}

#[inline(always)]
pub(super) fn not(_: Form, [a, ..]: Args) -> u64 {
    !a
}

#[inline(always)]
pub(super) fn cnot(form: Form, [a, ..]: Args) -> u64 {
    u64::from(form.ty.truncate(a) == 0)
}

#[inline(always)]
pub(super) fn lop3(_: Form, [a, b, c, table]: Args) -> u64 {
    let choose = |by: u32, zero: u32, one: u32| (by & one) | (!by & zero);
    let entry = |index: u32| ((table as u32 >> index) & 1).wrapping_neg();
    let pair = |index| choose(c as u32, entry(index), entry(index + 1));
    choose(
        a as u32,
        choose(b as u32, pair(0), pair(2)),
        choose(b as u32, pair(4), pair(6)),
    )
    .into()
}

#[inline(always)]
pub(super) fn shl(form: Form, [a, count, ..]: Args) -> u64 {
    match form.ty.bits() {
        64 => a.unbounded_shl(count as u32),
        _ => (a as u32).unbounded_shl(count as u32).into(),
    }
}

#[inline(always)]
pub(super) fn shr(form: Form, [a, count, ..]: Args) -> u64 {
    let (a, count) = (form.ty.extend(a), count as u32);
    match (form.ty.bits(), form.ty.is_signed()) {
        (64, false) => a.unbounded_shr(count),
        (64, true) => (a as i64 >> count.min(63)) as u64,
        (_, false) => (a as u32).unbounded_shr(count).into(),
        (_, true) => (a as i32 >> count.min(31)) as u64,
    }
}

/// A bit count under `.clamp` or `.wrap`.
#[inline(always)]
fn limited(form: Form, count: u64) -> u32 {
    if form.has(Mods::CLAMP) {
        (count as u32).min(32)
    } else {
        count as u32 & 31
    }
}

#[inline(always)]
pub(super) fn shf(form: Form, [low, high, count, _]: Args) -> u64 {
    let count = limited(form, count);
    let right = if form.has(Mods::LEFT) {
        32 - count
    } else {
        count
    };
    ((low as u32).unbounded_shr(right) | (high as u32).unbounded_shl(32 - right)).into()
}

#[inline(always)]
pub(super) fn popc(form: Form, [a, ..]: Args) -> u64 {
    form.ty.truncate(a).count_ones().into()
}

#[inline(always)]
pub(super) fn clz(form: Form, [a, ..]: Args) -> u64 {
    (form.ty.truncate(a).leading_zeros() - (64 - form.ty.bits())).into()
}

pub(super) fn bfind(form: Form, [a, ..]: Args) -> u64 {
    let value = form.ty.integer(a);
    match (if value < 0 { !value } else { value }).checked_ilog2() {
        None => NOT_FOUND,
        Some(bit) if form.has(Mods::SHIFTAMT) => (form.ty.bits() - 1 - bit).into(),
        Some(bit) => bit.into(),
    }
}

pub(super) fn fns(_: Form, [mask, base, offset, _]: Args) -> u64 {
    let (mask, base, offset) = (mask as u32, base as u32, offset as i32);
    if base > 31 {
        return NOT_FOUND;
    }
    let skipped = (offset.unsigned_abs() as usize).saturating_sub(1);
    let found = match offset {
        0 => lanes_of(mask & (1 << base)).next(),
        1.. => lanes_of(mask >> base << base).nth(skipped),
        _ => lanes_of((mask << (31 - base)).reverse_bits())
            .nth(skipped)
            .map(|back| base as usize - back),
    };
    found.map_or(NOT_FOUND, |bit| bit as u64)
}

#[inline(always)]
pub(super) fn brev(form: Form, [a, ..]: Args) -> u64 {
    a.reverse_bits() >> (64 - form.ty.bits())
}

/// The `length` low bits of `value`, extended by their sign if `signed`.
#[inline(always)]
fn field(value: u64, length: u32, signed: bool) -> u64 {
    let spare = 64 - length.min(64);
    let top = value.unbounded_shl(spare);
    if signed {
        (top as i64).unbounded_shr(spare) as u64
    } else {
        top.unbounded_shr(spare)
    }
}

#[inline(always)]
pub(super) fn bfe(form: Form, [a, start, length, _]: Args) -> u64 {
    let shifted = form.ty.extend(shr(form, [a, start & 0xFF, 0, 0]));
    field(shifted, length as u32 & 0xFF, form.ty.is_signed())
}

#[inline(always)]
pub(super) fn bfi(_: Form, [a, b, start, length]: Args) -> u64 {
    let start = start as u32 & 0xFF;
    let mask = low_bits(length as u32 & 0xFF).unbounded_shl(start);
    (b & !mask) | (a.unbounded_shl(start) & mask)
}

pub(super) fn szext(form: Form, [a, length, ..]: Args) -> u64 {
    field(a, limited(form, length), form.ty.is_signed())
}

pub(super) fn bmsk(form: Form, [start, length, ..]: Args) -> u64 {
    low_bits(limited(form, length)) << limited(form, start)
}

#[inline(always)]
pub(super) fn prmt(form: Form, [a, b, control, _]: Args) -> u64 {
    let (control, mut result) = (control as u32, 0);
    let mode = control & 3;
    for i in 0..4 {
        let selector = match form.mods {
            Mods::F4E => mode + i,
            Mods::B4E => mode.wrapping_sub(i) & 7,
            Mods::RC8 => mode,
            Mods::ECL => mode.max(i),
            Mods::ECR => mode.min(i),
            Mods::RC16 => (mode & 1) * 2 + (i & 1),
            _ => control >> (4 * i),
        };
        let word = if selector & 4 == 0 {
            a as u32
        } else {
            b as u32
        };
        let top = (word >> (8 * (selector & 3)) << 24) as i32;
        let byte = if selector & 8 == 0 { top } else { top >> 31 } as u32 >> 24;
        result |= byte << (8 * i);
    }
    result.into()
}

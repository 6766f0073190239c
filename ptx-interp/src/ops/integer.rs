//! Integer arithmetic.

use super::{Args, Form, Mods};
use crate::types::Type;

#[inline(always)]
pub(super) fn saturate(ty: Type, value: i128) -> u64 {
    let (least, greatest) = ty.range();
    value.clamp(least, greatest) as u64
}

/// The low bits of a whole number whose magnitude is below 2^51. Unlike a cast, this vectorises.
#[inline(always)]
pub(super) fn whole_bits(value: f64) -> u64 {
    const SHIFTER: f64 = (3u64 << 51) as f64;
    (value + SHIFTER).to_bits().wrapping_sub(SHIFTER.to_bits())
}

#[inline(always)]
pub(super) fn less(ty: Type, a: u64, b: u64) -> bool {
    if ty.is_signed() {
        (ty.extend(a) as i64) < ty.extend(b) as i64
    } else {
        ty.extend(a) < ty.extend(b)
    }
}

/// `a + b + c`, where `c` is a carry or the third operand of `vadd`. The second result is the carry.
#[inline(always)]
pub(super) fn add(form: Form, [a, b, c, _]: Args) -> u64 {
    let ty = form.ty;
    if form.has(Mods::SECOND) {
        ((u128::from(ty.truncate(a)) + u128::from(ty.truncate(b)) + u128::from(c)) >> ty.bits())
            as u64
    } else if form.has(Mods::SAT) {
        saturate(ty, ty.integer(a) + ty.integer(b))
    } else {
        a.wrapping_add(b).wrapping_add(c)
    }
}

#[inline(always)]
pub(super) fn sub(form: Form, [a, b, ..]: Args) -> u64 {
    if form.has(Mods::SAT) {
        saturate(form.ty, form.ty.integer(a) - form.ty.integer(b))
    } else {
        subc(form, [a, b, 0, 0])
    }
}

/// The second result is the borrow.
#[inline(always)]
pub(super) fn subc(form: Form, [a, b, borrow, _]: Args) -> u64 {
    let ty = form.ty;
    if form.has(Mods::SECOND) {
        u64::from(u128::from(ty.truncate(a)) < u128::from(ty.truncate(b)) + u128::from(borrow))
    } else {
        a.wrapping_sub(b).wrapping_sub(borrow)
    }
}

#[inline(always)]
pub(super) fn vsub(_: Form, [a, b, c, _]: Args) -> u64 {
    a.wrapping_sub(b).wrapping_add(c)
}

#[inline(always)]
pub(super) fn mul(form: Form, [a, b, ..]: Args) -> u64 {
    let ty = form.ty;
    let product = ty.extend(a).wrapping_mul(ty.extend(b));
    match (form.has(Mods::HI), ty.bits()) {
        (false, _) => product,
        (true, 64) => (ty.integer(a).wrapping_mul(ty.integer(b)) >> 64) as u64,
        (true, bits) => product >> bits,
    }
}

#[inline(always)]
pub(super) fn mad(form: Form, [a, b, c, carry]: Args) -> u64 {
    add(form, [mul(form, [a, b, 0, 0]), c, carry, 0])
}

pub(super) fn mad24(form: Form, [a, b, c, _]: Args) -> u64 {
    let low24 = |raw: u64| (form.ty.extend(raw << 8) as i64) >> 8;
    let shift = if form.has(Mods::HI) { 16 } else { 0 };
    add(form, [((low24(a) * low24(b)) >> shift) as u64, c, 0, 0])
}

pub(super) fn sad(form: Form, [a, b, c, _]: Args) -> u64 {
    c.wrapping_add(form.ty.integer(a).abs_diff(form.ty.integer(b)) as u64)
}

/// Dividing by zero gives all ones.
#[inline(always)]
pub(super) fn div(form: Form, [a, b, ..]: Args) -> u64 {
    let ty = form.ty;
    let (a, b) = (ty.extend(a), ty.extend(b));
    // A quotient of 32-bit integers is never so near a whole number that a double rounds it to one.
    let quotient = match ty {
        Type::U64 => a.checked_div(b).unwrap_or(0),
        Type::S64 if b == 0 => 0,
        Type::S64 => (a as i64).wrapping_div(b as i64) as u64,
        Type::U32 => whole_bits((f64::from(a as u32) / f64::from(b as u32)).trunc()),
        _ => whole_bits((f64::from(a as i32) / f64::from(b as i32)).trunc()),
    };
    if b == 0 { u64::MAX } else { quotient }
}

/// The remainder of dividing by zero is all ones.
#[inline(always)]
pub(super) fn rem(form: Form, args @ [a, b, ..]: Args) -> u64 {
    let remainder = a.wrapping_sub(div(form, args).wrapping_mul(b));
    if form.ty.truncate(b) == 0 {
        u64::MAX
    } else {
        remainder
    }
}

#[inline(always)]
pub(super) fn abs(form: Form, [a, ..]: Args) -> u64 {
    if less(form.ty, a, 0) {
        a.wrapping_neg()
    } else {
        a
    }
}

#[inline(always)]
pub(super) fn neg(_: Form, [a, ..]: Args) -> u64 {
    a.wrapping_neg()
}

#[inline(always)]
fn rectify(form: Form, value: u64) -> u64 {
    if form.has(Mods::RELU) && less(form.ty, value, 0) {
        0
    } else {
        value
    }
}

#[inline(always)]
pub(super) fn min(form: Form, [a, b, ..]: Args) -> u64 {
    rectify(form, if less(form.ty, a, b) { a } else { b })
}

#[inline(always)]
pub(super) fn max(form: Form, [a, b, ..]: Args) -> u64 {
    rectify(form, if less(form.ty, a, b) { b } else { a })
}

/// Element `index` of a word of `bits`-bit elements that have the sign of `ty`.
#[inline(always)]
fn element(ty: Type, word: u64, bits: u32, index: u32) -> i64 {
    (ty.extend(word >> (bits * index) << (32 - bits)) as i64) >> (32 - bits)
}

#[inline(always)]
pub(super) fn dp4a(form: Form, [a, b, c, _]: Args) -> u64 {
    let mut sum = c as u32;
    for i in 0..4 {
        sum = sum.wrapping_add((element(form.ty, a, 8, i) * element(form.from, b, 8, i)) as u32);
    }
    sum.into()
}

pub(super) fn dp2a(form: Form, [a, b, c, _]: Args) -> u64 {
    let first = if form.has(Mods::HI) { 2 } else { 0 };
    let products = (0..2).map(|i| element(form.ty, a, 16, i) * element(form.from, b, 8, first + i));
    c.wrapping_add(products.sum::<i64>() as u64)
}

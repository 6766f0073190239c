//! Comparison and selection.

use super::{Args, Form, Mods, float, integer, mods};
use crate::types::Type;

#[inline(always)]
fn holds(form: Form, ty: Type, a: u64, b: u64) -> bool {
    let (less, equal, greater) = if ty.is_float() {
        let (a, b) = (float::value(form, ty, a), float::value(form, ty, b));
        (a < b, a == b, a > b)
    } else {
        let ty = if form.has(mods!(LO LS HI HS)) {
            Type::unsigned(ty.bits())
        } else {
            ty
        };
        (
            integer::less(ty, a, b),
            ty.truncate(a) == ty.truncate(b),
            integer::less(ty, b, a),
        )
    };
    let on_less = form.has(mods!(NE LT LE LO LS NEU LTU LEU NUM));
    let on_equal = form.has(mods!(EQ LE GE LS HS EQU LEU GEU NUM));
    let on_greater = form.has(mods!(NE GT GE HI HS NEU GTU GEU NUM));
    if form.has(mods!(EQU NEU LTU LEU GTU GEU NAN)) {
        !((less & !on_less) | (equal & !on_equal) | (greater & !on_greater))
    } else {
        (less & on_less) | (equal & on_equal) | (greater & on_greater)
    }
}

#[inline(always)]
fn combine(form: Form, outcome: bool, other: u64) -> bool {
    let other = other & 1 != 0;
    match form.mods.intersection(Mods::COMBINE) {
        Mods::AND => outcome & other,
        Mods::OR => outcome | other,
        Mods::XOR => outcome ^ other,
        _ => outcome,
    }
}

/// The second result combines the opposite outcome.
#[inline(always)]
pub(super) fn setp(form: Form, [a, b, c, _]: Args) -> u64 {
    combine(
        form,
        holds(form, form.from, a, b) != form.has(Mods::SECOND),
        c,
    )
    .into()
}

/// The second result compares the upper halves.
pub(super) fn setp_pair(form: Form, [a, b, c, _]: Args) -> u64 {
    let shift = if form.has(Mods::SECOND) { 16 } else { 0 };
    combine(form, holds(form, Type::F16, a >> shift, b >> shift), c).into()
}

#[inline(always)]
fn truth(ty: Type) -> u64 {
    if ty.is_float() {
        float::landmarks(ty).1
    } else {
        u64::MAX
    }
}

#[inline(always)]
pub(super) fn set(form: Form, args: Args) -> u64 {
    setp(form, args) * truth(form.ty)
}

pub(super) fn set_pair(form: Form, args: Args) -> u64 {
    (setp_pair(form, args) | setp_pair(form.with(Mods::SECOND), args) << 16)
        * (truth(form.ty) & 0xFFFF)
}

#[inline(always)]
pub(super) fn selp(_: Form, [a, b, c, _]: Args) -> u64 {
    if c & 1 != 0 { a } else { b }
}

pub(super) fn slct(form: Form, [a, b, c, _]: Args) -> u64 {
    if holds(form.with(Mods::GE), form.from, c, 0) {
        a
    } else {
        b
    }
}

/// PTX counts zero as a normal number.
#[inline(always)]
pub(super) fn testp(form: Form, [a, ..]: Args) -> u64 {
    let (least_normal, _, infinity) = float::landmarks(form.ty);
    let size = float::magnitude(form.ty, a);
    let subnormal = size != 0 && size < least_normal;
    u64::from(match form.mods {
        Mods::FINITE => size < infinity,
        Mods::INFINITE => size == infinity,
        Mods::NUMBER => size <= infinity,
        Mods::NOTANUMBER => size > infinity,
        Mods::NORMAL => size < infinity && !subnormal,
        _ => subnormal,
    })
}

//! Conversion between types. An integer result is extended to 64 bits, for a wider register.

use super::{Args, Form, Mods, float, integer, mods, rounding};
use crate::types::Type;

#[inline(always)]
pub(super) fn cvt(form: Form, [a, ..]: Args) -> u64 {
    let Form { ty, from, .. } = form;
    match (ty.is_float(), from.is_float()) {
        (false, false) if form.has(Mods::SAT) => integer::saturate(ty, from.integer(a)),
        (false, false) => ty.extend(from.extend(a)),
        (true, false) => float::finish(form, from_integer(form, a), [0; 3]),
        (false, true) => to_integer(form, source(form, a)),
        (true, true) => between_floats(form, a),
    }
}

pub(super) fn cvt_pair(form: Form, [upper, lower, ..]: Args) -> u64 {
    let form = Form {
        ty: Type::F16,
        ..form
    };
    between_floats(form, upper) << 16 | between_floats(form, lower)
}

/// In a conversion, `.ftz` applies to single precision only.
#[inline(always)]
fn for_type(form: Form, ty: Type) -> Form {
    if ty == Type::F32 {
        form
    } else {
        Form {
            mods: form.mods.difference(Mods::FTZ),
            ..form
        }
    }
}

/// The operand, rounded to a whole number if the form asks for that.
#[inline(always)]
fn source(form: Form, bits: u64) -> f64 {
    let value = float::value(for_type(form, form.from), form.from, bits);
    match form.mods.intersection(Mods::INTEGRAL) {
        Mods::RNI => value.round_ties_even(),
        Mods::RZI => value.trunc(),
        Mods::RMI => value.floor(),
        Mods::RPI => value.ceil(),
        _ => value,
    }
}

#[inline(always)]
fn from_integer(form: Form, bits: u64) -> u64 {
    let value = form.from.extend(bits);
    match (form.ty, form.from.is_signed()) {
        _ if form.has(Mods::DIRECTED) => rounding::from_integer(form, form.from.integer(bits)),
        (Type::F32, true) => (value as i64 as f32).to_bits().into(),
        (Type::F32, false) => (value as f32).to_bits().into(),
        (Type::F64, true) => (value as i64 as f64).to_bits(),
        (Type::F64, false) => (value as f64).to_bits(),
        _ => rounding::from_integer(form, form.from.integer(bits)),
    }
}

#[inline(always)]
fn to_integer(form: Form, value: f64) -> u64 {
    let ty = form.ty;
    let (least, greatest) = ty.range();
    let number = match ty {
        Type::S64 => value as i64 as u64,
        Type::U64 => value as u64,
        _ => integer::whole_bits(value.trunc().clamp(least as f64, greatest as f64)),
    };
    let nan = if form.from == Type::F64 || ty.bits() == 64 {
        ty.extend(1 << (ty.bits() - 1))
    } else {
        0
    };
    if value.is_nan() { nan } else { number }
}

#[inline(always)]
fn between_floats(form: Form, bits: u64) -> u64 {
    let Form { ty, from, .. } = form;
    let value = source(form, bits);
    let result = match ty {
        Type::F64 => value.to_bits(),
        Type::F32 => {
            let rounded = |value| rounding::to_single(form, value, 0.0).to_bits().into();
            float::flush_tiny(form, rounded(value), || rounded(2.0 * value))
        }
        _ => rounding::to_half(form, value),
    };
    // A NaN keeps its sign and the top of its payload on the way to or from 64 bits.
    let nan = match from {
        Type::F64 => bits,
        Type::F32 => (bits >> 31) << 63 | 0x7FF << 52 | (bits & 0x7F_FFFF) << 29,
        _ => (bits >> 15) << 63 | 0x7FF << 52 | (bits & 0x3FF) << 42,
    };
    if value.is_nan() && from == Type::F64 && !form.has(mods!(SAT RELU)) {
        match ty {
            Type::F32 => return (nan >> 63) << 31 | 0x7FC0_0000 | (nan >> 29 & 0x7F_FFFF),
            Type::F16 => return (nan >> 63) << 15 | 0x7E00 | (nan >> 42 & 0x3FF),
            _ => {}
        }
    }
    float::finish(for_type(form, ty), result, [nan, 0, 0])
}

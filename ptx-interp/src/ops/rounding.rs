//! Rounding in directions and formats that the host's own arithmetic lacks.

use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::{Form, Mods};
use crate::types::Type;

/// An operation whose exact result is rounded once.
#[derive(Clone, Copy)]
pub(super) enum Exact {
    Add,
    Sub,
    Mul,
    Fma,
    Div,
    Sqrt,
}

/// Does an [`Exact`] operation in the type of its operands, rounding to nearest.
macro_rules! nearest {
    ($operation:expr, $a:expr, $b:expr, $c:expr) => {
        match $operation {
            Exact::Add => $a + $b,
            Exact::Sub => $a - $b,
            Exact::Mul => $a * $b,
            Exact::Fma => $a.mul_add($b, $c),
            Exact::Div => $a / $b,
            Exact::Sqrt => $a.sqrt(),
        }
    };
}

fn direction(form: Form) -> Round {
    match form.mods & Mods::DIRECTED {
        Mods::RZ => Round::TowardZero,
        Mods::RM => Round::TowardNegative,
        Mods::RP => Round::TowardPositive,
        _ => Round::NearestTiesToEven,
    }
}

/// How many steps away from zero to move a number that was rounded to nearest, given its sign and
/// the sign of what the exact result has more.
#[inline(always)]
fn correction(form: Form, negative: bool, excess: f64) -> i32 {
    let outward = if negative { -excess } else { excess };
    let away = if negative {
        form.has(Mods::RM)
    } else {
        form.has(Mods::RP)
    };
    if away {
        i32::from(outward > 0.0)
    } else {
        -i32::from(outward < 0.0)
    }
}

/// Rounds `value + error`, where `error` is too small to change `value`.
#[inline(always)]
pub(super) fn to_single(form: Form, value: f64, error: f64) -> f32 {
    let near = value as f32;
    if !form.has(Mods::DIRECTED) {
        return near;
    }
    let lost = value - f64::from(near);
    let steps = correction(
        form,
        near.is_sign_negative(),
        if lost == 0.0 { error } else { lost },
    );
    f32::from_bits(near.to_bits().wrapping_add_signed(steps))
}

#[inline(always)]
pub(super) fn single(form: Form, operation: Exact, a: f32, b: f32, c: f32) -> f32 {
    if !form.has(Mods::DIRECTED) {
        return nearest!(operation, a, b, c);
    }
    let (a, b, c) = (f64::from(a), f64::from(b), f64::from(c));
    let (x, y) = match operation {
        Exact::Add => (a, b),
        Exact::Sub => (a, -b),
        Exact::Fma => (a * b, c),
        // In double precision these are exact, or else too far from any single to round to one.
        _ => return to_single(form, nearest!(operation, a, b, c), 0.0),
    };
    // Rounding down is the one direction in which `x - x` is -0.
    let sum = if form.has(Mods::RM) { -(-x - y) } else { x + y };
    // Knuth's two-sum.
    let part = sum - x;
    to_single(form, sum, (x - (sum - part)) + (y - part))
}

#[inline(always)]
pub(super) fn double(form: Form, operation: Exact, a: f64, b: f64, c: f64) -> f64 {
    if form.has(Mods::DIRECTED) {
        directed_double(form, operation, a, b, c)
    } else {
        nearest!(operation, a, b, c)
    }
}

fn soft(value: f64) -> Double {
    Double::from_bits(value.to_bits().into())
}

fn directed_double(form: Form, operation: Exact, a: f64, b: f64, c: f64) -> f64 {
    let round = direction(form);
    let result = match operation {
        Exact::Add => soft(a).add_r(soft(b), round),
        Exact::Sub => soft(a).sub_r(soft(b), round),
        Exact::Mul => soft(a).mul_r(soft(b), round),
        Exact::Fma => soft(a).mul_add_r(soft(b), soft(c), round),
        Exact::Div => soft(a).div_r(soft(b), round),
        Exact::Sqrt => {
            let root = a.sqrt();
            // Scaling keeps the residual of a tiny number from underflowing.
            let scale = if a < 1.0 { (1u128 << 100) as f64 } else { 1.0 };
            let residual = (root * scale).mul_add(-root * scale, a * scale * scale);
            return f64::from_bits(
                root.to_bits()
                    .wrapping_add_signed(correction(form, false, residual).into()),
            );
        }
    };
    f64::from_bits(result.value.to_bits() as u64)
}

pub(super) fn from_half(bits: u64) -> f64 {
    let value: Double = Half::from_bits((bits & 0xFFFF).into())
        .convert(&mut false)
        .value;
    f64::from_bits(value.to_bits() as u64)
}

pub(super) fn to_half(form: Form, value: f64) -> u64 {
    let value: Half = soft(value).convert_r(direction(form), &mut false).value;
    value.to_bits() as u64
}

/// The bits of an integer in the floating-point type `form.ty`.
pub(super) fn from_integer(form: Form, value: i128) -> u64 {
    let round = direction(form);
    (match form.ty {
        Type::F16 => Half::from_i128_r(value, round).value.to_bits(),
        Type::F32 => Single::from_i128_r(value, round).value.to_bits(),
        _ => Double::from_i128_r(value, round).value.to_bits(),
    }) as u64
}

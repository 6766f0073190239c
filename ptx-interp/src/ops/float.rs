//! Floating-point arithmetic.
//!
//! A NaN result of 16 or 32 bits is the canonical one, with all bits but the sign set. One of 64 bits
//! keeps the payload of an operand, as on NVIDIA's hardware.

use super::rounding::{self, Exact};
use super::{Args, Form, Mods};
use crate::types::Type;

const QUIET_DOUBLE: u64 = 1 << 51;
const DEFAULT_DOUBLE_NAN: u64 = 0xFFF8 << 48;

#[inline(always)]
pub(super) fn sign_bit(ty: Type) -> u64 {
    1 << (ty.bits() - 1)
}

#[inline(always)]
pub(super) fn magnitude(ty: Type, bits: u64) -> u64 {
    bits & (sign_bit(ty) - 1)
}

/// The bits of the least normal number, of 1 and of infinity.
#[inline(always)]
pub(super) fn landmarks(ty: Type) -> (u64, u64, u64) {
    match ty {
        Type::F64 => (1 << 52, 0x3FF << 52, 0x7FF << 52),
        Type::F32 => (1 << 23, 0x7F << 23, 0xFF << 23),
        _ => (1 << 10, 0xF << 10, 0x1F << 10),
    }
}

#[inline(always)]
pub(super) fn is_nan(ty: Type, bits: u64) -> bool {
    match ty {
        Type::F64 => f64::from_bits(bits).is_nan(),
        Type::F32 => f32::from_bits(bits as u32).is_nan(),
        _ => magnitude(ty, bits) > landmarks(ty).2,
    }
}

/// Under `.ftz`, a subnormal number becomes the zero of its sign.
#[inline(always)]
pub(super) fn flush(form: Form, ty: Type, bits: u64) -> u64 {
    let flushed = form.has(Mods::FTZ) && bits & landmarks(ty).2 == 0;
    if flushed { bits & sign_bit(ty) } else { bits }
}

/// Under `.ftz`, the hardware rounds as if the exponent had no lower bound and then flushes, so
/// a result can vanish that IEEE 754 rounds up to the least normal number. `doubled` gives twice
/// the exact result, rounded, which has all its digits at that size.
#[inline(always)]
pub(super) fn flush_tiny(form: Form, bits: u64, doubled: impl FnOnce() -> u64) -> u64 {
    let ty = form.ty;
    let tiny = form.has(Mods::FTZ) && magnitude(ty, doubled()) < 2 * landmarks(ty).0;
    if tiny { bits & sign_bit(ty) } else { bits }
}

/// The value of an operand, which a double always holds exactly.
#[inline(always)]
pub(super) fn value(form: Form, ty: Type, bits: u64) -> f64 {
    match ty {
        Type::F64 => f64::from_bits(flush(form, ty, bits)),
        Type::F32 => single(form, bits).into(),
        _ => rounding::from_half(flush(form, ty, bits)),
    }
}

#[inline(always)]
fn single(form: Form, bits: u64) -> f32 {
    f32::from_bits(flush(form, Type::F32, bits) as u32)
}

/// Applies `.ftz`, `.sat` and `.relu` to a result, and settles which NaN it is. `operands` are in the
/// order in which a 64-bit NaN is taken from them.
#[inline(always)]
pub(super) fn finish(form: Form, bits: u64, operands: [u64; 3]) -> u64 {
    let ty = form.ty;
    let negative = bits & sign_bit(ty) != 0;
    let number = match flush(form, ty, bits) {
        _ if negative && form.has(Mods::SAT.union(Mods::RELU)) => 0,
        bits if form.has(Mods::SAT) => ty.truncate(bits).min(landmarks(ty).1),
        bits => bits,
    };
    if form.has(Mods::ANY_NAN) || !is_nan(ty, bits) {
        number
    } else if form.has(Mods::SAT) {
        0
    } else if ty == Type::F64 {
        operands
            .into_iter()
            .find(|&bits| is_nan(ty, bits))
            .map_or(DEFAULT_DOUBLE_NAN, |nan| nan | QUIET_DOUBLE)
    } else {
        sign_bit(ty) - 1
    }
}

/// Applies `scalar` to both halves of an `.f16x2`, or once for any other type.
#[inline(always)]
fn packed(form: Form, args: Args, scalar: impl Fn(Form, Args) -> u64) -> u64 {
    if form.ty != Type::F16x2 {
        return scalar(form, args);
    }
    let form = Form::of(Type::F16).with(form.mods);
    [0, 16].into_iter().fold(0, |word, shift| {
        word | (scalar(form, args.map(|arg| arg >> shift)) & 0xFFFF) << shift
    })
}

#[inline(always)]
fn arithmetic(form: Form, operation: Exact, args @ [a, b, c, _]: Args) -> u64 {
    match form.ty {
        Type::F32 => {
            let (a, b, c) = (single(form, a), single(form, b), single(form, c));
            let scaled =
                |by: f32| u64::from(rounding::single(form, operation, a * by, b, c * by).to_bits());
            let result = match operation {
                Exact::Mul | Exact::Fma | Exact::Div if !form.has(Mods::APPROX) => flush_tiny(
                    form,
                    scaled(1.0),
                    #[inline(always)]
                    || scaled(2.0),
                ),
                _ => scaled(1.0),
            };
            finish(form, result, [0; 3])
        }
        Type::F64 => finish(form, in_double(form, operation, args).to_bits(), [a, b, c]),
        _ => half_arithmetic(form, operation, args),
    }
}

#[inline(always)]
fn in_double(form: Form, operation: Exact, [a, b, c, _]: Args) -> f64 {
    rounding::double(
        form,
        operation,
        value(form, form.ty, a),
        value(form, form.ty, b),
        value(form, form.ty, c),
    )
}

/// A double is so much wider than a half that rounding twice does no harm.
fn half_arithmetic(form: Form, operation: Exact, args: Args) -> u64 {
    packed(form, args, |form, args| {
        let exact = in_double(form, operation, args);
        let scaled = |by: f64| rounding::to_half(form, exact * by);
        finish(form, flush_tiny(form, scaled(1.0), || scaled(2.0)), [0; 3])
    })
}

#[inline(always)]
pub(super) fn add(form: Form, args: Args) -> u64 {
    arithmetic(form, Exact::Add, args)
}

#[inline(always)]
pub(super) fn sub(form: Form, args: Args) -> u64 {
    arithmetic(form, Exact::Sub, args)
}

#[inline(always)]
pub(super) fn mul(form: Form, args: Args) -> u64 {
    arithmetic(form, Exact::Mul, args)
}

#[inline(always)]
pub(super) fn fma(form: Form, args: Args) -> u64 {
    arithmetic(form, Exact::Fma, args)
}

#[inline(always)]
pub(super) fn div(form: Form, [a, b, ..]: Args) -> u64 {
    // `.approx` multiplies by a reciprocal, which is flushed to zero for a divisor above 2^126.
    let huge = form.has(Mods::APPROX) && single(form, b).abs() > (1u128 << 126) as f32;
    let b = if huge {
        (b & sign_bit(Type::F32)) | landmarks(Type::F32).2
    } else {
        b
    };
    arithmetic(form, Exact::Div, [a, b, 0, 0])
}

#[inline(always)]
pub(super) fn rcp(form: Form, [a, ..]: Args) -> u64 {
    arithmetic(form, Exact::Div, [landmarks(form.ty).1, a, 0, 0])
}

#[inline(always)]
pub(super) fn sqrt(form: Form, args: Args) -> u64 {
    arithmetic(form, Exact::Sqrt, args)
}

#[inline(always)]
pub(super) fn rsqrt(form: Form, args: Args) -> u64 {
    rcp(form, [sqrt(form, args), 0, 0, 0])
}

#[inline(always)]
fn approximate(form: Form, args: Args, function: impl Fn(f32) -> f32) -> u64 {
    if form.ty == Type::F32 {
        return finish(
            form,
            function(single(form, args[0])).to_bits().into(),
            [0; 3],
        );
    }
    packed(form, args, |form, [a, ..]| {
        finish(
            form,
            rounding::to_half(form, function(value(form, form.ty, a) as f32).into()),
            [0; 3],
        )
    })
}

pub(super) fn sin(form: Form, args: Args) -> u64 {
    approximate(form, args, libm::sinf)
}

pub(super) fn cos(form: Form, args: Args) -> u64 {
    approximate(form, args, libm::cosf)
}

pub(super) fn lg2(form: Form, args: Args) -> u64 {
    approximate(form, args, libm::log2f)
}

#[inline(always)]
pub(super) fn ex2(form: Form, args: Args) -> u64 {
    approximate(form, args, exp2)
}

/// 2^x to within one unit in the last place, without branches: every `expf` of CUDA comes here.
#[inline(always)]
fn exp2(x: f32) -> f32 {
    const SHIFTER: f32 = (3 << 22) as f32;
    // The Taylor series of 2^f, which converges fast for |f| <= 1/2.
    const SERIES: [f32; 7] = [
        1.540_353e-4,
        1.333_355_8e-3,
        9.618_129e-3,
        5.550_411e-2,
        0.240_226_5,
        std::f32::consts::LN_2,
        1.0,
    ];
    let x = x.clamp(-160.0, 160.0);
    let shifted = x + SHIFTER;
    let fraction = x - (shifted - SHIFTER);
    let mut sum = 1.525_273_4e-5_f32;
    for term in SERIES {
        sum = sum.mul_add(fraction, term);
    }
    // Two factors, because 2^whole itself may be out of range.
    let whole = shifted.to_bits().wrapping_sub(SHIFTER.to_bits()) as i32;
    let power = |exponent: i32| f32::from_bits((exponent.wrapping_add(127) as u32) << 23);
    sum * power(whole >> 1) * power(whole.wrapping_sub(whole >> 1))
}

pub(super) fn tanh(form: Form, args: Args) -> u64 {
    approximate(form, args, libm::tanhf)
}

#[inline(always)]
pub(super) fn abs(form: Form, args: Args) -> u64 {
    packed(
        form,
        args,
        #[inline(always)]
        |form, [a, ..]| finish(form, magnitude(form.ty, a), [a, 0, 0]),
    )
}

#[inline(always)]
pub(super) fn neg(form: Form, args: Args) -> u64 {
    packed(
        form,
        args,
        #[inline(always)]
        |form, [a, ..]| finish(form, a ^ sign_bit(form.ty), [a, 0, 0]),
    )
}

#[inline(always)]
pub(super) fn copysign(form: Form, [sign, b, ..]: Args) -> u64 {
    (sign & sign_bit(form.ty)) | magnitude(form.ty, b)
}

#[inline(always)]
fn extreme(form: Form, [a, b, ..]: Args, greatest: bool) -> u64 {
    let ty = form.ty;
    let sign = if form.has(Mods::XORSIGN) {
        (a ^ b) & sign_bit(ty)
    } else {
        0
    };
    let (a, b) = if form.has(Mods::ABS) {
        (magnitude(ty, a), magnitude(ty, b))
    } else {
        (a, b)
    };
    let (a, b) = (flush(form, ty, a), flush(form, ty, b));
    let (x, y) = (value(form, ty, a), value(form, ty, b));
    // Equal numbers differ at most in the sign of zero, and -0 is the lesser.
    let tie = if greatest { a & b } else { a | b };
    let ordered = if (x < y) == greatest { b } else { a };
    let ordered = if x == y { tie } else { ordered };
    let keep = form.has(Mods::KEEP_NAN);
    let chosen = if is_nan(ty, b) {
        if keep { b } else { a }
    } else {
        ordered
    };
    let chosen = if is_nan(ty, a) {
        if keep { a } else { b }
    } else {
        chosen
    };
    finish(form, chosen | sign, [a, b, 0])
}

#[inline(always)]
pub(super) fn min(form: Form, args: Args) -> u64 {
    packed(
        form,
        args,
        #[inline(always)]
        |form, args| extreme(form, args, false),
    )
}

#[inline(always)]
pub(super) fn max(form: Form, args: Args) -> u64 {
    packed(
        form,
        args,
        #[inline(always)]
        |form, args| extreme(form, args, true),
    )
}

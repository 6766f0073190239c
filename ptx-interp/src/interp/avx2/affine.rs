//! Which instructions turn operands of the form `base + lane * stride` into a result of that form.

use crate::interp::registers::Affine;
use crate::ops::{Form, Mods, Opcode, mods};
use crate::types::{LANES, Type};

/// The stride of an operand's integer values, if no lane wraps around the range of `ty`.
#[inline(always)]
fn slope(ty: Type, operand: Affine) -> Option<i64> {
    let stride = if ty.bits() == 64 {
        operand.stride as i64
    } else {
        (operand.stride as i32).into()
    };
    let (least, greatest) = ty.range();
    let last = ty.integer(operand.base) + i128::from(stride) * (LANES as i128 - 1);
    (least <= last && last <= greatest).then_some(stride)
}

/// The stride of the result, whose base is the instruction applied to the bases. `apply` does that.
#[inline(always)]
pub(super) fn stride(
    opcode: Opcode,
    form: Form,
    [a, b, c, d]: [Affine; 4],
    apply: impl Fn([u64; 4]) -> u64,
) -> Option<u64> {
    if a.stride | b.stride | c.stride | d.stride == 0 {
        return Some(0);
    }
    let Form { ty, from, .. } = form;
    if ty.is_float()
        || from.is_float()
        || ty.bits() < 32
        || from.bits() < 32
        || form.has(mods!(SAT HI SECOND COMBINE))
    {
        return None;
    }
    match opcode {
        Opcode::Mov => Some(a.stride),
        Opcode::Add | Opcode::Sub | Opcode::Neg | Opcode::Vadd | Opcode::Vsub => {
            Some(apply([a.stride, b.stride, c.stride, 0]))
        }
        Opcode::Not => Some(a.stride.wrapping_neg()),
        Opcode::Selp => Some(apply([a.stride, b.stride, c.base, 0])),
        Opcode::Shl if b.stride == 0 => Some(apply([a.stride, b.base, 0, 0])),
        Opcode::Shr
            if b.stride == 0 && b.base < 64 && u64::from(a.stride.trailing_zeros()) >= b.base =>
        {
            Some((slope(ty, a)? >> b.base) as u64)
        }
        Opcode::Mul | Opcode::Mad if a.stride == 0 || b.stride == 0 => {
            let (varying, factor) = if a.stride == 0 {
                (b, a.base)
            } else {
                (a, b.base)
            };
            let stride = if form.has(Mods::WIDE) {
                slope(ty, varying)? as u64
            } else {
                varying.stride
            };
            Some(
                stride
                    .wrapping_mul(ty.extend(factor))
                    .wrapping_add(c.stride),
            )
        }
        Opcode::Cvt if ty.bits() > from.bits() => Some(slope(from, a)? as u64),
        Opcode::Cvt => Some(a.stride),
        // The difference of two lines changes sign at most once.
        Opcode::Setp if form.has(mods!(LT LE)) => {
            slope(ty, a).and(slope(ty, b))?;
            let same =
                apply([a.base, b.base, 0, 0]) == apply([a.at(LANES - 1), b.at(LANES - 1), 0, 0]);
            same.then_some(0)
        }
        _ => None,
    }
}

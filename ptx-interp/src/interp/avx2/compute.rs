//! The functions of `ops`, specialised for their commonest forms and applied to whole rows.

use std::arch::x86_64::*;

use super::affine;
use super::rows::{is_ready, negative, put, settle_destination, settle_sources, vector};
use crate::interp::machine::{Cursor, Handler, Machine, Next};
use crate::interp::portable;
use crate::interp::registers::{Affine, File, Word, by_width};
use crate::ir::Op;
use crate::ops::{Form, Mods, Opcode, Semantics, mods};
use crate::types::{Class, LANES, Type};

/// One form of one instruction.
trait Shape {
    const OPCODE: Opcode;
    const FORM: Form;
    const SEMANTICS: Semantics = Self::OPCODE.row().semantics;
    const RESULT: Type = Self::OPCODE.row().result.ty(Self::FORM).unwrap();
    const SOURCES: [Option<Class>; 4] = source_classes(Self::OPCODE, Self::FORM);
}

const fn source_classes(opcode: Opcode, form: Form) -> [Option<Class>; 4] {
    let (roles, mut classes, mut index) = (opcode.row().sources, [None; 4], 0);
    while index < roles.len() {
        if let Some(ty) = roles[index].ty(form) {
            classes[index] = Some(ty.class());
        }
        index += 1;
    }
    classes
}

macro_rules! specialise {
    ($($opcode:ident: $($ty:ident $(<- $from:ident)? $([$($flag:ident)*])?),*;)*) => {
        fn specialised(opcode: Opcode, form: Form) -> Option<Handler> {
            match opcode {
                $(Opcode::$opcode => {$({
                    struct This;
                    impl Shape for This {
                        const OPCODE: Opcode = Opcode::$opcode;
                        const FORM: Form = Form::between(Type::$ty, *[Type::$ty $(, Type::$from)?].last().unwrap())
                            .with(mods!($($($flag)*)?));
                    }
                    if form == This::FORM {
                        return Some(compute::<This>);
                    }
                })*})*
                _ => {}
            }
            None
        }
    };
}

// Forms as lowering normalises them: `type <- source type [modifiers]`.
specialise! {
    Mov: U32, U64;
    Add: U16, U32, U64;
    Sub: U32, U64;
    Vadd: U32[ADD];
    Vsub: U32[ADD];
    Mul: U16[LO], U32[LO], U64[LO], U32[HI], S32[HI], U16[WIDE], S16[WIDE], U32[WIDE], S32[WIDE];
    Mad: U32[LO], U64[LO], U32[WIDE], S32[WIDE];
    Div: U32, S32;
    Rem: U32, S32;
    Neg: U32, U64;
    Abs: S32;
    Min: U32, S32, U64, S64;
    Max: U32, S32, U64, S64;
    And: U16, U32, U64;
    Or: U16, U32, U64;
    Xor: U32, U64;
    Not: U32, U64;
    Shl: U32, U64;
    Shr: U16, U32, S32, U64, S64;
    Shf: U32[LEFT WRAP], U32[RIGHT WRAP];
    Popc: U32;
    Lop3: U32;
    Bfe: U32;
    Bfi: U32, U64;
    Prmt: U32;
    Dp4a: U32, S32;
    Pack: U64 <- U32, U32 <- U16;
    Unpack: U32 <- U64, U16 <- U32;
    Selp: U32, U64;
    Setp: U16[EQ], U16[NE], U32[EQ], U32[NE], U64[EQ], U64[NE], U16[LT], S16[LT],
        U32[LT], U32[LE], S32[LT], S32[LE], U64[LT], U64[LE], S64[LT], S64[LE],
        F32[EQ], F32[NEU], F32[LT], F32[LE], F32[LTU], F32[LEU], F32[LT FTZ], F32[LEU FTZ],
        F64[EQ], F64[NEU], F64[LT], F64[LE], F64[LTU], F64[LEU];
    Cvt: U64 <- U32, S64 <- S32, U32 <- U64, U32, U32 <- U16, U16 <- U32, U32 <- U8, S32 <- S8, S32 <- S16,
        F32 <- S32, F32 <- U32, F64 <- S32, F64 <- U32, F64 <- F32, F32 <- F64,
        S32 <- F32[RZI], S32 <- F32[RNI], U32 <- F32[RZI], S32 <- F64[RZI], S32 <- F64[RNI],
        F32[SAT], F32[RNI], F32[RZI], F32[RMI];
    FloatAdd: F32, F64, F32[FTZ];
    FloatSub: F32, F64, F32[FTZ];
    FloatMul: F32, F64, F32[FTZ];
    Fma: F32, F64, F32[FTZ], F32[RM];
    FloatDiv: F32, F64, F32[APPROX], F32[APPROX FTZ];
    Rcp: F32, F64, F32[APPROX FTZ];
    Sqrt: F32, F64, F32[APPROX FTZ];
    Rsqrt: F32[APPROX], F32[APPROX FTZ];
    Ex2: F32[APPROX], F32[APPROX FTZ];
    FloatAbs: F32, F64;
    FloatNeg: F32, F64;
    FloatMin: F32, F64;
    FloatMax: F32, F64;
}

pub(super) fn handler(op: &Op, opcode: Opcode, form: Form) -> Option<Handler> {
    // `cvt` and the parameters of calls may use registers wider than their types.
    let usual = source_classes(opcode, form)
        .into_iter()
        .flatten()
        .eq(op.src.iter().map(|reg| reg.class))
        && opcode.row().result.ty(form)?.class() == op.dst[0].class;
    specialised(opcode, form).filter(|_| usual)
}

#[inline(always)]
fn described<S: Shape>(at: Cursor, file: File, lanes: u32, index: usize) -> Option<Affine> {
    match S::SOURCES[index] {
        Some(class) => file.described(class, at.src[index], lanes),
        None => Some(Affine::default()),
    }
}

/// The result, if the heads of the sources tell it.
#[inline(always)]
fn from_heads<S: Shape>(at: Cursor, file: File, lanes: u32) -> Option<Affine> {
    let a = described::<S>(at, file, lanes, 0)?;
    let b = described::<S>(at, file, lanes, 1)?;
    let c = described::<S>(at, file, lanes, 2)?;
    let d = described::<S>(at, file, lanes, 3)?;
    let stride = affine::stride(
        S::OPCODE,
        S::FORM,
        [a, b, c, d],
        #[inline(always)]
        |args| S::SEMANTICS(S::FORM, args),
    )?;
    Some(Affine {
        base: S::SEMANTICS(S::FORM, [a.base, b.base, c.base, d.base]),
        stride,
    })
}

#[inline(always)]
fn argument<S: Shape>(at: Cursor, file: File, lane: usize, index: usize) -> u64 {
    match S::SOURCES[index] {
        None => 0,
        Some(Class::Pred) => u64::from(file.predicate(at.src[index]) & (1 << lane) != 0),
        Some(class) => by_width!(class, W => file.row::<W>(at.src[index], lane).get()),
    }
}

/// The result in every lane, active or not. A true predicate is all ones.
#[inline(always)]
fn from_rows<S: Shape, W: Word>(at: Cursor, file: File) -> [W; LANES] {
    let form = if S::RESULT == Type::F64 {
        S::FORM.with(Mods::ANY_NAN)
    } else {
        S::FORM
    };
    let mut results = [W::default(); LANES];
    for (lane, result) in results.iter_mut().enumerate() {
        let (a, b) = (
            argument::<S>(at, file, lane, 0),
            argument::<S>(at, file, lane, 1),
        );
        let (c, d) = (
            argument::<S>(at, file, lane, 2),
            argument::<S>(at, file, lane, 3),
        );
        let value = S::SEMANTICS(form, [a, b, c, d]);
        *result = W::of(if S::RESULT == Type::Pred {
            value.wrapping_neg()
        } else {
            value
        });
    }
    results
}

#[target_feature(enable = "avx2,fma")]
fn compute<S: Shape>(machine: &mut Machine<'_>, at: Cursor, file: File, lanes: u32) -> Next {
    let dst = at.dst;
    if let Some(result) = from_heads::<S>(at, file, lanes) {
        if const { matches!(S::RESULT, Type::Pred) } {
            file.set_predicate(dst, lanes, (result.base as u32).wrapping_neg());
        } else if file.pending(dst) & !lanes == 0 {
            by_width!(S::RESULT.class(), W => file.set_head::<W>(dst, lanes, result));
        } else {
            return by_width!(S::RESULT.class(), W => settle_destination::<W>(machine, at, file, lanes));
        }
        return at.proceed(machine, file, lanes);
    }
    macro_rules! is_ready {
        ($($index:literal)*) => { $(match S::SOURCES[$index] {
            Some(Class::Pred) | None => true,
            Some(class) => by_width!(class, W => is_ready::<W>(file, at.src[$index], lanes)),
        })&&* };
    }
    if !is_ready!(0 1 2 3) {
        return settle_sources(machine, at, file, lanes);
    }
    if const { matches!(S::RESULT, Type::Pred) && S::FORM.from.bits() == 64 } {
        let results = from_rows::<S, u64>(at, file);
        file.set_predicate(dst, lanes, negative::<u64>(|index| vector(&results, index)));
    } else if const { matches!(S::RESULT, Type::Pred) } {
        let results = from_rows::<S, u32>(at, file);
        file.set_predicate(dst, lanes, negative::<u32>(|index| vector(&results, index)));
    } else if const { S::RESULT.bits() == 64 } {
        let results = from_rows::<S, u64>(at, file);
        let half = |index| _mm256_castsi256_pd(vector(&results, index));
        let unordered = |a, b| _mm256_cmp_pd::<_CMP_UNORD_Q>(half(a), half(b));
        if S::RESULT == Type::F64 {
            let any = _mm256_or_pd(
                _mm256_or_pd(unordered(0, 1), unordered(2, 3)),
                _mm256_or_pd(unordered(4, 5), unordered(6, 7)),
            );
            if _mm256_movemask_pd(any) != 0
                && negative::<u64>(|index| _mm256_castpd_si256(unordered(index, index))) & lanes
                    != 0
            {
                return portable::compute(machine, at, file, lanes);
            }
        }
        put!(u64, file, dst, lanes, &results);
    } else {
        put!(u32, file, dst, lanes, &from_rows::<S, u32>(at, file));
    }
    at.proceed(machine, file, lanes)
}

//! The table of instructions that compute one value from others.

use super::{Form, Mods, Semantics, bits, compare, convert, float, integer, mods};
use crate::types::Type::{self, *};

/// Which type an operand has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// The instruction's first type.
    T,
    /// Its last type.
    F,
    /// Its first type, doubled under `.wide`.
    W,
    /// `.u32`.
    U,
    /// `.pred`.
    P,
    /// A predicate that is there only with `.and`, `.or` or `.xor`.
    Combined,
    /// A value that is there only with `.add`.
    Added,
    /// The carry flag, which is not written as an operand.
    Carry,
}

impl Role {
    /// `None` if this form has no such operand.
    pub const fn ty(self, form: Form) -> Option<Type> {
        Some(match self {
            Role::W if form.has(Mods::WIDE) => Type::unsigned(2 * form.ty.bits()),
            Role::T | Role::W => form.ty,
            Role::F => form.from,
            Role::Combined if !form.has(Mods::COMBINE) => return None,
            Role::Added if !form.has(Mods::ADD) => return None,
            Role::U | Role::Added | Role::Carry => U32,
            Role::P | Role::Combined => Pred,
        })
    }
}

pub(crate) struct Row {
    pub mnemonic: &'static str,
    /// What each type in the instruction's name may be.
    pub types: &'static [&'static [Type]],
    /// The modifiers that it may have.
    pub optional: Mods,
    /// Sets of modifiers, of each of which it needs one.
    pub required: &'static [Mods],
    pub result: Role,
    pub sources: &'static [Role],
    pub semantics: Semantics,
}

const INT: &[Type] = &[U16, S16, U32, S32, U64, S64];
const INT32: &[Type] = &[U32, S32];
const LONG: &[Type] = &[U32, S32, U64, S64];
const LOGIC: &[Type] = &[Pred, U16, S16, U32, S32, U64, S64];
const B32: &[Type] = &[U32];
const SINGLE: &[Type] = &[F32];
const REAL: &[Type] = &[F32, F64];
const SHORT: &[Type] = &[F16, F16x2, F32];
const FLOAT: &[Type] = &[F16, F16x2, F32, F64];
const ORDERED: &[Type] = &[U16, S16, U32, S32, U64, S64, F16, F32, F64];
const NUMBER: &[Type] = &[U8, S8, U16, S16, U32, S32, U64, S64, F16, F32, F64];
const ANY: &[Type] = &[
    Pred, U8, S8, U16, S16, U32, S32, U64, S64, F16, F16x2, F32, F64,
];

macro_rules! instructions {
    ($($opcode:ident $mnemonic:literal [$($types:expr),*] [$($required:ident)*] [$($optional:ident)*]
        $result:ident($($source:ident)*) $semantics:path;)*) => {
        /// A row of the table.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Opcode { $($opcode),* }

        const ROWS: &[(Opcode, Row)] = &[$((Opcode::$opcode, Row {
            mnemonic: $mnemonic,
            types: &[$($types),*],
            optional: mods!($($optional)* $($required)*),
            required: &[$(Mods::$required),*],
            result: Role::$result,
            sources: &[$(Role::$source),*],
            semantics: $semantics,
        })),*];
    };
}

// Opcode, mnemonic, [types], [required modifiers], [optional modifiers], result(sources), function.
instructions! {
    Mov "mov" [ANY] [] [] T(T) bits::mov;
    Add "add" [INT] [] [SAT CC] T(T T) integer::add;
    Sub "sub" [INT] [] [SAT CC] T(T T) integer::sub;
    Setp "setp" [ORDERED] [COMPARE] [COMBINE FTZ] P(T T Combined) compare::setp;
    Cvt "cvt" [NUMBER, NUMBER] [] [ROUND INTEGRAL FTZ SAT RELU] T(F) convert::cvt;
    Mul "mul" [INT] [PART] [] W(T T) integer::mul;
    Mad "mad" [INT] [PART] [SAT CC] W(T T W) integer::mad;
    Shl "shl" [INT] [] [] T(T U) bits::shl;
    Shr "shr" [INT] [] [] T(T U) bits::shr;
    And "and" [LOGIC] [] [] T(T T) bits::and;
    Or "or" [LOGIC] [] [] T(T T) bits::or;
    Xor "xor" [LOGIC] [] [] T(T T) bits::xor;
    Not "not" [LOGIC] [] [] T(T) bits::not;
    Selp "selp" [ORDERED] [] [] T(T T P) compare::selp;
    FloatAdd "add" [FLOAT] [] [ROUND FTZ SAT] T(T T) float::add;
    FloatSub "sub" [FLOAT] [] [ROUND FTZ SAT] T(T T) float::sub;
    FloatMul "mul" [FLOAT] [] [ROUND FTZ SAT] T(T T) float::mul;
    Fma "fma" [FLOAT] [ROUND] [FTZ SAT RELU] T(T T T) float::fma;
    FloatMad "mad" [REAL] [] [ROUND FTZ SAT] T(T T T) float::fma;
    FloatDiv "div" [REAL] [] [ROUND APPROX FULL FTZ] T(T T) float::div;
    Rcp "rcp" [REAL] [] [ROUND APPROX FTZ] T(T) float::rcp;
    Sqrt "sqrt" [REAL] [] [ROUND APPROX FTZ] T(T) float::sqrt;
    Rsqrt "rsqrt" [REAL] [APPROX] [FTZ] T(T) float::rsqrt;
    Sin "sin" [SINGLE] [APPROX] [FTZ] T(T) float::sin;
    Cos "cos" [SINGLE] [APPROX] [FTZ] T(T) float::cos;
    Lg2 "lg2" [SINGLE] [APPROX] [FTZ] T(T) float::lg2;
    Ex2 "ex2" [SHORT] [APPROX] [FTZ] T(T) float::ex2;
    Tanh "tanh" [SHORT] [APPROX] [] T(T) float::tanh;
    FloatAbs "abs" [FLOAT] [] [FTZ] T(T) float::abs;
    FloatNeg "neg" [FLOAT] [] [FTZ] T(T) float::neg;
    FloatMin "min" [FLOAT] [] [FTZ KEEP_NAN XORSIGN ABS] T(T T) float::min;
    FloatMax "max" [FLOAT] [] [FTZ KEEP_NAN XORSIGN ABS] T(T T) float::max;
    Copysign "copysign" [REAL] [] [] T(T T) float::copysign;
    Testp "testp" [REAL] [TEST] [] P(T) compare::testp;
    Set "set" [ORDERED, ORDERED] [COMPARE] [COMBINE FTZ] T(F F Combined) compare::set;
    SetPair "set" [&[U32, S32, F16x2], &[F16x2]] [COMPARE] [COMBINE FTZ] T(F F Combined) compare::set_pair;
    SetpPair "setp" [&[F16x2]] [COMPARE] [COMBINE FTZ] P(T T Combined) compare::setp_pair;
    Slct "slct" [ORDERED, &[S32, F32]] [] [FTZ] T(T T F) compare::slct;
    CvtPair "cvt" [&[F16x2], SINGLE] [ROUND] [RELU] T(F F) convert::cvt_pair;
    Div "div" [INT] [] [] T(T T) integer::div;
    Rem "rem" [INT] [] [] T(T T) integer::rem;
    Abs "abs" [INT] [] [] T(T) integer::abs;
    Neg "neg" [INT] [] [] T(T) integer::neg;
    Min "min" [INT] [] [RELU] T(T T) integer::min;
    Max "max" [INT] [] [RELU] T(T T) integer::max;
    Addc "addc" [LONG] [] [CC] T(T T Carry) integer::add;
    Subc "subc" [LONG] [] [CC] T(T T Carry) integer::subc;
    Madc "madc" [LONG] [HALF] [CC] T(T T T Carry) integer::mad;
    Mul24 "mul24" [INT32] [HALF] [] T(T T) integer::mad24;
    Mad24 "mad24" [INT32] [HALF] [SAT] T(T T T) integer::mad24;
    Sad "sad" [INT] [] [] T(T T T) integer::sad;
    Dp4a "dp4a" [INT32, INT32] [] [] U(U U U) integer::dp4a;
    Dp2a "dp2a" [INT32, INT32] [HALF] [] U(U U U) integer::dp2a;
    Vadd "vadd" [INT32, INT32, INT32] [] [ADD] U(U U Added) integer::add;
    Vsub "vsub" [INT32, INT32, INT32] [] [ADD] U(U U Added) integer::vsub;
    Cnot "cnot" [INT] [] [] T(T) bits::cnot;
    Popc "popc" [LONG] [] [] U(T) bits::popc;
    Clz "clz" [LONG] [] [] U(T) bits::clz;
    Bfind "bfind" [LONG] [] [SHIFTAMT] U(T) bits::bfind;
    Fns "fns" [B32] [] [] U(U U U) bits::fns;
    Brev "brev" [LONG] [] [] T(T) bits::brev;
    Bfe "bfe" [LONG] [] [] T(T U U) bits::bfe;
    Bfi "bfi" [LONG] [] [] T(T T U U) bits::bfi;
    Szext "szext" [INT32] [LIMIT] [] T(T U) bits::szext;
    Bmsk "bmsk" [B32] [LIMIT] [] U(U U) bits::bmsk;
    Lop3 "lop3" [B32] [] [] U(U U U U) bits::lop3;
    Shf "shf" [B32] [SIDE LIMIT] [] U(U U U) bits::shf;
    Prmt "prmt" [B32] [] [PERMUTE] U(U U U) bits::prmt;
    // The parts of `mov` between a scalar and a vector, which have no mnemonic of their own.
    Pack "" [] [] [] T(F F F F) bits::pack;
    Unpack "" [] [] [] T(F U) bits::unpack;
}

impl Opcode {
    #[inline(always)]
    pub const fn row(self) -> &'static Row {
        &ROWS[self as usize].1
    }

    /// The opcode whose discriminant this is, for use as a const generic.
    pub const fn numbered(number: u8) -> Opcode {
        ROWS[number as usize].0
    }

    /// The rows that have this mnemonic.
    pub fn named(mnemonic: &str) -> impl Iterator<Item = Opcode> {
        ROWS.iter()
            .filter(move |(_, row)| row.mnemonic == mnemonic)
            .map(|&(opcode, _)| opcode)
    }
}

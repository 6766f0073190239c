//! The types and modifiers that follow a mnemonic.

use crate::types::Type;

macro_rules! modifiers {
    ($($flag:ident $($name:literal)?),* $(,)?) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($flag),* }

        bitflags::bitflags! {
            /// A set of modifiers.
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub(crate) struct Mods: u64 { $(const $flag = 1 << Bit::$flag as u32;)* }
        }

        impl Mods {
            pub fn named(name: &str) -> Option<Mods> {
                match name {
                    $($($name => Some(Mods::$flag),)?)*
                    _ => None,
                }
            }
        }
    };
}

modifiers! {
    RN "rn", RZ "rz", RM "rm", RP "rp", RNI "rni", RZI "rzi", RMI "rmi", RPI "rpi", APPROX "approx", FULL "full",
    FTZ "ftz", SAT "sat", RELU "relu", KEEP_NAN "NaN", XORSIGN "xorsign", ABS "abs",
    LO "lo", HI "hi", WIDE "wide", CC "cc", ADD "add",
    EQ "eq", NE "ne", LT "lt", LE "le", GT "gt", GE "ge", LS "ls", HS "hs",
    EQU "equ", NEU "neu", LTU "ltu", LEU "leu", GTU "gtu", GEU "geu", NUM "num", NAN "nan",
    AND "and", OR "or", XOR "xor",
    LEFT "l", RIGHT "r", WRAP "wrap", CLAMP "clamp", SHIFTAMT "shiftamt",
    F4E "f4e", B4E "b4e", RC8 "rc8", ECL "ecl", ECR "ecr", RC16 "rc16",
    FINITE "finite", INFINITE "infinite", NUMBER "number", NOTANUMBER "notanumber", NORMAL "normal",
    SUBNORMAL "subnormal",
    // Asks for the instruction's second result: the carry, or the `q` of `p|q`.
    SECOND,
    // Lets a 64-bit NaN result have any bits. A caller that sees one asks again without this.
    ANY_NAN,
}

/// The union of the named modifiers, as a constant.
macro_rules! mods {
    ($($flag:ident)*) => { $crate::ops::Mods::empty()$(.union($crate::ops::Mods::$flag))* };
}
pub(crate) use mods;

impl Mods {
    pub const DIRECTED: Mods = mods!(RZ RM RP);
    pub const ROUND: Mods = mods!(RN DIRECTED);
    pub const INTEGRAL: Mods = mods!(RNI RZI RMI RPI);
    pub const PRECISION: Mods = mods!(ROUND INTEGRAL APPROX FULL);
    pub const HALF: Mods = mods!(LO HI);
    pub const PART: Mods = mods!(HALF WIDE);
    pub const ORDER: Mods = mods!(EQ NE LT LE GT GE);
    pub const COMPARE: Mods = mods!(ORDER LO LS HI HS EQU NEU LTU LEU GTU GEU NUM NAN);
    pub const COMBINE: Mods = mods!(AND OR XOR);
    pub const SIDE: Mods = mods!(LEFT RIGHT);
    pub const LIMIT: Mods = mods!(WRAP CLAMP);
    pub const PERMUTE: Mods = mods!(F4E B4E RC8 ECL ECR RC16);
    pub const TEST: Mods = mods!(FINITE INFINITE NUMBER NOTANUMBER NORMAL SUBNORMAL);

    /// Sets of which an instruction has at most one member.
    pub const EXCLUSIVE: [Mods; 8] = [
        Mods::PRECISION,
        Mods::PART,
        Mods::COMPARE,
        Mods::COMBINE,
        Mods::SIDE,
        Mods::LIMIT,
        Mods::PERMUTE,
        Mods::TEST,
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Form {
    /// The first type that is named.
    pub ty: Type,
    /// The last type that is named.
    pub from: Type,
    pub mods: Mods,
}

impl Form {
    pub const fn of(ty: Type) -> Form {
        Form::between(ty, ty)
    }

    pub const fn between(ty: Type, from: Type) -> Form {
        Form {
            ty,
            from,
            mods: Mods::empty(),
        }
    }

    #[inline(always)]
    pub const fn with(self, mods: Mods) -> Form {
        Form {
            mods: self.mods.union(mods),
            ..self
        }
    }

    /// Whether it has any of these modifiers.
    #[inline(always)]
    pub const fn has(self, mods: Mods) -> bool {
        self.mods.bits() & mods.bits() != 0
    }
}

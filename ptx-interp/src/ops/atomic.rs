//! What `atom`, `red` and `redux` do to a value.

use super::{Form, Mods, float, integer};
use crate::types::Type::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Update {
    Add,
    Min,
    Max,
    Inc,
    Dec,
    And,
    Or,
    Xor,
    Exch,
    Cas,
}

impl Update {
    pub fn named(name: &str) -> Option<Update> {
        Some(match name {
            "add" => Update::Add,
            "min" => Update::Min,
            "max" => Update::Max,
            "inc" => Update::Inc,
            "dec" => Update::Dec,
            "and" => Update::And,
            "or" => Update::Or,
            "xor" => Update::Xor,
            "exch" => Update::Exch,
            "cas" => Update::Cas,
            _ => return None,
        })
    }

    pub fn is_associative(self) -> bool {
        !matches!(self, Update::Inc | Update::Dec | Update::Exch | Update::Cas)
    }

    pub fn accepts(self, ty: Type) -> bool {
        matches!(
            (self, ty),
            (_, U32 | S32 | U64 | S64)
                | (Update::Cas, U16)
                | (Update::Add, F16 | F16x2 | F32 | F64)
        )
    }

    /// The value that replaces `old`. In global memory, a sum of singles flushes subnormal numbers.
    #[inline(always)]
    pub fn apply(self, ty: Type, global: bool, old: u64, b: u64, c: u64) -> u64 {
        let (form, args) = (Form::of(ty), [old, b, 0, 0]);
        let (old, b) = (ty.truncate(old), ty.truncate(b));
        ty.truncate(match self {
            Update::Add if ty == F32 && global => float::add(Form::of(F32).with(Mods::FTZ), args),
            Update::Add if ty.is_float() => float::add(form, args),
            Update::Add => old.wrapping_add(b),
            Update::Min => integer::min(form, args),
            Update::Max => integer::max(form, args),
            Update::Inc if old >= b => 0,
            Update::Inc => old + 1,
            Update::Dec if old == 0 || old > b => b,
            Update::Dec => old - 1,
            Update::And => old & b,
            Update::Or => old | b,
            Update::Xor => old ^ b,
            Update::Exch => b,
            Update::Cas if old == b => c,
            Update::Cas => old,
        })
    }
}

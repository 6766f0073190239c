//! What each instruction means: one pure function each, over the raw bits of one lane.
//!
//! A function ignores the bits of an argument above its type, and the bits of its result above the
//! result's type are not significant. The functions are written so that a caller with a constant
//! [`Form`] is left with straight-line code that the compiler can vectorise.

pub(crate) mod atomic;
mod bits;
mod compare;
mod convert;
mod float;
mod form;
mod integer;
mod rounding;
mod table;
pub(crate) mod warp;

pub(crate) use form::{Form, Mods, mods};
pub(crate) use table::{Opcode, Role};

/// An instruction's source operands. Those that it lacks are 0.
pub(crate) type Args = [u64; 4];

pub(crate) type Semantics = fn(Form, Args) -> u64;

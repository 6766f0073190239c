//! PTX in, warp steps out.
//!
//! [`Module::parse`] reads a module's declarations, [`Linked::link`] joins modules, and
//! [`Linked::place`] gives their variables addresses. A [`Warp`] then runs a [`Kernel`] of that
//! [`Program`] until it must yield. A function's body is parsed when it is first needed.
//!
//! This crate knows no scheduler, clock or operating system: those are behind [`Device`]. Its results
//! are the same on every host, provided that the host rounds to nearest and keeps subnormal numbers.

mod error;
mod interp;
mod ir;
mod link;
mod ops;
mod syntax;
mod types;

pub use error::Error;
pub use interp::{
    Access, Arrival, Block, Device, Fault, FaultKind, Kernel, Program, Quantum, Region, Site,
    SourceLocation, Stop, Warp,
};
pub use ir::{Param, Reduction};
pub use link::{FunctionId, Linked, Variable};
pub use syntax::Module;
pub use types::Space;

//! Runs one warp, 32 lanes per instruction, until it must yield.
//!
//! `bind` gives each operation a handler once. A handler does its work for all active lanes and goes
//! straight on to the next. Those in `portable` can do anything, on any host; those in `avx2` do the
//! common cases fast, and hand the rest over. Whatever changes which lanes run is left to `warp`.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod bind;
mod builtins;
mod collective;
mod frames;
mod groups;
mod interface;
mod machine;
mod memory;
mod portable;
mod printf;
mod program;
mod registers;
mod special;
mod waiting;
mod warp;

pub use interface::{
    Access, Arrival, Block, Device, Fault, FaultKind, Quantum, Region, Site, SourceLocation, Stop,
};
pub use program::{Kernel, Program};
pub use warp::Warp;

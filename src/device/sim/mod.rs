//! The simulator behind the runtime's traits.

pub mod gpu;
pub mod host;

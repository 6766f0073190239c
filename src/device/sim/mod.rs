//! The simulator behind the runtime's traits.

pub mod host;

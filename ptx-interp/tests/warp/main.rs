//! The interpreter through its public interface, on a small mock device.

mod control;
mod device;
mod engines;
mod memory;
mod simplified;
mod text;

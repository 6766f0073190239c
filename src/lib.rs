//! Run, explore and replay GPU programs on a deterministic simulated GPU.

mod abi;
mod device;
mod runtime;
mod tools;

//! Run, explore and replay GPU programs on a deterministic simulated GPU.

mod abi;
#[allow(dead_code, unused_imports)]
mod device;
#[allow(dead_code, unused_imports)]
mod runtime;

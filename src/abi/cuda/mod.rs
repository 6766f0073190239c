//! The CUDA driver API, as `libcuda.so.1`.
//!
//! Every entry point trusts its pointers as far as NVIDIA's driver does: a null one is an error
//! code, and any other must be good for what the manual says.

#![allow(non_snake_case)]

/// Defines entry points whose bodies give `Result<(), GpuError>`.
macro_rules! entry_points {
    ($(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(export_name = concat!("dejawarp_", stringify!($name)))]
        #[allow(unsafe_op_in_unsafe_fn, clippy::redundant_closure_call)]
        unsafe extern "C" fn $name($($argument: $type),*) -> super::status::Status {
            super::status::of((|| -> Result<(), sim_device::GpuError> { $body })())
        }
    )*};
}

mod context;
mod copy;
mod device;
mod launch;
mod memory;
mod module;
mod status;
mod stream;
mod types;

use super::refused::unsupported;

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

fn unsupported(what: &str) -> ! {
    sim_device::driver::refuse(format!("the program uses {what}, which is not supported"))
}

/// Defines the entry points that `build.rs` finds marked as refused. They exist so that a runtime
/// which looks them up does not quietly drop to the host, and so that a call names itself.
macro_rules! refused {
    ($($name:ident)*) => {$(
        #[unsafe(export_name = concat!("dejawarp_", stringify!($name)))]
        extern "C" fn $name() -> ! {
            unsupported(stringify!($name))
        }
    )*};
}

include!(concat!(env!("OUT_DIR"), "/refused.rs"));

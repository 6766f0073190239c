//! What the faces do not support. These entry points exist so that a runtime which looks them up
//! does not quietly drop to the host, and so that a call names itself.

#![allow(non_snake_case)]

pub fn unsupported(what: &str) -> ! {
    let message = format!("the program uses {what}, which is not supported");
    if crate::device::is_simulated() {
        sim_device::driver::refuse(message);
    }
    eprintln!("dejawarp: {message}");
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(sim_device::EXIT_REFUSED) }
}

/// Defines the entry points that `build.rs` finds marked as refused.
macro_rules! refused {
    ($($name:ident)*) => {$(
        #[unsafe(export_name = concat!("dejawarp_", stringify!($name)))]
        extern "C" fn $name() -> ! {
            unsupported(stringify!($name))
        }
    )*};
}

include!(concat!(env!("OUT_DIR"), "/refused.rs"));

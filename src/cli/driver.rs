//! The command as a client of whichever CUDA driver the loader finds.

use std::ffi::{CString, c_int, c_void};

use anyhow::{Context, Result, ensure};

use crate::search::faces::DRIVER;

pub type Handle = *mut c_void;

/// Calls a function of the driver, and returns from the caller if it fails. Needs `unsafe`.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        type Function = unsafe extern "C" fn($($type),*) -> c_int;
        let function = std::mem::transmute::<Handle, Function>($driver.find(stringify!($name))?);
        let result = function($($argument),*);
        anyhow::ensure!(result == 0, "{} gave error {result}", stringify!($name));
    }};
}
pub(super) use call;

pub struct Driver(Handle);

impl Driver {
    pub fn open() -> Result<Self> {
        // SAFETY: the name is a C string, and the driver asks nothing of whoever loads it.
        let library = unsafe { libc::dlopen(CString::new(DRIVER)?.as_ptr(), libc::RTLD_NOW) };
        ensure!(
            !library.is_null(),
            "no NVIDIA driver is installed ({DRIVER} does not load)"
        );
        Ok(Self(library))
    }

    pub fn find(&self, name: &str) -> Result<Handle> {
        // SAFETY: the library is open, and the name is a C string.
        let address = unsafe { libc::dlsym(self.0, CString::new(name)?.as_ptr()) };
        ensure!(!address.is_null(), "{DRIVER} has no {name}");
        Ok(address)
    }

    fn count_gpus(&self) -> Result<u64> {
        let mut count = 0;
        // SAFETY: each call has the signature of `cuda.h`.
        unsafe {
            call!(self, cuInit(0 => u32));
            call!(self, cuDeviceGetCount(&mut count => &mut c_int));
        }
        ensure!(count > 0, "it lists none");
        Ok(count as u64)
    }
}

/// How many real GPUs can be used. It is an error if there are none.
pub fn real_gpus() -> Result<u64> {
    let count = Driver::open()?.count_gpus();
    count.context("the NVIDIA driver has no GPU to offer")
}

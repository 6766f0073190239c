//! The demo's flaky program: an ordinary client of the CUDA driver, which the command runs as a
//! second copy of itself.

use std::{
    ffi::{CStr, CString, c_char, c_int},
    ptr::null_mut,
};

use anyhow::Result;

use crate::cli::driver::{Driver, Handle, call};

const KERNELS: &str = include_str!("kernels.ptx");
const COUNT: u32 = 100;

#[derive(clap::Args)]
pub struct Program {
    /// Make the second stream wait for the first
    #[arg(long)]
    fixed: bool,
}

impl Program {
    pub fn execute(self) -> Result<i32> {
        let (sum, expected) = (Driver::open()?.sum(self.fixed)?, COUNT * (COUNT + 1) / 2);
        if sum != expected {
            eprintln!("1 + 2 + ... + {COUNT} = {sum}, but it should be {expected}");
            return Ok(1);
        }
        eprintln!("1 + 2 + ... + {COUNT} = {sum}");
        Ok(0)
    }
}

impl Driver {
    fn sum(&self, fixed: bool) -> Result<u32> {
        let [mut context, mut module, mut first, mut second, mut filled] = [null_mut(); 5];
        let (text, mut values, mut sum) = (CString::new(KERNELS)?, 0, 0);
        let words = COUNT as usize + 1;
        // SAFETY: each call has the signature of `cuda.h`, and each pointer outlives its use.
        unsafe {
            call!(self, cuInit(0 => u32));
            call!(self, cuCtxCreate_v2(&mut context => &mut Handle, 0 => u32, 0 => c_int));
            call!(self, cuModuleLoadData(&mut module => &mut Handle, text.as_ptr() => *const c_char));
            call!(self, cuStreamCreate(&mut first => &mut Handle, 0 => u32));
            call!(self, cuStreamCreate(&mut second => &mut Handle, 0 => u32));
            call!(self, cuEventCreate(&mut filled => &mut Handle, 0 => u32));
            call!(self, cuMemAlloc_v2(&mut values => &mut u64, 4 * words => usize));
            call!(self, cuMemsetD32_v2(values => u64, 0 => u32, words => usize));
            let total = values + 4 * u64::from(COUNT);

            self.launch(module, c"fill", first, &[&values])?;
            if fixed {
                call!(self, cuEventRecord(filled => Handle, first => Handle));
                call!(self, cuStreamWaitEvent(second => Handle, filled => Handle, 0 => u32));
            }
            self.launch(module, c"sum", second, &[&values, &total])?;
            call!(self, cuCtxSynchronize());
            call!(self, cuMemcpyDtoH_v2(&mut sum => &mut u32, total => u64, 4 => usize));
        }
        Ok(sum)
    }

    /// # Safety
    /// The handles must be the driver's, and `arguments` those that the kernel takes.
    unsafe fn launch(
        &self,
        module: Handle,
        name: &CStr,
        stream: Handle,
        arguments: &[&u64],
    ) -> Result<()> {
        let (mut kernel, name) = (null_mut(), name.as_ptr());
        // SAFETY: each call has the signature of `cuda.h`, and the caller vouches for the rest.
        unsafe {
            call!(self, cuModuleGetFunction(
                &mut kernel => &mut Handle, module => Handle, name => *const c_char
            ));
            call!(self, cuLaunchKernel(
                kernel => Handle, 1 => u32, 1 => u32, 1 => u32, COUNT => u32, 1 => u32, 1 => u32,
                0 => u32, stream => Handle, arguments.as_ptr() => *const &u64, null_mut() => Handle
            ));
        }
        Ok(())
    }
}

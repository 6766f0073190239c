//! A kernel on the CUDA driver API.

use std::ffi::{CString, c_char};
use std::path::Path;
use std::ptr::null_mut;

use anyhow::Result;
use libloading::Library;

use crate::catalogue::{Kernel, Shape, Value};
use crate::ffi::{Handle, checked};
use crate::worker::Device;

pub struct Cuda {
    driver: Library,
    function: Handle,
    shape: Shape,
    /// Device addresses and integers. On a little-endian host a `u32` can be read from a `u64`.
    arguments: Vec<u64>,
}

impl Cuda {
    pub fn load(kernel: &Kernel, ptx: &Path) -> Result<Self> {
        let (ptx, name) = (
            CString::new(std::fs::read(ptx)?)?,
            CString::new(kernel.name)?,
        );
        let [mut context, mut module, mut function] = [null_mut(); 3];
        let mut arguments = Vec::new();
        // SAFETY: the declarations are those of cuda.h, and each pointer outlives its call.
        unsafe {
            let driver = Library::new("libcuda.so.1")?;
            checked!(driver, cuInit(0 => u32));
            checked!(driver, cuCtxCreate_v2(&mut context => *mut Handle, 0 => u32, 0 => i32));
            checked!(driver, cuModuleLoadData(&mut module => *mut Handle, ptx.as_ptr() => *const c_char));
            checked!(driver, cuModuleGetFunction(
                &mut function => *mut Handle, module => Handle, name.as_ptr() => *const c_char
            ));
            for argument in kernel.arguments() {
                arguments.push(match argument {
                    Value::Int(value) => value.into(),
                    Value::Buffer(bytes) => {
                        let mut address = 0;
                        checked!(driver, cuMemAlloc_v2(&mut address => *mut u64, bytes.len() => usize));
                        checked!(driver, cuMemcpyHtoD_v2(
                            address => u64, bytes.as_ptr() => *const u8, bytes.len() => usize
                        ));
                        address
                    }
                });
            }
            Ok(Self {
                driver,
                function,
                shape: kernel.shape,
                arguments,
            })
        }
    }
}

impl Device for Cuda {
    fn launch(&self) -> Result<()> {
        let Shape {
            threads: [width, height],
            block: [x, y],
        } = self.shape;
        let arguments: Vec<&u64> = self.arguments.iter().collect();
        // SAFETY: the declarations are those of cuda.h, and there is one pointer per parameter.
        unsafe {
            checked!(self.driver, cuLaunchKernel(
                self.function => Handle,
                width / x => u32, height / y => u32, 1 => u32,
                x => u32, y => u32, 1 => u32,
                0 => u32, null_mut() => Handle,
                arguments.as_ptr() => *const &u64, null_mut() => *mut Handle
            ));
            checked!(self.driver, cuCtxSynchronize());
        }
        Ok(())
    }

    fn read_output(&self, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the declaration is that of cuda.h, and `bytes` has the length given.
        unsafe {
            checked!(self.driver, cuMemcpyDtoH_v2(
                bytes.as_mut_ptr() => *mut u8, self.arguments[0] => u64, bytes.len() => usize
            ));
        }
        Ok(())
    }
}

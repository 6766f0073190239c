//! A kernel on OpenCL.

use std::ffi::{CString, c_char, c_void};
use std::fs;
use std::path::Path;
use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use libloading::Library;

use crate::catalogue::{self, Kernel, Shape, Value};
use crate::ffi::{Handle, call, checked};
use crate::worker::Device;

const CL_DEVICE_TYPE_CPU: u64 = 1 << 1;
const CL_MEM_COPY_HOST_PTR: u64 = 1 << 5;

/// Calls a function that returns a new object and takes a place for its error code last.
macro_rules! create {
    ($library:expr, $name:ident($($value:expr => $type:ty),*)) => {{
        let mut code = 0;
        let object = call!($library, $name($($value => $type,)* &mut code => *mut i32) -> Handle);
        ensure!(code == 0, "{} failed with {code}", stringify!($name));
        object
    }};
}

pub struct OpenCl {
    loader: Library,
    queue: Handle,
    function: Handle,
    shape: Shape,
    buffers: Vec<Handle>,
}

impl OpenCl {
    pub fn load(kernel: &Kernel, loader: &Path) -> Result<Self> {
        let source =
            CString::new([fs::read(catalogue::prelude())?, fs::read(kernel.source())?].concat())?;
        let name = CString::new(kernel.name)?;
        let [mut platform, mut device] = [null_mut(); 2];
        let mut buffers = Vec::new();
        // SAFETY: the declarations are those of CL/cl.h, and each pointer outlives its call.
        unsafe {
            let loader = Library::new(loader)?;
            checked!(loader, clGetPlatformIDs(1 => u32, &mut platform => *mut Handle, null_mut() => *mut u32));
            checked!(loader, clGetDeviceIDs(
                platform => Handle, CL_DEVICE_TYPE_CPU => u64,
                1 => u32, &mut device => *mut Handle, null_mut() => *mut u32
            ));
            let context = create!(loader, clCreateContext(
                null() => *const isize, 1 => u32, &device => *const Handle,
                null() => *const c_void, null_mut() => *mut c_void
            ));
            let queue = create!(loader, clCreateCommandQueue(context => Handle, device => Handle, 0 => u64));
            let program = create!(loader, clCreateProgramWithSource(
                context => Handle, 1 => u32,
                &source.as_ptr() => *const *const c_char, null() => *const usize
            ));
            checked!(loader, clBuildProgram(
                program => Handle, 1 => u32, &device => *const Handle, null() => *const c_char,
                null() => *const c_void, null_mut() => *mut c_void
            ));
            let function =
                create!(loader, clCreateKernel(program => Handle, name.as_ptr() => *const c_char));
            for (index, argument) in (0..).zip(kernel.arguments()) {
                let value = match argument {
                    Value::Int(value) => value.to_ne_bytes().to_vec(),
                    Value::Buffer(bytes) => {
                        let buffer = create!(loader, clCreateBuffer(
                            context => Handle, CL_MEM_COPY_HOST_PTR => u64,
                            bytes.len() => usize, bytes.as_ptr() => *const u8
                        ));
                        buffers.push(buffer);
                        buffer.expose_provenance().to_ne_bytes().to_vec()
                    }
                };
                checked!(loader, clSetKernelArg(
                    function => Handle, index => u32, value.len() => usize, value.as_ptr() => *const u8
                ));
            }
            Ok(Self {
                loader,
                queue,
                function,
                shape: kernel.shape,
                buffers,
            })
        }
    }
}

impl Device for OpenCl {
    fn launch(&self) -> Result<()> {
        let [threads, block] =
            [self.shape.threads, self.shape.block].map(|size| size.map(|n| n as usize));
        // SAFETY: the declarations are those of CL/cl.h, and both sizes have two dimensions.
        unsafe {
            checked!(self.loader, clEnqueueNDRangeKernel(
                self.queue => Handle, self.function => Handle, 2 => u32, null() => *const usize,
                threads.as_ptr() => *const usize, block.as_ptr() => *const usize,
                0 => u32, null() => *const Handle, null_mut() => *mut Handle
            ));
            checked!(self.loader, clFinish(self.queue => Handle));
        }
        Ok(())
    }

    fn read_output(&self, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the declaration is that of CL/cl.h, and the read is a blocking one.
        unsafe {
            checked!(self.loader, clEnqueueReadBuffer(
                self.queue => Handle, self.buffers[0] => Handle, 1 => u32,
                0 => usize, bytes.len() => usize, bytes.as_mut_ptr() => *mut u8,
                0 => u32, null() => *const Handle, null_mut() => *mut Handle
            ));
        }
        Ok(())
    }
}

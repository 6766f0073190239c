//! Runs one kernel through whichever `libcuda.so.1` the loader finds.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null_mut;

use libloading::Library;

type Handle = *mut c_void;

/// Calls the driver function `$name`, whose C parameter types follow its arguments.
macro_rules! call {
    ($gpu:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        let name = stringify!($name);
        // SAFETY: each use spells out the signature in the driver API's manual, and passes
        // pointers that stay valid for the call.
        let code = unsafe {
            let function = $gpu.library.get::<unsafe extern "C" fn($($type),*) -> i32>(name.as_bytes());
            function.map_err(|error| error.to_string())?($($argument),*)
        };
        if code == 0 { Ok(()) } else { Err(format!("{name} gave error {code}")) }
    }};
}

/// The shape of a launch.
#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

/// A module that has been loaded and not yet unloaded.
pub struct Module(Handle);

/// The driver, with a current context on its first device.
pub struct Gpu {
    library: Library,
}

impl Gpu {
    pub fn open() -> Result<Self, String> {
        // SAFETY: the driver's initialisers have no preconditions.
        let library = unsafe { Library::new("libcuda.so.1") }.map_err(|error| error.to_string())?;
        let gpu = Self { library };
        let mut context = null_mut();
        call!(gpu, cuInit(0 => u32))?;
        call!(gpu, cuCtxCreate_v2(&mut context => *mut Handle, 0 => u32, 0 => i32))?;
        Ok(gpu)
    }

    pub fn load(&self, ptx: &str) -> Result<Module, String> {
        const ERROR_LOG_AND_SIZE: [i32; 2] = [5, 6];
        let ptx = CString::new(ptx).map_err(|error| error.to_string())?;
        let mut log = [0u8; 2048];
        let mut values = [log.as_mut_ptr() as usize, log.len()];
        let mut module = null_mut();
        let loaded = call!(self, cuModuleLoadDataEx(
            &mut module => *mut Handle,
            ptx.as_ptr() => *const c_char,
            2 => u32,
            ERROR_LOG_AND_SIZE.as_ptr() => *const i32,
            values.as_mut_ptr() => *mut usize
        ));
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default();
        loaded.map_err(|error| format!("{error}: {}", log.to_string_lossy()))?;
        Ok(Module(module))
    }

    pub fn unload(&self, module: Module) -> Result<(), String> {
        call!(self, cuModuleUnload(module.0 => Handle))
    }

    /// Copies `data` to the device, passes its address to `kernel`, and copies it back.
    pub fn run<Word: Copy + Into<u64>>(
        &self,
        module: &Module,
        kernel: &str,
        shape: Shape,
        data: &mut [Word],
    ) -> Result<(), String> {
        let kernel = CString::new(kernel).map_err(|error| error.to_string())?;
        let (size, host) = (size_of_val(data), data.as_mut_ptr().cast());
        let (mut function, mut device) = (null_mut(), 0);
        call!(self, cuModuleGetFunction(
            &mut function => *mut Handle, module.0 => Handle, kernel.as_ptr() => *const c_char
        ))?;
        call!(self, cuMemAlloc_v2(&mut device => *mut u64, size => usize))?;
        call!(self, cuMemcpyHtoD_v2(device => u64, host => *mut c_void, size => usize))?;
        let Shape {
            grid,
            block,
            shared_bytes,
        } = shape;
        let parameters = [&raw const device];
        call!(self, cuLaunchKernel(
            function => Handle,
            grid[0] => u32, grid[1] => u32, grid[2] => u32,
            block[0] => u32, block[1] => u32, block[2] => u32,
            shared_bytes => u32,
            null_mut() => Handle,
            parameters.as_ptr() => *const *const u64,
            null_mut() => *mut Handle
        ))?;
        call!(self, cuCtxSynchronize())?;
        call!(self, cuMemcpyDtoH_v2(host => *mut c_void, device => u64, size => usize))?;
        call!(self, cuMemFree_v2(device => u64))
    }
}

//! NVIDIA GPUs as devices, through cudarc and whichever `libcuda` the loader finds.

mod pool;

use std::{
    ffi::{CStr, CString, c_void},
    mem::MaybeUninit,
    ptr::{self, null_mut},
    sync::{Mutex, MutexGuard},
};

use cudarc::driver::{
    DriverError,
    sys::{
        self, CUdevice_attribute as Attribute, CUfunction_attribute, CUjit_option, CUjitInputType,
        CUresult,
    },
};
use pool::Pool;

use super::{
    Callback, Device, DeviceError, DeviceResult, Extent, Kernel, Module, Platform, Properties,
    Queue, Transfer,
};

/// The pool keeps at most this fraction of a device's memory.
const POOL_SHARE: u64 = 16;

impl From<DriverError> for DeviceError {
    fn from(error: DriverError) -> Self {
        match (error.0, error.error_string()) {
            (CUresult::CUDA_ERROR_OUT_OF_MEMORY, _) => Self::OutOfMemory,
            (_, Ok(text)) => Self::Other(text.to_string_lossy().into()),
            (code, Err(_)) => Self::Other(format!("CUDA error {}", code as u32)),
        }
    }
}

/// Calls the driver. After `=>` comes the name that stands for the place of its result.
macro_rules! cuda {
    ($out:ident => $function:ident($($argument:expr),*)) => {{
        let mut place = MaybeUninit::zeroed();
        let $out = place.as_mut_ptr();
        // SAFETY: the driver's results are plain numbers and pointers.
        cuda!($function($($argument),*)).map(|()| unsafe { place.assume_init() })
    }};
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: each pointer is to a live local of the right type or is a handle that the driver
        // gave out, except those of `copy`, whose caller vouches for them.
        unsafe { sys::$function($($argument),*) }.result()
    };
}

pub struct Cuda {
    /// Called for each kernel that is launched.
    pub on_launch: fn(),
}

impl Platform for Cuda {
    fn count(&self) -> DeviceResult<u32> {
        // SAFETY: this loads the driver, whose initialisers are sound to run at any time.
        if !unsafe { sys::is_culib_present() } {
            return Err(DeviceError::Other(
                "no NVIDIA driver (libcuda.so.1) is installed".into(),
            ));
        }
        cuda!(cuInit(0))?;
        Ok(cuda!(count => cuDeviceGetCount(count))? as u32)
    }

    fn open(&self, number: u32) -> DeviceResult<Box<dyn Device>> {
        let gpu = cuda!(gpu => cuDeviceGet(gpu, number as i32))?;
        let attribute =
            |which| cuda!(value => cuDeviceGetAttribute(value, which, gpu)).map(|v| v as u32);
        let mut name = [0u8; 256];
        cuda!(cuDeviceGetName(
            name.as_mut_ptr().cast(),
            name.len() as i32,
            gpu
        ))?;
        let memory = cuda!(bytes => cuDeviceTotalMem_v2(bytes, gpu))? as u64;
        // A context that has been destroyed stays current, and still names its device.
        let is_usable = cuda!(current => cuCtxGetDevice(current)) == Ok(gpu)
            && cuda!(cuMemGetInfo_v2(&mut 0, &mut 0)).is_ok();
        let retained = (!is_usable).then_some(gpu);
        let context = match retained {
            Some(gpu) => cuda!(context => cuDevicePrimaryCtxRetain(context, gpu))?,
            None => cuda!(context => cuCtxGetCurrent(context))?,
        };
        Ok(Box::new(Gpu {
            properties: Properties {
                name: text(&name),
                driver_version: cuda!(version => cuDriverGetVersion(version))? as u32,
                memory,
                clock_khz: attribute(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
                context: context as u64,
            },
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            retained,
            pool: Mutex::new(Pool::new(memory / POOL_SHARE)),
            on_launch: self.on_launch,
        }))
    }
}

fn text(buffer: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(buffer).unwrap_or_default();
    text.to_string_lossy().into()
}

fn c_string(name: &str) -> DeviceResult<CString> {
    CString::new(name).map_err(|error| DeviceError::Other(error.to_string()))
}

struct Gpu {
    properties: Properties,
    multiprocessors: u32,
    /// The GPU whose primary context we hold.
    retained: Option<sys::CUdevice>,
    pool: Mutex<Pool>,
    on_launch: fn(),
}

impl Gpu {
    /// Runs `body` in our context, and leaves the thread's own as it was.
    fn inside<R>(&self, body: impl FnOnce() -> Result<R, DriverError>) -> DeviceResult<R> {
        let ours = self.properties.context as sys::CUcontext;
        if cuda!(context => cuCtxGetCurrent(context))? == ours {
            return Ok(body()?);
        }
        cuda!(cuCtxPushCurrent_v2(ours))?;
        let result = body();
        cuda!(popped => cuCtxPopCurrent_v2(popped))?;
        Ok(result?)
    }

    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn release(&self, mut blocks: impl Iterator<Item = u64>) -> DeviceResult<()> {
        self.inside(|| blocks.try_for_each(|address| cuda!(cuMemFree_v2(address))))
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        let mut pool = self.pool();
        // After a fault nothing can be freed, and there is nobody to tell.
        _ = self.release(pool.drain().chain(pool.lent()));
        if let Some(gpu) = self.retained {
            _ = cuda!(cuDevicePrimaryCtxRelease_v2(gpu));
        }
    }
}

impl Device for Gpu {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn bind_thread(&self) -> DeviceResult<()> {
        Ok(cuda!(cuCtxSetCurrent(self.properties.context as _))?)
    }

    fn free_memory(&self) -> DeviceResult<u64> {
        let free = self.inside(|| cuda!(free => cuMemGetInfo_v2(free, &mut 0)))?;
        Ok(free as u64 + self.pool().spare_bytes())
    }

    fn allocate(&self, len: u64) -> DeviceResult<u64> {
        let mut pool = self.pool();
        let size = pool.size_for(len);
        let fresh = || self.inside(|| cuda!(address => cuMemAlloc_v2(address, size as usize)));
        let address = match pool.take(size).map_or_else(fresh, Ok) {
            Err(DeviceError::OutOfMemory) => self.release(pool.drain()).and_then(|()| fresh())?,
            result => result?,
        };
        pool.lend(address, size);
        Ok(address)
    }

    fn free(&self, address: u64) -> DeviceResult<()> {
        let kept = self.pool().give_back(address);
        match kept {
            Some(true) => Ok(()),
            Some(false) => self.release([address].into_iter()),
            None => Err(DeviceError::Other("invalid argument".into())),
        }
    }

    fn extent(&self, address: u64) -> Option<Extent> {
        let mut len = 0;
        let start =
            self.inside(|| cuda!(start => cuMemGetAddressRange_v2(start, &mut len, address)));
        Some(Extent::new(start.ok()?, len as u64))
    }

    fn load(&self, texts: &[&[u8]]) -> DeviceResult<Module> {
        let mut log = vec![0u8; 16 << 10];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [
            log.as_mut_ptr().cast(),
            ptr::without_provenance_mut(log.len()),
        ];
        let module = self.inside(|| {
            let link =
                cuda!(link => cuLinkCreate_v2(2, options.as_mut_ptr(), values.as_mut_ptr(), link))?;
            let add = |text: &&[u8]| {
                let mut text = [text, &b"\0"[..]].concat();
                let (ptx, data) = (CUjitInputType::CU_JIT_INPUT_PTX, text.as_mut_ptr().cast());
                cuda!(cuLinkAddData_v2(
                    link,
                    ptx,
                    data,
                    text.len(),
                    ptr::null(),
                    0,
                    null_mut(),
                    null_mut()
                ))
            };
            let module = texts
                .iter()
                .try_for_each(add)
                .and_then(|()| cuda!(image => cuLinkComplete(link, image, &mut 0)))
                .and_then(|image| cuda!(module => cuModuleLoadData(module, image)));
            cuda!(cuLinkDestroy(link)).and(module)
        });
        let explain =
            |error| DeviceError::Other(format!("{error}\n{}", text(&log)).trim_end().into());
        module.map(|module| Module(module as u64)).map_err(explain)
    }

    fn unload(&self, module: Module) -> DeviceResult<()> {
        self.inside(|| cuda!(cuModuleUnload(module.0 as _)))
    }

    fn variable(&self, module: Module, name: &str) -> DeviceResult<Option<Extent>> {
        let (name, mut len) = (c_string(name)?, 0);
        self.inside(|| match cuda!(start => cuModuleGetGlobal_v2(start, &mut len, module.0 as _, name.as_ptr())) {
            Err(DriverError(CUresult::CUDA_ERROR_NOT_FOUND)) => Ok(None),
            start => Ok(Some(Extent::new(start?, len as u64))),
        })
    }

    fn kernel(&self, module: Module, name: &str) -> DeviceResult<Kernel> {
        let name = c_string(name)?;
        self.inside(|| {
            let function =
                cuda!(function => cuModuleGetFunction(function, module.0 as _, name.as_ptr()))?;
            let which = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
            Ok(Kernel {
                handle: function as u64,
                max_threads: cuda!(most => cuFuncGetAttribute(most, which, function))? as u32,
            })
        })
    }

    fn resident_blocks(&self, kernel: Kernel, threads: u32) -> DeviceResult<u32> {
        let each = self.inside(|| {
            cuda!(each => cuOccupancyMaxActiveBlocksPerMultiprocessor(each, kernel.handle as _, threads as i32, 0))
        })?;
        Ok(each as u32 * self.multiprocessors)
    }

    fn create_queue(&self) -> DeviceResult<Queue> {
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        Ok(Queue(
            self.inside(|| cuda!(stream => cuStreamCreate(stream, flags)))? as u64,
        ))
    }

    fn destroy_queue(&self, queue: Queue) -> DeviceResult<()> {
        self.inside(|| cuda!(cuStreamDestroy_v2(queue.0 as _)))
    }

    unsafe fn copy(
        &self,
        queue: Queue,
        Transfer { to, from, len, .. }: Transfer,
    ) -> DeviceResult<bool> {
        self.inside(|| cuda!(cuMemcpyAsync(to, from, len as usize, queue.0 as _)).map(|()| false))
    }

    fn launch(
        &self,
        queue: Queue,
        kernel: Kernel,
        blocks: u32,
        [x, y]: [u32; 2],
        params: &[u64],
    ) -> DeviceResult<()> {
        let mut params: Vec<*mut c_void> =
            params.iter().map(|word| ptr::from_ref(word) as _).collect();
        let (function, stream) = (kernel.handle as _, queue.0 as _);
        (self.on_launch)();
        self.inside(|| {
            cuda!(cuLaunchKernel(
                function,
                blocks,
                1,
                1,
                x,
                y,
                1,
                0,
                stream,
                params.as_mut_ptr(),
                null_mut()
            ))
        })
    }

    fn call(&self, queue: Queue, callback: Callback) -> DeviceResult<()> {
        unsafe extern "C" fn run(_: sys::CUstream, _: CUresult, callback: *mut c_void) {
            // SAFETY: this is the box below, and the driver calls once.
            (unsafe { Box::from_raw(callback.cast::<Callback>()) })();
        }
        let callback = Box::into_raw(Box::new(callback));
        let add = || {
            cuda!(cuStreamAddCallback(
                queue.0 as _,
                Some(run),
                callback.cast(),
                0
            ))
        };
        // SAFETY: the driver has not taken the box.
        self.inside(add)
            .inspect_err(|_| drop(unsafe { Box::from_raw(callback) }))
    }

    fn order(&self, queue: Queue, other: Queue) -> DeviceResult<()> {
        self.inside(|| {
            let event = cuda!(event => cuEventCreate(event, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
            let ordered = cuda!(cuEventRecord(event, other.0 as _)).and_then(|()| cuda!(cuStreamWaitEvent(queue.0 as _, event, 0)));
            ordered.and(cuda!(cuEventDestroy_v2(event)))
        })
    }

    fn is_idle(&self, queue: Queue) -> DeviceResult<bool> {
        self.inside(|| match cuda!(cuStreamQuery(queue.0 as _)) {
            Err(DriverError(CUresult::CUDA_ERROR_NOT_READY)) => Ok(false),
            result => result.map(|()| true),
        })
    }

    fn synchronise(&self, queue: Queue) -> DeviceResult<()> {
        self.inside(|| cuda!(cuStreamSynchronize(queue.0 as _)))
    }
}

//! The simulated GPUs as devices.

use sim_device::{
    ContextId, GpuError, GpuSpec, KernelId, MemoryKind, ModuleId, Opaque, QueueId,
    driver::{self, Blocking, Driver, Image, LaunchShape, Stream, call, call_quietly},
};

use crate::device::{
    Callback, Device, DeviceError, DeviceResult, Extent, Kernel, Module, Platform, Properties,
    Queue, Transfer,
};

impl From<GpuError> for DeviceError {
    fn from(error: GpuError) -> Self {
        match error {
            GpuError::OutOfMemory => Self::OutOfMemory,
            _ => Self::Other(error.to_string()),
        }
    }
}

pub struct Simulator;

impl Platform for Simulator {
    fn count(&self) -> DeviceResult<u32> {
        driver::initialise()?;
        Ok(call(|d| Ok(d.config().gpus))?)
    }

    fn open(&self, gpu: u32) -> DeviceResult<Box<dyn Device>> {
        let (context, retained, legacy, memory) = call(|d| {
            let current = d.current().ok().filter(|&id| d.gpu_of(id) == Ok(gpu));
            let context = current.map_or_else(|| d.retain_primary(gpu), Ok)?;
            let retained = current.is_none().then_some(gpu);
            Ok((
                context,
                retained,
                d.legacy_queue(context)?,
                d.config().gpu.memory,
            ))
        })?;
        let properties = Properties {
            name: GpuSpec::NAME.into(),
            driver_version: driver::VERSION,
            memory,
            clock_khz: GpuSpec::CLOCK_KHZ,
            context: context.word(),
        };
        Ok(Box::new(Gpu {
            context,
            retained,
            legacy,
            properties,
        }))
    }
}

struct Gpu {
    context: ContextId,
    /// The GPU whose primary context we hold.
    retained: Option<u32>,
    legacy: QueueId,
    properties: Properties,
}

impl Gpu {
    fn queue(&self, driver: &mut Driver, queue: Queue) -> Result<QueueId, GpuError> {
        match Stream::from_word(queue.0)? {
            Stream::Legacy => Ok(self.legacy),
            stream => driver.queue(stream),
        }
    }

    fn on_queue<R>(
        &self,
        queue: Queue,
        body: impl FnOnce(&mut Driver, QueueId) -> Result<R, GpuError>,
    ) -> Result<R, GpuError> {
        call(|d| self.queue(d, queue).and_then(|queue| body(d, queue)))
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if let Some(gpu) = self.retained {
            // This fails only if the program has released the context behind our back.
            _ = call(|d| d.release_primary(gpu));
        }
    }
}

impl Device for Gpu {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn bind_thread(&self) -> DeviceResult<()> {
        Ok(call(|d| {
            d.set_current(Some(self.context));
            Ok(())
        })?)
    }

    fn free_memory(&self) -> DeviceResult<u64> {
        Ok(call(|d| d.available(self.context))?)
    }

    fn allocate(&self, len: u64) -> DeviceResult<u64> {
        Ok(call_quietly(|d| {
            d.allocate(self.context, MemoryKind::Device, len)
        })?)
    }

    fn free(&self, address: u64) -> DeviceResult<()> {
        Ok(call_quietly(|d| {
            d.free_now(address, &[MemoryKind::Device])
        })?)
    }

    fn extent(&self, address: u64) -> Option<Extent> {
        call_quietly(|d| Ok(d.allocation(address).map(|a| Extent::new(a.start, a.len)))).ok()?
    }

    fn load(&self, texts: &[&[u8]]) -> DeviceResult<Module> {
        let images = texts
            .iter()
            .enumerate()
            .map(|(index, text)| Image::numbered(index, text));
        let images: Vec<_> = images.collect();
        Ok(Module(call(|d| d.load(self.context, &images))?.word()))
    }

    fn unload(&self, module: Module) -> DeviceResult<()> {
        Ok(call(|d| d.unload(ModuleId::from_word(module.0)?))?)
    }

    fn variable(&self, module: Module, name: &str) -> DeviceResult<Option<Extent>> {
        match call(|d| d.variable(ModuleId::from_word(module.0)?, name)) {
            Err(GpuError::NotFound) => Ok(None),
            found => Ok(Some(found.map(|(start, len)| Extent::new(start, len))?)),
        }
    }

    fn kernel(&self, module: Module, name: &str) -> DeviceResult<Kernel> {
        Ok(call(|d| {
            let id = d.kernel(ModuleId::from_word(module.0)?, name)?;
            let max_threads = d.kernel_info(id)?.max_threads;
            Ok(Kernel {
                handle: id.word(),
                max_threads,
            })
        })?)
    }

    fn resident_blocks(&self, kernel: Kernel, threads: u32) -> DeviceResult<u32> {
        Ok(call(|d| {
            let each = d
                .kernel_info(KernelId::from_word(kernel.handle)?)?
                .occupancy(threads, 0);
            Ok(each * d.config().gpu.multiprocessors)
        })?)
    }

    fn create_queue(&self) -> DeviceResult<Queue> {
        Ok(Queue(
            call(|d| d.create_queue(self.context, true, 0))?.word(),
        ))
    }

    fn destroy_queue(&self, queue: Queue) -> DeviceResult<()> {
        Ok(self.on_queue(queue, |d, queue| d.destroy_queue(queue))?)
    }

    unsafe fn copy(&self, queue: Queue, transfer: Transfer) -> DeviceResult<bool> {
        let Transfer {
            to,
            from,
            len,
            awaited,
        } = transfer;
        let blocking = if awaited { Blocking::Yes } else { Blocking::No };
        Ok(call_quietly(|d| {
            let queue = self.queue(d, queue)?;
            // SAFETY: our caller vouches for the host range.
            let is_over = unsafe { d.copy(queue, to, from, len, blocking) };
            // A copy that is over has blocked, which let the others run.
            if is_over != Ok(true) {
                d.give_way(&is_over);
            }
            is_over
        })?)
    }

    fn launch(
        &self,
        queue: Queue,
        kernel: Kernel,
        blocks: u32,
        [x, y]: [u32; 2],
        params: &[u64],
    ) -> DeviceResult<()> {
        let shape = LaunchShape {
            grid: [blocks, 1, 1],
            block: [x, y, 1],
            shared: 0,
        };
        Ok(self.on_queue(queue, |d, queue| {
            let params = params.iter().flat_map(|word| word.to_le_bytes()).collect();
            d.launch(queue, KernelId::from_word(kernel.handle)?, shape, params)
        })?)
    }

    fn call(&self, queue: Queue, callback: Callback) -> DeviceResult<()> {
        let stream = Stream::from_word(queue.0)?;
        Ok(driver::add_callback(stream, Box::new(|_| callback()))?)
    }

    fn order(&self, queue: Queue, other: Queue) -> DeviceResult<()> {
        Ok(self.on_queue(queue, |d, queue| {
            let (other, marker) = (self.queue(d, other)?, d.create_marker(self.context, false)?);
            d.record(marker, other)?;
            d.queue_wait(queue, marker)?;
            d.destroy_marker(marker)
        })?)
    }

    fn is_idle(&self, queue: Queue) -> DeviceResult<bool> {
        match self.on_queue(queue, |d, queue| d.query(queue)) {
            Err(GpuError::NotReady) => Ok(false),
            result => Ok(result.map(|()| true)?),
        }
    }

    fn synchronise(&self, queue: Queue) -> DeviceResult<()> {
        Ok(self.on_queue(queue, |d, queue| d.synchronise(queue))?)
    }
}

//! Loading PTX, and launching its kernels.

use std::{borrow::Cow, collections::BTreeMap, slice, sync::Arc};

use ptx_interp::{Error, Kernel, Linked};

use super::Driver;
use crate::{
    ContextId, GpuError, GpuSpec, KernelId, MemoryKind, ModuleId, QueueId,
    gpu::{LoadedKernel, Module},
    grid::{Launch, locate_error},
    queue::Work,
    trace::{Operation, What},
};

/// One PTX module's text.
#[derive(Clone, Debug)]
pub struct Image<'a> {
    /// What messages call it.
    pub name: Cow<'a, str>,
    /// The PTX.
    pub text: &'a [u8],
}

impl<'a> Image<'a> {
    /// The input at `index` of a link, which has no name of its own.
    pub fn numbered(index: usize, text: &'a [u8]) -> Self {
        let name = format!("PTX module {}", index + 1).into();
        Self { name, text }
    }
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchShape {
    /// Blocks in the grid.
    pub grid: [u32; 3],
    /// Threads in a block.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared: u32,
}

/// What a loaded kernel takes and allows.
#[derive(Clone)]
pub struct KernelInfo {
    /// Its name, parameters and static shared memory.
    pub kernel: Arc<Kernel>,
    /// The most threads in one of its blocks.
    pub max_threads: u32,
    /// The most dynamic shared memory that a launch may ask for.
    pub max_dynamic_shared: u32,
}

impl KernelInfo {
    /// How many of its blocks of this shape fit one multiprocessor.
    pub fn occupancy(&self, threads: u32, dynamic_shared: u64) -> u32 {
        if threads > self.max_threads || dynamic_shared > self.max_dynamic_shared.into() {
            return 0;
        }
        GpuSpec::resident_blocks(
            threads,
            u64::from(self.kernel.shared_bytes) + dynamic_shared,
        )
    }
}

impl Driver<'_> {
    /// PTX that cannot be run ends the run. An error code would let a runtime drop to the host.
    fn accept<T>(&mut self, result: Result<T, Error>) -> T {
        let (_, run) = self.parts();
        result.unwrap_or_else(|error| run.refuse(error.message.clone(), Some(locate_error(&error))))
    }

    /// Links PTX modules into one and loads it.
    pub fn load(&mut self, context: ContextId, images: &[Image]) -> Result<ModuleId, GpuError> {
        let owner = self.context(context)?.owner;
        let is_gcc = |image: &Image| image.text.starts_with(b"// BEGIN PREAMBLE");
        self.context(context)?.runs_gcc_code |= images.iter().any(is_gcc);
        let parsed = images
            .iter()
            .map(|image| ptx_interp::Module::parse(&image.name, image.text));
        let linked = self.accept(parsed.collect::<Result<_, _>>().and_then(Linked::link));
        let memory = &mut self.gpu().memory;
        let mut addresses = vec![];
        for variable in linked.variables() {
            let kind = match variable.managed {
                true => MemoryKind::Managed,
                false => MemoryKind::Variable {
                    name: variable.name.as_str().into(),
                    constant: variable.constant,
                },
            };
            match memory.allocate(owner, kind, variable.size.max(1)) {
                Ok(address) => addresses.push(address),
                Err(error) => {
                    addresses
                        .into_iter()
                        .for_each(|address| _ = memory.free(address));
                    return Err(error);
                }
            }
        }
        let program = Arc::new(linked.place(addresses));
        for (index, variable) in program.variables().iter().enumerate() {
            if let Some(bytes) = self
                .gpu()
                .memory
                .bytes(program.address(index), variable.size)
            {
                // SAFETY: these are the bytes of the allocation just made, which nobody else knows.
                let bytes = unsafe { slice::from_raw_parts_mut(bytes, variable.size as usize) };
                self.accept(program.initialise(index, bytes));
            }
        }
        let thread = self.thread();
        let (gpu, run) = self.parts();
        run.emit(thread, What::Loads, &[]);
        Ok(gpu.modules.insert(Module {
            context,
            program,
            kernels: BTreeMap::new(),
        }))
    }

    fn module(&mut self, id: ModuleId) -> Result<&mut Module, GpuError> {
        let context = self
            .gpu()
            .modules
            .get(id)
            .ok_or(GpuError::InvalidHandle)?
            .context;
        self.context(context)?;
        self.gpu().modules.get(id).ok_or(GpuError::InvalidHandle)
    }

    /// Waits for the work of a module's context, and frees the module.
    pub fn unload(&mut self, id: ModuleId) -> Result<(), GpuError> {
        let context = self.module(id)?.context;
        self.synchronise_context(context)?;
        let gpu = self.gpu();
        let module = gpu.modules.remove(id).ok_or(GpuError::InvalidHandle)?;
        for kernel in module.kernels.into_values() {
            gpu.kernels.remove(kernel);
        }
        for index in 0..module.program.variables().len() {
            gpu.memory.free(module.program.address(index));
        }
        Ok(())
    }

    /// The address and size of a module's variable.
    pub fn variable(&mut self, module: ModuleId, name: &str) -> Result<(u64, u64), GpuError> {
        let program = &self.module(module)?.program;
        let index = program.find_variable(name).ok_or(GpuError::NotFound)?;
        Ok((program.address(index), program.variables()[index].size))
    }

    /// A module's kernel.
    pub fn kernel(&mut self, module: ModuleId, name: &str) -> Result<KernelId, GpuError> {
        if let Some(&id) = self.module(module)?.kernels.get(name) {
            return Ok(id);
        }
        let kernel = self.module(module)?.program.kernel(name);
        let kernel = Arc::new(self.accept(kernel).ok_or(GpuError::NotFound)?);
        let id = self.gpu().kernels.insert(LoadedKernel {
            module,
            max_dynamic_shared: GpuSpec::BLOCK_SHARED.saturating_sub(kernel.shared_bytes),
            kernel,
        });
        self.module(module)?.kernels.insert(name.to_owned(), id);
        Ok(id)
    }

    fn loaded(&mut self, id: KernelId) -> Result<&mut LoadedKernel, GpuError> {
        self.gpu().kernels.get(id).ok_or(GpuError::InvalidHandle)
    }

    /// What a kernel takes and allows.
    pub fn kernel_info(&mut self, id: KernelId) -> Result<KernelInfo, GpuError> {
        let module = self.loaded(id)?.module;
        self.module(module)?;
        let LoadedKernel {
            kernel,
            max_dynamic_shared,
            ..
        } = self.loaded(id)?;
        let required = kernel
            .required_threads
            .map(|size| size.into_iter().fold(1, u32::saturating_mul));
        let declared = required.or(kernel.max_threads).unwrap_or(u32::MAX);
        Ok(KernelInfo {
            kernel: kernel.clone(),
            max_threads: declared.min(GpuSpec::MAX_BLOCK_THREADS),
            max_dynamic_shared: *max_dynamic_shared,
        })
    }

    /// Lets a kernel be launched with up to this much dynamic shared memory.
    pub fn allow_dynamic_shared(&mut self, id: KernelId, bytes: u32) -> Result<(), GpuError> {
        let loaded = self.loaded(id)?;
        if bytes > GpuSpec::BLOCK_SHARED_OPT_IN.saturating_sub(loaded.kernel.shared_bytes) {
            return Err(GpuError::InvalidValue);
        }
        loaded.max_dynamic_shared = bytes;
        Ok(())
    }

    /// Queues a kernel. `params` are laid out as [`KernelInfo::kernel`] says.
    pub fn launch(
        &mut self,
        queue: QueueId,
        id: KernelId,
        shape: LaunchShape,
        params: Vec<u8>,
    ) -> Result<(), GpuError> {
        let LaunchShape {
            grid,
            block,
            shared,
        } = shape;
        let KernelInfo {
            kernel,
            max_threads,
            max_dynamic_shared,
        } = self.kernel_info(id)?;
        let (context, module) = (self.context_of(queue)?, self.loaded(id)?.module);
        let module = self.module(module)?;
        if module.context != context {
            return Err(GpuError::InvalidHandle);
        }
        let within =
            |size: [u32; 3], most: [u32; 3]| (0..3).all(|d| (1..=most[d]).contains(&size[d]));
        let fits = within(grid, GpuSpec::MAX_GRID)
            && within(block, GpuSpec::MAX_BLOCK)
            && block.iter().product::<u32>() <= max_threads
            && kernel
                .required_threads
                .is_none_or(|required| required == block)
            && kernel.shared_bytes <= GpuSpec::BLOCK_SHARED_OPT_IN
            && shared <= max_dynamic_shared
            && params.len() == kernel.param_bytes;
        if !fits {
            return Err(GpuError::InvalidValue);
        }
        let name = kernel.name.as_str().into();
        let launch = Launch {
            program: module.program.clone(),
            kernel,
            grid,
            block,
            dynamic_shared: shared,
            params,
            multiprocessors: self.config().gpu.multiprocessors,
            number: 0,
        };
        self.flushes = true;
        let operation = Operation::Kernel { name, grid, block };
        self.submit(queue, operation, Work::Launch(Box::new(launch)))
            .map(drop)
    }
}

//! Allocating and freeing.

use super::Driver;
use crate::{Allocation, ContextId, GpuError, MemoryKind, trace::What};

impl Driver<'_> {
    /// Allocates zeroed memory of any kind but [`MemoryKind::Registered`].
    pub fn allocate(
        &mut self,
        context: ContextId,
        kind: MemoryKind,
        len: u64,
    ) -> Result<u64, GpuError> {
        let (thread, owner) = (self.thread(), self.context(context)?.owner);
        if len == 0 {
            return Err(GpuError::InvalidValue);
        }
        let (gpu, run) = self.parts();
        let address = gpu.memory.allocate(owner, kind, len)?;
        run.emit(thread, What::Allocates(len), &[]);
        Ok(address)
    }

    /// Lets kernels use a range of the program's own memory.
    ///
    /// # Safety
    ///
    /// The range must stay mapped until it is freed.
    pub unsafe fn register(
        &mut self,
        context: ContextId,
        start: u64,
        len: u64,
    ) -> Result<(), GpuError> {
        let (thread, owner) = (self.thread(), self.context(context)?.owner);
        let (gpu, run) = self.parts();
        gpu.memory.register(owner, start, len)?;
        run.emit(thread, What::Allocates(len), &[]);
        Ok(())
    }

    /// The context that made the allocation at `address`, which must be of one of these kinds.
    fn maker(&mut self, address: u64, kinds: &[MemoryKind]) -> Result<ContextId, GpuError> {
        let allocation = self.allocation(address);
        let allocation = allocation.filter(|a| a.start == address && kinds.contains(&a.kind));
        Ok(allocation.ok_or(GpuError::InvalidValue)?.owner.context)
    }

    /// Frees an allocation of one of these kinds. As on hardware, this first waits for all the
    /// work of the context that made it.
    pub fn free(&mut self, address: u64, kinds: &[MemoryKind]) -> Result<(), GpuError> {
        let context = self.maker(address, kinds)?;
        self.synchronise_context(context)?;
        self.free_now(address, kinds)
    }

    /// Frees an allocation of one of these kinds, whatever work is still using it.
    pub fn free_now(&mut self, address: u64, kinds: &[MemoryKind]) -> Result<(), GpuError> {
        self.maker(address, kinds)?;
        let thread = self.thread();
        let (gpu, run) = self.parts();
        let len = gpu.memory.free(address).ok_or(GpuError::InvalidValue)?;
        run.emit(thread, What::Frees(len), &[]);
        Ok(())
    }

    /// The live allocation that holds `address`.
    pub fn allocation(&mut self, address: u64) -> Option<&Allocation> {
        self.gpu().memory.find(address)
    }

    /// The bytes free on a context's GPU.
    pub fn available(&mut self, context: ContextId) -> Result<u64, GpuError> {
        let gpu = self.context(context)?.owner.gpu;
        Ok(self.gpu().memory.available(gpu))
    }
}

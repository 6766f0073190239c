//! Making and ending contexts, and each thread's stack of them.

use super::Driver;
use crate::{ContextId, GpuError, Owner, QueueId, Settings, gpu::Context};

impl Driver<'_> {
    /// Checks that there is a GPU with this number.
    pub fn gpu_number(&mut self, number: i32) -> Result<u32, GpuError> {
        let number = u32::try_from(number)
            .ok()
            .filter(|&n| n < self.config().gpus);
        number.ok_or(GpuError::InvalidDevice)
    }

    /// Makes a context on a GPU that exists.
    pub fn create_context(&mut self, gpu: u32) -> Result<ContextId, GpuError> {
        self.check_health(gpu).map(|()| self.new_context(gpu))
    }

    fn new_context(&mut self, gpu: u32) -> ContextId {
        let context = self.gpu().contexts.next_id();
        let legacy = self.gpu().queues.create(context);
        self.gpu()
            .contexts
            .insert(Context::new(Owner { context, gpu }, legacy))
    }

    /// Waits for a context's work, then frees all that it owns.
    pub fn destroy_context(&mut self, id: ContextId) -> Result<(), GpuError> {
        let &mut Context { active, owner, .. } = self.any_context(id)?;
        if !active
            || self
                .gpu()
                .primaries
                .get(&owner.gpu)
                .is_some_and(|p| p.0 == id)
        {
            return Err(GpuError::InvalidContext);
        }
        self.deactivate(id)?;
        self.client().contexts.pop_if(|current| *current == id);
        Ok(())
    }

    fn deactivate(&mut self, id: ContextId) -> Result<(), GpuError> {
        // A fault is no reason to keep a context.
        _ = self.synchronise_context(id);
        let gpu = self.gpu();
        gpu.memory.free_all(id);
        gpu.markers.retain(|marker| marker.context != id);
        gpu.modules.retain(|module| module.context != id);
        gpu.kernels
            .retain(|kernel| gpu.modules.get(kernel.module).is_some());
        for client in gpu.clients.values_mut() {
            client.synchronised.remove(&id);
            client.queues.remove(&id);
        }
        let context = self.any_context(id)?;
        *context = Context::new(context.owner, context.legacy);
        context.active = false;
        Ok(())
    }

    /// A GPU's primary context, which keeps its name for the life of the process, active or not.
    pub fn primary(&mut self, gpu: u32) -> Result<ContextId, GpuError> {
        if let Some(&(id, _)) = self.gpu().primaries.get(&gpu) {
            return Ok(id);
        }
        let id = self.new_context(gpu);
        self.any_context(id)?.active = false;
        self.gpu().primaries.insert(gpu, (id, 0));
        Ok(id)
    }

    /// Retains a GPU's primary context, and makes it active.
    pub fn retain_primary(&mut self, gpu: u32) -> Result<ContextId, GpuError> {
        self.check_health(gpu)?;
        let id = self.primary(gpu)?;
        self.any_context(id)?.active = true;
        self.gpu()
            .primaries
            .entry(gpu)
            .and_modify(|(_, count)| *count += 1);
        Ok(id)
    }

    /// Releases a GPU's primary context. The last release resets it.
    pub fn release_primary(&mut self, gpu: u32) -> Result<(), GpuError> {
        let retained = self
            .gpu()
            .primaries
            .get_mut(&gpu)
            .filter(|(_, count)| *count > 0);
        let (_, count) = retained.ok_or(GpuError::InvalidContext)?;
        *count -= 1;
        match count {
            0 => self.reset_primary(gpu),
            _ => Ok(()),
        }
    }

    /// Frees all that a GPU's primary context owns. It is inactive until it is retained again.
    pub fn reset_primary(&mut self, gpu: u32) -> Result<(), GpuError> {
        let id = self.primary(gpu)?;
        self.deactivate(id)
    }

    /// Whether a context can be used, faults aside.
    pub fn is_active(&mut self, id: ContextId) -> Result<bool, GpuError> {
        Ok(self.any_context(id)?.active)
    }

    /// The GPU of a context.
    pub fn gpu_of(&mut self, id: ContextId) -> Result<u32, GpuError> {
        Ok(self.any_context(id)?.owner.gpu)
    }

    /// A context's flags and limits.
    pub fn settings(&mut self, id: ContextId) -> Result<&mut Settings, GpuError> {
        Ok(&mut self.any_context(id)?.settings)
    }

    /// The calling thread's stack of contexts. The last is current.
    pub fn context_stack(&mut self) -> &mut Vec<ContextId> {
        &mut self.client().contexts
    }

    /// Replaces the top of the calling thread's stack of contexts. `None` pops it.
    pub fn set_current(&mut self, context: Option<ContextId>) {
        self.context_stack().pop();
        self.context_stack().extend(context);
    }

    /// A context's legacy default queue.
    pub fn legacy_queue(&mut self, id: ContextId) -> Result<QueueId, GpuError> {
        Ok(self.context(id)?.legacy)
    }

    /// The calling thread's current context, which is active and has reported no fault.
    pub fn current(&mut self) -> Result<ContextId, GpuError> {
        let id = *self
            .context_stack()
            .last()
            .ok_or(GpuError::InvalidContext)?;
        self.context(id).map(|_| id)
    }
}

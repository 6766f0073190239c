//! Contexts.

use std::ffi::{c_int, c_uint};

use sim_device::{
    ContextId, GpuError,
    driver::{Driver, call},
};

use super::{
    types::{Handle, Out, check_flags},
    unsupported,
};

type Context = Handle<ContextId>;

const CONTEXT_FLAGS: u32 = 0xff;
const LARGEST_STACK: u64 = 512 << 10;

fn known(driver: &mut Driver, context: Context) -> Result<ContextId, GpuError> {
    if context.is_null() {
        return Err(GpuError::InvalidValue);
    }
    let id = context.id().or(Err(GpuError::InvalidContext))?;
    driver.gpu_of(id).map(|_| id)
}

/// The current context, even if it has been destroyed or has faulted.
fn top(driver: &mut Driver) -> Result<ContextId, GpuError> {
    driver
        .context_stack()
        .last()
        .copied()
        .ok_or(GpuError::InvalidContext)
}

fn primary(driver: &mut Driver, device: c_int) -> Result<ContextId, GpuError> {
    driver
        .gpu_number(device)
        .and_then(|gpu| driver.primary(gpu))
}

fn create(context: Out<Context>, flags: c_uint, device: c_int) -> Result<(), GpuError> {
    call(|d| {
        context.fill(|| {
            check_flags(flags, CONTEXT_FLAGS)?;
            let gpu = d.gpu_number(device)?;
            let id = d.create_context(gpu)?;
            d.settings(id)?.flags = flags;
            d.context_stack().push(id);
            Ok(id.into())
        })
    })
}

/// Reads or changes one of the current context's limits.
fn with_limit<R>(which: c_uint, use_it: impl FnOnce(&mut u64) -> R) -> Result<R, GpuError> {
    if (3..=9).contains(&which) {
        unsupported(&format!("context limit {which}"));
    }
    call(|d| {
        let context = d.current()?;
        let settings = d.settings(context)?;
        match which {
            0 => Ok(use_it(&mut settings.stack)),
            1 => Ok(use_it(&mut settings.output)),
            2 => Ok(use_it(&mut settings.heap)),
            _ => Err(GpuError::InvalidValue),
        }
    })
}

entry_points! {
    fn cuCtxCreate_v2(context: Out<Context>, flags: c_uint, device: c_int) {
        create(context, flags, device)
    }

    fn cuCtxCreate_v4(context: Out<Context>, params: *const [u64; 3], flags: c_uint, device: c_int) {
        if params.as_ref().is_some_and(|&[affinity, _, graphics]| affinity | graphics != 0) {
            unsupported("cuCtxCreate with an execution affinity or graphics parameters");
        }
        create(context, flags, device)
    }

    fn cuCtxDestroy_v2(context: Context) {
        call(|d| known(d, context).and_then(|id| d.destroy_context(id)))
    }

    fn cuCtxPushCurrent_v2(context: Context) {
        call(|d| known(d, context).map(|id| d.context_stack().push(id)))
    }

    fn cuCtxPopCurrent_v2(context: Out<Context>) {
        let popped = call(|d| d.context_stack().pop().ok_or(GpuError::InvalidContext));
        popped.map(|id| context.offer(id.into()))
    }

    fn cuCtxSetCurrent(context: Context) {
        call(|d| {
            let new = (!context.is_null()).then(|| known(d, context)).transpose()?;
            d.set_current(new);
            Ok(())
        })
    }

    fn cuCtxGetCurrent(context: Out<Context>) {
        call(|d| context.fill(|| Ok(top(d).map_or(Handle::NULL, Handle::from))))
    }

    fn cuCtxGetDevice(device: Out<c_uint>) {
        call(|d| device.fill(|| top(d).and_then(|id| d.gpu_of(id))))
    }

    fn cuCtxGetFlags(flags: Out<c_uint>) {
        call(|d| flags.fill(|| d.current().and_then(|id| Ok(d.settings(id)?.flags))))
    }

    fn cuCtxSynchronize() {
        call(|d| d.current().and_then(|id| d.synchronise_context(id)))
    }

    fn cuCtxGetLimit(value: Out<u64>, which: c_uint) {
        value.fill(|| with_limit(which, |limit| *limit))
    }

    fn cuCtxSetLimit(which: c_uint, value: u64) {
        if which == 0 && value > LARGEST_STACK {
            return Err(GpuError::InvalidValue);
        }
        with_limit(which, |limit| *limit = value)
    }

    fn cuCtxGetStreamPriorityRange(least: Out<c_int>, greatest: Out<c_int>) {
        call(|d| d.current())?;
        least.offer(*super::stream::PRIORITIES.end());
        greatest.offer(*super::stream::PRIORITIES.start());
        Ok(())
    }

    fn cuDevicePrimaryCtxRetain(context: Out<Context>, device: c_int) {
        call(|d| context.fill(|| {
            let gpu = d.gpu_number(device)?;
            d.retain_primary(gpu).map(Handle::from)
        }))
    }

    fn cuDevicePrimaryCtxRelease_v2(device: c_int) {
        call(|d| d.gpu_number(device).and_then(|gpu| d.release_primary(gpu)))
    }

    fn cuDevicePrimaryCtxReset_v2(device: c_int) {
        call(|d| d.gpu_number(device).and_then(|gpu| d.reset_primary(gpu)))
    }

    fn cuDevicePrimaryCtxSetFlags_v2(device: c_int, flags: c_uint) {
        call(|d| {
            check_flags(flags, CONTEXT_FLAGS)?;
            let id = primary(d, device)?;
            d.settings(id).map(|settings| settings.flags = flags)
        })
    }

    fn cuDevicePrimaryCtxGetState(device: c_int, flags: Out<c_uint>, active: Out<c_int>) {
        call(|d| {
            let id = primary(d, device)?;
            flags.fill(|| Ok(d.settings(id)?.flags))?;
            active.fill(|| d.is_active(id).map(c_int::from))
        })
    }
}

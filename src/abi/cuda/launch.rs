//! Kernels: their attributes, their occupancy and launching them.

use std::{
    ffi::{c_int, c_uint},
    slice,
};

use sim_device::{
    GpuError, GpuSpec, KernelId, QueueId,
    driver::{KernelInfo, LaunchShape, call},
};

use super::{
    stream::on_queue,
    types::{Handle, Out},
    unsupported,
};

type Function = Handle<KernelId>;

const MAX_DYNAMIC_SHARED: c_uint = 8;
const SHARED_CARVEOUT: c_uint = 9;

fn info(function: Function) -> Result<KernelInfo, GpuError> {
    call(|d| d.kernel_info(function.id()?))
}

/// Lays out a launch's arguments, which come one by one in `each` or packed in `extra`.
///
/// # Safety
///
/// Whichever is not null must be as `cuLaunchKernel` describes it.
unsafe fn arguments(
    info: &KernelInfo,
    each: *const *const u8,
    extra: *const usize,
) -> Result<Vec<u8>, GpuError> {
    let mut bytes = vec![0; info.kernel.param_bytes];
    match (each.is_null(), extra.is_null()) {
        (true, true) if bytes.is_empty() => {}
        (false, true) => {
            for (index, param) in info.kernel.params.iter().enumerate() {
                // SAFETY: there is a pointer to a value of the right size for each parameter.
                let value = unsafe { slice::from_raw_parts(*each.add(index), param.size) };
                bytes[param.offset..][..param.size].copy_from_slice(value);
            }
        }
        (true, false) => {
            // SAFETY: our caller vouches for the list.
            let packed = unsafe { packed_arguments(extra) }.ok_or(GpuError::InvalidValue)?;
            let place = bytes
                .get_mut(..packed.len())
                .ok_or(GpuError::TooManyArguments)?;
            place.copy_from_slice(packed);
        }
        _ => return Err(GpuError::InvalidValue),
    }
    Ok(bytes)
}

/// # Safety
///
/// `extra` must be pairs of a key and a value, ended by a zero key.
unsafe fn packed_arguments<'a>(mut extra: *const usize) -> Option<&'a [u8]> {
    let (mut buffer, mut len) = (None, None);
    // SAFETY: the value of key 1 is a buffer, and that of key 2 points to the buffer's length.
    unsafe {
        while *extra != 0 {
            let value = *extra.add(1);
            match *extra {
                1 => buffer = (value as *const u8).as_ref().map(|_| value as *const u8),
                2 => len = (value as *const usize).as_ref().copied(),
                _ => return None,
            }
            extra = extra.add(2);
        }
        Some(slice::from_raw_parts(buffer?, len?))
    }
}

entry_points! {
    fn cuFuncGetAttribute(value: Out<c_uint>, which: c_uint, function: Function) {
        let info = info(function)?;
        value.fill(|| match which {
            0 => Ok(info.max_threads),
            1 => Ok(info.kernel.shared_bytes),
            // Constant and local memory are sized when a function first runs, and limit nothing.
            2 | 3 | 7 | 10..=15 => Ok(0),
            4 => Ok(GpuSpec::KERNEL_REGISTERS),
            5 | 6 => call(|d| Ok(d.config().gpu.sm)),
            MAX_DYNAMIC_SHARED => Ok(info.max_dynamic_shared),
            SHARED_CARVEOUT => Ok(u32::MAX),
            _ => Err(GpuError::InvalidValue),
        })
    }

    fn cuFuncSetAttribute(function: Function, which: c_uint, value: c_int) {
        match (which, value) {
            (MAX_DYNAMIC_SHARED, 0..) => call(|d| d.allow_dynamic_shared(function.id()?, value as u32)),
            // A hint about caches, of which there are none.
            (SHARED_CARVEOUT, -1..=100) => info(function).map(drop),
            (11..=15, _) => unsupported("thread block clusters"),
            _ => Err(GpuError::InvalidValue),
        }
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: Out<c_uint>,
        function: Function,
        threads: c_int,
        dynamic_shared: u64,
    ) {
        match threads {
            1.. => blocks.fill(|| Ok(info(function)?.occupancy(threads as u32, dynamic_shared))),
            _ => Err(GpuError::InvalidValue),
        }
    }

    fn cuOccupancyMaxPotentialBlockSize(
        grid: Out<c_uint>,
        block: Out<c_uint>,
        function: Function,
        shared_for: Option<unsafe extern "C" fn(c_uint) -> u64>,
        dynamic_shared: u64,
        limit: c_int,
    ) {
        let info = info(function)?;
        let most = match limit {
            0 => info.max_threads,
            1.. => info.max_threads.min(limit as u32),
            _ => return Err(GpuError::InvalidValue),
        };
        let sizes = (1..=most.div_ceil(32)).map(|warps| (warps * 32).min(most));
        let options = sizes.map(|threads| {
            let shared = shared_for.map_or(dynamic_shared, |shared_for| shared_for(threads));
            (threads, info.occupancy(threads, shared))
        });
        let best = options.max_by_key(|(threads, blocks)| threads * blocks);
        let (threads, blocks) = best.filter(|&(_, blocks)| blocks > 0).unwrap_or_default();
        grid.fill(|| call(|d| Ok(blocks * d.config().gpu.multiprocessors)))?;
        block.fill(|| Ok(threads))
    }

    fn cuLaunchKernel(
        function: Function,
        grid_x: c_uint,
        grid_y: c_uint,
        grid_z: c_uint,
        block_x: c_uint,
        block_y: c_uint,
        block_z: c_uint,
        shared: c_uint,
        stream: Handle<QueueId>,
        each: *const *const u8,
        extra: *const usize,
    ) {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        on_queue(stream, |d, queue| {
            let kernel = function.id()?;
            let params = arguments(&d.kernel_info(kernel)?, each, extra)?;
            d.launch(queue, kernel, LaunchShape { grid, block, shared }, params)
        })
    }
}

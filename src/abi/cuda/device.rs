//! Initialisation, and what a GPU says about itself.

use std::ffi::{c_char, c_int, c_uint};

use sim_device::{
    GpuError, GpuSpec,
    driver::{self, call},
};

use super::types::{Out, check_flags};

/// The highest `CUdevice_attribute` of the driver's version.
const LAST_ATTRIBUTE: c_int = 143;

/// A feature that is not listed is one that the GPU does not have, and its attribute is zero.
fn attribute(attribute: c_int, gpu: u32, spec: &GpuSpec) -> Option<u32> {
    Some(match attribute {
        1 => GpuSpec::MAX_BLOCK_THREADS,
        2..=4 => GpuSpec::MAX_BLOCK[attribute as usize - 2],
        5..=7 => GpuSpec::MAX_GRID[attribute as usize - 5],
        8 => GpuSpec::BLOCK_SHARED,
        9 => 64 << 10,         // TOTAL_CONSTANT_MEMORY
        10 => 32,              // WARP_SIZE
        11 => i32::MAX as u32, // MAX_PITCH
        12 | 82 => GpuSpec::REGISTERS,
        13 | 36 => GpuSpec::CLOCK_KHZ,
        14 | 51 => 512, // TEXTURE_ALIGNMENT, TEXTURE_PITCH_ALIGNMENT
        16 => spec.multiprocessors,
        33 => gpu + 1, // PCI_BUS_ID
        37 => 128,     // GLOBAL_MEMORY_BUS_WIDTH
        38 => 4 << 20, // L2_CACHE_SIZE
        39 => GpuSpec::RESIDENT_THREADS,
        40 => 2, // ASYNC_ENGINE_COUNT
        75 => spec.sm / 10,
        76 => spec.sm % 10,
        81 => GpuSpec::MULTIPROCESSOR_SHARED,
        87 => 2, // SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO
        97 => GpuSpec::BLOCK_SHARED_OPT_IN,
        106 => GpuSpec::RESIDENT_BLOCKS,
        // GPU_OVERLAP, CAN_MAP_HOST_MEMORY, CONCURRENT_KERNELS, UNIFIED_ADDRESSING,
        // STREAM_PRIORITIES_SUPPORTED, MANAGED_MEMORY, CONCURRENT_MANAGED_ACCESS,
        // COMPUTE_PREEMPTION_SUPPORTED, CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM and
        // HOST_REGISTER_SUPPORTED
        15 | 19 | 31 | 41 | 78 | 83 | 89 | 90 | 91 | 99 => 1,
        _ if (1..=LAST_ATTRIBUTE).contains(&attribute) => 0,
        _ => return None,
    })
}

entry_points! {
    fn cuInit(flags: c_uint) {
        check_flags(flags, 0)?;
        driver::initialise()
    }

    fn cuDriverGetVersion(version: Out<c_uint>) {
        version.fill(|| Ok(driver::VERSION))
    }

    fn cuDeviceGetCount(count: Out<c_uint>) {
        call(|d| count.fill(|| Ok(d.config().gpus)))
    }

    fn cuDeviceGet(device: Out<c_uint>, ordinal: c_int) {
        call(|d| device.fill(|| d.gpu_number(ordinal)))
    }

    fn cuDeviceGetName(name: *mut c_char, room: c_int, device: c_int) {
        call(|d| d.gpu_number(device))?;
        if name.is_null() || room < 1 {
            return Err(GpuError::InvalidValue);
        }
        let length = GpuSpec::NAME.len().min(room as usize - 1);
        name.copy_from(GpuSpec::NAME.as_ptr().cast(), length);
        name.add(length).write(0);
        Ok(())
    }

    fn cuDeviceGetUuid_v2(uuid: Out<[[u8; 8]; 2]>, device: c_int) {
        call(|d| uuid.fill(|| Ok([*b"dejawarp", u64::from(d.gpu_number(device)?).to_be_bytes()])))
    }

    fn cuDeviceTotalMem_v2(bytes: Out<u64>, device: c_int) {
        call(|d| bytes.fill(|| d.gpu_number(device).map(|_| d.config().gpu.memory)))
    }

    fn cuDeviceGetAttribute(value: Out<c_uint>, which: c_int, device: c_int) {
        call(|d| {
            let gpu = d.gpu_number(device)?;
            value.fill(|| attribute(which, gpu, &d.config().gpu).ok_or(GpuError::InvalidValue))
        })
    }

    fn cuDeviceComputeCapability(major: Out<c_uint>, minor: Out<c_uint>, device: c_int) {
        let sm = call(|d| d.gpu_number(device).map(|_| d.config().gpu.sm))?;
        major.fill(|| Ok(sm / 10))?;
        minor.fill(|| Ok(sm % 10))
    }

    fn cuDeviceCanAccessPeer(can: Out<c_int>, device: c_int, peer: c_int) {
        call(|d| can.fill(|| d.gpu_number(device).and(d.gpu_number(peer)).map(|_| 0)))
    }
}

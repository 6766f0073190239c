//! `CUresult`, and its names.

use std::ffi::{CStr, c_char, c_uint};

use sim_device::GpuError;

use super::types::Out;

pub type Status = c_uint;

pub fn of(result: Result<(), GpuError>) -> Status {
    match result {
        Ok(()) => 0,
        Err(GpuError::InvalidValue) => 1,
        Err(GpuError::OutOfMemory) => 2,
        Err(GpuError::NotInitialised) => 3,
        Err(GpuError::InvalidDevice) => 101,
        Err(GpuError::InvalidContext) => 201,
        Err(GpuError::FileNotFound) => 301,
        Err(GpuError::InvalidHandle) => 400,
        Err(GpuError::NotFound) => 500,
        Err(GpuError::NotReady) => 600,
        Err(GpuError::IllegalAddress) => 700,
        Err(GpuError::TooManyArguments) => 701,
        Err(GpuError::ContextDestroyed) => 709,
        Err(GpuError::Assert) => 710,
        Err(GpuError::AlreadyRegistered) => 712,
        Err(GpuError::NotRegistered) => 713,
        Err(GpuError::MisalignedAddress) => 716,
        Err(GpuError::InvalidProgramCounter) => 718,
        Err(GpuError::LaunchFailed) => 719,
        Err(GpuError::NotPermitted) => 800,
    }
}

/// Every code's name, and the text of those that this driver gives or that runtimes raise
/// themselves. Programs and test suites match that text, so it is the hardware driver's.
#[rustfmt::skip]
const NAMES: &[(Status, &CStr, Option<&CStr>)] = &[
    (0, c"CUDA_SUCCESS", Some(c"no error")),
    (1, c"CUDA_ERROR_INVALID_VALUE", Some(c"invalid argument")),
    (2, c"CUDA_ERROR_OUT_OF_MEMORY", Some(c"out of memory")),
    (3, c"CUDA_ERROR_NOT_INITIALIZED", Some(c"initialization error")),
    (4, c"CUDA_ERROR_DEINITIALIZED", Some(c"driver shutting down")),
    (5, c"CUDA_ERROR_PROFILER_DISABLED", None),
    (6, c"CUDA_ERROR_PROFILER_NOT_INITIALIZED", None),
    (7, c"CUDA_ERROR_PROFILER_ALREADY_STARTED", None),
    (8, c"CUDA_ERROR_PROFILER_ALREADY_STOPPED", None),
    (34, c"CUDA_ERROR_STUB_LIBRARY", None),
    (36, c"CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER", None),
    (46, c"CUDA_ERROR_DEVICE_UNAVAILABLE", None),
    (100, c"CUDA_ERROR_NO_DEVICE", Some(c"no CUDA-capable device is detected")),
    (101, c"CUDA_ERROR_INVALID_DEVICE", Some(c"invalid device ordinal")),
    (102, c"CUDA_ERROR_DEVICE_NOT_LICENSED", None),
    (200, c"CUDA_ERROR_INVALID_IMAGE", Some(c"device kernel image is invalid")),
    (201, c"CUDA_ERROR_INVALID_CONTEXT", Some(c"invalid device context")),
    (202, c"CUDA_ERROR_CONTEXT_ALREADY_CURRENT", None),
    (205, c"CUDA_ERROR_MAP_FAILED", None),
    (206, c"CUDA_ERROR_UNMAP_FAILED", None),
    (207, c"CUDA_ERROR_ARRAY_IS_MAPPED", None),
    (208, c"CUDA_ERROR_ALREADY_MAPPED", None),
    (209, c"CUDA_ERROR_NO_BINARY_FOR_GPU", Some(c"no kernel image is available for execution on the device")),
    (210, c"CUDA_ERROR_ALREADY_ACQUIRED", None),
    (211, c"CUDA_ERROR_NOT_MAPPED", None),
    (212, c"CUDA_ERROR_NOT_MAPPED_AS_ARRAY", None),
    (213, c"CUDA_ERROR_NOT_MAPPED_AS_POINTER", None),
    (214, c"CUDA_ERROR_ECC_UNCORRECTABLE", None),
    (215, c"CUDA_ERROR_UNSUPPORTED_LIMIT", None),
    (216, c"CUDA_ERROR_CONTEXT_ALREADY_IN_USE", None),
    (217, c"CUDA_ERROR_PEER_ACCESS_UNSUPPORTED", None),
    (218, c"CUDA_ERROR_INVALID_PTX", Some(c"a PTX JIT compilation failed")),
    (219, c"CUDA_ERROR_INVALID_GRAPHICS_CONTEXT", None),
    (220, c"CUDA_ERROR_NVLINK_UNCORRECTABLE", None),
    (221, c"CUDA_ERROR_JIT_COMPILER_NOT_FOUND", None),
    (222, c"CUDA_ERROR_UNSUPPORTED_PTX_VERSION", Some(c"the provided PTX was compiled with an unsupported toolchain.")),
    (223, c"CUDA_ERROR_JIT_COMPILATION_DISABLED", None),
    (224, c"CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY", None),
    (225, c"CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC", None),
    (226, c"CUDA_ERROR_CONTAINED", None),
    (300, c"CUDA_ERROR_INVALID_SOURCE", Some(c"device kernel image is invalid")),
    (301, c"CUDA_ERROR_FILE_NOT_FOUND", Some(c"file not found")),
    (302, c"CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND", None),
    (303, c"CUDA_ERROR_SHARED_OBJECT_INIT_FAILED", None),
    (304, c"CUDA_ERROR_OPERATING_SYSTEM", None),
    (400, c"CUDA_ERROR_INVALID_HANDLE", Some(c"invalid resource handle")),
    (401, c"CUDA_ERROR_ILLEGAL_STATE", None),
    (402, c"CUDA_ERROR_LOSSY_QUERY", None),
    (500, c"CUDA_ERROR_NOT_FOUND", Some(c"named symbol not found")),
    (600, c"CUDA_ERROR_NOT_READY", Some(c"device not ready")),
    (700, c"CUDA_ERROR_ILLEGAL_ADDRESS", Some(c"an illegal memory access was encountered")),
    (701, c"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", Some(c"too many resources requested for launch")),
    (702, c"CUDA_ERROR_LAUNCH_TIMEOUT", None),
    (703, c"CUDA_ERROR_LAUNCH_INCOMPATIBLE_TEXTURING", None),
    (704, c"CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", None),
    (705, c"CUDA_ERROR_PEER_ACCESS_NOT_ENABLED", None),
    (708, c"CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE", None),
    (709, c"CUDA_ERROR_CONTEXT_IS_DESTROYED", Some(c"context is destroyed")),
    (710, c"CUDA_ERROR_ASSERT", Some(c"device-side assert triggered")),
    (711, c"CUDA_ERROR_TOO_MANY_PEERS", None),
    (712, c"CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", Some(c"part or all of the requested memory range is already mapped")),
    (713, c"CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", Some(c"pointer does not correspond to a registered memory region")),
    (714, c"CUDA_ERROR_HARDWARE_STACK_ERROR", None),
    (715, c"CUDA_ERROR_ILLEGAL_INSTRUCTION", None),
    (716, c"CUDA_ERROR_MISALIGNED_ADDRESS", Some(c"misaligned address")),
    (717, c"CUDA_ERROR_INVALID_ADDRESS_SPACE", None),
    (718, c"CUDA_ERROR_INVALID_PC", Some(c"invalid program counter")),
    (719, c"CUDA_ERROR_LAUNCH_FAILED", Some(c"unspecified launch failure")),
    (720, c"CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", None),
    (721, c"CUDA_ERROR_TENSOR_MEMORY_LEAK", None),
    (800, c"CUDA_ERROR_NOT_PERMITTED", Some(c"operation not permitted")),
    (801, c"CUDA_ERROR_NOT_SUPPORTED", Some(c"operation not supported")),
    (802, c"CUDA_ERROR_SYSTEM_NOT_READY", None),
    (803, c"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", None),
    (804, c"CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE", None),
    (805, c"CUDA_ERROR_MPS_CONNECTION_FAILED", None),
    (806, c"CUDA_ERROR_MPS_RPC_FAILURE", None),
    (807, c"CUDA_ERROR_MPS_SERVER_NOT_READY", None),
    (808, c"CUDA_ERROR_MPS_MAX_CLIENTS_REACHED", None),
    (809, c"CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED", None),
    (810, c"CUDA_ERROR_MPS_CLIENT_TERMINATED", None),
    (811, c"CUDA_ERROR_CDP_NOT_SUPPORTED", None),
    (812, c"CUDA_ERROR_CDP_VERSION_MISMATCH", None),
    (900, c"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", None),
    (901, c"CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", None),
    (902, c"CUDA_ERROR_STREAM_CAPTURE_MERGE", None),
    (903, c"CUDA_ERROR_STREAM_CAPTURE_UNMATCHED", None),
    (904, c"CUDA_ERROR_STREAM_CAPTURE_UNJOINED", None),
    (905, c"CUDA_ERROR_STREAM_CAPTURE_ISOLATION", None),
    (906, c"CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", None),
    (907, c"CUDA_ERROR_CAPTURED_EVENT", None),
    (908, c"CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD", None),
    (909, c"CUDA_ERROR_TIMEOUT", None),
    (910, c"CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE", None),
    (911, c"CUDA_ERROR_EXTERNAL_DEVICE", None),
    (912, c"CUDA_ERROR_INVALID_CLUSTER_SIZE", None),
    (913, c"CUDA_ERROR_FUNCTION_NOT_LOADED", None),
    (914, c"CUDA_ERROR_INVALID_RESOURCE_TYPE", None),
    (915, c"CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION", None),
    (916, c"CUDA_ERROR_KEY_ROTATION", None),
    (999, c"CUDA_ERROR_UNKNOWN", Some(c"unknown error")),
];

/// Gives a code's name or, if `text` asks for it and there is one, its text.
fn describe(code: Status, text: bool, out: Out<*const c_char>) -> Result<(), GpuError> {
    out.offer(std::ptr::null());
    out.fill(|| {
        let row = NAMES.iter().find(|row| row.0 == code);
        let &(_, name, words) = row.ok_or(GpuError::InvalidValue)?;
        Ok(words.filter(|_| text).unwrap_or(name).as_ptr())
    })
}

entry_points! {
    fn cuGetErrorName(code: Status, name: Out<*const c_char>) {
        describe(code, false, name)
    }

    fn cuGetErrorString(code: Status, text: Out<*const c_char>) {
        describe(code, true, text)
    }
}

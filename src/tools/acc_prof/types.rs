//! The interface's C types, as GCC's `acc_prof.h` lays them out.

use std::ffi::{c_char, c_int};

/// `acc_event_t` has this many values, of which the first is `acc_ev_none`.
pub const EVENTS: usize = 26;
pub const VERSION: c_int = 201711;
pub const ASYNC_SYNC: i64 = -2;
pub const UNKNOWN: c_int = -1;

/// An `acc_event_t` that stands alone, or the start of a pair, whose end is the next value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum What {
    DeviceInit = 1,
    DeviceShutdown = 3,
    RuntimeShutdown = 5,
    Create,
    Delete,
    Alloc,
    Free,
    EnterData,
    ExitData = 12,
    Update = 14,
    Compute = 16,
    Launch = 18,
    Upload = 20,
    Download = 22,
    Wait = 24,
}

impl What {
    /// Its name in the header, without a pair's `_start` or `_end`.
    pub fn name(self) -> &'static str {
        match self {
            Self::DeviceInit => "acc_ev_device_init",
            Self::DeviceShutdown => "acc_ev_device_shutdown",
            Self::RuntimeShutdown => "acc_ev_runtime_shutdown",
            Self::Create => "acc_ev_create",
            Self::Delete => "acc_ev_delete",
            Self::Alloc => "acc_ev_alloc",
            Self::Free => "acc_ev_free",
            Self::EnterData => "acc_ev_enter_data",
            Self::ExitData => "acc_ev_exit_data",
            Self::Update => "acc_ev_update",
            Self::Compute => "acc_ev_compute_construct",
            Self::Launch => "acc_ev_enqueue_launch",
            Self::Upload => "acc_ev_enqueue_upload",
            Self::Download => "acc_ev_enqueue_download",
            Self::Wait => "acc_ev_wait",
        }
    }
}

/// The values of `acc_construct_t` that GCC's calls can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Parent {
    Parallel = 0,
    Data = 3,
    EnterData,
    ExitData,
    HostData,
    Declare = 8,
    Update = 12,
    Wait = 14,
    RuntimeApi,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub enum DeviceType {
    Host = 2,
    Nvidia = 5,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub enum DeviceApi {
    None,
    Cuda,
}

#[repr(C)]
pub struct ProfInfo {
    pub event_type: c_int,
    pub valid_bytes: c_int,
    pub version: c_int,
    pub device_type: DeviceType,
    pub device_number: c_int,
    pub thread_id: c_int,
    pub r#async: i64,
    pub async_queue: i64,
    pub src_file: *const c_char,
    pub func_name: *const c_char,
    pub line_no: c_int,
    pub end_line_no: c_int,
    pub func_line_no: c_int,
    pub func_end_line_no: c_int,
}

/// `acc_event_info`. Its data and launch forms each add four words to the common ones.
#[repr(C)]
pub struct EventInfo {
    pub event_type: c_int,
    pub valid_bytes: c_int,
    pub parent_construct: Parent,
    pub implicit: c_int,
    pub tool_info: u64,
    pub particulars: [u64; 4],
}

#[repr(C)]
pub struct ApiInfo {
    pub device_api: DeviceApi,
    pub valid_bytes: c_int,
    pub device_type: DeviceType,
    pub vendor: c_int,
    /// The device, the context and the queue.
    pub handles: [u64; 3],
}

pub type Callback = unsafe extern "C" fn(*mut ProfInfo, *mut EventInfo, *mut ApiInfo);
/// `acc_prof_reg`.
pub type Registrar = unsafe extern "C" fn(c_int, Option<Callback>, c_int);
/// `acc_prof_lookup_func`.
pub type Lookup = unsafe extern "C" fn(*const c_char) -> usize;

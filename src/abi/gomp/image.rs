//! The device code that GCC's `mkoffload` puts in a program, and the tables that go with it.

use std::{
    ffi::{CStr, c_char, c_int, c_uint},
    slice,
};

use super::outcome::sure;
use crate::{
    device::{Extent, Properties},
    runtime::{
        fatal,
        offload::{self, Accelerator, Image, KernelEntry, LoadedKernel, Setting, VariableEntry},
    },
};

const NVIDIA_PTX: c_int = 5;
/// Version 1 of the library's interface, and version 1 of the PTX tables.
const VERSION: c_uint = 0x1_0001;
/// Set in the size of a `link` variable.
const LINK: u64 = 1 << 63;

#[repr(C)]
struct List<T> {
    first: *const T,
    count: c_uint,
}

impl<T> List<T> {
    /// # Safety
    ///
    /// The list must be part of a loaded image.
    unsafe fn items(&self) -> impl Iterator<Item = &T> {
        // SAFETY: there are `count` items.
        (0..self.count as usize).map(|index| unsafe { &*self.first.add(index) })
    }
}

#[repr(C)]
struct DeviceTables {
    texts: List<Text>,
    variables: List<*const c_char>,
    kernels: List<Function>,
}

#[repr(C)]
struct Text {
    start: *const u8,
    /// With a final NUL.
    size: usize,
}

#[repr(C)]
struct Function {
    name: *const c_char,
    shape: [u16; 3],
}

/// The host's twins of the kernels and variables, in the same order.
#[repr(C)]
struct HostTables {
    functions: *const u64,
    functions_end: *const u64,
    variables: *const [u64; 2],
    variables_end: *const [u64; 2],
}

fn settings(device: &Properties, number: u32) -> Vec<Setting> {
    let seconds_per_tick = 1e-3 / f64::from(device.clock_khz);
    vec![
        ("__gomp_device_num", number.to_le_bytes().into()),
        ("__nvptx_clocktick", seconds_per_tick.to_le_bytes().into()),
    ]
}

/// # Safety
///
/// The tables must be those of an image that stays loaded until it is unregistered.
unsafe fn register(version: c_uint, host: &HostTables, target: c_int, device: *const DeviceTables) {
    if target != NVIDIA_PTX {
        return;
    }
    if version > VERSION {
        fatal(format_args!(
            "the program's device code has version {version:#x}, and only GCC 12's ({VERSION:#x}) is supported; build it with GCC 12, or use --runtime system"
        ));
    }
    // SAFETY: our caller's promise. Names are C strings.
    let image = unsafe {
        let tables = &*device;
        let name = |name| CStr::from_ptr(name).to_str().unwrap_or_default();
        let lengths = [
            host.functions_end.offset_from(host.functions),
            host.variables_end.offset_from(host.variables),
        ];
        if lengths != [tables.kernels.count, tables.variables.count].map(|count| count as isize) {
            fatal(
                "the program's host and device code do not list the same functions and variables",
            );
        }
        let kernels = tables
            .kernels
            .items()
            .enumerate()
            .map(|(index, function)| KernelEntry {
                host: *host.functions.add(index),
                name: name(function.name),
                shape: function.shape.map(u32::from),
            });
        let variables = tables.variables.items().enumerate().map(|(index, &text)| {
            let [start, size] = *host.variables.add(index);
            VariableEntry {
                host: Extent::new(start, size & !LINK),
                name: name(text),
                link: size & LINK != 0,
            }
        });
        Image {
            key: device as u64,
            texts: tables
                .texts
                .items()
                .map(|text| slice::from_raw_parts(text.start, text.size.saturating_sub(1)))
                .collect(),
            kernels: kernels.collect(),
            variables: variables.collect(),
            settings,
        }
    };
    sure(offload::register(image));
}

/// The kernel for an outlined region.
pub fn kernel(on: &Accelerator, body: u64) -> LoadedKernel {
    sure(on.kernel(body)).unwrap_or_else(|| {
        fatal(format_args!("the region at {body:#x} has no NVIDIA device code; build the object that holds it with `dejawarp cc`"))
    })
}

/// This runs as the program exits, often because of an error that it would only meet again.
fn unregister(device: *const DeviceTables) {
    _ = offload::unregister(device as u64);
}

entry_points! {
    fn GOMP_offload_register_ver(version: c_uint, host: &HostTables, target: c_int, device: *const DeviceTables) {
        register(version, host, target, device);
    }

    fn GOMP_offload_register(host: &HostTables, target: c_int, device: *const DeviceTables) {
        register(0, host, target, device);
    }

    fn GOMP_offload_unregister_ver(_: c_uint, _: &HostTables, _: c_int, device: *const DeviceTables) {
        unregister(device);
    }

    fn GOMP_offload_unregister(_: &HostTables, _: c_int, device: *const DeviceTables) {
        unregister(device);
    }
}

//! OpenMP's device routines.

use std::{ffi::c_int, slice};

use super::{device_count, numbered};
use crate::{
    abi::gomp::outcome::sure,
    device::Extent,
    runtime::{
        self,
        offload::{self, Accelerator, Error, Place, Rectangle, Result, When},
    },
};

/// Zero, or `EINVAL` for a mistake of the caller's. A device that has failed ends the program.
fn status(result: Result<()>) -> c_int {
    match result {
        Ok(()) => 0,
        Err(Error::Work(_) | Error::Load(_) | Error::NoPlatform(_)) => sure(result.map(|()| 0)),
        Err(_) => libc::EINVAL,
    }
}

fn on_accelerator(device: c_int, body: impl FnOnce(&Accelerator) -> Result<()>) -> c_int {
    status(numbered(device).and_then(|on| body(&*on.ok_or(Error::NoDevice(device.into()))?)))
}

/// Devices hold nothing that a pause must give up, and keeping their data is always allowed.
fn pause(device: c_int) -> c_int {
    let host = device_count();
    if !(0..=host).contains(&device) || runtime::in_parallel() {
        return -1;
    }
    if device == host {
        runtime::stop_threads();
    }
    0
}

/// Defines a routine with no arguments under its C and Fortran names.
macro_rules! queries {
    ($($c:ident $fortran:ident $value:expr;)*) => {$(
        entry_points! {
            fn $c() -> c_int { $value }
            fn $fortran() -> c_int { $value }
        }
    )*};
}

queries! {
    omp_get_num_devices omp_get_num_devices_ device_count();
    omp_get_initial_device omp_get_initial_device_ device_count();
    omp_get_device_num omp_get_device_num_ device_count();
    omp_is_initial_device omp_is_initial_device_ 1;
}

entry_points! {
    fn omp_pause_resource(_: c_int, device: c_int) -> c_int {
        pause(device)
    }

    fn omp_pause_resource_(_: &c_int, device: &c_int) -> c_int {
        pause(*device)
    }

    fn omp_pause_resource_all() -> c_int {
        pause(device_count())
    }

    fn omp_pause_resource_all_() -> c_int {
        pause(device_count())
    }

    fn omp_target_alloc(len: u64, device: c_int) -> u64 {
        match numbered(device) {
            Err(Error::NoDevice(_)) => 0,
            on => sure(offload::malloc(sure(on).as_deref(), len)),
        }
    }

    fn omp_target_free(address: u64, device: c_int) {
        if address != 0 {
            sure(offload::free(sure(numbered(device)).as_deref(), address));
        }
    }

    fn omp_target_is_present(address: u64, device: c_int) -> c_int {
        let present = |on: &Accelerator| address == 0 || on.device_address(Extent::new(address, 1)).is_some();
        match numbered(device) {
            Err(Error::NoDevice(_)) => 0,
            on => sure(on).as_deref().is_none_or(present).into(),
        }
    }

    fn omp_target_memcpy(to: u64, from: u64, len: u64, to_offset: u64, from_offset: u64, to_device: c_int, from_device: c_int) -> c_int {
        status(numbered(to_device).and_then(|target| {
            let source = numbered(from_device)?;
            let to = Place { device: target.as_deref(), address: to.wrapping_add(to_offset) };
            let from = Place { device: source.as_deref(), address: from.wrapping_add(from_offset) };
            offload::copy_between(to, from, len, When::Now)
        }))
    }

    fn omp_target_memcpy_rect(
        to: u64,
        from: u64,
        element: u64,
        rank: c_int,
        volume: *const u64,
        to_offsets: *const u64,
        from_offsets: *const u64,
        to_dimensions: *const u64,
        from_dimensions: *const u64,
        to_device: c_int,
        from_device: c_int,
    ) -> c_int {
        /// The answer to a call with two null pointers. Each dimension is a level of recursion.
        const MOST_DIMENSIONS: c_int = 1024;
        if to == 0 && from == 0 {
            return MOST_DIMENSIONS;
        }
        if !(1..=MOST_DIMENSIONS).contains(&rank) {
            return libc::EINVAL;
        }
        let list = |first| slice::from_raw_parts(first, rank as usize);
        status(numbered(to_device).and_then(|target| {
            let source = numbered(from_device)?;
            let end = |device, address, offsets, dimensions| Rectangle {
                array: Place { device, address },
                offsets: list(offsets),
                dimensions: list(dimensions),
            };
            let to = end(target.as_deref(), to, to_offsets, to_dimensions);
            let from = end(source.as_deref(), from, from_offsets, from_dimensions);
            offload::copy_rectangle(to, from, element, list(volume))
        }))
    }

    fn omp_target_associate_ptr(host: u64, address: u64, len: u64, offset: u64, device: c_int) -> c_int {
        let (host, address) = (Extent::new(host, len.max(1)), address.wrapping_add(offset));
        on_accelerator(device, |on| match on.device_address(host) == Some(address) {
            true => Ok(()),
            false => on.associate(host, address),
        })
    }

    fn omp_target_disassociate_ptr(host: u64, device: c_int) -> c_int {
        on_accelerator(device, |on| on.disassociate(host))
    }
}

//! gfortran's array descriptor, and the Fortran forms of the routines that take no data.

use std::ffi::{CStr, c_int};

use super::{ASYNC_SYNC, devices, queues};
use crate::device::Extent;

#[repr(C)]
pub struct Descriptor {
    base: u64,
    offset: i64,
    element: u64,
    version: i32,
    rank: u8,
    kind: u8,
    attribute: i16,
    span: i64,
    /// Stride, lower bound and upper bound, as many times as the rank.
    dimensions: [[i64; 3]; 0],
}

impl Descriptor {
    /// # Safety
    ///
    /// `this` must describe a contiguous array or a scalar.
    pub unsafe fn extent(this: *const Self) -> Extent {
        // SAFETY: a descriptor is followed by its dimensions.
        let (Self { base, element, .. }, dimensions) = unsafe {
            let first = (&raw const (*this).dimensions).cast::<[i64; 3]>();
            (
                &*this,
                std::slice::from_raw_parts(first, (*this).rank.into()),
            )
        };
        let sizes = dimensions
            .iter()
            .map(|[_, lower, upper]| (upper - lower + 1).max(0) as u64);
        Extent::new(*base, sizes.fold(*element, u64::saturating_mul))
    }
}

entry_points! {
    fn acc_wait_h_(awaited: &c_int) {
        queues::wait(ASYNC_SYNC, Some(*awaited));
    }

    fn acc_wait_async_h_(awaited: &c_int, waiter: &c_int) {
        queues::wait(*waiter, Some(*awaited));
    }

    fn acc_wait_all_async_h_(waiter: &c_int) {
        queues::wait(*waiter, None);
    }

    fn acc_async_test_h_(awaited: &c_int) -> c_int {
        queues::test(Some(*awaited)).into()
    }

    fn acc_get_num_devices_h_(kind: &c_int) -> c_int {
        devices::count(*kind)
    }

    fn acc_set_device_type_h_(kind: &c_int) {
        devices::select(-1, *kind);
    }

    fn acc_set_device_num_h_(number: &c_int, kind: &c_int) {
        devices::select(*number, *kind);
    }

    fn acc_get_device_num_h_(kind: &c_int) -> c_int {
        devices::number(*kind)
    }

    fn acc_init_h_(kind: &c_int) {
        devices::initialise(*kind);
    }

    fn acc_shutdown_h_(kind: &c_int) {
        devices::shut_down(*kind);
    }

    fn acc_on_device_h_(kind: &c_int) -> c_int {
        devices::is_here(*kind)
    }

    fn acc_get_property_string_h_(number: c_int, kind: c_int, property: c_int, text: *mut u8, len: usize) {
        let value = devices::property_text(number, kind, property).map_or(&[][..], CStr::to_bytes);
        text.write_bytes(b' ', len);
        text.copy_from(value.as_ptr(), value.len().min(len));
    }
}

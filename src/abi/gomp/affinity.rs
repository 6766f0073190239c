//! Places and affinity formats.

use std::{
    ffi::{CStr, c_char},
    slice,
};

use super::routines::{narrow, of_one_integer};
use crate::runtime::{affinity::format, here, icv::settings};

fn cpus_of(place: i32) -> impl ExactSizeIterator<Item = u32> {
    let cpus = usize::try_from(place)
        .ok()
        .and_then(|place| settings().places.get(place));
    cpus.map_or(&[][..], Vec::as_slice).iter().copied()
}

unsafe fn store<T: From<u32>>(numbers: impl Iterator<Item = u32>, array: *mut T) {
    for (index, number) in numbers.enumerate() {
        // SAFETY: the caller has asked how many there are.
        unsafe { array.add(index).write(number.into()) };
    }
}

unsafe fn c_string<'a>(text: *const c_char) -> &'a [u8] {
    if text.is_null() {
        return &[];
    }
    // SAFETY: it ends in a NUL.
    unsafe { CStr::from_ptr(text) }.to_bytes()
}

unsafe fn fortran_string<'a>(text: *const u8, length: usize) -> &'a [u8] {
    if length == 0 {
        return &[];
    }
    // SAFETY: it has this length.
    unsafe { slice::from_raw_parts(text, length) }
}

/// Stores as much of `text` as fits, and a NUL. Returns the length of the whole.
unsafe fn return_to_c(text: &[u8], buffer: *mut u8, size: usize) -> usize {
    if size > 0 {
        let length = text.len().min(size - 1);
        // SAFETY: the buffer has `size` bytes.
        unsafe {
            buffer.copy_from(text.as_ptr(), length);
            buffer.add(length).write(0);
        }
    }
    text.len()
}

/// Stores `text`, cut or padded with spaces. Returns the length of the whole.
unsafe fn return_to_fortran(text: &[u8], buffer: *mut u8, size: usize) -> i32 {
    for index in 0..size {
        // SAFETY: the buffer has `size` bytes.
        unsafe { buffer.add(index).write(*text.get(index).unwrap_or(&b' ')) };
    }
    text.len() as i32
}

of_one_integer! {
    fn omp_get_place_num_procs omp_get_place_num_procs_ omp_get_place_num_procs_8_(place) -> u32 {
        cpus_of(place).len() as u32
    }
}

entry_points! {
    fn omp_get_proc_bind() -> u32 { settings().bind_at(here().team.level) as u32 }
    fn omp_get_num_places() -> u32 { settings().places.len() as u32 }
    fn omp_get_place_num() -> i32 { here().seat.placement.place().map_or(-1, u32::cast_signed) }
    fn omp_get_partition_num_places() -> u32 { here().seat.placement.partition().len() as u32 }

    fn omp_get_partition_place_nums(array: *mut u32) {
        store(here().seat.placement.partition(), array);
    }
    fn omp_get_partition_place_nums_8_(array: *mut u64) {
        store(here().seat.placement.partition(), array);
    }

    fn omp_get_place_proc_ids(place: i32, array: *mut u32) { store(cpus_of(place), array) }
    fn omp_get_place_proc_ids_(place: &i32, array: *mut u32) { store(cpus_of(*place), array) }
    fn omp_get_place_proc_ids_8_(place: &i64, array: *mut u64) {
        store(cpus_of(narrow(*place)), array);
    }

    fn omp_set_affinity_format(text: *const c_char) { format::set(c_string(text)) }
    fn omp_set_affinity_format_(text: *const u8, length: usize) {
        format::set(fortran_string(text, length));
    }

    fn omp_get_affinity_format(buffer: *mut u8, size: usize) -> usize {
        return_to_c(&format::get(), buffer, size)
    }
    fn omp_get_affinity_format_(buffer: *mut u8, size: usize) -> i32 {
        return_to_fortran(&format::get(), buffer, size)
    }

    fn omp_display_affinity(text: *const c_char) { format::display(c_string(text)) }
    fn omp_display_affinity_(text: *const u8, length: usize) {
        format::display(fortran_string(text, length));
    }

    fn omp_capture_affinity(buffer: *mut u8, size: usize, text: *const c_char) -> usize {
        return_to_c(&format::capture(c_string(text)), buffer, size)
    }
    fn omp_capture_affinity_(buffer: *mut u8, text: *const u8, size: usize, length: usize) -> i32 {
        return_to_fortran(&format::capture(fortran_string(text, length)), buffer, size)
    }
}

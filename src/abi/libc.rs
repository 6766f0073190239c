//! The shared object's start-up, its private heap, and the functions of libc that it fronts.

use std::ffi::{c_char, c_int, c_void};

/// Runs before every other initialiser in the process.
#[unsafe(no_mangle)]
unsafe extern "C" fn dejawarp_start(_: c_int, _: *mut *mut c_char, _: *mut *mut c_char) {}

/// Defines `dejawarp_heap_NAME`, where the link sends the shared object's own calls of `NAME`.
macro_rules! heap {
    ($($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        #[unsafe(export_name = concat!("dejawarp_heap_", stringify!($name)))]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            // SAFETY: the caller keeps the contract of the C function of this name.
            unsafe { libc::$name($($argument),*) }
        }
    )*};
}

heap! {
    malloc(size: usize) -> *mut c_void;
    calloc(count: usize, size: usize) -> *mut c_void;
    realloc(block: *mut c_void, size: usize) -> *mut c_void;
    free(block: *mut c_void);
    posix_memalign(block: *mut *mut c_void, align: usize, size: usize) -> c_int;
}

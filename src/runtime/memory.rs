//! Memory that the program sees. It comes from the C library, not from the shared object's heap.

use std::{ffi::c_void, ptr::NonNull};

use super::fatal;

// The shared object's link sends `malloc` and `free` to its own heap.
unsafe extern "C" {
    fn __libc_memalign(align: usize, size: usize) -> *mut c_void;
    fn __libc_free(block: *mut c_void);
}

/// Allocates `size` bytes. `align` is a power of two.
pub fn try_allocate(size: usize, align: usize) -> Option<NonNull<u8>> {
    // SAFETY: the function has no preconditions.
    NonNull::new(unsafe { __libc_memalign(align, size) }.cast())
}

/// As [`try_allocate`], but ends the program if there is no memory.
pub fn allocate(size: usize, align: usize) -> NonNull<u8> {
    try_allocate(size, align).unwrap_or_else(|| exhausted(size))
}

/// Ends the program because `size` bytes cannot be had.
pub fn exhausted(size: usize) -> ! {
    fatal(format_args!("Out of memory allocating {size} bytes"))
}

/// Moves `value` to a block of its own.
pub fn place<T>(value: T) -> NonNull<T> {
    let block = allocate(size_of::<T>(), align_of::<T>()).cast();
    // SAFETY: the block has the size and alignment of a `T`.
    unsafe { block.write(value) };
    block
}

/// Frees a block, without dropping what is in it.
///
/// # Safety
/// It came from this module, and is not used again.
pub unsafe fn free<T>(block: NonNull<T>) {
    // SAFETY: the function's contract.
    unsafe { __libc_free(block.as_ptr().cast()) }
}

/// Zeroed bytes that the threads of a team share.
pub struct Block(NonNull<u8>);

// SAFETY: only the program reads or writes the bytes.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    /// Allocates `size` bytes. `align` is a power of two.
    pub fn zeroed(size: usize, align: usize) -> Self {
        let block = allocate(size, align);
        // SAFETY: the block has this size.
        unsafe { block.write_bytes(0, size) };
        Self(block)
    }

    /// Where the bytes are.
    pub fn address(&self) -> usize {
        self.0.as_ptr() as usize
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: this owns the block.
        unsafe { free(self.0) }
    }
}

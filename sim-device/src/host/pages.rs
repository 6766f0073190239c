//! Pages for the simulator, from a range of addresses that the program's own mappings stay out of.

use std::{
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::sys::{PAGE, syscall};

/// Above AddressSanitizer's shadow, and far below the executable and the kernel's own choices.
const BASE: usize = 0x2000_0000_0000;
const REGION_SIZE: usize = 1 << 43;

/// For the simulator's stacks.
pub static STACKS: Region = Region::new(0);
/// For each heap's small blocks.
pub static SMALL: [Region; 2] = [Region::new(1), Region::new(2)];
/// For each heap's blocks that have pages to themselves.
pub static LARGE: [Region; 2] = [Region::new(3), Region::new(4)];

/// A range that is handed out in order, and from its start again when it is used up.
pub struct Region {
    base: usize,
    cursor: AtomicUsize,
}

impl Region {
    const fn new(index: usize) -> Self {
        Self {
            base: BASE + index * REGION_SIZE,
            cursor: AtomicUsize::new(0),
        }
    }

    pub fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.base) < REGION_SIZE
    }

    /// Maps `size` bytes, a whole number of pages, which read as zero and cost nothing until used.
    pub fn map(&self, size: usize) -> Option<usize> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE
            | libc::MAP_ANONYMOUS
            | libc::MAP_NORESERVE
            | libc::MAP_FIXED_NOREPLACE;
        let (mut stride, mut searched) = (size, 0);
        while size <= REGION_SIZE && searched < 4 * REGION_SIZE {
            let offset = self.cursor.fetch_add(stride, Relaxed) % REGION_SIZE;
            if offset + size <= REGION_SIZE {
                let address = self.base + offset;
                // SAFETY: these flags never replace a mapping.
                match unsafe { syscall!(SYS_mmap, address, size, protection, flags, -1_isize) } {
                    Err(libc::EEXIST) => {}
                    mapped => return mapped.ok(),
                }
            }
            searched += stride;
            stride = (stride * 2).min(size.max(1 << 30));
        }
        None
    }
}

/// Gives pages back to the kernel.
///
/// # Safety
/// They came from [`Region::map`], and nothing uses them.
pub unsafe fn unmap(pages: Range<usize>) -> bool {
    // SAFETY: the caller's promise.
    unsafe { syscall!(SYS_munmap, pages.start, pages.len()) }.is_ok()
}

/// Keeps the kernel from backing the first touch of a stack with a huge page.
pub fn keep_small(pages: Range<usize>) {
    // SAFETY: this advice changes no contents.
    _ = unsafe { syscall!(SYS_madvise, pages.start, pages.len(), libc::MADV_NOHUGEPAGE) };
}

/// Sets the protection of the pages that hold `bytes`.
///
/// # Safety
/// Nothing needs the access that this takes away.
pub unsafe fn protect(bytes: Range<usize>, protection: i32) -> bool {
    let start = bytes.start & !(PAGE - 1);
    // SAFETY: the caller's promise.
    unsafe { syscall!(SYS_mprotect, start, bytes.end - start, protection) }.is_ok()
}

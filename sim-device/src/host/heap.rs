//! The simulator's own `malloc`.
//!
//! The simulator may be entered under any of libc's locks, and must never move the program's
//! pointers, so it shares neither locks nor addresses with libc's allocator. These functions are
//! thread-safe and need no start-up.
//!
//! There are two heaps. What the simulator allocates inside [`enter`](super::enter) differs between
//! a run and its replay. Our code outside it runs on the program's stack and leaves pointers there,
//! so it has a heap to itself, whose addresses repeat.

use std::{
    cell::UnsafeCell,
    ffi::{c_int, c_void},
    ops::Range,
    ptr::null_mut,
    sync::atomic::{AtomicBool, Ordering},
};

use dlmalloc::{Allocator, Dlmalloc};

use super::{
    pages::{self, LARGE, Region, SMALL},
    sys::{PAGE, syscall},
    thread::Thread,
};

/// From this size on a block has pages to itself, which go back to the kernel when it is freed.
const OWN_PAGES: usize = 4 << 20;
/// The same for `calloc`, where fresh pages also save clearing the block.
const OWN_ZERO_PAGES: usize = 128 << 10;
/// The pool grows by at least this much.
const GROWTH: usize = 1 << 20;
const ALIGN: usize = 16;

unsafe extern "C" {
    fn __libc_free(block: *mut c_void);
    fn __libc_realloc(block: *mut c_void, size: usize) -> *mut c_void;
}

struct Pages(&'static Region);

// SAFETY: `alloc` returns fresh zeroed pages, and the rest only unmap what dlmalloc gives up.
unsafe impl Allocator for Pages {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let size = size.next_multiple_of(GROWTH);
        let pages = self.0.map(size);
        pages.map_or((null_mut(), 0, 0), |start| (start as *mut u8, size, 0))
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, start: *mut u8, size: usize) -> bool {
        // SAFETY: dlmalloc has finished with these pages.
        unsafe { pages::unmap(start as usize..start as usize + size) }
    }

    /// A trimmed pool could not grow in place again.
    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        PAGE
    }
}

struct Heap {
    locked: AtomicBool,
    pool: UnsafeCell<Dlmalloc<Pages>>,
    small: &'static Region,
    large: &'static Region,
}

// SAFETY: `pool` is only reached with `locked` held.
unsafe impl Sync for Heap {}

/// The heaps for inside the simulator and for outside it.
static HEAPS: [Heap; 2] = [Heap::new(0), Heap::new(1)];

impl Heap {
    const fn new(index: usize) -> Self {
        Self {
            locked: AtomicBool::new(false),
            pool: UnsafeCell::new(Dlmalloc::new_with_allocator(Pages(&SMALL[index]))),
            small: &SMALL[index],
            large: &LARGE[index],
        }
    }

    fn current() -> &'static Self {
        &HEAPS[usize::from(Thread::runs_program())]
    }

    fn holding(block: *mut c_void) -> Option<&'static Self> {
        let holds =
            |h: &&Self| h.small.contains(block as usize) || h.large.contains(block as usize);
        HEAPS.iter().find(holds)
    }

    /// A futex would be trapped, so the lock spins. Only unscheduled threads contend for it.
    fn with_pool<R>(&self, f: impl FnOnce(&mut Dlmalloc<Pages>) -> R) -> R {
        while self.locked.swap(true, Ordering::Acquire) {
            // SAFETY: no arguments.
            _ = unsafe { syscall!(SYS_sched_yield) };
        }
        // SAFETY: the lock is held.
        let result = f(unsafe { &mut *self.pool.get() });
        self.locked.store(false, Ordering::Release);
        result
    }

    fn map_block(&self, size: usize, align: usize) -> Option<*mut c_void> {
        let align = align.max(PAGE);
        let length = size.checked_next_multiple_of(PAGE)?.checked_add(align)?;
        let start = self.large.map(length)?;
        let block = (start + PAGE).next_multiple_of(align) as *mut c_void;
        // SAFETY: at least a page of the new mapping lies before the block.
        unsafe { header(block).write(start..start + length) };
        Some(block)
    }

    fn allocate(&self, size: usize, align: usize) -> *mut c_void {
        if size.max(align) >= OWN_PAGES {
            return self.map_block(size, align).unwrap_or(null_mut());
        }
        // SAFETY: `align` is a power of two.
        self.with_pool(|pool| unsafe { pool.c_memalign(align, size) })
            .cast()
    }
}

/// Runs `f`, which must not allocate, while no unscheduled thread is in the middle of the allocator.
pub(super) fn frozen<R>(f: impl FnOnce() -> R) -> R {
    HEAPS[0].with_pool(|_| f())
}

/// Where a block with pages of its own records them.
fn header(block: *mut c_void) -> *mut Range<usize> {
    block.cast::<Range<usize>>().wrapping_sub(1)
}

/// C's `malloc`.
pub extern "C" fn malloc(size: usize) -> *mut c_void {
    Heap::current().allocate(size, ALIGN)
}

/// C's `calloc`. A large block takes no memory until it is written.
pub extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
    let size = count.saturating_mul(size);
    if size >= OWN_ZERO_PAGES {
        return Heap::current().map_block(size, ALIGN).unwrap_or(null_mut());
    }
    let block = malloc(size);
    if !block.is_null() {
        // SAFETY: the block has this size.
        unsafe { block.write_bytes(0, size) };
    }
    block
}

/// C's `posix_memalign`.
///
/// # Safety
/// `result` can be written.
pub unsafe extern "C" fn posix_memalign(
    result: *mut *mut c_void,
    align: usize,
    size: usize,
) -> c_int {
    if !align.is_power_of_two() || align < size_of::<usize>() {
        return libc::EINVAL;
    }
    let block = Heap::current().allocate(size, align);
    if block.is_null() {
        return libc::ENOMEM;
    }
    // SAFETY: the caller's promise.
    unsafe { result.write(block) };
    0
}

/// C's `realloc`.
///
/// # Safety
/// As for [`free`].
pub unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the block's address tells which allocator it is live in.
    unsafe {
        match Heap::holding(block) {
            None if block.is_null() => malloc(size),
            None => __libc_realloc(block, size),
            Some(heap) if heap.small.contains(block as usize) => heap
                .with_pool(|pool| pool.c_realloc(block.cast(), size.max(1)))
                .cast(),
            Some(heap) => {
                let room = (*header(block)).end - block as usize;
                if (room / 2..=room).contains(&size) {
                    return block;
                }
                let moved = heap.allocate(size, ALIGN);
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, room.min(size));
                    free(block);
                }
                moved
            }
        }
    }
}

/// C's `free`.
///
/// # Safety
/// `block` is null, or a live block from this module or from a function of libc such as `realpath`.
pub unsafe extern "C" fn free(block: *mut c_void) {
    // SAFETY: the block's address tells which allocator it is live in.
    unsafe {
        match Heap::holding(block) {
            None if block.is_null() => {}
            None => __libc_free(block),
            Some(heap) if heap.small.contains(block as usize) => {
                heap.with_pool(|pool| pool.c_free(block.cast()));
            }
            Some(_) => _ = pages::unmap(header(block).read()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_bytes_through_every_size() {
        let mut block = calloc(1, OWN_ZERO_PAGES).cast::<u8>();
        // SAFETY: each access is inside the size last asked for.
        unsafe {
            assert_eq!(*block.add(OWN_ZERO_PAGES - 1), 0);
            block.write_bytes(7, 100);
            for size in [3 * OWN_PAGES, 100, 2 * OWN_PAGES, 200] {
                block = realloc(block.cast(), size).cast();
                assert_eq!(std::slice::from_raw_parts(block, 100), [7; 100]);
                *block.add(size - 1) = 7;
            }
            free(block.cast());
        }
    }

    #[test]
    fn blocks_are_aligned_and_impossible_sizes_fail() {
        for (align, size) in [(64, 1), (PAGE, 10), (1 << 23, 10), (1 << 16, OWN_PAGES)] {
            let mut block = null_mut();
            // SAFETY: `block` is live, and is freed once.
            unsafe {
                assert_eq!(posix_memalign(&raw mut block, align, size), 0);
                assert!((block as usize).is_multiple_of(align));
                free(block);
            }
        }
        assert!(calloc(usize::MAX, 2).is_null());
        assert!(malloc(1 << 50).is_null());
    }

    #[test]
    fn addresses_are_reused_around_a_live_block() {
        let kept = calloc(1, 1 << 30);
        for _ in 0..3 * 8192 {
            let block = calloc(1, 1 << 30);
            assert!(!block.is_null() && (block as usize).abs_diff(kept as usize) > 1 << 30);
            // SAFETY: the block is live.
            unsafe { free(block) };
        }
    }
}

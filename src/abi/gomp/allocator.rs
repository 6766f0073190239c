//! Memory allocators.

use std::slice;

use super::routines::narrow;
use crate::runtime::{
    allocator::{self, Handle, Trait},
    icv, memory,
};

entry_points! {
    fn omp_init_allocator(space: usize, count: i32, traits: *const Trait) -> Handle {
        let traits = if count > 0 { slice::from_raw_parts(traits, count as usize) } else { &[] };
        Handle::create(space, traits)
    }
    fn omp_init_allocator_(space: &usize, count: &i32, traits: *const Trait) -> Handle {
        omp_init_allocator(*space, *count, traits)
    }
    fn omp_init_allocator_8_(space: &usize, count: &i64, traits: *const Trait) -> Handle {
        omp_init_allocator(*space, narrow(*count), traits)
    }

    fn omp_destroy_allocator(handle: Handle) { handle.destroy() }
    fn omp_destroy_allocator_(handle: &Handle) { handle.destroy() }

    fn omp_set_default_allocator(handle: Handle) {
        let handle = if handle == Handle::NULL { Handle::DEFAULT } else { handle };
        icv::update(|icvs| icvs.allocator = handle);
    }
    fn omp_set_default_allocator_(handle: &Handle) { omp_set_default_allocator(*handle) }
    fn omp_get_default_allocator() -> Handle { icv::current().allocator }

    fn omp_alloc(size: usize, handle: Handle) -> *mut u8 { handle.allocate(size, 1) }
    fn omp_aligned_alloc(alignment: usize, size: usize, handle: Handle) -> *mut u8 {
        handle.allocate(size, alignment)
    }
    fn omp_calloc(count: usize, size: usize, handle: Handle) -> *mut u8 {
        handle.allocate_zeroed(count, size, 1)
    }
    fn omp_aligned_calloc(alignment: usize, count: usize, size: usize, handle: Handle) -> *mut u8 {
        handle.allocate_zeroed(count, size, alignment)
    }
    fn omp_realloc(block: *mut u8, size: usize, handle: Handle, _: Handle) -> *mut u8 {
        handle.reallocate(block, size)
    }
    fn omp_free(block: *mut u8, _: Handle) { allocator::free(block) }

    /// For an `allocate` clause, whose code does not expect null.
    fn GOMP_alloc(alignment: usize, size: usize, handle: Handle) -> *mut u8 {
        let block = handle.allocate(size, alignment);
        if block.is_null() && size > 0 {
            memory::exhausted(size);
        }
        block
    }
}

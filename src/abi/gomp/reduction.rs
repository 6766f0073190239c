//! GCC's descriptors of task reductions.

use std::{slice, sync::Arc};

use super::Bool;
use crate::runtime::{
    fatal, here,
    task::reduction::{self, Copies, Item},
    team, work,
};

/// Three words for each variable follow this: its address, its offset in a record, and a spare.
#[repr(C)]
pub(super) struct Descriptor {
    variables: usize,
    stride: usize,
    /// The records' alignment on the way in, and their address on the way out.
    records: usize,
    allocator: usize,
    /// For a chain of descriptors, which GCC does not make.
    next: usize,
    /// Ours. GCC combines the copies after their construct, so this keeps them until it says.
    kept: *const Copies,
    spare: usize,
}

/// A descriptor in the program's memory.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Reductions(*mut Descriptor);

// Only entry points get one of these, and GCC keeps its descriptor until the construct is over.
impl Reductions {
    pub fn is_present(self) -> bool {
        !self.0.is_null()
    }

    fn descriptor<'a>(self) -> &'a mut Descriptor {
        // SAFETY: see above.
        unsafe { &mut *self.0 }
    }

    pub fn items(self) -> Vec<Item> {
        let count = self.descriptor().variables;
        // SAFETY: see above, and `Descriptor`.
        let rows = unsafe { slice::from_raw_parts(self.0.add(1).cast::<[usize; 3]>(), count) };
        let item = |&[original, offset, _]: &[usize; 3]| Item { original, offset };
        rows.iter().map(item).collect()
    }

    fn allocate(self, threads: u32) -> Arc<Copies> {
        let descriptor = self.descriptor();
        if descriptor.next != 0 {
            fatal("chained task reduction descriptors are not supported");
        }
        Copies::new(descriptor.stride, descriptor.records, threads)
    }

    /// Makes copies that last until `GOMP_taskgroup_reduction_unregister`.
    pub fn allocate_kept(self, threads: u32) -> Arc<Copies> {
        let copies = self.allocate(threads);
        self.descriptor().records = copies.address();
        self.descriptor().kept = Arc::into_raw(copies.clone());
        copies
    }

    /// Opens the reductions of the taskgroup that has just begun.
    pub fn open_in_group(self) {
        reduction::open(self.allocate_kept(here().team.size()), self.items());
    }

    /// Opens those of the worksharing construct that has just begun.
    pub fn open_in_work(self) {
        let copies = work::reduction_copies(|| self.allocate(here().team.size()));
        self.descriptor().records = copies.address();
        reduction::open(copies, self.items());
    }
}

entry_points! {
    fn GOMP_taskgroup_reduction_register(reductions: Reductions) {
        reductions.open_in_group();
    }

    fn GOMP_taskgroup_reduction_unregister(reductions: Reductions) {
        drop(Arc::from_raw(reductions.descriptor().kept));
    }

    /// The barrier keeps the other threads from the variables until thread 0 has combined them.
    fn GOMP_workshare_task_reduction_unregister(cancelled: Bool) {
        reduction::close();
        if !cancelled.get() {
            team::barrier();
        }
    }

    /// Turns `count` addresses into those of the thread's copies, and puts the originals of the
    /// first `originals` after them.
    fn GOMP_task_reduction_remap(count: usize, originals: usize, addresses: *mut usize) {
        for index in 0..count {
            let address = *addresses.add(index);
            let (copy, original) = reduction::private_copy(address);
            *addresses.add(index) = copy;
            if index < originals {
                let original = original.unwrap_or_else(|| reduction::no_reduction(address));
                *addresses.add(count + index) = original;
            }
        }
    }
}

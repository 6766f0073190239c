//! Memory allocators.
//!
//! Every memory space is the host's ordinary memory. A header before each block says which
//! allocator it came from, so the handle that is passed to free it does not matter.

use std::{
    ptr::{self, NonNull},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::{icv, memory};

const PREDEFINED: [&str; 8] = [
    "omp_default_mem_alloc",
    "omp_large_cap_mem_alloc",
    "omp_const_mem_alloc",
    "omp_high_bw_mem_alloc",
    "omp_low_lat_mem_alloc",
    "omp_cgroup_mem_alloc",
    "omp_pteam_mem_alloc",
    "omp_thread_mem_alloc",
];
/// How many memory spaces there are.
const SPACES: usize = 5;
/// What `malloc` aligns to.
const LEAST_ALIGNMENT: usize = 16;
const PAGE: usize = 4096;

/// An `omp_allocator_handle_t`: null, a predefined allocator from 1, or the address of one that the
/// program has made and not destroyed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(usize);

/// An `omp_alloctrait_t`. The OpenMP specification numbers its keys and values.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Trait {
    key: i32,
    value: usize,
}

#[derive(Clone, Copy)]
enum Fallback {
    Null,
    Abort,
    To(Handle),
}

struct Allocator {
    alignment: usize,
    pool: Option<usize>,
    used: AtomicUsize,
    is_pinned: bool,
    fallback: Fallback,
}

impl Allocator {
    const fn plain(fallback: Fallback) -> Self {
        Self {
            alignment: LEAST_ALIGNMENT,
            pool: None,
            used: AtomicUsize::new(0),
            is_pinned: false,
            fallback,
        }
    }

    fn with_traits(traits: &[Trait]) -> Option<Self> {
        const DEFAULT: usize = usize::MAX;
        let mut allocator = Self::plain(Fallback::To(Handle::DEFAULT));
        let data = traits.iter().rfind(|item| item.key == 6);
        for &Trait { key, value } in traits {
            match (key, value) {
                // The synchronisation hint, access and partition make no difference here.
                (1..=8, DEFAULT) | (1, 3..=6) | (3, 7..=10) | (8, 15..=18) | (6, _) => {}
                (2, _) if value.is_power_of_two() => {
                    allocator.alignment = value.max(LEAST_ALIGNMENT);
                }
                (4, _) => allocator.pool = Some(value),
                (5, 11) => allocator.fallback = Fallback::To(Handle::DEFAULT),
                (5, 12) => allocator.fallback = Fallback::Null,
                (5, 13) => allocator.fallback = Fallback::Abort,
                (5, 14) => allocator.fallback = Fallback::To(Handle(data?.value)),
                (7, 0 | 1) => allocator.is_pinned = value == 1,
                _ => return None,
            }
        }
        Some(allocator)
    }

    /// Takes `size` bytes of the pool, if they fit once `returning` bytes have come back.
    fn reserve(&self, size: usize, returning: usize) -> bool {
        self.pool.is_none_or(|pool| {
            let grown = |used: usize| used.checked_add(size).filter(|all| all - returning <= pool);
            self.used.fetch_update(Relaxed, Relaxed, grown).is_ok()
        })
    }

    fn refund(&self, size: usize) {
        self.pool
            .inspect(|_| _ = self.used.fetch_sub(size, Relaxed));
    }

    /// Gives the start of the whole block, and the offset of the program's part.
    fn obtain(&self, size: usize, alignment: usize) -> Option<(NonNull<u8>, usize)> {
        let offset = size_of::<Header>().checked_next_multiple_of(alignment)?;
        // Locks do not nest, so a pinned block has its pages to itself.
        let unit = if self.is_pinned { PAGE } else { 1 };
        let total = offset.checked_add(size)?.checked_next_multiple_of(unit)?;
        let base = memory::try_allocate(total, alignment.max(unit))?;
        // SAFETY: the block is new, and has this size.
        unsafe {
            if self.is_pinned && libc::mlock(base.as_ptr().cast(), total) != 0 {
                memory::free(base);
                return None;
            }
        }
        Some((base, offset))
    }
}

#[derive(Clone, Copy)]
struct Header {
    offset: usize,
    size: usize,
    /// The allocator that was asked, and the one that gave the block.
    asked: Handle,
    source: Handle,
}

impl Header {
    /// # Safety
    /// `block` is live, and came from this module.
    unsafe fn of(block: NonNull<u8>) -> Self {
        // SAFETY: the function's contract.
        unsafe { block.cast::<Self>().sub(1).read() }
    }
}

impl Handle {
    /// `omp_null_allocator`.
    pub const NULL: Self = Self(0);
    /// `omp_default_mem_alloc`.
    pub const DEFAULT: Self = Self(1);

    pub(super) fn named(name: &str) -> Option<Self> {
        let index = PREDEFINED.iter().position(|&known| known == name)?;
        Some(Self(index + 1))
    }

    pub(super) fn name(self) -> Option<&'static str> {
        PREDEFINED.get(self.0.checked_sub(1)?).copied()
    }

    /// Makes an allocator, or gives null if the space or a trait is not valid.
    pub fn create(space: usize, traits: &[Trait]) -> Self {
        let allocator = Allocator::with_traits(traits).filter(|_| space < SPACES);
        allocator.map_or(Self::NULL, |allocator| {
            Self(memory::place(allocator).as_ptr() as usize)
        })
    }

    fn custom(self) -> Option<NonNull<Allocator>> {
        NonNull::new(self.0 as *mut Allocator).filter(|_| self.0 > PREDEFINED.len())
    }

    fn allocator<'a>(self) -> &'a Allocator {
        static PLAIN: Allocator = Allocator::plain(Fallback::Null);
        // SAFETY: see the type.
        self.custom()
            .map_or(&PLAIN, |custom| unsafe { custom.as_ref() })
    }

    /// Frees an allocator that [`create`](Self::create) made, and leaves any other alone.
    ///
    /// # Safety
    /// Neither it nor a block of its is used again.
    pub unsafe fn destroy(self) {
        // SAFETY: the function's contract.
        self.custom()
            .inspect(|&custom| unsafe { memory::free(custom) });
    }

    /// Allocates `size` bytes. Gives null for no bytes, or if that is the allocator's fallback.
    pub fn allocate(self, size: usize, alignment: usize) -> *mut u8 {
        self.replace(size, alignment, None)
    }

    /// As `allocate`, for `count` zeroed items of `size` bytes.
    pub fn allocate_zeroed(self, count: usize, size: usize, alignment: usize) -> *mut u8 {
        let size = count.saturating_mul(size);
        let block = self.allocate(size, alignment);
        if !block.is_null() {
            // SAFETY: the block has this size.
            unsafe { block.write_bytes(0, size) };
        }
        block
    }

    /// Moves the contents of `old` to a block of `size` bytes. If none can be had, `old` stays.
    ///
    /// # Safety
    /// `old` is null, or a live block.
    pub unsafe fn reallocate(self, old: *mut u8, size: usize) -> *mut u8 {
        let Some(old) = NonNull::new(old) else {
            return self.allocate(size, 1);
        };
        // SAFETY: the function's contract. Both blocks have at least the bytes that are copied.
        unsafe {
            let header = Header::of(old);
            let handle = if self == Self::NULL {
                header.asked
            } else {
                self
            };
            let new = handle.replace(size, 1, Some(header));
            if !new.is_null() {
                new.copy_from_nonoverlapping(old.as_ptr(), size.min(header.size));
            }
            if !new.is_null() || size == 0 {
                free(old.as_ptr());
            }
            new
        }
    }

    fn replace(self, size: usize, alignment: usize, old: Option<Header>) -> *mut u8 {
        if size == 0 || !alignment.is_power_of_two() {
            return ptr::null_mut();
        }
        let asked = if self == Self::NULL {
            icv::current().allocator
        } else {
            self
        };
        let (mut source, mut alignment) = (asked, alignment);
        loop {
            let allocator = source.allocator();
            alignment = alignment.max(allocator.alignment);
            let returning = old
                .filter(|old| old.source == source)
                .map_or(0, |old| old.size);
            if allocator.reserve(size, returning) {
                if let Some((base, offset)) = allocator.obtain(size, alignment) {
                    let header = Header {
                        offset,
                        size,
                        asked,
                        source,
                    };
                    // SAFETY: the offset is inside the block, and leaves room for a header.
                    unsafe {
                        base.add(offset).cast::<Header>().sub(1).write(header);
                        return base.add(offset).as_ptr();
                    }
                }
                allocator.refund(size);
            }
            source = match allocator.fallback {
                Fallback::Null => return ptr::null_mut(),
                Fallback::Abort => memory::exhausted(size),
                Fallback::To(next) => next,
            };
        }
    }
}

/// Frees a block.
///
/// # Safety
/// It is null, or a live block whose allocator is not destroyed.
pub unsafe fn free(block: *mut u8) {
    let Some(block) = NonNull::new(block) else {
        return;
    };
    // SAFETY: the function's contract.
    unsafe {
        let Header {
            offset,
            size,
            source,
            ..
        } = Header::of(block);
        let (base, allocator) = (block.sub(offset), source.allocator());
        if allocator.is_pinned {
            libc::munlock(base.as_ptr().cast(), offset + size);
        }
        allocator.refund(size);
        memory::free(base);
    }
}

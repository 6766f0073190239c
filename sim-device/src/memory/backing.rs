//! The host bytes behind an allocation.

use std::{
    alloc::{Layout, alloc_zeroed, dealloc},
    io,
    ops::Range,
    ptr::NonNull,
};

use memmap2::{MmapMut, MmapRaw};

pub(super) enum Backing {
    /// On the simulator's heap, where the program cannot reach it.
    Private(NonNull<u8>, Layout),
    /// Pages of the program's own address space.
    Mapped(MmapRaw),
    /// Memory that the program owns.
    Borrowed(*mut u8),
}

/// What can be done with an allocation's bytes. The program can change that for those on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Nothing,
    Read,
    Write,
}

impl Reach {
    /// What every page of this range of host addresses allows now.
    pub fn of(range: Range<u64>) -> Self {
        const PAGE: u64 = 4096;
        let faults = |to: *mut u8, from: *const u8| {
            // SAFETY: `to` is a local, or is `from` itself.
            let copied = unsafe { checked_copy(to, from, 1) };
            copied.is_err_and(|error| error.raw_os_error() == Some(libc::EFAULT))
        };
        let mut reach = Self::Write;
        for page in range.start / PAGE..range.end.div_ceil(PAGE) {
            let byte = (page * PAGE).max(range.start) as *mut u8;
            if faults(byte, byte) {
                if faults(&mut 0, byte) {
                    return Self::Nothing;
                }
                reach = Self::Read;
            }
        }
        reach
    }
}

// SAFETY: the pointers are to plain bytes, and only the holder of the machine uses them.
unsafe impl Send for Backing {}

impl Backing {
    /// Zeroed bytes, which take no memory until they are touched. `len` is not zero.
    pub fn private(len: u64) -> Option<Self> {
        let layout = Layout::from_size_align(len.max(1) as usize, 16).ok()?;
        // SAFETY: the size is not zero.
        NonNull::new(unsafe { alloc_zeroed(layout) }).map(|bytes| Self::Private(bytes, layout))
    }

    pub fn mapped(len: u64) -> Option<Self> {
        let pages = MmapMut::map_anon(len as usize).ok()?;
        Some(Self::Mapped(pages.into()))
    }

    /// Says that all of this range is about to be written. Huge pages then cost no more memory than small
    /// ones, and spare a kernel that strides through the range most of its misses in the TLB.
    pub fn expect_dense(&self, range: Range<usize>) {
        const HUGE_PAGE: usize = 2 << 20;
        let Self::Private(bytes, layout) = self else {
            return;
        };
        let base = bytes.addr().get();
        let start = (base + range.start).next_multiple_of(HUGE_PAGE);
        let end = (base + range.end.min(layout.size())) / HUGE_PAGE * HUGE_PAGE;
        if start < end {
            // SAFETY: the pages are this allocation's, and the advice changes none of their bytes. A
            // kernel without huge pages refuses it, which does no harm.
            unsafe { libc::madvise(start as *mut _, end - start, libc::MADV_HUGEPAGE) };
        }
    }

    pub fn bytes(&self) -> *mut u8 {
        match self {
            Self::Private(bytes, _) => bytes.as_ptr(),
            Self::Mapped(pages) => pages.as_mut_ptr(),
            Self::Borrowed(bytes) => *bytes,
        }
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        if let Self::Private(bytes, layout) = self {
            // SAFETY: `private` allocated the bytes with this layout.
            unsafe { dealloc(bytes.as_ptr(), *layout) }
        }
    }
}

/// Copies within this process through the kernel, so that a range which the program has since
/// unmapped gives `EFAULT` and not a crash.
///
/// # Safety
///
/// Whatever is mapped at `to` may be overwritten.
pub(crate) unsafe fn checked_copy(to: *mut u8, from: *const u8, len: usize) -> io::Result<()> {
    let mut done = 0;
    while done < len {
        let rest = |base: *const u8| libc::iovec {
            iov_base: base.wrapping_add(done).cast_mut().cast(),
            iov_len: len - done,
        };
        // SAFETY: the kernel checks both ranges.
        match unsafe { libc::process_vm_readv(libc::gettid(), &rest(to), 1, &rest(from), 1, 0) } {
            -1 => return Err(io::Error::last_os_error()),
            copied => done += copied as usize,
        }
    }
    Ok(())
}

//! The journal's shared memory: running totals, the plan, then records, one to a line.

use std::{
    fs::File,
    io,
    os::fd::FromRawFd,
    path::Path,
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
};

use memmap2::{MmapOptions, MmapRaw};

/// Only the pages that are written take memory. A fixed size keeps the program's own mappings at
/// the same addresses, whatever the plan holds.
const CAPACITY: usize = 2 << 30;
/// Space that only the last word of a run may use.
const RESERVE: usize = 1 << 20;
const BODY: usize = size_of::<Totals>();

/// Sums over all the processes of a run.
#[repr(C)]
pub(crate) struct Totals {
    pub processes: AtomicU32,
    /// The kernel's number for the first process.
    pub leader: AtomicU32,
    pub steps: AtomicU64,
    pub launches: AtomicU64,
    /// The wrapping sum of each process's digest, which does not depend on how they interleave.
    pub digest: AtomicU64,
    plan: AtomicU64,
    written: AtomicU64,
    /// Where the latest record of a rerun begins, or zero.
    rerun: AtomicU64,
}

/// The state of the journal at some moment.
pub(crate) struct Mark {
    processes: u32,
    sums: [u64; 4],
}

impl Totals {
    fn sums(&self) -> [&AtomicU64; 4] {
        [&self.steps, &self.launches, &self.digest, &self.written]
    }
}

pub(crate) struct Shared(MmapRaw);

impl Shared {
    pub fn create(plan: &[u8]) -> io::Result<(File, Self)> {
        // SAFETY: the name is a C string, and a descriptor that comes back is ours alone.
        let file = unsafe {
            match libc::memfd_create(c"dejawarp-journal".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        file.set_len(CAPACITY as u64)?;
        let shared = Self::map(&file)?;
        if !shared.append(plan) {
            return Err(io::Error::other("the schedule is larger than 2 GiB"));
        }
        shared.totals().plan.store(plan.len() as u64, Relaxed);
        Ok((file, shared))
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        Self::map(&File::options().read(true).write(true).open(path)?)
    }

    fn map(file: &File) -> io::Result<Self> {
        if file.metadata()?.len() != CAPACITY as u64 {
            return Err(io::Error::other("it is not a journal"));
        }
        MmapOptions::new().map_raw(file).map(Self)
    }

    pub fn totals(&self) -> &Totals {
        // SAFETY: the mapping is page-aligned and longer than `Totals`, whose fields are atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }

    fn body(&self, length: &AtomicU64) -> &[u8] {
        let length = (length.load(Relaxed) as usize).min(CAPACITY - BODY);
        // SAFETY: the range is inside the mapping, and bytes that were appended never change.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().add(BODY), length) }
    }

    pub fn plan(&self) -> &[u8] {
        self.body(&self.totals().plan)
    }

    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let records = self.body(&self.totals().written).get(self.plan().len()..);
        records.unwrap_or_default().split(|&b| b == b'\n' || b == 0)
    }

    pub fn mark(&self) -> Mark {
        Mark {
            processes: self.totals().processes.load(Relaxed),
            sums: self.totals().sums().map(|sum| sum.load(Relaxed)),
        }
    }

    /// Forgets all that came after `mark`. The next record is that of a rerun. No other process
    /// may be using the journal.
    pub fn rewind(&self, mark: &Mark) {
        let totals = self.totals();
        totals.processes.store(mark.processes, Relaxed);
        for (sum, value) in totals.sums().into_iter().zip(mark.sums) {
            sum.store(value, Relaxed);
        }
        totals.rerun.store(totals.written.load(Relaxed), Relaxed);
    }

    /// The latest record of a rerun.
    pub fn rerun(&self) -> Option<&[u8]> {
        let start = self.totals().rerun.load(Relaxed) as usize;
        let rest = self.body(&self.totals().written).get(start..)?;
        rest.split(|&b| b == b'\n').next().filter(|_| start > 0)
    }

    /// Adds bytes at the end. Returns false if the journal is now too full to go on with the run.
    pub fn append(&self, bytes: &[u8]) -> bool {
        let start = BODY + self.totals().written.fetch_add(bytes.len() as u64, Relaxed) as usize;
        let end = start + bytes.len();
        if end <= CAPACITY {
            // SAFETY: the range is inside the mapping, and the addition above gave it to us alone.
            unsafe {
                let target = self.0.as_mut_ptr().add(start);
                target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            }
        }
        end <= CAPACITY - RESERVE
    }
}

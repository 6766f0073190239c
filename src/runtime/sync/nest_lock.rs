//! Locks that the task which holds them can take again.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use super::{Lock, Purpose};
use crate::runtime::{fatal, here};

/// Sixteen bytes, which are zero when the lock is free.
#[derive(Default)]
#[repr(C)]
pub struct NestLock {
    lock: Lock,
    depth: AtomicU32,
    /// The id of the task that holds it.
    owner: AtomicU64,
}

impl NestLock {
    /// Waits until the current task can take the lock, and takes it.
    pub fn acquire(&self) {
        self.deepen(|lock| {
            lock.acquire(Purpose::Lock);
            true
        });
    }

    /// Takes the lock if that needs no wait, and returns the new depth. Otherwise returns zero.
    pub fn try_acquire(&self) -> u32 {
        self.deepen(Lock::try_acquire)
    }

    /// Undoes one acquisition.
    pub fn release(&self) {
        let Some(depth) = self.depth.load(Relaxed).checked_sub(1) else {
            fatal("omp_unset_nest_lock: the lock is not set")
        };
        self.depth.store(depth, Relaxed);
        if depth == 0 {
            self.owner.store(0, Relaxed);
            self.lock.release();
        }
    }

    fn deepen(&self, take: impl FnOnce(&Lock) -> bool) -> u32 {
        let task = here().task.id.0;
        if self.owner.load(Relaxed) != task {
            if !take(&self.lock) {
                return 0;
            }
            self.owner.store(task, Relaxed);
        }
        let depth = self.depth.load(Relaxed) + 1;
        self.depth.store(depth, Relaxed);
        depth
    }
}

//! Barriers, critical sections and locks.

use std::ptr::NonNull;

use crate::runtime::{
    fatal, memory,
    sync::{Lock, NestLock, Purpose},
    team,
};

static CRITICAL: Lock = Lock::new();
static ATOMIC: Lock = Lock::new();

/// Fortran has only eight bytes for a nestable lock, so it keeps the address of one.
type Indirect = Option<NonNull<NestLock>>;

unsafe fn direct<'a>(lock: &Indirect) -> &'a NestLock {
    let lock = lock.unwrap_or_else(|| fatal("a nestable lock is used that is not initialised"));
    // SAFETY: `omp_init_nest_lock_` made it.
    unsafe { lock.as_ref() }
}

entry_points! {
    fn GOMP_barrier_cancel() -> bool { team::barrier() }

    fn GOMP_critical_start() { CRITICAL.acquire(Purpose::Critical) }
    fn GOMP_critical_end() { CRITICAL.release() }
    /// GCC gives each name a zeroed word.
    fn GOMP_critical_name_start(lock: &Lock) { lock.acquire(Purpose::Critical) }
    fn GOMP_atomic_start() { ATOMIC.acquire(Purpose::Atomic) }
    fn GOMP_atomic_end() { ATOMIC.release() }

    fn omp_init_lock(lock: *mut Lock) { lock.write(Lock::new()) }
    /// A lock owns nothing outside its own bytes.
    fn omp_destroy_lock(_: *mut Lock) {}
    fn omp_set_lock(lock: &Lock) { lock.acquire(Purpose::Lock) }
    fn omp_unset_lock(lock: &Lock) { lock.release() }
    fn omp_test_lock(lock: &Lock) -> i32 { lock.try_acquire().into() }

    fn omp_init_nest_lock(lock: *mut NestLock) { lock.write(NestLock::default()) }
    fn omp_set_nest_lock(lock: &NestLock) { lock.acquire() }
    fn omp_unset_nest_lock(lock: &NestLock) { lock.release() }
    fn omp_test_nest_lock(lock: &NestLock) -> u32 { lock.try_acquire() }

    fn omp_init_nest_lock_(lock: *mut Indirect) {
        lock.write(Some(memory::place(NestLock::default())));
    }
    fn omp_destroy_nest_lock_(lock: &mut Indirect) {
        lock.take().inspect(|&lock| memory::free(lock));
    }
    fn omp_set_nest_lock_(lock: &Indirect) { direct(lock).acquire() }
    fn omp_unset_nest_lock_(lock: &Indirect) { direct(lock).release() }
    fn omp_test_nest_lock_(lock: &Indirect) -> u32 { direct(lock).try_acquire() }
}

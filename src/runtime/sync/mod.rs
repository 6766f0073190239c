//! Mutual exclusion and waiting, for the program and for the runtime itself.

mod lock;
mod nest_lock;
mod wait_list;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use lock::{Lock, Purpose};
pub use nest_lock::NestLock;
pub use wait_list::WaitList;

/// Locks one of the runtime's own mutexes. A panic aborts the process, so none is ever poisoned.
#[inline]
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! Functions that stand in front of libc's.
//!
//! The futex model alone makes locks work. These add a scheduling point where an uncontended call
//! would have none, and note what the thread is about to wait on, for a deadlock report.

use std::{
    ffi::{CStr, c_int, c_void},
    sync::atomic::{AtomicPtr, Ordering::Relaxed},
};

use super::{caller::enter, calls::system, sys, thread::Thread, world::Intent};
use crate::Pause;

/// libc's own function of this name.
fn next(cache: &AtomicPtr<c_void>, name: &str) -> *mut c_void {
    let mut function = cache.load(Relaxed);
    if function.is_null() {
        let name = CStr::from_bytes_with_nul(name.as_bytes()).unwrap_or_default();
        // SAFETY: the names are C strings.
        unsafe {
            // Before glibc 2.36, `dlsym` finds the condition variables of 2002.
            if name.to_bytes().starts_with(b"pthread_cond_") && name != c"pthread_cond_clockwait" {
                function = libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), c"GLIBC_2.3.2".as_ptr());
            } else {
                function = libc::dlsym(libc::RTLD_NEXT, name.as_ptr());
            }
        }
        if function.is_null() {
            sys::die(&format!("the C library has no {name:?}"));
        }
        cache.store(function, Relaxed);
    }
    function
}

fn arrive(intent: Option<Intent>) {
    if Thread::runs_program() {
        enter(|caller| {
            if let Some(intent) = intent {
                caller.task().intent = intent;
            }
            caller.pause(Pause::Point);
        });
    }
}

/// Defines functions that pause and then call libc's. Every argument is an integer or a pointer.
/// They have nothing to drop, so a cancelled thread may unwind through them.
macro_rules! scheduling_points {
    ($($name:ident($($argument:ident),*) => $intent:expr;)*) => {
        struct Originals {
            $($name: AtomicPtr<c_void>,)*
        }

        static ORIGINALS: Originals = Originals {
            $($name: AtomicPtr::new(std::ptr::null_mut()),)*
        };

        /// Finds libc's functions now. Later on, `dlsym` would clear the program's `dlerror`.
        pub(super) fn find_originals() {
            $(next(&ORIGINALS.$name, concat!(stringify!($name), "\0"));)*
        }

        $(
            #[doc = concat!("A scheduling point, and then libc's `", stringify!($name), "`.")]
            ///
            /// # Safety
            /// That function's contract.
            pub unsafe extern "C-unwind" fn $name($($argument: usize),*) -> c_int {
                type Function = unsafe extern "C-unwind" fn($($argument: usize),*) -> c_int;
                let function = next(&ORIGINALS.$name, concat!(stringify!($name), "\0"));
                arrive($intent);
                // SAFETY: the function has these arguments, and the caller keeps its contract.
                unsafe { std::mem::transmute::<*mut c_void, Function>(function)($($argument),*) }
            }
        )*
    };
}

scheduling_points! {
    pthread_mutex_lock(mutex) => Some(Intent::Mutex(mutex));
    pthread_mutex_trylock(mutex) => None;
    pthread_mutex_timedlock(mutex, time) => Some(Intent::Mutex(mutex));
    pthread_mutex_clocklock(mutex, clock, time) => Some(Intent::Mutex(mutex));
    pthread_mutex_unlock(mutex) => None;
    pthread_cond_wait(condition, mutex) => Some(Intent::Condition { condition, mutex });
    pthread_cond_timedwait(condition, mutex, time) => Some(Intent::Condition { condition, mutex });
    pthread_cond_clockwait(condition, mutex, clock, time) =>
        Some(Intent::Condition { condition, mutex });
    pthread_cond_signal(condition) => None;
    pthread_cond_broadcast(condition) => None;
    pthread_rwlock_rdlock(lock) => Some(Intent::ReadWriteLock(lock));
    pthread_rwlock_wrlock(lock) => Some(Intent::ReadWriteLock(lock));
    pthread_rwlock_tryrdlock(lock) => None;
    pthread_rwlock_trywrlock(lock) => None;
    pthread_spin_lock(lock) => None;
    pthread_spin_trylock(lock) => None;
    pthread_barrier_wait(barrier) => Some(Intent::Barrier(barrier));
    sem_wait(semaphore) => Some(Intent::Semaphore(semaphore));
    sem_trywait(semaphore) => None;
    sem_timedwait(semaphore, time) => Some(Intent::Semaphore(semaphore));
    sem_post(semaphore) => None;
}

/// The simulated CPU of the calling thread. libc would read the real one from memory that the
/// kernel keeps up to date.
pub extern "C" fn sched_getcpu() -> c_int {
    match Thread::runs_program() {
        true => enter(system::current_cpu) as c_int,
        false => 0,
    }
}

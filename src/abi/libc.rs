//! The shared object's start-up, its private heap, and the functions of libc that it fronts.

use std::{
    arch::naked_asm,
    ffi::{c_char, c_int},
};

use sim_device::host::{self, heap, interpose};

/// Runs before every other initialiser in the process.
#[unsafe(no_mangle)]
unsafe extern "C" fn dejawarp_start(
    argc: c_int,
    argv: *const *const c_char,
    envp: *const *const c_char,
) {
    // SAFETY: the loader calls this once, with these arguments.
    if unsafe { host::start(argc, argv, envp) } {
        return crate::device::simulate();
    }
    unsafe extern "C" {
        static mut environ: *const *const c_char;
    }
    // SAFETY: there is one thread, and libc's own initialiser is about to store the same value.
    // A library that is opened later finds it set.
    unsafe {
        if environ.is_null() {
            environ = envp;
        }
    }
    crate::device::open_tally();
}

/// Makes `PREFIXNAME` another name for each function `MODULE::NAME`.
macro_rules! export {
    ($prefix:literal, $module:ident: $($name:ident)*) => {$(
        #[unsafe(naked)]
        #[unsafe(export_name = concat!($prefix, stringify!($name)))]
        extern "C" fn $name() {
            naked_asm!("jmp {}", sym $module::$name)
        }
    )*};
}

// The link sends the shared object's own calls of these here.
export!("dejawarp_heap_", heap: malloc calloc realloc free posix_memalign);

export!("dejawarp_", interpose:
    pthread_mutex_lock pthread_mutex_trylock pthread_mutex_timedlock pthread_mutex_clocklock
    pthread_mutex_unlock
    pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait pthread_cond_signal
    pthread_cond_broadcast
    pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_rwlock_tryrdlock pthread_rwlock_trywrlock
    pthread_spin_lock pthread_spin_trylock pthread_barrier_wait
    sem_wait sem_trywait sem_timedwait sem_post
    sched_getcpu
);

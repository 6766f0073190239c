//! Passes the signals that are sent to the command on to the program.

use std::{
    ffi::{c_int, c_void},
    mem, ptr,
    sync::atomic::{AtomicI32, Ordering::SeqCst},
};

const FORWARDED: [c_int; 6] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
];

static PROGRAM: AtomicI32 = AtomicI32::new(0);

/// Forwards signals until it is dropped.
pub struct Forwarding([libc::sigaction; FORWARDED.len()]);

impl Forwarding {
    pub fn to(program: u32) -> Self {
        PROGRAM.store(program as i32, SeqCst);
        // SAFETY: zero is a valid `sigaction`, and `forward` is async-signal-safe.
        Self(FORWARDED.map(|signal| unsafe {
            let (mut action, mut old): (libc::sigaction, _) = mem::zeroed();
            action.sa_sigaction = forward as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, &mut old);
            old
        }))
    }
}

impl Drop for Forwarding {
    fn drop(&mut self) {
        for (signal, old) in FORWARDED.iter().zip(&self.0) {
            // SAFETY: this puts back an action that the kernel gave us.
            unsafe { libc::sigaction(*signal, old, ptr::null_mut()) };
        }
    }
}

extern "C" fn forward(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let program = PROGRAM.load(SeqCst);
    // SAFETY: the kernel passes a valid `info`, and `errno` is left as it was found.
    unsafe {
        // The keys of a terminal signal the whole process group, so the program has its own copy.
        let from_keys = (*info).si_code == libc::SI_KERNEL && signal != libc::SIGHUP;
        if !from_keys && (*info).si_pid() != program {
            let errno = *libc::__errno_location();
            libc::kill(program, signal);
            *libc::__errno_location() = errno;
        }
    }
}

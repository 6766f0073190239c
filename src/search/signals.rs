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

/// The program's process id, or zero while it is being started.
static PROGRAM: AtomicI32 = AtomicI32::new(0);
/// A signal that came while it was being started.
static EARLY: AtomicI32 = AtomicI32::new(0);

/// Catches signals until it is dropped.
pub struct Forwarding([libc::sigaction; FORWARDED.len()]);

impl Forwarding {
    /// Call this before the program starts, so that there is no moment at which a signal for the
    /// program kills the command.
    pub fn begin() -> Self {
        PROGRAM.store(0, SeqCst);
        // SAFETY: zero is a valid `sigaction`, and `forward` is async-signal-safe.
        Self(FORWARDED.map(|signal| unsafe {
            let (mut action, mut old): (libc::sigaction, libc::sigaction) = mem::zeroed();
            action.sa_sigaction = forward as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, ptr::null(), &mut old);
            // The program inherits what `nohup` or a shell has ignored.
            if old.sa_sigaction != libc::SIG_IGN {
                libc::sigaction(signal, &action, ptr::null_mut());
            }
            old
        }))
    }

    pub fn to(&self, program: u32) {
        PROGRAM.store(program as i32, SeqCst);
        if let signal @ 1.. = EARLY.swap(0, SeqCst) {
            // SAFETY: `kill` takes plain numbers.
            unsafe { libc::kill(program as i32, signal) };
        }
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
    if program == 0 {
        return EARLY.store(signal, SeqCst);
    }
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

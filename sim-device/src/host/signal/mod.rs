//! The program's signals.
//!
//! The kernel runs only our handlers, on the simulator's stack. The program's handlers, signal
//! stacks and masks are kept here, and its handlers are entered through frames that we build, so
//! they run as program code and may leave by `longjmp` or by unwinding.

pub mod action;
pub mod context;

use std::ffi::c_int;

use super::{
    sys::{self, syscall},
    thread::TICK,
};

/// A set of signals, as the kernel stores it.
pub type Set = u64;

/// The signals that the simulator needs. They are never really blocked or given away.
pub const RESERVED: Set = bit(libc::SIGSYS) | bit(libc::SIGTRAP) | bit(TICK);
pub const UNBLOCKABLE: Set = bit(libc::SIGKILL) | bit(libc::SIGSTOP);

pub const fn bit(signal: c_int) -> Set {
    1 << (signal - 1)
}

pub const fn is_reserved(signal: c_int) -> bool {
    RESERVED & bit(signal) != 0
}

/// Changes the calling thread's real mask, and returns what it was.
pub fn set_real_mask(how: c_int, set: Set) -> Set {
    let mut old: Set = 0;
    // SAFETY: both sets are live.
    _ = unsafe { syscall!(SYS_rt_sigprocmask, how, &raw const set, &raw mut old, 8) };
    old
}

/// The kernel's `siginfo_t`, with the fields of a signal that a process sent.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Info {
    pub signal: c_int,
    errno: c_int,
    pub code: c_int,
    padding: c_int,
    pid: u32,
    uid: u32,
    rest: [u64; 13],
}

impl Info {
    /// A signal that this process sends.
    pub fn own(signal: c_int, code: c_int) -> Self {
        Self {
            signal,
            code,
            pid: sys::pid() as u32,
            // SAFETY: no arguments.
            uid: unsafe { syscall!(SYS_getuid) }.unwrap_or(0) as u32,
            ..Self::default()
        }
    }

    /// Whether the instruction that the thread was at raised it.
    pub fn is_fault(&self) -> bool {
        use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
        self.code > 0 && [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS].contains(&self.signal)
    }

    /// Whether it came at a moment that the schedule does not fix.
    pub fn is_from_outside(&self) -> bool {
        let sent = matches!(self.code, libc::SI_USER | libc::SI_TKILL | libc::SI_QUEUE);
        !(self.is_fault() || sent && self.pid as usize == sys::pid())
    }

    /// Makes it pending for the calling thread.
    pub fn raise(&self) {
        let (pid, tid) = (sys::pid(), sys::tid());
        // SAFETY: `self` has the layout of a `siginfo_t`.
        _ = unsafe {
            syscall!(
                SYS_rt_tgsigqueueinfo,
                pid,
                tid,
                self.signal,
                &raw const *self
            )
        };
    }

    /// Makes a signal of this number pending for the process.
    pub fn raise_in_process(&self) {
        // SAFETY: as for `raise`.
        unsafe {
            // The kernel lets only the main thread pass on what `kill` fills in.
            _ = syscall!(
                SYS_rt_sigqueueinfo,
                sys::pid(),
                self.signal,
                &raw const *self
            )
            .or_else(|_| syscall!(SYS_kill, sys::pid(), self.signal));
        }
    }
}

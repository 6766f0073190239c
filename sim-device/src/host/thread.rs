//! The part of a scheduled thread that signal handlers and other threads may touch at any time.
//!
//! Exactly one thread holds the baton. The others are parked here, on their simulator stacks.

use std::{
    ffi::c_int,
    ops::Range,
    sync::atomic::{
        AtomicBool, AtomicI32, AtomicU8, AtomicU32, AtomicU64,
        Ordering::{Acquire, Relaxed, Release, SeqCst},
        compiler_fence,
    },
    time::Duration,
};

use super::{
    pages::{self, STACKS},
    sys::{self, PAGE, Reply, syscall},
};
use crate::ThreadId;

/// The signal of the timer that looks for spinning threads. Linux on x86-64 never raises it.
pub const TICK: c_int = libc::SIGSTKFLT;

/// The parser and the interpreter run on this stack. Only the pages that they reach take memory.
const MAPPING: usize = 16 << 20;
const GUARD: usize = 16 * PAGE;
/// The [`Thread`] lies in this many bytes above its stack.
const RECORD: usize = 256;

const PR_SET_SYSCALL_USER_DISPATCH: c_int = 59;
const PR_SYS_DISPATCH_ON: c_int = 1;
const ALLOW: u8 = 0;
const BLOCK: u8 = 1;

/// What a parked thread is told.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Take the baton and go on.
    Run = 1,
    /// Take the baton, record your stack for a report, and hand the baton back.
    Unwind,
}

pub struct Thread {
    pub id: ThreadId,
    /// The kernel reads this at each system call. It allows them while the simulator runs.
    selector: AtomicU8,
    order: AtomicU32,
    /// The kernel clears this once the thread has ended.
    alive: AtomicU32,
    /// Signals that came while the simulator ran. They are blocked and pending until it is left.
    pub deferred: AtomicU64,
    pub parked: AtomicBool,
    timer: AtomicI32,
    /// Whether a tick is on its way.
    pub ticking: AtomicBool,
}

impl Thread {
    /// Makes the record and stack of a thread, which counts as being inside the simulator.
    pub fn new(id: ThreadId) -> Option<&'static Self> {
        const { assert!(size_of::<Self>() <= RECORD) };
        let start = STACKS.map(MAPPING)?;
        pages::keep_small(start..start + MAPPING);
        let record = (start + MAPPING - RECORD) as *mut Self;
        // SAFETY: the mapping is new, and lasts until `release`.
        unsafe {
            pages::protect(start..start + GUARD, libc::PROT_NONE);
            record.write(Self {
                id,
                selector: AtomicU8::new(ALLOW),
                order: AtomicU32::new(0),
                alive: AtomicU32::new(1),
                deferred: AtomicU64::new(0),
                parked: AtomicBool::new(false),
                timer: AtomicI32::new(-1),
                ticking: AtomicBool::new(false),
            });
            Some(&*record)
        }
    }

    /// The calling thread, if it is scheduled.
    #[inline]
    pub fn current() -> Option<&'static Self> {
        // SAFETY: the word is zero or was set by `bind`.
        unsafe { (*sys::thread_word(sys::thread_pointer()) as *const Self).as_ref() }
    }

    /// Whether the calling thread is scheduled, and outside the simulator.
    #[inline]
    pub fn runs_program() -> bool {
        Self::current().is_some_and(|thread| !thread.is_inside())
    }

    /// Makes this the record of the thread with that thread pointer.
    ///
    /// # Safety
    /// libc has set up thread-local storage there.
    pub unsafe fn bind(&'static self, thread_pointer: usize) {
        // SAFETY: the caller's promise.
        unsafe { *sys::thread_word(thread_pointer) = &raw const *self as usize };
    }

    /// The simulator's stack, which is also where the kernel puts signal frames.
    #[inline]
    pub fn stack(&self) -> Range<usize> {
        let top = &raw const *self as usize;
        top + RECORD + GUARD - MAPPING..top
    }

    pub fn signal_stack(&self) -> libc::stack_t {
        libc::stack_t {
            ss_sp: self.stack().start as *mut _,
            ss_flags: 0,
            ss_size: self.stack().len(),
        }
    }

    #[inline]
    pub fn is_inside(&self) -> bool {
        self.selector.load(Relaxed) == ALLOW
    }

    #[inline]
    pub fn set_inside(&self, inside: bool) {
        compiler_fence(SeqCst);
        let selector = if inside { ALLOW } else { BLOCK };
        self.selector.store(selector, Relaxed);
        compiler_fence(SeqCst);
    }

    /// Has the kernel trap the calling thread's system calls, and gives it a timer.
    pub fn arm(&self) -> Reply {
        let (exempt, stack) = (sys::exempt(), self.signal_stack());
        // SAFETY: all zeros is a `sigevent`. The record and its stack outlive the thread.
        unsafe {
            // After a fork the thread is on this stack already, and the call is refused.
            _ = syscall!(SYS_sigaltstack, &raw const stack);
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = TICK;
            event.sigev_notify_thread_id = sys::tid() as c_int;
            let (clock, timer) = (libc::CLOCK_MONOTONIC, self.timer.as_ptr());
            syscall!(SYS_timer_create, clock, &raw const event, timer)?;
            self.ticking.store(false, Relaxed);
            syscall!(
                SYS_prctl,
                PR_SET_SYSCALL_USER_DISPATCH,
                PR_SYS_DISPATCH_ON,
                exempt.start,
                exempt.len(),
                self.selector.as_ptr(),
            )
        }
    }

    /// Sets the timer for one tick.
    pub fn tick_after(&self, delay: Duration) {
        let setting = [sys::timespec(Duration::ZERO), sys::timespec(delay)];
        self.ticking.store(true, Relaxed);
        let timer = self.timer.load(Relaxed);
        // SAFETY: `setting` has the layout of an `itimerspec`.
        _ = unsafe { syscall!(SYS_timer_settime, timer, 0, setting.as_ptr()) };
    }

    /// Hands the baton to this parked thread.
    pub fn tell(&self, order: Order) {
        let word = self.order.as_ptr();
        self.order.store(order as u32, Release);
        sys::futex_wake(word);
    }

    /// Waits for the baton.
    pub fn park(&self) -> Order {
        self.parked.store(true, Relaxed);
        let order = loop {
            match self.order.swap(0, Acquire) {
                0 => sys::futex_wait(&self.order, 0, libc::FUTEX_PRIVATE_FLAG),
                order if order == Order::Run as u32 => break Order::Run,
                _ => break Order::Unwind,
            }
        };
        self.parked.store(false, Relaxed);
        order
    }

    /// Ends the calling thread, which must have blocked all signals, and hands the baton to `next`.
    pub fn end(&self, status: usize, next: &Self) -> ! {
        // SAFETY: the record lasts until the kernel has cleared `alive`.
        unsafe {
            _ = syscall!(SYS_timer_delete, self.timer.load(Relaxed));
            _ = syscall!(SYS_set_tid_address, self.alive.as_ptr());
            next.tell(Order::Run);
            loop {
                _ = syscall!(SYS_exit, status);
            }
        }
    }

    /// Waits until the kernel has finished with a thread that called [`Self::end`]. Until then it
    /// may write to the thread's robust mutexes and restartable-sequence area.
    pub fn await_end(&self) {
        while self.alive.load(Acquire) != 0 {
            sys::futex_wait(&self.alive, 1, 0);
        }
    }

    /// Unmaps the record and its stack.
    ///
    /// # Safety
    /// The thread does not exist, and the record is never used again.
    pub unsafe fn release(&self) {
        let stack = self.stack();
        // SAFETY: the caller's promise.
        unsafe { pages::unmap(stack.start - GUARD..stack.end + RECORD) };
    }
}

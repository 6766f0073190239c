//! The way into the simulator, and the baton's way from thread to thread.

use std::{
    cell::UnsafeCell,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::atomic::Ordering::Relaxed,
};

use super::{
    objects, signal, sys,
    thread::{Order, Thread},
    world::{Task, Waiting, World},
};
use crate::{Frame, Machine, Pause, Stall, ThreadId, Time};

struct Shared(UnsafeCell<Option<World>>);

// SAFETY: only the thread with the baton touches the world, and the baton orders the accesses.
unsafe impl Sync for Shared {}

static WORLD: Shared = Shared(UnsafeCell::new(None));

/// Why a paused thread runs again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Woken {
    /// It was picked, after being woken if it had blocked.
    Resumed,
    /// It had blocked with a deadline, which has passed.
    TimedOut,
}

/// How a wait in a system call ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ended {
    Woken,
    TimedOut,
    /// One of the program's signal handlers is due to run.
    Interrupted,
}

/// The running thread, while it is inside the simulator.
pub struct Caller {
    pub(super) thread: &'static Thread,
}

impl Caller {
    /// Makes the world.
    ///
    /// # Safety
    /// No [`Caller`] exists yet.
    pub(super) unsafe fn create(world: World) {
        // SAFETY: the caller's promise.
        unsafe { *WORLD.0.get() = Some(world) };
    }

    /// Runs `f` inside the simulator, on the present stack. A panic ends the run.
    ///
    /// # Safety
    /// `thread` is the calling thread. It holds the baton, or `f` begins by waiting for it, and it
    /// is not inside a call of this function.
    #[inline]
    pub(super) unsafe fn with<R>(thread: &'static Thread, f: impl FnOnce(&mut Self) -> R) -> R {
        let mut caller = Self { thread };
        // SAFETY: this is the calling thread's `errno`.
        let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
        thread.set_inside(true);
        let result = catch_unwind(AssertUnwindSafe(|| f(&mut caller))).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            let text = text.unwrap_or("a panic");
            let message = format!("internal error: {text}; please report this as a bug");
            caller.machine().refuse(message)
        });
        // SAFETY: as above.
        unsafe { *errno = saved };
        thread.set_inside(false);
        result
    }

    /// Which thread this is.
    #[inline]
    pub fn thread(&self) -> ThreadId {
        self.thread.id
    }

    /// The simulated machine.
    #[inline]
    pub fn machine(&mut self) -> &mut Machine {
        &mut self.world().machine
    }

    /// The program's part of this thread's stack, innermost first.
    pub fn frames(&self) -> Vec<Frame> {
        objects::stack()
    }

    #[inline]
    pub(super) fn world(&mut self) -> &mut World {
        // SAFETY: this thread holds the baton, and cannot hand it on while `self` is borrowed.
        unsafe { &mut *WORLD.0.get() }
            .as_mut()
            .expect("a scheduled thread has a world")
    }

    pub(super) fn task(&mut self) -> &mut Task {
        let id = self.thread.id;
        self.world().task(id)
    }

    /// Ends this thread's step, and returns when it is picked again.
    pub fn pause(&mut self, pause: Pause) -> Woken {
        self.world().sites.refresh();
        self.give_way(pause);
        match pause {
            Pause::Block(Some(deadline)) if self.machine().now() >= deadline => Woken::TimedOut,
            _ => Woken::Resumed,
        }
    }

    /// Pauses, at a place where the program itself has no scheduling point.
    pub(super) fn give_way(&mut self, pause: Pause) {
        let id = self.thread.id;
        self.machine().pause(id, pause);
        let next = self.pick();
        if next.id != id {
            next.tell(Order::Run);
            self.await_baton();
        }
        let task = self.task();
        task.pauses += 1;
        (task.calls, task.naps) = (0, 0);
        for info in task.signals.drain(..) {
            info.raise();
        }
    }

    /// Runs the machine up to the next step of a host thread.
    pub(super) fn pick(&mut self) -> &'static Thread {
        match self.world().next_thread() {
            Ok(id) if id == self.thread.id => self.thread,
            Ok(id) => self.world().task(id).thread,
            Err(stall) => self.report(stall),
        }
    }

    pub(super) fn await_baton(&mut self) {
        while self.thread.park() == Order::Unwind {
            self.task().frames = objects::stack();
            if let Some(reporter) = self.world().reporter {
                reporter.tell(Order::Run);
            }
        }
        if let Some(ended) = self.world().ended.take() {
            ended.await_end();
            // SAFETY: the thread is gone, and the world has forgotten it.
            unsafe { ended.release() };
        }
        self.keep_ticking();
    }

    pub(super) fn keep_ticking(&mut self) {
        let patience = &self.task().patience;
        let (interval, is_short) = (patience.interval, patience.is_short());
        if is_short || !self.thread.ticking.load(Relaxed) {
            self.thread.tick_after(interval);
        }
    }

    /// Has the kernel trap this thread's system calls.
    pub(super) fn arm(&mut self) {
        if let Err(errno) = self.thread.arm() {
            let cause = std::io::Error::from_raw_os_error(errno);
            self.machine().refuse(format!(
                "the kernel will not put a thread under dejawarp's control: {cause}. dejawarp \
                 needs POSIX timers and Syscall User Dispatch, which came with Linux 5.11; a \
                 sandbox such as gVisor or a seccomp profile may withhold them"
            ));
        }
        self.keep_ticking();
    }

    /// The signals whose handlers will run as soon as the thread leaves the simulator.
    pub(super) fn interruptions(&mut self) -> signal::Set {
        let task = self.task();
        let held = task.held.iter().map(|info| signal::bit(info.signal));
        held.sum::<signal::Set>() & !task.mask | self.thread.deferred.load(Relaxed)
    }

    pub(super) fn is_interrupted(&mut self) -> bool {
        self.interruptions() != 0
    }

    /// Blocks in a way that a signal can interrupt.
    pub(super) fn wait(&mut self, waiting: Waiting, deadline: Option<Time>) -> Ended {
        if self.is_interrupted() {
            return Ended::Interrupted;
        }
        let id = self.thread.id;
        self.world().begin_wait(id, waiting);
        self.pause(Pause::Block(deadline));
        match self.world().end_wait(id) {
            Some(_) => Ended::TimedOut,
            None if self.is_interrupted() => Ended::Interrupted,
            None => Ended::Woken,
        }
    }

    /// Only a thread itself can unwind its stack, so each gets the baton once more.
    #[cold]
    fn report(&mut self, stall: Stall) -> ! {
        self.world().reporter = Some(self.thread);
        let threads = self.world().tasks.values().map(|task| task.thread);
        for thread in threads.collect::<Vec<_>>() {
            if thread.id == self.thread.id {
                self.task().frames = objects::stack();
            } else {
                thread.tell(Order::Unwind);
                self.thread.park();
            }
        }
        self.world().report(stall)
    }
}

/// Runs `f` inside the simulator: on its stack, with the default MXCSR, and with system calls
/// going straight to the kernel. `errno` is kept. A panic in `f` ends the run with status 125, and
/// so does a call from a process that dejawarp did not start.
#[inline]
pub fn enter<R>(f: impl FnOnce(&mut Caller) -> R) -> R {
    let thread = match Thread::current() {
        Some(thread) if !thread.is_inside() => thread,
        Some(_) => sys::die("internal error: the simulator was entered from inside itself"),
        None => sys::die(
            "the simulated GPU was called from outside a run; \
             start the program with `dejawarp run -- PROGRAM`",
        ),
    };
    let (mut f, mut result) = (Some(f), None);
    // SAFETY: a thread that runs the program holds the baton and leaves its simulator stack
    // unused, and `with` does not unwind.
    unsafe {
        sys::on_stack(thread.stack().end, || {
            result = f.take().map(|f| Caller::with(thread, f));
        });
    }
    if thread.deferred.load(Relaxed) != 0 {
        signal::set_real_mask(libc::SIG_UNBLOCK, thread.deferred.swap(0, Relaxed));
    }
    result.expect("the closure ran")
}

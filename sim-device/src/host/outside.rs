//! Picks the next thread, allowing for what the machine does not model: alarms, child processes,
//! terminals, sockets and signals from elsewhere.
//!
//! While the outside may matter, virtual time is held back to the pace of real time, so that a
//! timeout does not fire before a child process has had the time that the program gave it.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use super::{
    signal::Info,
    sys::{self, syscall},
    world::{Alarm, Links, Waiting, World},
};
use crate::{Stall, ThreadId, Time};

/// Set when a parked thread has received a signal.
pub static SIGNALLED: AtomicBool = AtomicBool::new(false);

/// How long one wait in real time lasts, and how far virtual time may run ahead of it.
const SLICE: Duration = Duration::from_millis(1);
/// While other threads keep busy, the waiting ones are looked at once in this many steps.
const CHECK_EVERY: u32 = 64;

impl Links {
    /// Whether a signal is to be expected from a relative or a real timer.
    fn may_signal(&self) -> bool {
        self.children || self.is_child || self.timers
    }

    /// Whether something outside the process could end this wait.
    pub fn may_end(&self, waiting: &Waiting) -> bool {
        match waiting {
            Waiting::Files(files) => files.iter().any(|f| f.fd >= 0 && !self.is_private(f.fd)),
            Waiting::Signal => self.may_signal(),
            Waiting::Futex { address, .. } => self.shares(*address),
            Waiting::Spin(reads) => reads.iter().any(|&address| self.shares(address)),
            Waiting::Retry(_) => true,
            Waiting::Sleep | Waiting::Parked(_) => false,
        }
    }

    fn forget_dead_children(&mut self) {
        let mut info = Info::default();
        let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL;
        // SAFETY: `info` has the layout of a `siginfo_t`.
        self.children &=
            unsafe { syscall!(SYS_waitid, libc::P_ALL, 0, &raw mut info, options) }.is_ok();
    }
}

impl Waiting {
    /// Whether it is a wait for files, one of which is ready.
    pub fn has_ready_file(&mut self) -> bool {
        match self {
            Self::Files(files) => sys::poll(files, Duration::ZERO),
            _ => false,
        }
    }
}

impl World {
    /// Ends the choice of the next step with a host thread.
    #[inline]
    pub fn next_thread(&mut self) -> Result<ThreadId, Stall> {
        loop {
            if !self.probing.is_empty()
                || self.links.may_signal()
                || self.alarm.is_some()
                || SIGNALLED.load(Relaxed)
            {
                self.attend();
            }
            match self.machine.next_thread() {
                Err(Stall::Stuck) if self.alarm.is_some() || self.expects_outside() => {}
                next => return next,
            }
        }
    }

    /// Whether anything but `thread` itself could ever act.
    pub fn has_company(&self, thread: ThreadId) -> bool {
        self.machine.run.scheduler.has_others(thread.into())
            || self.alarm.is_some()
            || self.expects_outside()
    }

    fn outside_waits(&self) -> impl Iterator<Item = &Waiting> {
        let waits = self.probing.iter().flat_map(|id| &self.tasks[id].waiting);
        waits.filter(|waiting| self.links.may_end(waiting))
    }

    fn expects_outside(&self) -> bool {
        let loops = |w: &Waiting| matches!(w, Waiting::Spin(_));
        let mut waits = self.tasks.values().flat_map(|task| &task.waiting);
        // Threads that block each other are not freed by a child's signal, but a loop may be.
        let handler_matters = self.links.timers || self.links.may_signal() && waits.any(loops);
        self.outside_waits().next().is_some() || handler_matters && self.actions.handles_any()
    }

    /// A child with one thread may be a script's `sleep`, which others rely on to take its time.
    fn is_paced(&self) -> bool {
        let Links {
            children,
            timers,
            is_child,
            ..
        } = self.links;
        children
            || timers
            || is_child && self.tasks.len() == 1
            || self.outside_waits().next().is_some()
    }

    /// Lets the outside act until some actor is due.
    #[cold]
    fn attend(&mut self) {
        self.links.unchecked += 1;
        if self.links.unchecked >= CHECK_EVERY {
            self.wait_for_outside(Duration::ZERO);
        }
        loop {
            self.wake_signalled();
            let actor = self.machine.run.scheduler.next_due();
            let due = actor.into_iter().chain(self.alarm.map(|a| a.due)).min();
            self.links.paced = self.links.paced.max(Time(
                (self.machine.now().0).saturating_sub(SLICE.as_nanos() as u64),
            ));
            let waits = match due {
                None => self.expects_outside(),
                Some(due) => due - self.links.paced > SLICE && self.is_paced(),
            };
            if !waits {
                return self.ring_alarm(actor);
            }
            let began = sys::real_time(libc::CLOCK_MONOTONIC);
            self.wait_for_outside(SLICE);
            let waited = sys::real_time(libc::CLOCK_MONOTONIC).saturating_sub(began);
            self.links.paced = self.links.paced + waited;
            let reached = self.links.paced.min(due.unwrap_or(self.links.paced));
            self.machine.run.scheduler.advance_to(reached);
        }
    }

    fn ring_alarm(&mut self, next_actor: Option<Time>) {
        let now = self.machine.now();
        let is_first = |alarm: &mut Alarm| next_actor.is_none_or(|due| alarm.due <= due.max(now));
        if let Some(Alarm { due, period }) = self.alarm.take_if(is_first) {
            self.machine.run.scheduler.advance_to(due);
            let due = self.machine.now() + period;
            self.alarm = (!period.is_zero()).then_some(Alarm { due, period });
            self.signal_process(None, Info::own(libc::SIGALRM, libc::SI_USER));
        }
    }

    fn wake_signalled(&mut self) {
        if SIGNALLED.swap(false, Relaxed) {
            let threads = self.tasks.values().map(|task| task.thread);
            let signalled = threads.filter(|thread| thread.deferred.load(Relaxed) != 0);
            for id in signalled.map(|thread| thread.id).collect::<Vec<_>>() {
                self.wake(None, id);
            }
        }
    }

    fn wait_for_outside(&mut self, timeout: Duration) {
        self.links.unchecked = 0;
        if self.links.children {
            self.links.forget_dead_children();
        }
        if self.outside_waits().next().is_none() && timeout.is_zero() {
            return;
        }
        let files = self.outside_waits().flat_map(|waiting| match waiting {
            Waiting::Files(files) => files.as_slice(),
            _ => &[],
        });
        sys::poll(&mut files.copied().collect::<Vec<_>>(), timeout);
        self.wake_probing(None, |links, waiting| {
            links.may_end(waiting)
                && (!matches!(waiting, Waiting::Files(_)) || waiting.has_ready_file())
        });
    }
}

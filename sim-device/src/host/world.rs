//! Everything that belongs to the thread with the baton.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ffi::c_int,
    ops::Range,
    time::Duration,
};

use super::{
    parking::Parked,
    restart::Restart,
    signal::{self, Info, Set, action::Actions},
    spin::{Patience, Sites, Stepping},
    sys::{self, syscall},
    thread::Thread,
};
use crate::{Frame, Machine, ThreadId, Time};

/// What a thread waits for.
#[derive(Clone)]
pub enum Waiting {
    Futex {
        address: usize,
        bitset: u32,
    },
    /// For one of these to be ready.
    Files(Vec<libc::pollfd>),
    /// For something that only another try can detect. The text completes "waits for".
    Retry(&'static str),
    Sleep,
    Signal,
    /// In a loop that reads this memory.
    Spin(Vec<usize>),
    Parked(Parked<'static>),
}

/// The function of libc that a thread called last, as far as it explains a futex wait.
#[derive(Clone, Copy, Default)]
pub enum Intent {
    #[default]
    Unknown,
    Mutex(usize),
    Condition {
        condition: usize,
        mutex: usize,
    },
    ReadWriteLock(usize),
    Semaphore(usize),
    Barrier(usize),
}

/// A live thread.
pub struct Task {
    pub thread: &'static Thread,
    /// The kernel's number for it.
    pub tid: u32,
    pub name: Option<String>,
    /// The name for the next thread that it makes.
    pub child_name: Option<String>,
    /// The last thread that it made.
    pub child: Option<ThreadId>,
    /// Where its end is announced.
    pub clear_tid: usize,
    /// The signals that the program believes are blocked.
    pub mask: Set,
    /// The mask to go back to after the handler that ends a call such as `sigsuspend`.
    pub suspended_mask: Option<Set>,
    pub signal_stack: libc::stack_t,
    /// Signals that were sent while it was parked.
    pub signals: Vec<Info>,
    /// Reserved signals that are pending. The kernel cannot be left to block those.
    pub held: Vec<Info>,
    /// The CPUs that it has asked to run on, if it has.
    pub cpus: Option<Vec<u32>>,
    pub waiting: Option<Waiting>,
    pub intent: Intent,
    /// The scheduling points that it has passed.
    pub pauses: u64,
    /// Its system calls since the last of those.
    pub calls: u32,
    /// How many of its latest scheduling points in a row were sleeps or yields.
    pub naps: u32,
    pub patience: Patience,
    pub stepping: Option<Stepping>,
    /// How often in a row it has given way in a loop that takes locks.
    pub rounds: usize,
    pub frames: Vec<Frame>,
}

pub const NO_SIGNAL_STACK: libc::stack_t = libc::stack_t {
    ss_sp: std::ptr::null_mut(),
    ss_flags: libc::SS_DISABLE,
    ss_size: 0,
};

impl Task {
    pub fn new(thread: &'static Thread, tid: u32, clear_tid: usize, mask: Set) -> Self {
        Self {
            thread,
            tid,
            name: None,
            child_name: None,
            child: None,
            clear_tid,
            mask,
            suspended_mask: None,
            signal_stack: NO_SIGNAL_STACK,
            signals: Vec::new(),
            held: Vec::new(),
            cpus: None,
            waiting: None,
            intent: Intent::Unknown,
            pauses: 0,
            calls: 0,
            patience: Patience::default(),
            naps: 0,
            stepping: None,
            rounds: 0,
            frames: Vec::new(),
        }
    }

    /// Keeps a reserved signal pending.
    pub fn hold(&mut self, info: Info) {
        if self.held.iter().all(|held| held.signal != info.signal) {
            self.held.push(info);
        }
    }

    /// Takes a held signal that is in `set`.
    pub fn take_held(&mut self, set: Set) -> Option<Info> {
        let is_in_set = |info: &Info| set & signal::bit(info.signal) != 0;
        let index = self.held.iter().position(is_in_set)?;
        Some(self.held.remove(index))
    }

    pub fn blocks(&self, signal: c_int) -> bool {
        self.mask & signal::bit(signal) != 0
    }
}

/// Who is at the other end of a descriptor that the program made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Peer {
    /// This process, unless it has shared the descriptor with a child.
    Ourselves,
    Unknown,
}

/// The ways in which something outside the model can reach the process.
#[derive(Default)]
pub struct Links {
    /// Descriptors that the program made. The rest it inherited.
    pub files: BTreeMap<c_int, Peer>,
    /// Shared mappings, and who else may have them.
    pub memory: Vec<(Range<usize>, Peer)>,
    /// Whether it has ever been either side of a fork.
    pub forked: bool,
    /// Whether another process of the run started it.
    pub is_child: bool,
    /// Whether it may have children that it has not waited for.
    pub children: bool,
    /// Whether it has timers that run in real time.
    pub timers: bool,
    /// Whether inherited input has once kept a thread waiting for too long.
    pub input_is_late: bool,
    /// Virtual time up to which real time has been made to keep up.
    pub paced: Time,
    /// Steps since the threads that wait on the outside were last looked at.
    pub unchecked: u32,
}

impl Links {
    pub fn is_private(&self, file: c_int) -> bool {
        !self.forked && self.files.get(&file) == Some(&Peer::Ourselves)
    }

    pub fn shares(&self, address: usize) -> bool {
        let mut mappings = self.memory.iter();
        mappings.any(|(r, peer)| r.contains(&address) && (self.forked || *peer == Peer::Unknown))
    }
}

/// The timer of `alarm` and `setitimer`.
#[derive(Clone, Copy)]
pub struct Alarm {
    pub due: Time,
    pub period: Duration,
}

pub struct World {
    pub machine: Machine,
    pub tasks: BTreeMap<ThreadId, Task>,
    /// The waiters on each futex, oldest first.
    pub futexes: BTreeMap<usize, VecDeque<ThreadId>>,
    /// Threads whose wait may end without a wake from the model.
    pub probing: BTreeSet<ThreadId>,
    /// A thread that has exited, and whose stack is still to be freed.
    pub ended: Option<&'static Thread>,
    /// The thread that is collecting stacks for a report.
    pub reporter: Option<&'static Thread>,
    /// The thread that was made last.
    pub newest: ThreadId,
    pub actions: Actions,
    pub alarm: Option<Alarm>,
    pub links: Links,
    pub random: oorandom::Rand64,
    pub restart: Restart,
    pub sites: Sites,
    /// Whether threads are now interrupted by the clock, wherever they are.
    pub interrupts: bool,
}

impl World {
    pub fn task(&mut self, id: ThreadId) -> &mut Task {
        self.tasks.get_mut(&id).expect("the thread is live")
    }

    pub fn with_tid(&self, tid: u32) -> Option<ThreadId> {
        let task = self.tasks.values().find(|task| task.tid == tid);
        task.map(|task| task.thread.id)
    }

    pub fn begin_wait(&mut self, id: ThreadId, waiting: Waiting) {
        let probes = match &waiting {
            Waiting::Futex { address, .. } => {
                self.futexes.entry(*address).or_default().push_back(id);
                self.links.shares(*address)
            }
            Waiting::Spin(reads) => reads.iter().any(|&address| self.links.shares(address)),
            Waiting::Files(_) | Waiting::Retry(_) | Waiting::Signal => true,
            Waiting::Sleep | Waiting::Parked(_) => false,
        };
        if probes {
            self.probing.insert(id);
        }
        self.task(id).waiting = Some(waiting);
    }

    /// Returns what the thread was still waiting for.
    pub fn end_wait(&mut self, id: ThreadId) -> Option<Waiting> {
        let waiting = self.task(id).waiting.take()?;
        self.probing.remove(&id);
        if let Waiting::Futex { address, .. } = &waiting
            && let Some(queue) = self.futexes.get_mut(address)
        {
            if let Some(index) = queue.iter().position(|&waiter| waiter == id) {
                queue.remove(index);
            }
            if queue.is_empty() {
                self.futexes.remove(address);
            }
        }
        Some(waiting)
    }

    /// Ends a thread's wait, if it is in one. `by` is the thread that caused it, if any did.
    pub fn wake(&mut self, by: Option<ThreadId>, id: ThreadId) {
        match (self.end_wait(id), by) {
            (None, _) => {}
            (Some(_), Some(by)) => self.machine.wake(by, id),
            (Some(_), None) => self.machine.resume(id),
        }
    }

    /// Wakes the probing threads whose wait passes `test`.
    pub fn wake_probing(
        &mut self,
        by: Option<ThreadId>,
        test: impl Fn(&Links, &mut Waiting) -> bool,
    ) {
        for id in self.probing.clone() {
            let waiting = self.tasks.get_mut(&id).and_then(|t| t.waiting.as_mut());
            if waiting.is_some_and(|waiting| test(&self.links, waiting)) {
                self.wake(by, id);
            }
        }
    }

    /// Sends a signal to one thread.
    pub fn signal_thread(&mut self, by: Option<ThreadId>, target: ThreadId, info: Info) {
        let handled = self.actions.handles(info.signal);
        let task = self.task(target);
        if signal::is_reserved(info.signal) {
            task.hold(info);
        } else if by == Some(target) {
            info.raise();
        } else if handled || task.blocks(info.signal) {
            task.signals.push(info);
        } else {
            // It is ignored, or stops or ends the whole process.
            // SAFETY: no pointers.
            _ = unsafe { syscall!(SYS_tgkill, sys::pid(), task.tid, info.signal) };
            return;
        }
        let may_take = matches!(task.waiting, Some(Waiting::Signal | Waiting::Files(_)));
        if may_take || !task.blocks(info.signal) {
            self.wake(by, target);
        }
    }

    /// Sends a signal to the process. Like Linux, it prefers the main thread.
    pub fn signal_process(&mut self, by: Option<ThreadId>, info: Info) {
        let open = self.tasks.values().find(|task| !task.blocks(info.signal));
        let holder = self
            .tasks
            .values()
            .next()
            .filter(|_| signal::is_reserved(info.signal));
        match open.or(holder).map(|task| task.thread.id) {
            Some(target) => self.signal_thread(by, target, info),
            None => {
                info.raise_in_process();
                self.wake_probing(by, |_, w| matches!(w, Waiting::Signal | Waiting::Files(_)));
            }
        }
    }
}

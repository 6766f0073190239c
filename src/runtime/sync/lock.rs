//! The program's locks and critical sections.
//!
//! A lock is one word of the program's memory, and its waiters are kept in a table by address. A
//! release wakes one of them to compete with every newcomer.

use std::{
    ptr,
    sync::{
        Mutex,
        atomic::{
            AtomicU32,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
};

use super::locked;
use crate::{
    device::{Phase, Waiting, host},
    runtime::{
        event::{Event, emit},
        thread::Thread,
    },
};

/// Set in a lock's word while it may have waiters. The other bits are the holder's key.
const CONTENDED: u32 = 1 << 31;

type Waiters = Mutex<Vec<(usize, &'static Thread)>>;

static WAITERS: [Waiters; 61] = [const { Mutex::new(Vec::new()) }; 61];

/// What the program uses a lock for.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// An `omp_lock_t` or `omp_nest_lock_t`.
    Lock,
    /// A `critical` region.
    Critical,
    /// An `atomic` region that no instruction can do.
    Atomic,
}

impl Purpose {
    /// Its name in events, and in a deadlock report.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Lock => ("lock", "an OpenMP lock"),
            Self::Critical => ("critical", "a critical section"),
            Self::Atomic => ("atomic", "an atomic section"),
        }
    }
}

/// Four bytes, which are zero when the lock is free.
#[derive(Default)]
#[repr(transparent)]
pub struct Lock(AtomicU32);

impl Lock {
    /// A free lock.
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    /// Waits for the lock and takes it.
    #[inline]
    pub fn acquire(&self, purpose: Purpose) {
        let (thread, (kind, description)) = (Thread::current(), purpose.names());
        host().point();
        if !self.take(thread.key) {
            self.contend(thread, description);
        }
        emit(Phase::Instant, Event::Acquire { kind }, &[]);
    }

    /// Takes the lock if it is free.
    pub fn try_acquire(&self) -> bool {
        host().point();
        let taken = self.take(Thread::current().key);
        if taken {
            emit(Phase::Instant, Event::Acquire { kind: "lock" }, &[]);
        } else {
            host().poll();
        }
        taken
    }

    /// Frees the lock.
    #[inline]
    pub fn release(&self) {
        // The next holder may free the lock's memory.
        let address = self.address();
        if self.0.swap(0, Release) & CONTENDED != 0 {
            wake_one(address);
        }
        host().point();
    }

    fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    fn take(&self, word: u32) -> bool {
        self.0.compare_exchange(0, word, Acquire, Relaxed).is_ok()
    }

    #[cold]
    fn contend(&self, thread: &'static Thread, description: &'static str) {
        let holder = || Thread::with_key(self.0.load(Relaxed) & !CONTENDED).map(|t| &t.parker);
        let waiters = waiters(self.address());
        let mut word = thread.key;
        while !host().linger(&|| self.0.load(Relaxed) == 0 && self.take(word)) {
            let mut list = locked(waiters);
            let mark = |word| (word != 0).then_some(word | CONTENDED);
            if self.0.fetch_update(Relaxed, Relaxed, mark).is_ok() {
                list.push((self.address(), thread));
                drop(list);
                host().park(&thread.parker, Waiting::Lock(description, &holder));
                locked(waiters).retain(|(_, other)| other.key != thread.key);
                // The release cleared the flag, though others may still wait.
                word |= CONTENDED;
            }
        }
    }
}

fn waiters(address: usize) -> &'static Waiters {
    &WAITERS[address % WAITERS.len()]
}

#[cold]
fn wake_one(address: usize) {
    let mut list = locked(waiters(address));
    let mut positions = (0..list.len()).filter(|&index| list[index].0 == address);
    let pick = host().choose("next lock holder", positions.clone().count());
    if let Some(position) = positions.nth(pick) {
        let (_, thread) = list.remove(position);
        drop(list);
        thread.wake();
    }
}

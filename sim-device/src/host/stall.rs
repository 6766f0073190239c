//! Says who waits for whom when a run cannot go on.

use std::{collections::BTreeMap, ffi::c_int};

use super::{
    parking::Parked,
    sys::Pointer,
    world::{Intent, Task, Waiting, World},
};
use crate::{Stall, ThreadId, Wait};

/// Offsets of the kernel thread number in glibc's `pthread_mutex_t` and `pthread_rwlock_t`.
const MUTEX_OWNER: usize = 8;
const RWLOCK_WRITER: usize = 24;

fn is_in<T>(object: usize, address: usize) -> bool {
    address.wrapping_sub(object) < size_of::<T>()
}

impl World {
    /// Ends the process with a finding. Each task's `frames` are its present stack.
    pub fn report(&mut self, stall: Stall) -> ! {
        let waits = self.tasks.iter().map(|(&id, task)| {
            let (activity, on) = self.activity(task);
            let wait = Wait {
                label: format!("{} {activity}", self.name(id)),
                on: on.map(Into::into),
                frames: task.frames.clone(),
                is_idle: matches!(task.waiting, Some(Waiting::Parked(Parked::Idle))),
            };
            (id, wait)
        });
        let mut waits: BTreeMap<_, _> = waits.collect();
        self.flush_output();
        self.machine
            .report_stall(stall, |id| waits.remove(&id).unwrap_or_default())
    }

    /// Writes out what the program and its kernels have printed so far. A terminal would have shown
    /// it, and it often says how the run got here.
    fn flush_output(&mut self) {
        unsafe extern "C" {
            static stdout: *mut libc::FILE;
            fn fileno_unlocked(stream: *mut libc::FILE) -> c_int;
            fn fflush_unlocked(stream: *mut libc::FILE) -> c_int;
        }
        // The reader of a file that the program made may be one of its own threads, and an earlier
        // attempt at this run may have written the same text already.
        let file = libc::STDOUT_FILENO;
        if self.links.files.contains_key(&file) || self.restart.repeated(file) > 0 {
            return;
        }
        let printed = &self.machine.gpu.output;
        // SAFETY: no other thread runs again, so the stream needs no lock, and flushing it allocates
        // nothing. `printed` is live.
        unsafe {
            if !stdout.is_null() && fileno_unlocked(stdout) == file {
                fflush_unlocked(stdout);
                libc::write(file, printed.as_ptr().cast(), printed.len());
            }
        }
    }

    fn name(&self, id: ThreadId) -> String {
        match &self.tasks[&id].name {
            Some(name) => format!("{id} ({name})"),
            None => id.to_string(),
        }
    }

    fn activity(&self, task: &Task) -> (String, Option<ThreadId>) {
        let text = match &task.waiting {
            Some(Waiting::Futex { address, .. }) => return self.futex_wait(task, *address),
            Some(Waiting::Files(files)) => match files.as_slice() {
                [file] if file.events & libc::POLLOUT != 0 => {
                    format!("waits to write to file descriptor {}", file.fd)
                }
                [file] => format!("waits to read from file descriptor {}", file.fd),
                files => format!("waits for one of {} file descriptors", files.len()),
            },
            Some(Waiting::Retry(what)) => format!("waits for {what}"),
            Some(Waiting::Parked(Parked::Idle)) => "is idle".into(),
            Some(Waiting::Parked(Parked::Until(what))) => format!("waits {what}"),
            Some(Waiting::Parked(Parked::Lock(lock, holder))) => {
                return self.held_lock(task, lock, holder());
            }
            Some(Waiting::Sleep) => "sleeps".into(),
            Some(Waiting::Signal) => "waits for a signal".into(),
            Some(Waiting::Spin(reads)) if reads.is_empty() => "is in an endless loop".into(),
            Some(Waiting::Spin(_)) => "spins on memory that nothing changes".into(),
            None => "is still running".into(),
        };
        (text, None)
    }

    fn futex_wait(&self, task: &Task, address: usize) -> (String, Option<ThreadId>) {
        if let Some((&id, _)) = self.tasks.iter().find(|(_, t)| t.clear_tid == address) {
            return (format!("waits for {} to end", self.name(id)), Some(id));
        }
        let what = match task.intent {
            Intent::Mutex(mutex) | Intent::Condition { mutex, .. } if mutex == address => {
                return self.lock_wait(task, "a mutex", mutex + MUTEX_OWNER);
            }
            Intent::ReadWriteLock(lock) if is_in::<libc::pthread_rwlock_t>(lock, address) => {
                return self.lock_wait(task, "a read-write lock", lock + RWLOCK_WRITER);
            }
            Intent::Condition { condition, .. }
                if is_in::<libc::pthread_cond_t>(condition, address) =>
            {
                "on a condition variable"
            }
            Intent::Semaphore(at) if is_in::<libc::sem_t>(at, address) => "on a semaphore",
            Intent::Barrier(at) if is_in::<libc::pthread_barrier_t>(at, address) => "at a barrier",
            _ => "for another thread to wake it",
        };
        (format!("waits {what}"), None)
    }

    fn lock_wait(&self, task: &Task, lock: &str, owner: usize) -> (String, Option<ThreadId>) {
        let tid = Pointer(owner).read().unwrap_or(0);
        match self.with_tid(tid) {
            None if tid == 0 => (format!("waits for {lock}"), None),
            owner => self.held_lock(task, lock, owner),
        }
    }

    fn held_lock(
        &self,
        task: &Task,
        lock: &str,
        owner: Option<ThreadId>,
    ) -> (String, Option<ThreadId>) {
        let owner = owner.filter(|id| self.tasks.contains_key(id));
        let holder = match owner {
            Some(id) if id == task.thread.id => " that it holds itself".into(),
            Some(id) => format!(" that {} holds", self.name(id)),
            None => " that a thread held when it ended".into(),
        };
        (format!("waits for {lock}{holder}"), owner)
    }
}

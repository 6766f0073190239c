//! One thread's queue of ready tasks.
//!
//! It is a list of runs, each of siblings with one priority, in the order in which they became
//! ready. The owner takes from the newest run, which goes depth first, and others steal from the
//! oldest, which has the largest pieces of work. A thread that may run only some tasks looks at
//! each run once, however many tasks a dependence has released into it.

use std::{
    collections::VecDeque,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use smallvec::SmallVec;

use super::record::{Kin, Task, TaskRef};
use crate::{
    device::{host, is_simulated},
    runtime::{icv::settings, sync::locked, team::Interest},
};

/// A choice is among this many runs, and this many tasks at the front of each.
const REACH: usize = 32;

struct Run {
    kin: Kin,
    priority: u32,
    len: usize,
    first: Option<TaskRef>,
    last: *const Task,
}

// SAFETY: `last` is one of the tasks that `first` leads to.
unsafe impl Send for Run {}

impl Run {
    fn append(&mut self, task: TaskRef) {
        let last = std::mem::replace(&mut self.last, &*task);
        // SAFETY: the run holds its last task.
        match unsafe { last.as_ref() } {
            Some(last) => last.next.set(Some(task)),
            None => self.first = Some(task),
        }
        self.len += 1;
    }

    fn pop(&mut self) -> TaskRef {
        let task = self.first.take().expect("a run in a queue has tasks");
        self.first = task.next.take();
        self.len -= 1;
        if self.len == 0 {
            self.last = std::ptr::null();
        }
        task
    }

    fn remove(&mut self, position: usize) -> TaskRef {
        for _ in 0..position {
            let passed_over = self.pop();
            self.append(passed_over);
        }
        self.pop()
    }
}

#[derive(Default)]
pub struct Queue {
    runs: Mutex<VecDeque<Run>>,
    len: AtomicUsize,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    pub(super) fn push(&self, task: TaskRef) {
        let mut runs = locked(&self.runs);
        let mut siblings = runs.iter_mut().rev().take_while(|run| run.kin == task.kin);
        if let Some(run) = siblings.find(|run| run.priority == task.priority) {
            run.append(task);
        } else {
            runs.push_back(Run {
                kin: task.kin,
                priority: task.priority,
                len: 1,
                last: &*task,
                first: Some(task),
            });
        }
        self.len.store(self.len() + 1, Relaxed);
    }

    /// Whether it has a task for a thread that waits with `interest`.
    pub(super) fn offers(&self, interest: Interest) -> bool {
        let suits = |run: &Run| run.kin.suits(interest);
        self.len() > 0 && (interest == Interest::Anything || locked(&self.runs).iter().any(suits))
    }

    /// Takes such a task, of the highest priority.
    pub(super) fn take(&self, interest: Interest, is_owner: bool) -> Option<TaskRef> {
        if self.len() == 0 {
            return None;
        }
        let mut runs = locked(&self.runs);
        let order = (0..runs.len()).map(|n| if is_owner { runs.len() - 1 - n } else { n });
        let suitable = order.filter(|&index| runs[index].kin.suits(interest));
        let best = match settings().max_priority {
            0 => 0,
            _ => suitable.clone().map(|index| runs[index].priority).max()?,
        };
        let mut candidates = suitable.filter(|&index| runs[index].priority == best);
        let (index, position) = if is_simulated() {
            let candidates: SmallVec<[_; REACH]> = candidates.take(REACH).collect();
            let index = *candidates.get(host().choose("task family", candidates.len()))?;
            (
                index,
                host().choose("ready task", runs[index].len.min(REACH)),
            )
        } else {
            (candidates.next()?, 0)
        };
        let task = runs[index].remove(position);
        if runs[index].len == 0 {
            runs.remove(index);
        }
        self.len.store(self.len() - 1, Relaxed);
        Some(task)
    }
}

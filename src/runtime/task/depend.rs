//! Dependences among sibling tasks.
//!
//! The accesses to one address form a sequence of sets: one writer, or readers, or mutually
//! exclusive updaters. Each task depends on the set before its own. Where both sets may be large,
//! a join stands between them, so edges grow linearly with tasks.

use std::{
    collections::HashMap,
    hash::{BuildHasherDefault, Hasher},
    mem,
    sync::atomic::Ordering::Relaxed,
};

use smallvec::SmallVec;

use super::{
    record::{Body, Task, TaskRef},
    schedule,
};
use crate::{
    device::Mark,
    runtime::{sync::locked, team::Here},
};

/// A table is not swept for complete tasks until it has taken this many more accesses.
const SWEEP_AFTER: usize = 512;

/// One item of a `depend` clause.
#[derive(Clone, Copy, Debug)]
pub struct Dependence {
    /// The storage.
    pub address: usize,
    /// What the task does with it.
    pub access: Access,
}

/// The dependence types.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(usize)]
pub enum Access {
    /// `in`.
    Read,
    /// `out` or `inout`.
    #[default]
    Write,
    /// `mutexinoutset`.
    Exclusive,
}

/// The tasks that wait for one task.
pub enum Successors {
    Waiting(SmallVec<[TaskRef; 2]>),
    /// The task is complete, and this was its last event.
    Released(Option<Mark>),
}

impl Default for Successors {
    fn default() -> Self {
        Self::Waiting(SmallVec::new())
    }
}

/// A task that later ones may depend on.
enum Earlier {
    Task(TaskRef),
    /// All that a trace needs of a complete task.
    Event(Mark),
}

impl Earlier {
    fn is(&self, task: &TaskRef) -> bool {
        matches!(self, Self::Task(earlier) if earlier.is(task))
    }

    fn precede(&self, task: &TaskRef) {
        let mark = match self {
            Self::Event(mark) => Some(*mark),
            Self::Task(earlier) => match &mut *locked(&earlier.successors) {
                Successors::Released(mark) => *mark,
                Successors::Waiting(waiting) => {
                    if !waiting.last().is_some_and(|last| last.is(task)) {
                        task.blockers.fetch_add(1, Relaxed);
                        waiting.push(task.clone());
                    }
                    None
                }
            },
        };
        task.after.push(mark);
    }

    fn is_complete(&self) -> bool {
        let Self::Task(task) = self else { return true };
        matches!(*locked(&task.successors), Successors::Released(_))
    }

    /// Lets go of a complete task, and returns whether anything is left.
    fn shrink(&mut self) -> bool {
        let Self::Task(task) = self else { return true };
        let Successors::Released(mark) = *locked(&task.successors) else {
            return true;
        };
        mark.map(|mark| *self = Self::Event(mark)).is_some()
    }
}

/// The last two sets of accesses to one address.
#[derive(Default)]
struct History {
    access: Access,
    latest: SmallVec<[Earlier; 1]>,
    /// What each member of `latest` depends on, if the set can grow.
    before: Option<Earlier>,
}

impl History {
    fn add(&mut self, here: Here, task: &TaskRef, access: Access) {
        let mut access = access;
        if self.latest.last().is_some_and(|last| last.is(task)) {
            if access == self.access || self.access == Access::Write {
                return;
            }
            // Two different accesses by one task amount to a write.
            self.latest.pop();
            self.before.iter().for_each(|before| before.precede(task));
            access = Access::Write;
        }
        if access == Access::Write {
            self.latest
                .drain(..)
                .for_each(|earlier| earlier.precede(task));
            self.before = None;
        } else {
            if access != self.access {
                self.before = self.close(here);
            }
            self.before.iter().for_each(|before| before.precede(task));
        }
        self.access = access;
        self.latest.push(Earlier::Task(task.clone()));
    }

    /// Empties the latest set, and returns one thing that stands for it.
    fn close(&mut self, here: Here) -> Option<Earlier> {
        if self.latest.len() < 2 {
            return self.latest.pop();
        }
        let join = TaskRef::child(here, Body::Join, 0, 1, |_| {});
        join.has_dependences.set(true);
        self.latest
            .drain(..)
            .for_each(|earlier| earlier.precede(&join));
        schedule::unblock(join.clone(), Some(here.seat), false);
        Some(Earlier::Task(join))
    }
}

/// Has no seed, so that a table's order depends on the program's addresses alone.
#[derive(Default)]
struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_usize(byte.into()));
    }

    fn write_usize(&mut self, address: usize) {
        let product = u128::from(self.0 ^ address as u64) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// The histories of the addresses that one task's children name.
#[derive(Default)]
pub struct Table {
    histories: HashMap<usize, History, BuildHasherDefault<AddressHasher>>,
    /// How many accesses the last sweep left, and how many have come since.
    kept: usize,
    added: usize,
}

impl Table {
    fn sweep(&mut self) {
        (self.kept, self.added) = (0, 0);
        self.histories.retain(|_, history| {
            history.before.take_if(|before| !before.shrink());
            history.latest.retain(Earlier::shrink);
            self.kept += history.latest.len();
            !history.latest.is_empty()
        });
        self.histories.shrink_to(4 * self.kept.max(SWEEP_AFTER));
    }
}

/// Whether a new child of the current task is sure to have no incomplete sibling to depend on.
pub fn are_met(here: Here, dependences: &[Dependence]) -> bool {
    let table = here.task.table.borrow();
    let Some(table) = &*table else { return true };
    dependences.iter().all(|&Dependence { address, access }| {
        let Some(history) = table.histories.get(&address) else {
            return true;
        };
        match history.latest.as_slice() {
            _ if access == Access::Read && history.access == access => {
                history.before.iter().all(Earlier::is_complete)
            }
            [earlier] => earlier.is_complete(),
            // Going through a large set each time would cost more than linking to it once.
            _ => false,
        }
    })
}

/// Makes `task`, a new child of the current task, wait for the siblings that it depends on. Unless
/// it `may_reorder`, it also waits for those that it only has to exclude.
pub fn link(here: Here, task: &TaskRef, dependences: &[Dependence], may_reorder: bool) {
    task.has_dependences.set(true);
    let mut table = here.task.table.borrow_mut();
    let table = table.get_or_insert_default();
    if table.added > SWEEP_AFTER.max(table.kept) {
        table.sweep();
    }
    table.added += dependences.len();
    for &Dependence { address, access } in dependences {
        let access = match access {
            Access::Exclusive if !may_reorder => Access::Write,
            access => access,
        };
        if access == Access::Exclusive {
            task.exclusive.borrow_mut().push(address);
        }
        let history = table.histories.entry(address).or_default();
        history.add(here, task, access);
    }
}

/// Marks `task` complete, and returns the tasks that wait for it.
pub fn release(task: &Task, mark: Option<Mark>) -> SmallVec<[TaskRef; 2]> {
    match mem::replace(&mut *locked(&task.successors), Successors::Released(mark)) {
        Successors::Waiting(waiting) => waiting,
        Successors::Released(_) => unreachable!("a task completes once"),
    }
}

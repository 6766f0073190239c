//! Keeps tasks with a `mutexinoutset` dependence on one address from running together.
//!
//! A task claims all its addresses at once, when a thread is about to run it. So the members of a
//! set can go in any order, and no two wait for each other.

use std::collections::{BTreeMap, VecDeque};

use super::record::{Task, TaskId, TaskRef};

/// Dependences hold among siblings, so an address is claimed under one parent.
type Key = (TaskId, usize);

struct Claim {
    holder: TaskId,
    waiting: VecDeque<TaskRef>,
}

/// The claims in one team.
#[derive(Default)]
pub struct Exclusions(BTreeMap<Key, Claim>);

fn keys(task: &Task) -> Vec<Key> {
    let addresses = task.exclusive.borrow();
    let key = |&address| (task.parent().id, address);
    addresses.iter().map(key).collect()
}

impl Exclusions {
    /// Gives `task` back if it now has its addresses, and otherwise keeps it until it can.
    pub(super) fn claim(&mut self, task: TaskRef) -> Option<TaskRef> {
        let (keys, holder) = (keys(&task), task.id);
        for key in &keys {
            if let Some(claim) = self.0.get_mut(key).filter(|claim| claim.holder != holder) {
                claim.waiting.push_back(task);
                return None;
            }
        }
        for key in keys {
            let waiting = VecDeque::new();
            self.0.entry(key).or_insert(Claim { holder, waiting });
        }
        Some(task)
    }

    /// Frees the addresses of `task`, and returns the tasks that get them.
    pub(super) fn release(&mut self, task: &Task) -> Vec<TaskRef> {
        let freed = |key| Some((key, self.0.remove(&key)?.waiting));
        let freed: Vec<_> = keys(task).into_iter().filter_map(freed).collect();
        let mut heirs = Vec::new();
        for (key, mut waiting) in freed {
            while !self.0.contains_key(&key)
                && let Some(task) = waiting.pop_front()
            {
                heirs.extend(self.claim(task));
            }
            if let Some(claim) = self.0.get_mut(&key) {
                waiting.append(&mut claim.waiting);
                claim.waiting = waiting;
            }
        }
        heirs
    }
}

//! The `taskgroup` construct.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::Acquire},
};

use super::{TaskId, help_until, reduction::Scope};
use crate::{
    device::Phase,
    runtime::{
        event::{Event, Marks, emit},
        fatal,
        team::{Interest, here},
    },
};

/// An open taskgroup. Its owner is in the one around it, so that one stays open too.
pub struct Group {
    pub(super) owner: TaskId,
    /// The incomplete tasks for which this is the innermost taskgroup.
    pub(super) members: AtomicUsize,
    pub(super) ended: Marks,
    pub cancelled: AtomicBool,
    outer: *const Group,
    outer_reductions: Option<Arc<Scope>>,
}

impl Group {
    pub fn outer(&self) -> Option<&Self> {
        // SAFETY: see the type.
        unsafe { self.outer.as_ref() }
    }
}

/// Opens a taskgroup in the current task.
pub fn begin_group() {
    let task = here().task;
    task.group.set(Box::into_raw(Box::new(Group {
        owner: task.id,
        members: AtomicUsize::new(0),
        ended: Marks::default(),
        cancelled: AtomicBool::new(false),
        outer: task.group.get(),
        outer_reductions: task.reductions.borrow().clone(),
    })));
}

/// Waits for the tasks of the innermost taskgroup, and closes it and its task reductions.
pub fn end_group() {
    let (here, event) = (here(), Event::Wait { kind: "taskgroup" });
    let task = here.task;
    let Some(group) = task.group().filter(|group| group.owner == task.id) else {
        fatal("a taskgroup ends in a task that has begun none")
    };
    emit(Phase::Begin, event, &[]);
    let done = || group.members.load(Acquire) == 0;
    help_until(
        here,
        Interest::Below(task.id),
        "at the end of a taskgroup",
        done,
    );
    group.ended.precede(Phase::End, event);
    // SAFETY: `begin_group` made this box, and the tasks that point to it are complete.
    let group = unsafe { Box::from_raw(task.group.replace(group.outer).cast_mut()) };
    task.reductions.replace(group.outer_reductions);
}

//! Explicit tasks: making them, waiting for them, and completing them from outside.
//!
//! Every task is tied. It runs to its end on one thread's stack, and a thread that waits inside a
//! task runs only descendants of that task, as the task scheduling constraints ask.

mod depend;
mod exclusion;
mod group;
mod offload;
mod queue;
mod record;
pub mod reduction;
mod schedule;
mod taskloop;

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::Ordering::{Acquire, Relaxed},
    },
};

pub use depend::{Access, Dependence};
pub(super) use exclusion::Exclusions;
pub(super) use group::Group;
pub use group::{begin_group, end_group};
pub use offload::spawn_offload;
pub(super) use offload::{forget_helpers, leave_helpers, stop_helpers};
pub(super) use queue::Queue;
use record::{Body, Function};
pub(super) use record::{Task, TaskId, TaskRef};
pub(super) use schedule::help_until;
pub use taskloop::{Grain, split};

pub use super::cancel::is_cancelled;
use super::{
    event::{Event, emit},
    fatal,
    icv::settings,
    sync::locked,
    team::{Here, Interest, here},
};
use crate::device::{Phase, host, is_simulated};

/// With this many unfinished children for each thread, a task runs new ones at once if they are
/// ready, and otherwise runs older ones.
const BACKLOG: u32 = 64;
/// A thread with this many tasks on its stack runs no more there than it must.
const DEEP: u32 = 64;

/// The tasks whose completion events are not yet fulfilled.
static DETACHED: Mutex<BTreeMap<TaskId, TaskRef>> = Mutex::new(BTreeMap::new());

/// What a `task` construct asks for.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The task's code.
    pub function: Function,
    /// Data that the code can use in place of its own, if it runs at once.
    pub in_place: Option<*mut u8>,
    /// The size of its own data.
    pub size: usize,
    /// Its alignment, a power of two.
    pub align: usize,
    /// Whether the code destroys the data, and so must run even if the task is cancelled.
    pub cleans_up: bool,
    /// The `if` clause.
    pub deferrable: bool,
    /// The `final` clause.
    pub is_final: bool,
    /// The `priority` clause.
    pub priority: u32,
    /// Whether there is a `detach` clause.
    pub detach: bool,
    /// The `depend` clauses.
    pub dependences: &'a [Dependence],
}

/// Makes a task. `fill` gets the address of its data and the handle of its completion event.
///
/// # Safety
/// The request's function may be called, on any thread, with the data that `fill` leaves, or on
/// this one with the data in place.
#[inline]
pub unsafe fn spawn(request: Request<'_>, fill: impl FnOnce(*mut u8, u64)) {
    // The program goes on to fulfil a detached task's event, so that task has to exist.
    if !request.detach && is_cancelled() {
        return;
    }
    let here = here();
    // No sibling can depend on a task that is over before the next is made. Only a trace cares.
    if let Some(data) = request.in_place
        && !request.detach
        && !is_simulated()
        && (!request.deferrable || here.task.is_final || is_alone(here) || is_swamped(here))
        && depend::are_met(here, request.dependences)
    {
        let task = TaskRef::included(here, request.is_final);
        // SAFETY: the function's contract.
        unsafe { schedule::call(here, &task, request.function, data) };
        return task.recycle(here);
    }
    let body = Body::Code {
        function: request.function,
        must_run: request.cleans_up || request.detach,
    };
    let task = TaskRef::child(here, body, request.size, request.align, |task| {
        task.is_final |= request.is_final;
        task.priority = request.priority.min(settings().max_priority);
        task.is_detached = request.detach;
    });
    fill(task.data, task.id.0);
    if request.detach {
        task.unfinished.fetch_add(1, Relaxed);
        here.team.unfulfilled.fetch_add(1, Relaxed);
        locked(&DETACHED).insert(task.id, task.clone());
    }
    launch(here, task, request.dependences, request.deferrable);
}

/// Outside parallel regions no other thread would run a task, and no barrier need follow.
fn is_alone(here: Here) -> bool {
    here.team.level == 0
}

fn has_room(here: Here) -> bool {
    here.seat.own.depth.get() < DEEP
}

fn is_swamped(here: Here) -> bool {
    has_room(here) && here.task.children.load(Relaxed) >= BACKLOG * here.team.size()
}

fn launch(here: Here, task: TaskRef, dependences: &[Dependence], deferrable: bool) {
    let deferrable = deferrable && !here.task.is_final;
    let (is_alone, is_swamped) = (is_alone(here), is_swamped(here));
    announce(here, &task, dependences, deferrable && !is_alone);
    let is_ready = task.blockers.load(Acquire) == 1;
    let runs_now = if !deferrable {
        true
    } else if is_alone {
        // This thread may be the one that is to fulfil what the task waits for.
        is_ready || here.team.unfulfilled.load(Relaxed) <= u32::from(task.is_detached)
    } else {
        let may = is_ready && has_room(here) && !task.is_exclusive();
        may && (is_swamped || host().choose("run task at once", 2) == 1)
    };
    if runs_now {
        return schedule::run_undeferred(here, task);
    }
    schedule::defer(here, task);
    host().point();
    if is_swamped {
        schedule::work_off(here, BACKLOG / 2 * here.team.size());
    }
}

/// Publishes a new task and links it to the siblings that it depends on.
fn announce(here: Here, task: &TaskRef, dependences: &[Dependence], may_reorder: bool) {
    let event = Event::TaskCreated {
        task: task.id.0,
        parent: here.task.id.0,
        dependences: dependences.len(),
    };
    task.after.push(emit(Phase::Instant, event, &[]));
    if !dependences.is_empty() {
        depend::link(here, task, dependences, may_reorder);
    }
}

/// Waits for the children of the current task: the `taskwait` construct.
pub fn await_children() {
    let (here, event) = (here(), Event::Wait { kind: "taskwait" });
    let task = here.task;
    emit(Phase::Begin, event, &[]);
    let done = || task.children.load(Acquire) == 0;
    help_until(here, Interest::Below(task.id), "for its child tasks", done);
    task.forget_children();
    task.ended.precede(Phase::End, event);
}

/// Waits for the sibling tasks that a new one with these dependences would wait for.
pub fn await_dependences(dependences: &[Dependence]) {
    if !dependences.is_empty() {
        let here = here();
        let task = TaskRef::child(here, Body::Empty, 0, 1, |_| {});
        launch(here, task, dependences, false);
    }
}

/// The `taskyield` construct.
pub fn give_way() {
    let here = here();
    if !(has_room(here) && host().choose("ignore taskyield", 2) == 0 && schedule::help_once(here)) {
        host().poll();
    }
}

/// Fulfils the completion event with this handle, from any thread.
pub fn fulfil(handle: u64) {
    let Some(task) = locked(&DETACHED).remove(&TaskId(handle)) else {
        fatal(format_args!(
            "omp_fulfill_event: {handle:#x} event is invalid or has already been fulfilled!"
        ))
    };
    task.team().unfulfilled.fetch_sub(1, Relaxed);
    let mark = emit(Phase::Instant, Event::Fulfil { task: handle }, &[]);
    schedule::finish_from_outside(&task, mark);
    host().point();
}

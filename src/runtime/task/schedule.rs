//! A task's way from ready to complete, and the loop in which waiting threads run tasks.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::{
    depend, offload,
    record::{Body, Function, Task, TaskRef},
};
use crate::{
    device::{Mark, Phase, host, is_simulated},
    runtime::{
        cancel,
        event::{Event, emit},
        sync::locked,
        team::{Here, Interest, Seat},
    },
};

/// Runs tasks that suit `interest`, or sleeps, until `done`. Whoever makes that true wakes the
/// sleepers with this interest.
#[inline]
pub fn help_until(here: Here, interest: Interest, waiting: &'static str, done: impl Fn() -> bool) {
    let (seats, on_call) = (&here.team.seats, &here.seat.own.on_call);
    let has_task_for = |interest| seats.iter().any(|seat| seat.queue.offers(interest));
    let mut was_on_call = false;
    while !done() {
        was_on_call |= on_call.take();
        if let Some(task) = find(here, interest) {
            run(here, &task, true);
            host().point();
        } else {
            on_call.set(here.doze(interest, waiting, || done() || has_task_for(interest)));
        }
    }
    // The task that this thread was to run may still be there.
    if on_call.take() || was_on_call {
        here.team.wake_all(has_task_for);
    }
}

/// Runs a ready descendant of the current task, and returns whether there was one.
pub fn help_once(here: Here) -> bool {
    let task = find(here, Interest::Below(here.task.id));
    task.map(|task| run(here, &task, false)).is_some()
}

/// Runs ready descendants of the current task until it has no more than `most` children left.
pub fn work_off(here: Here, most: u32) {
    while here.task.children.load(Relaxed) > most && help_once(here) {
        host().point();
    }
}

/// Takes a task from the thread's own queue, or else from the next one that has any.
fn find(here: Here, interest: Interest) -> Option<TaskRef> {
    let (before, after) = here.team.seats.split_at(here.seat.number as usize);
    let seats = after.iter().chain(before);
    loop {
        let mut passed_over = 0;
        if is_simulated() {
            let offers = seats.clone().filter(|seat| seat.queue.offers(interest));
            passed_over = host().choose("task queue", offers.count());
        }
        let task = seats.clone().find_map(|seat| {
            if passed_over > 0 {
                passed_over -= usize::from(seat.queue.offers(interest));
                return None;
            }
            seat.queue.take(interest, seat.number == here.seat.number)
        })?;
        if !task.is_exclusive() {
            return Some(task);
        }
        if let Some(task) = locked(&here.team.exclusions).claim(task) {
            return Some(task);
        }
    }
}

/// Makes the task's parent, taskgroup and team wait for it.
fn enrol(task: &Task) {
    if let Some(group) = task.group() {
        group.members.fetch_add(1, Relaxed);
    }
    if task.parent().children.fetch_add(1, Relaxed) == 0 {
        task.parent().retain();
        task.team().family_begins();
    }
}

/// Leaves a new task to be run when it is ready.
pub fn defer(here: Here, task: TaskRef) {
    enrol(&task);
    unblock(task, Some(here.seat), false);
}

/// Waits until a new task is ready, and runs it.
pub fn run_undeferred(here: Here, task: TaskRef) {
    task.is_undeferred.store(true, Relaxed);
    if task.is_detached {
        enrol(&task);
    }
    if task.blockers.load(Acquire) > 1 && task.blockers.fetch_sub(1, AcqRel) > 1 {
        let is_ready = || task.blockers.load(Acquire) == 0;
        help_until(
            here,
            Interest::Below(here.task.id),
            "for a task's dependences",
            is_ready,
        );
    }
    run(here, &task, false);
}

/// Takes one blocker from `task`, and sends it on its way if that was the last. `seat` is the
/// caller's, if it is in the task's team. One that `will_look` for a task next wakes nobody.
pub fn unblock(task: TaskRef, seat: Option<&Seat>, will_look: bool) {
    if task.blockers.fetch_sub(1, AcqRel) > 1 {
        return;
    }
    match task.body {
        Body::Offload => offload::submit(task),
        Body::Join => {
            let event = Event::TaskCompleted { task: task.id.0 };
            let mark = task.after.precede(Phase::Instant, event);
            release_successors(&task, mark, seat, will_look);
        }
        _ if task.is_undeferred.load(Relaxed) => {
            // The task may be over by now, but the caller's own task keeps their parent and team.
            let creator = Interest::Below(task.parent().id);
            task.team().wake_all(|interest| interest == creator);
        }
        _ => enqueue(task, seat, will_look),
    }
}

fn enqueue(task: TaskRef, seat: Option<&Seat>, will_look: bool) {
    // SAFETY: the caller runs or completes a task of this team, which therefore lasts.
    let team = unsafe { &*std::ptr::from_ref(task.team()) };
    let kin = task.kin;
    seat.unwrap_or(&team.seats[0]).queue.push(task);
    let suits = |interest| kin.suits(interest);
    match seat.map(|seat| &seat.own.on_call) {
        Some(on_call) if will_look && !on_call.get() && host().choose("share task", 2) == 0 => {
            on_call.set(true);
        }
        Some(_) => team.wake_one(suits),
        None => team.wake_all(suits),
    }
}

/// Runs the program's code as `task`.
///
/// # Safety
/// `function` may be called with `data`.
#[inline]
pub unsafe fn call(here: Here, task: &Task, function: Function, data: *mut u8) {
    let depth = &here.seat.own.depth;
    depth.set(depth.get() + 1);
    // SAFETY: the function's contract.
    here.within(task, || unsafe { function(data.cast()) });
    depth.set(depth.get() - 1);
    task.forget_children();
}

fn run(here: Here, task: &Task, will_look: bool) {
    let event = Event::Task { task: task.id.0 };
    task.after.precede(Phase::Begin, event);
    if let Body::Code { function, must_run } = task.body
        && (must_run || !cancel::has_cancelled(here.team, task.group()))
    {
        // SAFETY: the contract of `spawn`.
        unsafe { call(here, task, function, task.data) };
    }
    finish(
        task,
        emit(Phase::End, event, &[]),
        Some(here.seat),
        will_look,
    );
}

/// Ends a task's body or fulfils its event, on a thread that need not be in its team.
pub fn finish_from_outside(task: &Task, mark: Option<Mark>) {
    // The team may end as soon as the task is complete, while this thread still wakes its members.
    let _team = task.team().share();
    finish(task, mark, None, false);
}

fn finish(task: &Task, mut mark: Option<Mark>, seat: Option<&Seat>, will_look: bool) {
    if task.is_detached {
        task.after.push(mark);
        if task.unfinished.fetch_sub(1, AcqRel) > 1 {
            return;
        }
        let event = Event::TaskCompleted { task: task.id.0 };
        mark = task.after.precede(Phase::Instant, event);
    }
    let (team, parent) = (task.team(), task.parent());
    if task.has_dependences.get() {
        if task.is_exclusive() {
            let heirs = locked(&team.exclusions).release(task);
            heirs
                .into_iter()
                .for_each(|heir| enqueue(heir, seat, will_look));
        }
        release_successors(task, mark, seat, will_look);
    }

    team.before_barrier(mark);
    parent.ended.push(mark);
    task.group().inspect(|group| group.ended.push(mark));
    if task.is_undeferred.load(Relaxed) && !task.is_detached {
        return;
    }
    if let Some(group) = task.group() {
        let owner = Interest::Below(group.owner);
        if group.members.fetch_sub(1, Release) == 1 {
            team.wake_all(|interest| interest == owner);
        }
    }
    if parent.children.fetch_sub(1, AcqRel) == 1 {
        // SAFETY: this is the reference that `enrol` added for the first of these children.
        let parent = unsafe { TaskRef::reclaim(parent) };
        team.wake_all(|interest| interest == Interest::Below(parent.id));
        team.family_ends();
    }
}

fn release_successors(task: &Task, mark: Option<Mark>, seat: Option<&Seat>, will_look: bool) {
    for successor in depend::release(task, mark) {
        successor.after.push(mark);
        unblock(successor, seat, will_look);
    }
}

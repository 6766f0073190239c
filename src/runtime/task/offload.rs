//! Deferred target tasks, and the helper threads that run them.
//!
//! Such a task belongs to its team like any other, but no member runs it. So it makes progress
//! while its creator goes on, even outside every parallel region.

use std::{
    cell::Cell,
    collections::VecDeque,
    mem,
    sync::{Mutex, Once},
};

use super::{
    Dependence, announce,
    record::{Body, TaskRef},
    schedule,
};
use crate::{
    device::{self, Phase, Waiting, host},
    runtime::{
        cancel::{self, is_cancelled},
        event::{Event, emit},
        fatal, here,
        icv::settings,
        message::is_dying,
        sync::{WaitList, locked},
        thread::Thread,
    },
};

type Job = Box<dyn FnOnce() + Send>;

const MOST_HELPERS: usize = 8;

struct Pool {
    ready: VecDeque<TaskRef>,
    /// How many tasks are ready or running.
    active: usize,
    /// How many helpers there are, or are about to be.
    size: usize,
    idle: Vec<&'static Thread>,
    handles: Vec<device::Thread>,
    is_stopping: bool,
    /// How many live threads have made target tasks.
    clients: usize,
}

impl Pool {
    const EMPTY: Self = Self {
        ready: VecDeque::new(),
        active: 0,
        size: 0,
        idle: Vec::new(),
        handles: Vec::new(),
        is_stopping: false,
        clients: 0,
    };
}

static POOL: Mutex<Pool> = Mutex::new(Pool::EMPTY);
static DRAINED: WaitList = WaitList::new();

thread_local! {
    static IS_CLIENT: Cell<bool> = const { Cell::new(false) };
    /// Set in a helper that is about to look for work, until a task has been left for it.
    static IS_FREE: Cell<bool> = const { Cell::new(false) };
    static IS_HELPER: Cell<bool> = const { Cell::new(false) };
}

/// Makes a deferred target task. A helper thread runs `job` once the dependences are met, unless
/// the task is cancelled by then. The process does not exit before that.
pub fn spawn_offload(dependences: &[Dependence], job: Job) {
    if is_cancelled() {
        return;
    }
    let here = here();
    // The children of a final task are included, and a helper must not wait for the pool.
    if here.task.is_final || IS_HELPER.get() {
        super::await_dependences(dependences);
        return job();
    }
    if !IS_CLIENT.replace(true) {
        locked(&POOL).clients += 1;
    }
    static AT_EXIT: Once = Once::new();
    // SAFETY: the handler lasts as long as the process.
    AT_EXIT.call_once(|| _ = unsafe { libc::atexit(at_exit) });
    let task = TaskRef::child(
        here,
        Body::Offload,
        size_of::<Job>(),
        align_of::<Job>(),
        |_| {},
    );
    // SAFETY: the task has room for a job.
    unsafe { task.data.cast::<Job>().write(job) };
    announce(here, &task, dependences, false);
    schedule::defer(here, task);
    host().point();
}

/// Hands a ready target task to a helper.
pub(super) fn submit(task: TaskRef) {
    let mut pool = locked(&POOL);
    pool.ready.push_back(task);
    pool.active += 1;
    if IS_FREE.replace(false) {
        return;
    }
    if let Some(helper) = pool.idle.pop() {
        helper.wake();
    } else if pool.size < MOST_HELPERS {
        pool.size += 1;
        drop(pool);
        let failed = |error| fatal(format_args!("Thread creation failed: {error}"));
        let handle = device::spawn(settings().stack_size, serve).unwrap_or_else(failed);
        locked(&POOL).handles.push(handle);
    }
}

fn serve() {
    IS_HELPER.set(true);
    let thread = Thread::current();
    loop {
        let mut pool = locked(&POOL);
        pool.idle.retain(|idle| idle.key != thread.key);
        let pick = host().choose("ready target task", pool.ready.len());
        if let Some(task) = pool.ready.remove(pick) {
            drop(pool);
            run(&task);
            locked(&POOL).active -= 1;
            DRAINED.wake_all();
            host().point();
        } else if pool.is_stopping {
            pool.size -= 1;
            return;
        } else {
            pool.idle.push(thread);
            drop(pool);
            host().park(&thread.parker, Waiting::Work);
        }
    }
}

fn run(task: &TaskRef) {
    let event = Event::Task { task: task.id.0 };
    task.after.precede(Phase::Begin, event);
    // SAFETY: `spawn_offload` wrote it, and a task runs once.
    let job = unsafe { task.data.cast::<Job>().read() };
    if !cancel::has_cancelled(task.team(), task.group()) {
        job();
    }
    let end = emit(Phase::End, event, &[]);
    IS_FREE.set(true);
    schedule::finish_from_outside(task, end);
    IS_FREE.set(false);
}

/// Waits for every target task that can still run, and runs the caller's own tasks that they
/// release or wait for.
fn drain() {
    let here = here();
    let has_own = || here.team.level == 0 && here.seat.queue.len() > 0;
    loop {
        let is_drained = || locked(&POOL).active == 0;
        DRAINED.wait(Waiting::Until("for its target tasks"), is_drained);
        if !(has_own() && schedule::help_once(here)) {
            return;
        }
    }
}

extern "C" fn at_exit() {
    if !is_dying() && !IS_HELPER.get() {
        drain();
    }
}

/// Waits for the target tasks, and ends the helpers.
pub fn stop_helpers() {
    drain();
    let mut pool = locked(&POOL);
    pool.is_stopping = true;
    pool.idle.drain(..).for_each(Thread::wake);
    let handles = mem::take(&mut pool.handles);
    drop(pool);
    handles.into_iter().for_each(device::Thread::join);
    locked(&POOL).is_stopping = false;
}

/// Ends the helpers if the caller, which is ending, was the last thread to use them. They would
/// keep alive a process whose own threads have all ended.
pub fn leave_helpers() {
    let is_last = IS_CLIENT.replace(false) && {
        let mut pool = locked(&POOL);
        pool.clients -= 1;
        pool.clients == 0
    };
    if is_last {
        stop_helpers();
    }
}

/// Drops the helpers without a word to them.
pub fn forget_helpers() {
    IS_CLIENT.set(false);
    if let Ok(mut pool) = POOL.try_lock() {
        mem::forget(mem::replace(&mut *pool, Pool::EMPTY));
    }
}

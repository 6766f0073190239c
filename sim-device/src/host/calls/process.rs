//! The beginning and end of threads and processes.

use std::ffi::c_int;

use libc::{CLONE_CHILD_CLEARTID, CLONE_SETTLS, CLONE_THREAD, CLONE_VFORK, CLONE_VM};

use super::{Call, futex, readiness};
use crate::{
    Pause, ThreadId,
    host::{
        caller::Caller,
        heap,
        signal::{self, Info, RESERVED, context::Context},
        sys::{self, PAGE, Pointer, Reply},
        thread::Thread,
        world::{NO_SIGNAL_STACK, Task},
    },
};

/// The arguments of `clone`.
struct Request {
    flags: c_int,
    stack: usize,
    /// The parent's and the child's place for the new number, and the thread pointer.
    pointers: [usize; 3],
}

impl Request {
    fn has(&self, flag: c_int) -> bool {
        self.flags & flag != 0
    }

    fn clear_tid(&self) -> usize {
        match self.has(CLONE_CHILD_CLEARTID) {
            true => self.pointers[1],
            false => 0,
        }
    }

    /// Starts a child in our address space. It runs `begin` below `top` and then leaves the call.
    fn start(
        &self,
        from: &Context,
        top: usize,
        on: libc::stack_t,
        begin: extern "C" fn(),
    ) -> Reply {
        // SAFETY: the callers pass the top of memory that only the child uses.
        let context = unsafe { from.copy_below(top) };
        context.stack = on;
        context.set(libc::REG_RAX, 0);
        if self.stack != 0 {
            context.set(libc::REG_RSP, self.stack);
        }
        let (flags, context) = (self.flags as u32 as usize, &raw mut *context as usize);
        // SAFETY: the context is complete, and the program vouches for the rest.
        unsafe { sys::clone(flags, context, self.pointers, begin) }
    }
}

pub fn clone(caller: &mut Caller, call: &Call, context: &mut Context) -> Reply {
    let [flags, stack, pointers @ .., _] = match call.number {
        libc::SYS_fork => [libc::SIGCHLD, 0, 0, 0, 0, 0].map(|n| n as usize),
        libc::SYS_vfork => {
            [CLONE_VM | CLONE_VFORK | libc::SIGCHLD, 0, 0, 0, 0, 0].map(|n| n as usize)
        }
        _ => call.arguments,
    };
    let request = Request {
        flags: flags as c_int,
        stack,
        pointers,
    };
    if request.has(CLONE_THREAD) && request.has(CLONE_SETTLS) {
        return start_thread(caller, &request, context);
    }
    if request.has(CLONE_VM) && !request.has(CLONE_VFORK) {
        let message = "the program calls `clone` to share its memory with something that is not \
                       a POSIX thread, which dejawarp cannot schedule; use `pthread_create`";
        caller.machine().refuse(message);
    }
    let world = caller.world();
    world.machine.inexact("it started a child process");
    (world.links.forked, world.links.children) = (true, true);
    if request.has(CLONE_VM) {
        // The child runs unscheduled until it calls `exec`, and the kernel holds us until then.
        extern "C" fn begin() {}
        let mut room = vec![0_u8; context.vector_state().len() + 16 * PAGE];
        let top = room.as_mut_ptr_range().end as usize;
        return request.start(context, top, NO_SIGNAL_STACK, begin);
    }
    let child = heap::frozen(|| call.with(1, 0).pass())?;
    if child == 0 {
        become_child(caller, &request);
        if stack != 0 {
            context.set(libc::REG_RSP, stack);
        }
    }
    Ok(child)
}

fn become_child(caller: &mut Caller, request: &Request) {
    let id = caller.thread();
    let world = caller.world();
    world.machine.forked(id);
    world.tasks.retain(|&other, _| other == id);
    world.futexes.clear();
    world.probing.clear();
    world.alarm = None;
    (world.links.is_child, world.links.children) = (true, false);
    let task = caller.task();
    (task.tid, task.clear_tid) = (sys::tid(), request.clear_tid());
    caller.arm();
}

fn start_thread(caller: &mut Caller, request: &Request, context: &Context) -> Reply {
    extern "C" fn begin() {
        let begin = |caller: &mut Caller| {
            caller.await_baton();
            caller.arm();
            for info in caller.task().signals.drain(..) {
                info.raise();
            }
        };
        if let Some(thread) = Thread::current() {
            // SAFETY: this is the new thread, and it begins by waiting for the baton.
            unsafe { Caller::with(thread, begin) };
            thread
                .deferred
                .store(0, std::sync::atomic::Ordering::Relaxed);
        }
    }
    let id = ThreadId(caller.world().newest.0 + 1);
    let thread = Thread::new(id).ok_or(libc::EAGAIN)?;
    // SAFETY: libc sets up a thread's storage before it calls `clone`.
    unsafe { thread.bind(request.pointers[2]) };
    let tid = request.start(context, thread.stack().end, thread.signal_stack(), begin);
    // SAFETY: there is no thread to use the record.
    let tid = tid.inspect_err(|_| unsafe { thread.release() })?;
    let task = Task::new(thread, tid as u32, request.clear_tid(), caller.task().mask);
    let parent = caller.thread();
    let world = caller.world();
    world.newest = world.machine.spawn(parent);
    assert_eq!(world.newest, id, "threads are numbered in order");
    world.tasks.insert(id, task);
    world.task(id).name = world.task(parent).child_name.take();
    world.task(id).cpus = world.task(parent).cpus.clone();
    world.task(parent).child = Some(id);
    caller.pause(Pause::Point);
    Ok(tid)
}

pub fn exit_thread(caller: &mut Caller, call: &Call) -> Reply {
    let (thread, id) = (caller.thread, caller.thread());
    let world = caller.world();
    if world.tasks.len() == 1 {
        return call.pass();
    }
    signal::set_real_mask(libc::SIG_SETMASK, !0);
    let Task { tid, clear_tid, .. } = *world.task(id);
    futex::abandon_locks(world, id, tid);
    if Pointer(clear_tid).write(0_u32).is_ok() {
        futex::wake(world, id, clear_tid, 1, futex::ANY);
    }
    world.tasks.remove(&id);
    world.machine.pause(id, Pause::Exit);
    let next = caller.pick();
    caller.world().ended = Some(thread);
    thread.end(call.arguments[0], next)
}

/// The new image inherits the signal mask. The kernel drops everything else of ours.
pub fn exec(caller: &mut Caller, call: &Call) -> Reply {
    let ours = signal::set_real_mask(libc::SIG_SETMASK, caller.task().mask & !RESERVED);
    let reply = call.pass();
    signal::set_real_mask(libc::SIG_SETMASK, ours);
    reply
}

pub fn wait(caller: &mut Caller, call: &Call) -> Reply {
    let is_waitid = call.number == libc::SYS_waitid;
    let options = if is_waitid { 3 } else { 2 };
    let no_hang = libc::WNOHANG as usize;
    let probe = call.with(options, call.arguments[options] | no_hang);
    let attempt = || {
        if !is_waitid {
            return probe.pass().map(|child| (child != 0).then_some(child));
        }
        let mut info = Info::default();
        probe.with(2, &raw mut info as usize).pass()?;
        call.pointer(2).write_optional(info)?;
        Ok((info.signal != 0).then_some(0))
    };
    if call.arguments[options] & no_hang == 0 {
        return readiness::retry(caller, call, "a child process", attempt);
    }
    let found = attempt()?;
    if found.is_none() {
        caller.pause(Pause::Poll);
    }
    Ok(found.unwrap_or(0))
}

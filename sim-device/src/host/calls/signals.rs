//! The system calls about signals.

use std::{ffi::c_int, time::Duration};

use super::{Call, clock};
use crate::{
    Pause,
    host::{
        caller::{Caller, Ended},
        signal::{self, Info, RESERVED, Set, UNBLOCKABLE, action::Action, context::Context},
        sys::{self, Pointer, Reply},
        thread::TICK,
        world::{NO_SIGNAL_STACK, Waiting},
    },
};

const MINSIGSTKSZ: usize = 2048;

pub fn set_action(caller: &mut Caller, call: &Call) -> Reply {
    if call.arguments[3] != size_of::<Set>() {
        return Err(libc::EINVAL);
    }
    let actions = &mut caller.world().actions;
    let old = actions.get(call.int(0))?;
    if let Some(new) = call.pointer(1).read_optional::<Action>()? {
        actions.set(call.int(0), new)?;
    }
    call.pointer(2).write_optional(old)
}

pub fn set_mask(caller: &mut Caller, call: &Call) -> Reply {
    let change: fn(Set, Set) -> Set = match call.int(0) {
        _ if call.arguments[3] != size_of::<Set>() => return Err(libc::EINVAL),
        libc::SIG_BLOCK => |old, set| old | set,
        libc::SIG_UNBLOCK => |old, set| old & !set,
        libc::SIG_SETMASK => |_, set| set,
        _ if call.pointer(1).is_null() => |old, _| old,
        // Unwinders do this to learn from the error whether an address can be read.
        _ => return call.pass(),
    };
    let task = caller.task();
    let old = task.mask;
    if let Some(set) = call.pointer(1).read_optional()? {
        task.mask = change(old, set) & !UNBLOCKABLE;
    }
    call.pointer(2).write_optional(old)
}

pub fn set_stack(caller: &mut Caller, call: &Call, context: &Context) -> Reply {
    let stack = &mut caller.task().signal_stack;
    let mut old = *stack;
    if context.is_on(&old) {
        old.ss_flags |= libc::SS_ONSTACK;
    }
    match call.pointer(0).read_optional::<libc::stack_t>()? {
        None => {}
        Some(_) if context.is_on(&old) => return Err(libc::EPERM),
        Some(new) if new.ss_flags & libc::SS_DISABLE != 0 => *stack = NO_SIGNAL_STACK,
        Some(new) if new.ss_size < MINSIGSTKSZ => return Err(libc::ENOMEM),
        Some(new) => *stack = libc::stack_t { ss_flags: 0, ..new },
    }
    call.pointer(1).write_optional(old)
}

/// `rt_sigreturn`, whose frame [`Context::enter_handler`] built.
pub fn return_from_handler(caller: &mut Caller, context: &mut Context) {
    if let Ok(saved) = Pointer(context.sp()).read::<Context>() {
        caller.task().mask = saved.mask & !UNBLOCKABLE;
        let ours = context.stack;
        *context = saved;
        context.stack = ours;
    }
}

/// Runs a wait under the signal mask at `mask`, if that is not null.
pub fn with_mask(
    caller: &mut Caller,
    mask: Pointer,
    wait: impl FnOnce(&mut Caller) -> Reply,
) -> Reply {
    let Some(mask) = mask.read_optional::<Set>()? else {
        return wait(caller);
    };
    let old = std::mem::replace(&mut caller.task().mask, mask & !UNBLOCKABLE);
    signal::set_real_mask(libc::SIG_SETMASK, mask & !RESERVED | signal::bit(TICK));
    let reply = wait(caller);
    match reply {
        Err(libc::EINTR) => caller.task().suspended_mask = Some(old),
        _ => caller.task().mask = old,
    }
    reply
}

pub fn suspend(caller: &mut Caller, call: &Call) -> Reply {
    let mask = match call.number {
        libc::SYS_pause => Pointer(0),
        _ => call.pointer(0),
    };
    with_mask(caller, mask, |caller| {
        while caller.wait(Waiting::Signal, None) != Ended::Interrupted {}
        Err(libc::EINTR)
    })
}

/// `rt_sigtimedwait`.
pub fn accept(caller: &mut Caller, call: &Call) -> Reply {
    let deadline = clock::after(caller, call.pointer(2))?;
    let wanted = call.pointer(0).read::<Set>()?;
    let set = wanted & !RESERVED;
    let at_once = sys::timespec(Duration::ZERO);
    let probe = call.with(0, &raw const set as usize);
    let probe = probe.with(2, &raw const at_once as usize);
    loop {
        if let Some(info) = caller.task().take_held(wanted) {
            return call
                .pointer(1)
                .write_optional(info)
                .and(Ok(info.signal as usize));
        }
        match probe.pass() {
            Err(libc::EAGAIN) => {}
            reply => return reply,
        }
        match caller.wait(Waiting::Signal, deadline) {
            Ended::Woken => {}
            Ended::TimedOut => return Err(libc::EAGAIN),
            Ended::Interrupted => return Err(libc::EINTR),
        }
    }
}

/// `kill` and its relatives.
pub fn send(caller: &mut Caller, call: &Call) -> Reply {
    let queued = |at: usize| {
        let signal = call.int(at);
        let mut info = call.pointer(at + 1).read::<Info>()?;
        info.signal = signal;
        Ok::<_, c_int>(info)
    };
    let (first, second) = (call.int(0), call.int(1));
    let (tid, info) = match call.number {
        libc::SYS_tkill => (Some(first), Info::own(second, libc::SI_TKILL)),
        _ if first as usize != sys::pid() => return call.pass(),
        libc::SYS_kill => (None, Info::own(second, libc::SI_USER)),
        libc::SYS_tgkill => (Some(second), Info::own(call.int(2), libc::SI_TKILL)),
        libc::SYS_rt_sigqueueinfo => (None, queued(1)?),
        _ => (Some(second), queued(2)?),
    };
    let by = caller.thread();
    let world = caller.world();
    match tid.map(|tid| world.with_tid(tid as u32)) {
        _ if !(1..=64).contains(&info.signal) => return call.pass(),
        Some(None) => return call.pass(),
        Some(Some(target)) => world.signal_thread(Some(by), target, info),
        None => world.signal_process(Some(by), info),
    }
    caller.pause(Pause::Point);
    Ok(0)
}

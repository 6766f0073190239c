//! The signal handlers through which the kernel hands a thread to the simulator.

use std::{ffi::c_int, sync::atomic::Ordering::Relaxed, time::Duration};

use super::{
    caller::Caller,
    calls, objects,
    outside::SIGNALLED,
    preempt,
    signal::{
        self, Info, RESERVED, UNBLOCKABLE,
        action::{Action, Actions},
        context::Context,
    },
    thread::{TICK, Thread},
};

/// The `si_code` of a trapped system call.
const SYS_USER_DISPATCH: c_int = 2;
/// When to look again at a thread that a tick found inside the simulator.
const RETRY_TICK: Duration = Duration::from_millis(2);

/// Takes the reserved signals.
pub fn install() -> Result<Actions, c_int> {
    let handler = on_signal as *const () as usize;
    let mut actions = Actions::new(handler);
    for reserved in [libc::SIGSYS, libc::SIGTRAP, TICK] {
        // With the tick blocked, it never cuts short a system call made for the program.
        let flags = libc::SA_RESTART | libc::SA_NODEFER;
        actions.reserve(reserved, Action::ours(handler, flags, signal::bit(TICK)))?;
    }
    Ok(actions)
}

extern "C" fn on_signal(number: c_int, info: &Info, context: &mut Context) {
    let Some(thread) = Thread::current() else {
        return pass_on(info, context);
    };
    let is_tick = number == TICK && info.code == libc::SI_TIMER;
    if is_tick {
        thread.ticking.store(false, Relaxed);
    }
    if thread.is_inside() || thread.stack().contains(&context.sp()) {
        if !is_tick {
            defer(thread, info, context);
        } else if !thread.parked.load(Relaxed) {
            thread.tick_after(RETRY_TICK);
        }
        return;
    }
    // Our code on the program's stack may hold the lock of our heap.
    if is_tick && objects::is_ours(context.ip()) {
        return thread.tick_after(RETRY_TICK);
    }
    let handle = |caller: &mut Caller| {
        if is_tick {
            preempt::on_tick(caller, context);
        } else if number != libc::SIGTRAP || !preempt::on_trap(caller, info, context) {
            match (number, info.code) {
                (libc::SIGSYS, SYS_USER_DISPATCH) => {
                    preempt::around_call(caller, context, calls::dispatch)
                }
                _ if signal::is_reserved(number)
                    && caller.task().blocks(number)
                    && !info.is_fault() =>
                {
                    caller.task().hold(*info)
                }
                _ => deliver(caller, info, context),
            }
        }
        let open = !caller.task().mask;
        if let Some(info) = caller.task().take_held(open) {
            deliver(caller, &info, context);
        }
        context.mask = caller.task().mask & !RESERVED;
    };
    // SAFETY: the thread was running the program, so it holds the baton.
    unsafe { Caller::with(thread, handle) };
    // The return from this handler unblocks them.
    thread.deferred.store(0, Relaxed);
}

/// Sends a signal that reached one of the simulator's own threads to the program's.
fn pass_on(info: &Info, context: &mut Context) {
    if info.is_fault() {
        return take_default_action(info);
    }
    context.mask |= signal::bit(info.signal);
    info.raise_in_process();
}

/// Keeps a signal pending until the thread leaves the simulator.
fn defer(thread: &Thread, info: &Info, context: &mut Context) {
    if info.is_fault() {
        return take_default_action(info);
    }
    let bit = signal::bit(info.signal);
    signal::set_real_mask(libc::SIG_BLOCK, bit);
    context.mask |= bit;
    info.raise();
    thread.deferred.fetch_or(bit, Relaxed);
    SIGNALLED.store(true, Relaxed);
}

/// Lets the signal end the process once this handler returns, at the place where it struck.
fn take_default_action(info: &Info) {
    signal::set_real_mask(libc::SIG_BLOCK, signal::bit(info.signal));
    _ = Action::default().install(info.signal);
    info.raise();
}

/// Does what the program has asked for on this signal.
fn deliver(caller: &mut Caller, info: &Info, context: &mut Context) {
    preempt::stop_stepping(caller, context);
    let world = caller.world();
    let action = world.actions.get(info.signal).unwrap_or_default();
    if !action.is_handler() {
        if action.handler == libc::SIG_DFL || info.is_fault() {
            take_default_action(info);
        }
        return;
    }
    if info.is_from_outside() {
        world.machine.inexact("it handled a signal from outside");
    }
    if action.has(libc::SA_RESETHAND) {
        _ = world.actions.set(info.signal, Action::default());
    }
    let task = caller.task();
    let mask = task.suspended_mask.take().unwrap_or(task.mask);
    context.enter_handler(&action, info, mask, task.signal_stack);
    task.mask |= action.mask & !UNBLOCKABLE;
    if !action.has(libc::SA_NODEFER) {
        task.mask |= signal::bit(info.signal);
    }
}

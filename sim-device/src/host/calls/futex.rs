//! Futexes, on which every lock of libc and of the OpenMP runtimes is built.

use std::{
    ffi::c_int,
    sync::atomic::{AtomicU32, Ordering::SeqCst},
};

use libc::{FUTEX_OWNER_DIED, FUTEX_TID_MASK, FUTEX_WAITERS};

use super::{Call, RESTARTABLE, clock};
use crate::{
    Pause, ThreadId, Time,
    host::{
        caller::{Caller, Ended},
        sys::{Pointer, Reply},
        world::{Waiting, World},
    },
    schedule::Kind,
};

/// Which of a futex's waiters a wake picks, counting from the one that has waited longest.
const WAITER: Kind = Kind::new("futex-waiter");
pub const ANY: u32 = u32::MAX;
const FUTEX_LOCK_PI2: c_int = 13;

fn word<'a>(address: usize) -> Result<&'a AtomicU32, c_int> {
    if !address.is_multiple_of(4) {
        return Err(libc::EINVAL);
    }
    Pointer(address).read::<u32>()?;
    // SAFETY: the address is aligned, and has just been read.
    Ok(unsafe { AtomicU32::from_ptr(address as *mut u32) })
}

pub fn call(caller: &mut Caller, call: &Call) -> Reply {
    let [address, _, value, limit, second, last] = call.arguments;
    let (value, last) = (value as u32, last as u32);
    let clock = match call.int(1) & libc::FUTEX_CLOCK_REALTIME {
        0 => libc::CLOCK_MONOTONIC,
        _ => libc::CLOCK_REALTIME,
    };
    let id = caller.thread();
    let woken = match call.int(1) & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME) {
        libc::FUTEX_WAIT_BITSET | libc::FUTEX_WAKE_BITSET if last == 0 => Err(libc::EINVAL),
        libc::FUTEX_WAIT => {
            let deadline = clock::after(caller, call.pointer(3))?;
            return wait(caller, address, value, ANY, deadline);
        }
        libc::FUTEX_WAIT_BITSET => {
            let deadline = clock::at(clock, call.pointer(3))?;
            return wait(caller, address, value, last, deadline);
        }
        libc::FUTEX_LOCK_PI => {
            let deadline = clock::at(libc::CLOCK_REALTIME, call.pointer(3))?;
            return lock(caller, address, deadline);
        }
        FUTEX_LOCK_PI2 => return lock(caller, address, clock::at(clock, call.pointer(3))?),
        libc::FUTEX_TRYLOCK_PI => try_lock(caller, address),
        libc::FUTEX_UNLOCK_PI => unlock(caller, address),
        libc::FUTEX_WAKE => Ok(wake(caller.world(), id, address, value, ANY)),
        libc::FUTEX_WAKE_BITSET => Ok(wake(caller.world(), id, address, value, last)),
        libc::FUTEX_CMP_REQUEUE if word(address)?.load(SeqCst) != last => Err(libc::EAGAIN),
        libc::FUTEX_REQUEUE | libc::FUTEX_CMP_REQUEUE => {
            let world = caller.world();
            let woken = match value {
                0 => 0,
                _ => wake(world, id, address, value, ANY),
            };
            Ok(woken + requeue(world, address, second, limit as u32))
        }
        libc::FUTEX_WAKE_OP => {
            let also = operate(word(second)?, last)?;
            let world = caller.world();
            let mut woken = wake(world, id, address, value, ANY);
            if also {
                woken += wake(world, id, second, limit as u32, ANY);
            }
            Ok(woken)
        }
        _ => Err(libc::ENOSYS),
    };
    caller.pause(Pause::Point);
    woken
}

fn wait(
    caller: &mut Caller,
    address: usize,
    expected: u32,
    bitset: u32,
    deadline: Option<Time>,
) -> Reply {
    if word(address)?.load(SeqCst) != expected {
        // The caller may try again at once, for as long as some other thread has not run.
        caller.pause(Pause::Poll);
        return Err(libc::EAGAIN);
    }
    // A wake from another process does not reach the model, so a wait in shared memory is woken
    // now and then. Futex users must allow for that.
    match caller.wait(Waiting::Futex { address, bitset }, deadline) {
        Ended::Woken => Ok(0),
        Ended::TimedOut => Err(libc::ETIMEDOUT),
        Ended::Interrupted if deadline.is_some() => Err(libc::EINTR),
        Ended::Interrupted => Err(RESTARTABLE),
    }
}

/// Wakes up to `limit` waiters, and like Linux at least one. Returns how many.
pub fn wake(world: &mut World, by: ThreadId, address: usize, limit: u32, bits: u32) -> usize {
    let matches = |id: &ThreadId| match world.tasks[id].waiting {
        Some(Waiting::Futex { bitset, .. }) => bitset & bits != 0,
        _ => false,
    };
    let queue = world.futexes.get(&address).into_iter().flatten();
    let mut waiters: Vec<_> = queue.copied().filter(matches).collect();
    let count = waiters.len().min((limit as c_int).max(1) as usize);
    let has_choice = count < waiters.len();
    for _ in 0..count {
        let index = match has_choice {
            true => world.machine.choose(by, WAITER, waiters.len() as u64),
            false => 0,
        };
        world.wake(Some(by), waiters.remove(index as usize));
    }
    if world.links.shares(address) {
        let wake = Call {
            number: libc::SYS_futex,
            arguments: [address, libc::FUTEX_WAKE as usize, limit as usize, 0, 0, 0],
        };
        return count + wake.pass().unwrap_or(0);
    }
    count
}

fn requeue(world: &mut World, from: usize, address: usize, limit: u32) -> usize {
    let queue = world.futexes.get(&from).into_iter().flatten();
    let moved: Vec<_> = queue.copied().take(limit as usize).collect();
    for &id in &moved {
        if let Some(Waiting::Futex { bitset, .. }) = world.end_wait(id) {
            world.begin_wait(id, Waiting::Futex { address, bitset });
        }
    }
    moved.len()
}

/// Does the update of a `FUTEX_WAKE_OP`, and returns the result of its comparison.
fn operate(word: &AtomicU32, code: u32) -> Result<bool, c_int> {
    let code = code as c_int;
    let (mut operand, bound) = (((code << 8) >> 20) as u32, (code << 20) >> 20);
    if (code >> 28) & libc::FUTEX_OP_OPARG_SHIFT != 0 {
        operand = 1 << (operand & 31);
    }
    let old = match (code >> 28) & 7 {
        libc::FUTEX_OP_SET => word.swap(operand, SeqCst),
        libc::FUTEX_OP_ADD => word.fetch_add(operand, SeqCst),
        libc::FUTEX_OP_OR => word.fetch_or(operand, SeqCst),
        libc::FUTEX_OP_ANDN => word.fetch_and(!operand, SeqCst),
        libc::FUTEX_OP_XOR => word.fetch_xor(operand, SeqCst),
        _ => return Err(libc::ENOSYS),
    } as c_int;
    match (code >> 24) & 15 {
        libc::FUTEX_OP_CMP_EQ => Ok(old == bound),
        libc::FUTEX_OP_CMP_NE => Ok(old != bound),
        libc::FUTEX_OP_CMP_LT => Ok(old < bound),
        libc::FUTEX_OP_CMP_LE => Ok(old <= bound),
        libc::FUTEX_OP_CMP_GT => Ok(old > bound),
        libc::FUTEX_OP_CMP_GE => Ok(old >= bound),
        _ => Err(libc::ENOSYS),
    }
}

/// Takes a priority-inheriting lock if it is free. The model has no priorities.
fn try_lock(caller: &mut Caller, address: usize) -> Reply {
    let tid = caller.task().tid;
    let contended = caller.world().futexes.contains_key(&address);
    let waiters = if contended { FUTEX_WAITERS } else { 0 };
    let take = |old| (old & FUTEX_TID_MASK == 0).then_some(old & FUTEX_OWNER_DIED | waiters | tid);
    match word(address)?.fetch_update(SeqCst, SeqCst, take) {
        Ok(_) => Ok(0),
        Err(old) if old & FUTEX_TID_MASK == tid => Err(libc::EDEADLK),
        Err(_) => Err(libc::EAGAIN),
    }
}

fn lock(caller: &mut Caller, address: usize, deadline: Option<Time>) -> Reply {
    loop {
        match try_lock(caller, address) {
            Err(libc::EAGAIN) => word(address)?.fetch_or(FUTEX_WAITERS, SeqCst),
            reply => return reply,
        };
        let bitset = ANY;
        match caller.wait(Waiting::Futex { address, bitset }, deadline) {
            Ended::Woken => {}
            Ended::TimedOut => return Err(libc::ETIMEDOUT),
            Ended::Interrupted => return Err(super::ALWAYS_RESTART),
        }
    }
}

fn unlock(caller: &mut Caller, address: usize) -> Reply {
    let (word, id) = (word(address)?, caller.thread());
    if word.load(SeqCst) & FUTEX_TID_MASK != caller.task().tid {
        return Err(libc::EPERM);
    }
    word.store(0, SeqCst);
    wake(caller.world(), id, address, ANY >> 1, ANY);
    Ok(0)
}

/// Wakes the waiters on locks that an ending thread holds. The kernel marks the robust ones as
/// abandoned, and the waiters on any other go back to sleep.
pub fn abandon_locks(world: &mut World, by: ThreadId, tid: u32) {
    let is_held = |&address: &usize| {
        word(address).is_ok_and(|w| w.load(SeqCst) & !FUTEX_OWNER_DIED == FUTEX_WAITERS | tid)
    };
    let held: Vec<_> = world.futexes.keys().copied().filter(is_held).collect();
    for address in held {
        wake(world, by, address, ANY >> 1, ANY);
    }
}

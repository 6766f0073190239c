//! What the program has asked to happen on each signal.

use std::ffi::c_int;

use super::{Set, is_reserved};
use crate::host::sys::{self, Reply, syscall};

const SA_RESTORER: c_int = 0x0400_0000;

/// The kernel's `struct sigaction`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Action {
    pub handler: usize,
    flags: u64,
    pub restorer: usize,
    pub mask: Set,
}

impl Action {
    /// Runs one of our own handlers on the simulator's stack.
    pub fn ours(handler: usize, flags: c_int, mask: Set) -> Self {
        Self {
            handler,
            flags: (flags | libc::SA_SIGINFO | libc::SA_ONSTACK | SA_RESTORER) as u64,
            restorer: sys::restorer(),
            mask,
        }
    }

    pub fn has(&self, flag: c_int) -> bool {
        self.flags as c_int & flag != 0
    }

    pub fn is_handler(&self) -> bool {
        self.handler > libc::SIG_IGN
    }

    /// Gives it to the kernel, and returns the one that it replaces.
    pub fn install(&self, signal: c_int) -> Result<Self, c_int> {
        Self::exchange(signal, self)
    }

    fn exchange(signal: c_int, new: *const Self) -> Result<Self, c_int> {
        let mut old = Self::default();
        // SAFETY: `old` is live, and `new` is live or null.
        unsafe { syscall!(SYS_rt_sigaction, signal, new, &raw mut old, 8) }?;
        Ok(old)
    }
}

pub struct Actions {
    /// `None` where the kernel still has what the process inherited.
    table: [Option<Action>; 64],
    inherited: Vec<(c_int, Action)>,
    /// Our handler for the signals that the program handles.
    relay: usize,
}

impl Actions {
    pub fn new(relay: usize) -> Self {
        Self {
            table: [None; 64],
            inherited: Vec::new(),
            relay,
        }
    }

    /// Takes a reserved signal for the simulator. The program goes on seeing the old action.
    pub fn reserve(&mut self, signal: c_int, ours: Action) -> Reply {
        self.table[signal as usize - 1] = Some(ours.install(signal)?);
        Ok(0)
    }

    pub fn get(&self, signal: c_int) -> Result<Action, c_int> {
        match self.table.get((signal as usize).wrapping_sub(1)) {
            Some(Some(action)) => Ok(*action),
            _ => Action::exchange(signal, std::ptr::null()),
        }
    }

    pub fn handles(&self, signal: c_int) -> bool {
        self.get(signal).is_ok_and(|action| action.is_handler())
    }

    pub fn handles_any(&self) -> bool {
        self.table.iter().flatten().any(Action::is_handler)
    }

    /// `signal` is one that [`Self::get`] accepts.
    pub fn set(&mut self, signal: c_int, action: Action) -> Reply {
        let entry = &mut self.table[signal as usize - 1];
        if !is_reserved(signal) {
            let kept = action.flags as c_int & (libc::SA_NOCLDSTOP | libc::SA_NOCLDWAIT);
            let old = match action.is_handler() {
                true => Action::ours(self.relay, kept, !0).install(signal)?,
                false => action.install(signal)?,
            };
            if entry.is_none() {
                self.inherited.push((signal, old));
            }
        }
        *entry = Some(action);
        Ok(0)
    }

    /// Gives the kernel back the actions that the process began with.
    pub fn restore_inherited(&self) {
        for (signal, action) in &self.inherited {
            _ = action.install(*signal);
        }
    }
}

//! Waiting for any condition.

use std::{mem, sync::Mutex};

use super::locked;
use crate::{
    device::{Waiting, host},
    runtime::thread::Thread,
};

/// The threads that wait for a change of some state. Whoever changes it calls `wake_all`.
#[derive(Default)]
pub struct WaitList(Mutex<Vec<&'static Thread>>);

impl WaitList {
    /// An empty list.
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// Returns when `ready` holds.
    pub fn wait(&self, waiting: Waiting<'_>, ready: impl Fn() -> bool) {
        let thread = Thread::current();
        while !host().linger(&ready) {
            locked(&self.0).push(thread);
            if !ready() {
                host().park(&thread.parker, waiting);
            }
            locked(&self.0).retain(|other| other.key != thread.key);
        }
    }

    /// Has every waiting thread test its condition again.
    pub fn wake_all(&self) {
        let threads = mem::take(&mut *locked(&self.0));
        threads.into_iter().for_each(Thread::wake);
    }
}

//! The threads that wait between parallel regions.
//!
//! Each thread keeps a crew of its own for each depth at which it leads teams. So a thread number
//! means the same thread from one region to the next, as `threadprivate` needs, and a fork takes
//! no lock that unrelated threads share.

use std::{
    cell::RefCell,
    mem::{self, ManuallyDrop},
    sync::{
        Arc, Mutex,
        atomic::{
            AtomicBool,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
};

use super::parallel::Assignment;
use crate::{
    device::{self, Waiting},
    runtime::{fatal, icv::settings, sync::locked, thread::Thread},
};

#[derive(Default)]
#[repr(align(128))]
struct Mailbox {
    is_full: AtomicBool,
    /// Nothing, in a full mailbox, means that the thread is to end.
    assignment: Mutex<Option<Assignment>>,
}

pub struct Worker {
    pub thread: &'static Thread,
    mailbox: Arc<Mailbox>,
    handle: device::Thread,
}

thread_local! {
    /// The crews that are not in use. The last one serves the outermost region.
    static CREWS: ManuallyDrop<RefCell<Vec<Vec<Worker>>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// Takes the crew for the caller's next team, grown to at least `size` workers.
pub fn borrow(size: usize) -> Vec<Worker> {
    let mut crew = CREWS.with(|crews| crews.borrow_mut().pop().unwrap_or_default());
    while crew.len() < size {
        crew.push(Worker::start());
    }
    crew
}

pub fn give_back(crew: Vec<Worker>) {
    CREWS.with(|crews| crews.borrow_mut().push(crew));
}

/// Ends the caller's idle crews, and so theirs too.
pub fn dismiss_crews() {
    let crews = CREWS.with(|crews| crews.take());
    crews.iter().flatten().for_each(|worker| worker.post(None));
    for worker in crews.into_iter().flatten() {
        worker.handle.join();
    }
}

/// Drops the caller's idle crews without a word to them.
pub fn forget_crews() {
    mem::forget(CREWS.with(|crews| crews.take()));
}

impl Worker {
    fn start() -> Self {
        let (thread, mailbox) = (Thread::reserve(), Arc::<Mailbox>::default());
        let inbox = mailbox.clone();
        let handle = device::spawn(settings().stack_size, move || {
            thread.adopt();
            loop {
                thread.wait(Waiting::Work, || inbox.is_full.load(Acquire));
                inbox.is_full.store(false, Relaxed);
                let Some(assignment) = locked(&inbox.assignment).take() else {
                    return;
                };
                assignment.carry_out();
            }
        });
        let failed = |error| fatal(format_args!("Thread creation failed: {error}"));
        Self {
            thread,
            mailbox,
            handle: handle.unwrap_or_else(failed),
        }
    }

    /// The worker has taken its last assignment, since that region has ended.
    pub fn post(&self, assignment: Option<Assignment>) {
        *locked(&self.mailbox.assignment) = assignment;
        self.mailbox.is_full.store(true, Release);
        self.thread.wake();
    }
}

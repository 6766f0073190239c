//! What a runtime that knows about the simulator uses in place of futexes. It needs no system
//! call, and a deadlock report can say what each thread waits for.

use std::mem;

use super::{caller::Caller, world::Waiting};
use crate::{
    ThreadId,
    trace::{EventId, Span},
};

/// Finds the thread that holds a lock, which may change while another waits for it.
pub type Holder<'a> = dyn Fn() -> Option<ThreadId> + 'a;

/// Why a thread parks.
#[derive(Clone, Copy)]
pub enum Parked<'a> {
    /// It is idle in a pool, so reports leave it out.
    Idle,
    /// The text completes "thread 1 waits".
    Until(&'static str),
    /// The text names a lock, as in `a critical section`.
    Lock(&'static str, &'a Holder<'a>),
}

impl Caller {
    /// Blocks until [`unpark`](Self::unpark), or until one of the program's signal handlers is due.
    pub fn park(&mut self, why: Parked<'_>) {
        // SAFETY: the world forgets the reason when the wait ends, which is within this call.
        let why = unsafe { mem::transmute::<Parked<'_>, Parked<'static>>(why) };
        self.wait(Waiting::Parked(why), None);
    }

    /// Wakes `thread`, if it is parked.
    pub fn unpark(&mut self, thread: ThreadId) {
        let (by, world) = (self.thread(), self.world());
        let waiting = world
            .tasks
            .get(&thread)
            .and_then(|task| task.waiting.as_ref());
        if matches!(waiting, Some(Waiting::Parked(_))) {
            world.wake(Some(by), thread);
        }
    }

    /// Publishes an event of this thread's, with a guaranteed edge from each of `after`.
    pub fn publish(&mut self, span: Span<'_>, after: impl Iterator<Item = EventId>) -> EventId {
        let thread = self.thread();
        let run = &mut self.machine().run;
        run.emit_span(thread, span, after, super::objects::stack)
    }
}

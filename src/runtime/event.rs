//! The runtime's one stream of events.
//!
//! An event is typed here, and enters the host's trace as a named span with fields.

use std::sync::Mutex;

use smallvec::SmallVec;

use super::sync::locked;
use crate::device::{Mark, Phase, Span, Value, host, is_simulated};

/// A type that can be a field of an event.
pub trait Field {
    /// How the trace shows it.
    fn value(&self) -> Value<'_>;
}

impl Field for &str {
    fn value(&self) -> Value<'_> {
        Value::Text(self)
    }
}

impl Field for Value<'_> {
    fn value(&self) -> Value<'_> {
        *self
    }
}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        impl Field for $type {
            fn value(&self) -> Value<'_> {
                Value::Number(*self as i64)
            }
        }
    )*};
}
numbers!(bool i32 u32 i64 u64 usize);

/// Defines [`Event`], with each variant's name in the trace.
macro_rules! events {
    ($($(#[$doc:meta])* $variant:ident $name:literal { $($field:ident: $type:ty),* })*) => {
        /// Something that the runtime does. Fields hold no addresses or times.
        #[derive(Clone, Copy, Debug)]
        pub enum Event<'a> {
            $($(#[$doc])* $variant { $($field: $type),* },)*
        }

        #[inline(never)]
        fn publish(phase: Phase, event: Event<'_>, after: &[Mark]) -> Option<Mark> {
            match event {
                $(Event::$variant { $($field),* } => {
                    let fields = &[$((stringify!($field), $field.value())),*];
                    host().emit(Span { name: $name, phase, fields }, after)
                })*
            }
        }
    };
}

events! {
    /// A parallel region, on the thread that meets it.
    Parallel "parallel" { threads: u32 }
    /// One thread's share of a parallel region.
    ImplicitTask "implicit task" { thread: u32 }
    /// One team of a league.
    Team "team" { team: u32, teams: u32 }
    /// A thread enters a worksharing construct, such as `loop` or `single`.
    Work "work" { kind: &'a str }
    /// A thread is given iterations or a section, counted from zero.
    Chunk "chunk" { first: u64, count: u64 }
    /// A wait for other threads or tasks: `barrier`, `taskwait` or `taskgroup`.
    Wait "wait" { kind: &'a str }
    /// The last thread or task that a barrier waits for is done.
    BarrierOpens "barrier opens" {}
    /// An explicit task is made. `task` counts from 1 in order of creation.
    TaskCreated "task created" { task: u64, parent: u64, dependences: usize }
    /// An explicit task runs. Its start comes after its creation and its predecessors' ends.
    Task "task" { task: u64 }
    /// The completion event of a detached task is fulfilled.
    Fulfil "fulfil" { task: u64 }
    /// A detached task is complete, or a set of predecessors that has a number of its own.
    TaskCompleted "task completed" { task: u64 }
    /// A thread takes a `lock`, or enters a `critical` or `ordered` region.
    Acquire "acquire" { kind: &'a str }
    /// A thread cancels a construct.
    Cancel "cancel" { kind: &'a str }
    /// A directive or routine that uses a device, such as `compute` or `update`.
    Offload "offload" { kind: &'a str, device: u32, queue: Value<'a> }
    /// The host or an async queue waits for an async queue.
    QueueWait "queue wait" { device: u32, queue: Value<'a>, awaited: i32 }
    /// Host data gets a device copy.
    Map "map" { bytes: u64 }
    /// A device copy goes.
    Unmap "unmap" { bytes: u64 }
}

/// Publishes one end of `event`, with a guaranteed edge from each event of `after`. The result is
/// `None` where nothing is traced.
#[inline]
pub fn emit(phase: Phase, event: Event<'_>, after: &[Mark]) -> Option<Mark> {
    if is_simulated() {
        publish(phase, event, after)
    } else {
        None
    }
}

/// Runs `body` between the two ends of `event`.
#[inline]
pub fn span<R>(event: Event<'_>, body: impl FnOnce() -> R) -> R {
    emit(Phase::Begin, event, &[]);
    let result = body();
    emit(Phase::End, event, &[]);
    result
}

/// Collects the events that a later one must come after.
#[derive(Default)]
pub struct Marks(Mutex<SmallVec<[Mark; 2]>>);

impl Marks {
    /// Adds `mark`, if there is one.
    #[inline]
    pub fn push(&self, mark: Option<Mark>) {
        if let Some(mark) = mark {
            locked(&self.0).push(mark);
        }
    }

    /// Publishes `event` after all those collected, and forgets them.
    #[inline]
    pub fn precede(&self, phase: Phase, event: Event<'_>) -> Option<Mark> {
        if !is_simulated() {
            return None;
        }
        let after = std::mem::take(&mut *locked(&self.0));
        publish(phase, event, &after)
    }
}

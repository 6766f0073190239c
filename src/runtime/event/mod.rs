//! The runtime's one stream of events.
//!
//! An event is typed here. It enters the host's trace as a named span with fields, and goes to each
//! [`Tool`] with its details as well. Details, such as addresses, are in no trace or digest, and
//! some events are nothing but details.

mod tool;

use std::sync::Mutex;

use smallvec::SmallVec;
pub use tool::{Tool, as_tool, in_tool, is_watched, subscribe, unwatched};

use super::{
    offload::{Clause, Construct, Direction, Image, When},
    sync::locked,
};
use crate::device::{Extent, Mark, Phase, Span, Transfer, Value, host, is_simulated};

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

/// Defines [`Event`]. A traced variant has its name in the trace, its fields and then any details.
macro_rules! events {
    (
        $($(#[$doc:meta])* $variant:ident $name:literal { $($field:ident: $type:ty),* }
            $(+ { $($detail:ident: $detail_type:ty),* })?)*
        ;
        $($(#[$quiet_doc:meta])* $quiet:ident { $($part:ident: $part_type:ty),* })*
    ) => {
        /// Something that the runtime does.
        #[derive(Clone, Copy)]
        #[allow(dead_code, reason = "each tool interface reads the details that it has a use for")]
        pub enum Event<'a> {
            $($(#[$doc])* $variant { $($field: $type,)* $($($detail: $detail_type),*)? },)*
            $($(#[$quiet_doc])* $quiet { $($part: $part_type),* },)*
        }

        impl Event<'_> {
            /// Whether anything takes it. This is the one branch that it costs when nothing does.
            #[inline(always)]
            fn is_heard(&self) -> bool {
                match self {
                    $(Self::$variant { .. })|* => is_simulated() | is_watched(),
                    _ => is_watched(),
                }
            }
        }

        fn trace(phase: Phase, event: Event<'_>, after: &[Mark]) -> Option<Mark> {
            match event {
                $(Event::$variant { $($field,)* .. } if is_simulated() => {
                    let fields = &[$((stringify!($field), $field.value())),*];
                    host().emit(Span { name: $name, phase, fields }, after)
                })*
                _ => None,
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
    Offload "offload" { kind: &'a str, device: u32, queue: Value<'a> } + { when: When }
    /// The host or an async queue waits for an async queue.
    QueueWait "queue wait" { device: u32, queue: Value<'a>, awaited: i32 }
    /// Host data gets a device copy.
    Map "map" { bytes: u64 } + { device: u32, host: u64, address: u64 }
    /// A device copy goes.
    Unmap "unmap" { bytes: u64 } + { device: u32, host: u64, address: u64 }
    ;
    /// The whole of an OpenACC directive or routine, from before its device is opened.
    Directive { construct: Construct }
    /// What would be an `Offload` of this kind, where the device is the host.
    OnHost { kind: &'a str, when: When }
    /// A device is opened. `None` is the host as an OpenACC device.
    DeviceOpen { device: Option<u32> }
    /// A device is emptied and closed.
    DeviceClose { device: Option<u32> }
    /// An image has been loaded on an open device.
    Load { device: u32, image: &'a Image }
    /// Inside an `Offload`, data is mapped.
    Enter { device: u32, clauses: &'a [Clause] }
    /// Inside an `Offload`, the data that a construct mapped is unmapped.
    Exit { device: u32 }
    /// Device memory has been allocated. `implicit` says that it is for the runtime's own use.
    Allocate { device: u32, block: Extent, implicit: bool }
    /// Device memory has been freed.
    Free { device: u32, block: Extent, implicit: bool }
    /// A copy is queued. `implicit` says that it is of the runtime's own data.
    Copy { device: u32, direction: Direction, transfer: Transfer, implicit: bool }
    /// A kernel is queued.
    Launch { device: u32, name: &'a str, blocks: u32, threads: [u32; 2] }
    /// The thread waits for a queue's work. `implicit` says that no `wait` asked for that.
    Synchronise { device: u32, queue: When, implicit: bool }
}

/// A tool's callbacks run inside the traced span.
#[inline(never)]
fn publish(phase: Phase, event: Event<'_>, after: &[Mark]) -> Option<Mark> {
    if phase == Phase::End {
        tool::Audience::now().tell(phase, &event);
        return trace(phase, event, after);
    }
    let mark = trace(phase, event, after);
    tool::Audience::now().tell(phase, &event);
    mark
}

/// Publishes one end of `event`, with a guaranteed edge from each event of `after`. The result is
/// `None` where nothing is traced.
#[inline(always)]
pub fn emit(phase: Phase, event: Event<'_>, after: &[Mark]) -> Option<Mark> {
    if event.is_heard() {
        publish(phase, event, after)
    } else {
        None
    }
}

/// Runs `body` between the two ends of `event`. A tool gets both ends or neither, and one word that
/// lasts from the first to the second.
#[inline(always)]
pub fn span<R>(event: Event<'_>, body: impl FnOnce() -> R) -> R {
    #[inline(never)]
    fn begin(event: Event<'_>, audience: &mut Option<tool::Audience>) {
        trace(Phase::Begin, event, &[]);
        audience
            .insert(tool::Audience::now())
            .tell(Phase::Begin, &event);
    }
    #[inline(never)]
    fn end(event: Event<'_>, audience: &mut tool::Audience) {
        audience.tell(Phase::End, &event);
        trace(Phase::End, event, &[]);
    }

    let mut audience = None;
    if event.is_heard() {
        begin(event, &mut audience);
    }
    let result = body();
    if let Some(audience) = &mut audience {
        end(event, audience);
    }
    result
}

/// Publishes a moment.
#[inline(always)]
pub fn instant(event: Event<'_>) {
    emit(Phase::Instant, event, &[]);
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
        if !event.is_heard() {
            return None;
        }
        let after = std::mem::take(&mut *locked(&self.0));
        publish(phase, event, &after)
    }
}

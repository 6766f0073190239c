//! The host threads that run queues' callbacks.
//!
//! CUDA lets callbacks of independent queues be serialised or not. By default all queues share one
//! lane, as on hardware; the chooser may give a queue a lane of its own.

use std::collections::{BTreeMap, VecDeque};

use crate::{GpuError, QueueId, ThreadId, run::Run, schedule::Kind, trace::EventId};

/// Whether a queue's callbacks get their own thread.
const OWN_THREAD: Kind = Kind::new("callback-thread");
/// Further queues share the first lane.
const MOST_LANES: usize = 8;

/// A host function in a queue. It is told of any fault that came before it.
pub type Callback = Box<dyn FnOnce(Result<(), GpuError>) + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LaneId(usize);

/// A callback whose turn has come.
pub(crate) struct Due {
    pub queue: QueueId,
    pub callback: Callback,
    /// The queue's latest event.
    pub after: EventId,
}

#[derive(Default)]
struct Lane {
    thread: Option<ThreadId>,
    due: VecDeque<Due>,
    parked: bool,
}

#[derive(Default)]
pub(crate) struct Lanes {
    lanes: Vec<Lane>,
    assigned: BTreeMap<QueueId, LaneId>,
}

impl Lanes {
    /// A queue's lane, and whether it is new and so needs a thread.
    pub fn assign(&mut self, run: &mut Run, caller: ThreadId, queue: QueueId) -> (LaneId, bool) {
        let count = self.lanes.len();
        let lane = *self.assigned.entry(queue).or_insert_with(|| {
            let own =
                (1..MOST_LANES).contains(&count) && run.choose(caller.into(), OWN_THREAD, 2) == 1;
            LaneId(if own { count } else { 0 })
        });
        self.lanes.resize_with(count.max(lane.0 + 1), Lane::default);
        (lane, lane.0 == count)
    }

    pub fn hand_over(&mut self, run: &mut Run, lane: LaneId, due: Due) {
        let lane = &mut self.lanes[lane.0];
        lane.due.push_back(due);
        if let Some(thread) = lane.thread.filter(|_| std::mem::take(&mut lane.parked)) {
            run.scheduler.ready(thread.into(), run.now());
        }
    }

    /// The lane's next callback. If there is none, `thread` must block until there is.
    pub fn take(&mut self, lane: LaneId, thread: ThreadId) -> Option<Due> {
        let lane = &mut self.lanes[lane.0];
        lane.thread = Some(thread);
        lane.parked = lane.due.is_empty();
        lane.due.pop_front()
    }

    pub fn thread(&self, lane: LaneId) -> Option<ThreadId> {
        self.lanes[lane.0].thread
    }

    /// Whether `thread` is a lane's, and if so whether it is parked.
    pub fn parked(&self, thread: ThreadId) -> Option<bool> {
        let lane = self.lanes.iter().find(|lane| lane.thread == Some(thread))?;
        Some(lane.parked)
    }
}

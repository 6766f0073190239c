//! A device's queues: lanes for synchronous directives, and OpenACC's numbered async queues.
//!
//! Nothing orders a synchronous directive after async work that nobody has waited for. GCC's
//! runtime does so all the same, and programs have come to rely on it, so that wait is made by
//! default. It is a choice, and a search that leaves it out shows the missing `wait`.

use std::{
    collections::BTreeMap,
    mem,
    sync::{Arc, Mutex},
};

use super::{Accelerator, Error, Result, Session, locked, session::Venue};
use crate::{
    device::{Callback, DeviceError, Extent, Queue, Value, host},
    runtime::event::{Event, instant, span},
};

/// Whether a synchronous directive goes ahead of async work.
const OVERTAKE: &str = "overtake-async";
/// Whether memory that an async directive unmapped is freed as soon as its own queue is done.
const PROMPT_FREE: &str = "prompt-free";
/// A program that never waits is made to, once this much is held for its finished work.
const MOST_GARBAGE: u64 = 256 << 20;
/// What an item of garbage is reckoned to cost, besides its size.
const ITEM_COST: u64 = 16 << 10;

/// When a directive's work happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// Before the directive ends.
    Now,
    /// In the order of this async queue.
    Queued(i32),
}

impl When {
    fn value(self) -> Value<'static> {
        match self {
            Self::Now => Value::Text("sync"),
            Self::Queued(number) => Value::Number(number.into()),
        }
    }
}

/// Device blocks to free and host bytes to drop, once some work has finished.
#[derive(Default)]
pub(super) struct Garbage {
    /// Each with whether it held the runtime's own data.
    blocks: Vec<(Extent, bool)>,
    bytes: Vec<Vec<u8>>,
    cost: u64,
}

impl Garbage {
    pub fn add_block(&mut self, block: Extent, implicit: bool) {
        self.blocks.push((block, implicit));
        self.cost += block.len + ITEM_COST;
    }

    pub fn add_bytes(&mut self, bytes: Vec<u8>) {
        self.cost += bytes.len() as u64;
        self.bytes.push(bytes);
    }

    fn absorb(&mut self, mut other: Self) {
        // Moving the smaller keeps a polling loop from costing the square of its backlog.
        if self.blocks.len() + self.bytes.len() < other.blocks.len() + other.bytes.len() {
            mem::swap(self, &mut other);
        }
        self.blocks.append(&mut other.blocks);
        self.bytes.append(&mut other.bytes);
        self.cost += other.cost;
    }
}

/// A queue that one synchronous directive at a time uses.
pub(super) struct Lane {
    pub queue: Queue,
    pub scratch: Option<Extent>,
    /// Its latest kernel's list of arguments, on the device and here.
    pub arguments: Option<Extent>,
    pub words: Vec<u64>,
}

pub(super) struct AsyncQueue {
    number: i32,
    pub queue: Queue,
    /// Whether the runtime made it, and not the program.
    owned: bool,
    backlog: Mutex<Backlog>,
}

#[derive(Default)]
struct Backlog {
    /// How many directives have given the queue work, and how many of those are known to be done.
    submitted: u64,
    settled: u64,
    garbage: Garbage,
}

#[derive(Default)]
pub(super) struct Queues {
    /// The latest is taken first, so a program with one thread stays on the default queue.
    idle_lanes: Vec<Lane>,
    has_lanes: bool,
    numbered: BTreeMap<i32, Arc<AsyncQueue>>,
    /// The numbered queues whose work has not all been waited for.
    busy: BTreeMap<i32, Arc<AsyncQueue>>,
    /// Garbage of finished work, held until no async work is left that might use it by mistake.
    postponed: Garbage,
    /// The cost of all garbage that waits.
    held: u64,
}

impl Accelerator {
    /// Runs one directive of this `kind`. Its work is done on return if `when` is [`When::Now`].
    pub fn session<R>(
        &self,
        kind: &str,
        when: When,
        body: impl FnOnce(&mut Session) -> Result<R>,
    ) -> Result<R> {
        span(
            Event::Offload {
                kind,
                device: self.number,
                queue: when.value(),
                when,
            },
            || {
                let venue = match when {
                    When::Now => Venue::Lane(self.lane()?),
                    When::Queued(number) => Venue::Async(self.async_queue(number)?),
                };
                let mut session = Session::new(self, venue);
                let result = body(&mut session);
                let waited = session.wait();
                let tidied = match session.venue {
                    Venue::Async(queue) => self.submitted(queue, session.garbage),
                    Venue::Lane(lane) => {
                        locked(&self.queues).idle_lanes.push(lane);
                        waited.and_then(|()| self.collect(session.garbage))
                    }
                };
                result.and_then(|value| tidied.map(|()| value))
            },
        )
    }

    /// Runs an OpenACC compute construct.
    ///
    /// An async one takes and drops its references long before its work is done. So it must share
    /// no mapping with another thread's construct, which would read it unfilled or free it in use.
    pub fn compute(&self, when: When, body: impl FnOnce(&mut Session) -> Result<()>) -> Result<()> {
        let _shared = (when == When::Now).then(|| self.computing.read());
        let _alone = (when != When::Now).then(|| self.computing.write());
        self.session("compute", when, body)
    }

    fn lane(&self) -> Result<Lane> {
        let mut queues = locked(&self.queues);
        if !queues.busy.is_empty() {
            drop(queues);
            self.catch_up()?;
            queues = locked(&self.queues);
        }
        if let Some(lane) = queues.idle_lanes.pop() {
            return Ok(lane);
        }
        let is_first = !mem::replace(&mut queues.has_lanes, true);
        drop(queues);
        let queue = if is_first {
            Queue::DEFAULT
        } else {
            self.device.create_queue()?
        };
        Ok(Lane {
            queue,
            scratch: None,
            arguments: None,
            words: vec![],
        })
    }

    /// Makes the optional wait for async work.
    pub(super) fn catch_up(&self) -> Result<()> {
        let busy = !locked(&self.queues).busy.is_empty();
        if busy && host().choose(OVERTAKE, 2) == 0 {
            self.drain()?;
        }
        Ok(())
    }

    /// Waits for the runtime's own async work, and frees what was held for it.
    pub(super) fn drain(&self) -> Result<()> {
        let busy = locked(&self.queues).busy.clone();
        busy.values()
            .try_for_each(|queue| self.await_queue(queue, true))
    }

    fn await_queue(&self, queue: &AsyncQueue, implicit: bool) -> Result<()> {
        let event = Event::Synchronise {
            device: self.number,
            queue: When::Queued(queue.number),
            implicit,
        };
        span(event, || self.settle(queue, true)).map(drop)
    }

    /// Has another thread run `callback` after the work now in an async queue, and before later work.
    pub fn call_in_order(&self, number: i32, callback: Callback) -> Result<()> {
        let queue = self.async_queue(number)?;
        self.device.call(queue.queue, callback)?;
        self.submitted(queue, Garbage::default())
    }

    fn async_queue(&self, number: i32) -> Result<Arc<AsyncQueue>> {
        let mut queues = locked(&self.queues);
        if let Some(queue) = queues.numbered.get(&number) {
            return Ok(queue.clone());
        }
        let queue = AsyncQueue::new(number, self.device.create_queue()?, true);
        queues.numbered.insert(number, queue.clone());
        Ok(queue)
    }

    fn submitted(&self, queue: Arc<AsyncQueue>, garbage: Garbage) -> Result<()> {
        let mut queues = locked(&self.queues);
        queues.held += garbage.cost;
        let mut backlog = locked(&queue.backlog);
        backlog.submitted += 1;
        backlog.garbage.absorb(garbage);
        drop(backlog);
        queues.busy.insert(queue.number, queue);
        let overflowing = queues.held > MOST_GARBAGE;
        drop(queues);
        if overflowing { self.drain() } else { Ok(()) }
    }

    /// Waits for a queue, or just asks. Returns whether it was idle.
    fn settle(&self, queue: &AsyncQueue, blocking: bool) -> Result<bool> {
        let mut backlog = locked(&queue.backlog);
        let (submitted, garbage) = (backlog.submitted, mem::take(&mut backlog.garbage));
        drop(backlog);
        let idle = match blocking {
            true => self.device.synchronise(queue.queue).map(|()| true),
            false => self.device.is_idle(queue.queue),
        };
        let mut queues = locked(&self.queues);
        let mut backlog = locked(&queue.backlog);
        if idle != Ok(true) {
            backlog.garbage.absorb(garbage);
            return idle.map_err(Error::Work);
        }
        backlog.settled = backlog.settled.max(submitted);
        if backlog.settled == backlog.submitted {
            queues.busy.remove(&queue.number);
        }
        drop(backlog);
        queues.postponed.absorb(garbage);
        let due = queues.busy.is_empty() || queues.held > MOST_GARBAGE;
        if due || (!queues.postponed.blocks.is_empty() && host().choose(PROMPT_FREE, 2) == 1) {
            let garbage = mem::take(&mut queues.postponed);
            queues.held -= garbage.cost;
            drop(queues);
            self.collect(garbage)?;
        }
        Ok(true)
    }

    fn collect(&self, garbage: Garbage) -> Result<()> {
        let mut blocks = garbage.blocks.into_iter();
        blocks.try_for_each(|(block, implicit)| self.release(block, implicit))
    }

    /// Allocates device memory, first reclaiming what async work holds if there is no other room.
    pub(super) fn allocate(&self, len: u64, implicit: bool) -> Result<u64> {
        let start = match self.device.allocate(len) {
            Err(DeviceError::OutOfMemory) => {
                self.drain().and_then(|()| Ok(self.device.allocate(len)?))
            }
            result => Ok(result?),
        }?;
        instant(Event::Allocate {
            device: self.number,
            block: Extent::new(start, len),
            implicit,
        });
        Ok(start)
    }

    /// One async queue, or all of them. One that has never been used is left out.
    fn selected(&self, number: Option<i32>) -> Vec<Arc<AsyncQueue>> {
        let queues = locked(&self.queues);
        let range = queues
            .numbered
            .range(number.unwrap_or(i32::MIN)..=number.unwrap_or(i32::MAX));
        range.map(|(_, queue)| queue.clone()).collect()
    }

    /// Makes the host or a queue wait for the work now in one async queue, or in all.
    pub fn wait(&self, waiter: When, awaited: Option<i32>) -> Result<()> {
        self.selected(awaited).into_iter().try_for_each(|queue| {
            span(
                Event::QueueWait {
                    device: self.number,
                    queue: waiter.value(),
                    awaited: queue.number,
                },
                || match waiter {
                    When::Now => self.await_queue(&queue, false),
                    When::Queued(own) if own == queue.number => Ok(()),
                    When::Queued(own) => {
                        let waiting = self.async_queue(own)?;
                        self.device.order(waiting.queue, queue.queue)?;
                        self.submitted(waiting, Garbage::default())
                    }
                },
            )
        })
    }

    /// Whether one async queue, or all, has finished its work.
    pub fn test(&self, awaited: Option<i32>) -> Result<bool> {
        for queue in self.selected(awaited) {
            if !self.settle(&queue, false)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The device's own name for an async queue that has been used.
    pub fn native_queue(&self, number: i32) -> Option<Queue> {
        locked(&self.queues)
            .numbered
            .get(&number)
            .map(|queue| queue.queue)
    }

    /// Puts a queue of the program's in the place of an async queue, once that is idle.
    pub fn adopt_queue(&self, number: i32, queue: Queue) -> Result<()> {
        if self.native_queue(number) == Some(queue) {
            return Ok(());
        }
        self.wait(When::Now, Some(number))?;
        let old = locked(&self.queues)
            .numbered
            .insert(number, AsyncQueue::new(number, queue, false));
        Ok(old
            .filter(|old| old.owned)
            .map_or(Ok(()), |old| self.device.destroy_queue(old.queue))?)
    }

    /// Waits for all work, and gives up every queue.
    pub(super) fn close_queues(&self) -> Result<()> {
        self.drain()?;
        let Queues {
            idle_lanes,
            numbered,
            ..
        } = mem::take(&mut *locked(&self.queues));
        for block in idle_lanes
            .iter()
            .flat_map(|lane| [lane.scratch, lane.arguments])
            .flatten()
        {
            self.release(block, true)?;
        }
        let lanes = idle_lanes
            .iter()
            .map(|lane| lane.queue)
            .filter(|&queue| queue != Queue::DEFAULT);
        let mut ours = lanes.chain(numbered.values().filter(|q| q.owned).map(|q| q.queue));
        Ok(ours.try_for_each(|queue| self.device.destroy_queue(queue))?)
    }
}

impl AsyncQueue {
    fn new(number: i32, queue: Queue, owned: bool) -> Arc<Self> {
        let backlog = Mutex::default();
        Arc::new(Self {
            number,
            queue,
            owned,
            backlog,
        })
    }
}

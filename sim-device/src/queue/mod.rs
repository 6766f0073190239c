//! Queues of work, and the order among them. What the work does is in `execute`.

mod callback;
mod work;

use std::collections::VecDeque;

pub use callback::Callback;
pub(crate) use callback::{Due, LaneId, Lanes};
pub(crate) use work::{Source, Transfer, Work};

use crate::{
    Actor, ContextId, Pause, QueueId, ThreadId,
    run::Run,
    trace::{Edge, EventId, Operation, Ticket, What},
};

pub(crate) struct Item {
    pub work: Work,
    /// Work in other queues that must finish first.
    after: Vec<Ticket>,
    /// The event that queued it, until it starts.
    queued: Option<EventId>,
}

pub(crate) struct Queue {
    pub context: ContextId,
    pub items: VecDeque<Item>,
    done: u64,
    /// The event that finished each item, if the run keeps its events.
    finishes: Vec<EventId>,
    /// Who waits for which item.
    waiters: Vec<(u64, Actor)>,
}

#[derive(Default)]
pub(crate) struct Queues(Vec<Queue>);

impl std::ops::Index<QueueId> for Queues {
    type Output = Queue;

    fn index(&self, id: QueueId) -> &Queue {
        &self.0[id.0 as usize]
    }
}

impl std::ops::IndexMut<QueueId> for Queues {
    fn index_mut(&mut self, id: QueueId) -> &mut Queue {
        &mut self.0[id.0 as usize]
    }
}

impl Queues {
    pub fn create(&mut self, context: ContextId) -> QueueId {
        self.0.push(Queue {
            context,
            items: VecDeque::new(),
            done: 0,
            finishes: vec![],
            waiters: vec![],
        });
        QueueId(self.0.len() as u32 - 1)
    }

    pub fn get(&self, id: QueueId) -> Option<&Queue> {
        self.0.get(id.0 as usize)
    }

    /// The queues that have work.
    pub fn busy(&self) -> impl Iterator<Item = QueueId> {
        let all = (0..self.0.len() as u32).map(QueueId);
        all.filter(|&id| !self[id].items.is_empty())
    }

    /// The item that a queue is at.
    pub fn head(&self, queue: QueueId) -> Ticket {
        let number = self[queue].done + 1;
        Ticket { queue, number }
    }

    /// The last item put in a queue.
    pub fn tail(&self, queue: QueueId) -> Ticket {
        let number = self[queue].done + self[queue].items.len() as u64;
        Ticket { queue, number }
    }

    pub fn is_done(&self, ticket: Ticket) -> bool {
        ticket.number <= self[ticket.queue].done
    }

    /// The event that finished `ticket`, if the run keeps its events.
    pub fn finish_of(&self, ticket: Ticket) -> Option<EventId> {
        let index = ticket.number.checked_sub(1)?;
        self[ticket.queue].finishes.get(index as usize).copied()
    }

    /// The work in another queue that holds this one up.
    pub fn obstacle(&self, queue: QueueId) -> Option<Ticket> {
        let after = &self[queue].items.front()?.after;
        after.iter().copied().find(|&ticket| !self.is_done(ticket))
    }

    /// Has `actor` made runnable when `ticket`, which is not done yet, finishes.
    pub fn notify(&mut self, ticket: Ticket, actor: Actor) {
        self[ticket.queue].waiters.push((ticket.number, actor));
    }

    pub fn submit(
        &mut self,
        run: &mut Run,
        thread: ThreadId,
        queue: QueueId,
        (operation, work): (Operation, Work),
        after: Vec<Ticket>,
    ) -> Ticket {
        let number = self.tail(queue).number + 1;
        let ticket = Ticket { queue, number };
        let queued = Some(run.emit(thread, What::Queues(ticket, operation), &[]));
        self[queue].items.push_back(Item {
            work,
            after,
            queued,
        });
        if self[queue].items.len() == 1 {
            self.advance(run, queue);
        }
        ticket
    }

    /// Makes a queue runnable, if it has work and nothing holds that up.
    fn advance(&mut self, run: &mut Run, queue: QueueId) {
        if let Some(ticket) = self.obstacle(queue) {
            self.notify(ticket, queue.into());
        } else if let Some(item) = self[queue].items.front() {
            run.scheduler
                .ready(queue.into(), run.now() + item.work.latency());
        }
    }

    /// Publishes the start of the head item, unless it has started.
    pub fn start(&mut self, run: &mut Run, queue: QueueId) {
        let Some(queued) = self[queue].items[0].queued.take() else {
            return;
        };
        let after = self[queue].items[0].after.iter();
        let causes = after.filter_map(|&ticket| self.finish_of(ticket));
        let edges: Vec<_> = causes.chain([queued]).map(Edge::Guaranteed).collect();
        run.emit(queue, What::Starts(self.head(queue)), &edges);
    }

    /// Finishes the head item and releases whoever waits for it.
    pub fn finish(&mut self, run: &mut Run, id: QueueId, after: &[Edge]) {
        let finish = run.emit(id, What::Finishes(self.head(id)), after);
        let queue = &mut self[id];
        queue.items.pop_front();
        queue.done += 1;
        queue.finishes.extend(run.keeps_events().then_some(finish));
        let done = queue.done;
        let released: Vec<_> = queue.waiters.extract_if(.., |w| w.0 <= done).collect();
        run.scheduler
            .end_step(id.into(), Pause::Block(None), Default::default());
        self.advance(run, id);
        for (_, waiter) in released {
            match waiter {
                Actor::Queue(other) => self.advance(run, other),
                Actor::Thread(_) => run.scheduler.ready(waiter, run.now()),
            }
        }
    }
}

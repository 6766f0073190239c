//! A context, and the implicit order between its legacy default queue and its other queues.

use std::collections::BTreeMap;

use crate::{GpuError, Owner, QueueId, trace::Ticket};

/// One of a context's queues.
#[derive(Debug, Default)]
pub(crate) struct Member {
    /// Whether it is exempt from the order with the legacy queue.
    pub non_blocking: bool,
    pub priority: i32,
    /// The number of its latest submission among all the context's.
    latest: Option<u64>,
}

/// What a program can set for a context.
#[derive(Clone, Debug)]
pub struct Settings {
    /// CUDA's scheduling flags, which are hints.
    pub flags: u32,
    /// The bytes that its kernels may take with `malloc`.
    pub heap: u64,
    /// The bytes of stack that each thread is promised. The interpreter allows more.
    pub stack: u64,
    /// The bytes of `printf` output that are promised to survive. None are ever dropped.
    pub output: u64,
}

pub(crate) struct Context {
    pub owner: Owner,
    /// False once it is destroyed, and for a primary context that is not retained.
    pub active: bool,
    pub settings: Settings,
    /// Whether it has loaded PTX from GCC.
    pub runs_gcc_code: bool,
    pub legacy: QueueId,
    /// The queues that have not been destroyed.
    members: BTreeMap<QueueId, Member>,
    /// Each queue's last item, and whether that queue is non-blocking, by submission number.
    tails: BTreeMap<u64, (Ticket, bool)>,
    submissions: u64,
    /// The first fault of one of its kernels. No work but callbacks runs after it.
    pub fault: Option<GpuError>,
    /// The bytes that its kernels have taken with `malloc`.
    pub heap_used: u64,
}

impl Context {
    pub fn new(owner: Owner, legacy: QueueId) -> Self {
        Self {
            owner,
            legacy,
            members: BTreeMap::from([(legacy, Member::default())]),
            tails: BTreeMap::new(),
            submissions: 0,
            fault: None,
            heap_used: 0,
            active: true,
            runs_gcc_code: false,
            settings: Settings {
                flags: 0,
                heap: 8 << 20,
                stack: 1 << 10,
                output: 1 << 20,
            },
        }
    }

    pub fn add_queue(&mut self, queue: QueueId, non_blocking: bool, priority: i32) {
        let member = Member {
            non_blocking,
            priority,
            latest: None,
        };
        self.members.insert(queue, member);
    }

    /// Work that is already in the queue still runs, and is still waited for.
    pub fn remove_queue(&mut self, queue: QueueId) {
        self.members.remove(&queue);
    }

    pub fn member(&self, queue: QueueId) -> Option<&Member> {
        self.members.get(&queue)
    }

    /// The work in other queues that the next item of `queue` must follow, leaving out what its
    /// earlier items already do.
    pub fn implicit_waits(&self, queue: QueueId) -> Vec<Ticket> {
        let own = &self.members[&queue];
        let legacy = self.members[&self.legacy].latest;
        if queue == self.legacy {
            let newer = self.tails.range(legacy.map_or(0, |n| n + 1)..);
            let blocking = newer.filter(|(_, (_, non_blocking))| !non_blocking);
            blocking.map(|(_, &(ticket, _))| ticket).collect()
        } else {
            let newer = legacy.filter(|_| !own.non_blocking && legacy > own.latest);
            newer.map(|n| self.tails[&n].0).into_iter().collect()
        }
    }

    pub fn submitted(&mut self, ticket: Ticket) {
        if let Some(member) = self.members.get_mut(&ticket.queue) {
            if let Some(older) = member.latest.replace(self.submissions) {
                self.tails.remove(&older);
            }
            self.tails
                .insert(self.submissions, (ticket, member.non_blocking));
            self.submissions += 1;
        }
    }

    /// The last item of each queue that has had work since `since` submissions, and the count now.
    pub fn tails_since(&self, since: u64) -> (Vec<Ticket>, u64) {
        let tails = self.tails.range(since..).map(|(_, &(ticket, _))| ticket);
        (tails.collect(), self.submissions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ContextId;

    #[test]
    fn the_legacy_queue_and_blocking_queues_wait_for_each_other() {
        let [legacy, blocking, free] = [0, 1, 2].map(QueueId);
        let owner = Owner {
            context: ContextId(0),
            gpu: 0,
        };
        let mut context = Context::new(owner, legacy);
        context.add_queue(blocking, false, 0);
        context.add_queue(free, true, 0);
        let first = |queue| Ticket { queue, number: 1 };

        context.submitted(first(blocking));
        context.submitted(first(free));
        assert_eq!(context.implicit_waits(legacy), [first(blocking)]);
        context.submitted(first(legacy));
        assert_eq!(context.implicit_waits(legacy), []);
        assert_eq!(context.implicit_waits(blocking), [first(legacy)]);
        assert_eq!(context.implicit_waits(free), []);
        assert_eq!(
            context.tails_since(1),
            (vec![first(free), first(legacy)], 3)
        );
    }
}

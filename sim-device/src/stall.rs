//! Describes a run that cannot end: who waits for whom.

use std::collections::BTreeMap;

use crate::{
    Actor, Finding, FindingKind, Frame, Location, QueueId, ThreadId, gpu::Gpu, queue::Work,
};

/// The most actors that a finding lists beyond those in its chain of waits.
const BYSTANDERS: usize = 16;

/// Why no thread can be resumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    /// Every actor is blocked or spinning. Only something outside the model could help.
    Stuck,
    /// The run has reached its step limit.
    OutOfSteps,
}

/// What a live host thread is doing when a run stalls.
#[derive(Clone, Debug, Default)]
pub struct Wait {
    /// The whole sentence, such as `thread 1 waits for a mutex that main thread holds`.
    pub label: String,
    /// Whom it waits for, where that is known.
    pub on: Option<Actor>,
    /// Its stack.
    pub frames: Vec<Frame>,
    /// Whether it only waits for work, in a runtime's pool.
    pub is_idle: bool,
}

struct Node {
    on: Option<Actor>,
    /// Never empty. The first label says what the actor is doing.
    locations: Vec<Location>,
}

/// Every actor that has something left to do, and whom it waits for.
pub(crate) struct Waits(BTreeMap<Actor, Node>);

impl Waits {
    pub fn gather(gpu: &Gpu, threads: impl Iterator<Item = (ThreadId, Wait)>) -> Self {
        let threads = threads.filter(|&(thread, _)| gpu.lanes.parked(thread) != Some(true));
        let threads = threads.filter(|(_, wait)| !wait.is_idle);
        let threads = threads.map(|(thread, mut wait)| {
            if let Some(ticket) = gpu.clients.get(&thread).and_then(|client| client.awaits) {
                wait.label = format!("{thread} waits for {}", ticket.queue);
                wait.on = Some(ticket.queue.into());
            }
            let place = Location {
                label: wait.label,
                frames: wait.frames,
                ..Location::default()
            };
            let (on, locations) = (wait.on, vec![place]);
            (thread.into(), Node { on, locations })
        });
        let queues = gpu
            .queues
            .busy()
            .map(|queue| (queue.into(), queue_node(gpu, queue)));
        Self(threads.chain(queues).collect())
    }

    /// The waits from `actor` on, and whether they come back to one of their own.
    fn chain(&self, mut actor: Actor) -> (Vec<Actor>, bool) {
        let mut chain = vec![];
        while let Some(node) = self.0.get(&actor) {
            if let Some(start) = chain.iter().position(|&seen| seen == actor) {
                return (chain.split_off(start), true);
            }
            chain.push(actor);
            let Some(next) = node.on else { break };
            actor = next;
        }
        (chain, false)
    }

    /// `limit` is the step limit, if that is what stopped the run.
    pub fn finding(mut self, limit: Option<u64>, spinning: bool) -> Finding {
        let mut actors: Vec<_> = self.0.keys().copied().collect();
        actors.sort_by_key(|actor| matches!(actor, Actor::Queue(_)));
        let chains = || actors.iter().map(|&actor| self.chain(actor));
        let (chain, cycle) = chains()
            .find(|(_, cycle)| *cycle)
            .or(chains().next())
            .unwrap_or_default();
        let story: Vec<_> = chain
            .iter()
            .map(|a| &*self.0[a].locations[0].label)
            .collect();
        let (kind, opening) = match limit {
            _ if cycle => (FindingKind::Deadlock, "these wait for each other".into()),
            Some(limit) => (
                FindingKind::Hang,
                format!("the run has not ended after {limit} steps"),
            ),
            None if spinning => (FindingKind::Hang, "the run can never end".into()),
            None => (FindingKind::Deadlock, "nothing can run".into()),
        };
        let message = format!("{opening}: {}", story.join("; "));
        // A chain that is no cycle ends at the actor that holds everyone up.
        let mut order = chain.clone();
        order.rotate_right(usize::from(!cycle).min(chain.len()));
        order.extend(
            actors
                .iter()
                .filter(|a| !chain.contains(a))
                .take(BYSTANDERS),
        );
        let nodes = order.iter().filter_map(|actor| self.0.remove(actor));
        Finding {
            kind,
            message,
            locations: nodes.flat_map(|node| node.locations).collect(),
        }
    }
}

fn queue_node(gpu: &Gpu, queue: QueueId) -> Node {
    let mut locations = vec![];
    let (label, on) = match (gpu.queues.obstacle(queue), &gpu.queues[queue].items[0].work) {
        (Some(ticket), _) => (
            format!("{queue} waits for {}", ticket.queue),
            Some(ticket.queue.into()),
        ),
        (None, Work::Handed(lane)) => match gpu.lanes.thread(*lane) {
            Some(thread) => (
                format!("{queue} waits for a callback on {thread}"),
                Some(thread.into()),
            ),
            None => (format!("{queue} waits for a callback"), None),
        },
        (None, Work::Kernel(grid)) => {
            let mut label = format!("{queue} loops in kernel `{}`", grid.name());
            if let blocks @ 1.. = grid.crowded_out() {
                label += &format!(", and {blocks} of its blocks have no room to start");
            }
            locations = grid.whereabouts(&label);
            (label, None)
        }
        (None, _) => (format!("{queue} has work to do"), None),
    };
    if locations.is_empty() {
        locations.push(Location {
            label,
            ..Location::default()
        });
    }
    Node { on, locations }
}

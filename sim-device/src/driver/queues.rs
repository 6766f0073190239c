//! Queues as the host sees them: putting work in, waiting for it, and callbacks.

use super::{Driver, call, enter, refuse};
use crate::{
    Callback, ContextId, GpuError, Opaque, Pause, QueueId, host,
    queue::{Due, LaneId, Work},
    trace::{Edge, Operation, Ticket, What},
};

/// A queue as a program names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// The current context's legacy default queue.
    Legacy,
    /// The calling thread's own default queue in the current context.
    PerThread,
    /// One from [`Driver::create_queue`].
    Created(QueueId),
}

impl Stream {
    /// The stream that a program means by a `CUstream`.
    pub fn from_word(word: u64) -> Result<Self, GpuError> {
        match word {
            0 | 1 => Ok(Self::Legacy),
            2 => Ok(Self::PerThread),
            _ => QueueId::from_word(word).map(Self::Created),
        }
    }
}

impl Driver<'_> {
    /// Makes a queue. One that is `non_blocking` has no order with the legacy default queue.
    pub fn create_queue(
        &mut self,
        context: ContextId,
        non_blocking: bool,
        priority: i32,
    ) -> Result<QueueId, GpuError> {
        self.context(context)?;
        let queue = self.gpu().queues.create(context);
        self.context(context)?
            .add_queue(queue, non_blocking, priority);
        Ok(queue)
    }

    /// Retires a queue's name. Its work goes on.
    pub fn destroy_queue(&mut self, queue: QueueId) -> Result<(), GpuError> {
        let context = self.context_of(queue)?;
        match self.context(context)? {
            context if context.legacy == queue => return Err(GpuError::InvalidHandle),
            context => context.remove_queue(queue),
        }
        Ok(())
    }

    /// The live queue that `stream` names.
    pub fn queue(&mut self, stream: Stream) -> Result<QueueId, GpuError> {
        if let Stream::Created(queue) = stream {
            return self.context_of(queue).map(|_| queue);
        }
        let context = self.current()?;
        if stream == Stream::Legacy {
            return self.legacy_queue(context);
        }
        if let Some(&queue) = self.client().queues.get(&context) {
            return Ok(queue);
        }
        let queue = self.create_queue(context, false, 0)?;
        self.client().queues.insert(context, queue);
        Ok(queue)
    }

    /// The context of a live queue, if it is active and has reported no fault.
    pub fn context_of(&mut self, queue: QueueId) -> Result<ContextId, GpuError> {
        let id = self
            .gpu()
            .queues
            .get(queue)
            .ok_or(GpuError::InvalidHandle)?
            .context;
        self.context(id)?
            .member(queue)
            .map(|_| id)
            .ok_or(GpuError::InvalidHandle)
    }

    /// Whether a queue is non-blocking, and its priority. A priority is a hint, and orders nothing.
    pub fn queue_options(&mut self, queue: QueueId) -> Result<(bool, i32), GpuError> {
        let context = self.context_of(queue)?;
        let member = self
            .context(context)?
            .member(queue)
            .ok_or(GpuError::InvalidHandle)?;
        Ok((member.non_blocking, member.priority))
    }

    pub(super) fn submit(
        &mut self,
        queue: QueueId,
        operation: Operation,
        work: Work,
    ) -> Result<Ticket, GpuError> {
        let (thread, context) = (self.thread(), self.context_of(queue)?);
        let mut after = self.context(context)?.implicit_waits(queue);
        if let Operation::Wait(ticket) = operation {
            after.push(ticket);
        }
        let (gpu, run) = self.parts();
        let ticket = gpu
            .queues
            .submit(run, thread, queue, (operation, work), after);
        self.context(context)?.submitted(ticket);
        Ok(ticket)
    }

    /// All that must finish before a queue is idle. The legacy queue stands for the blocking ones.
    fn frontier(&mut self, queue: QueueId) -> Result<(ContextId, Vec<Ticket>), GpuError> {
        let id = self.context_of(queue)?;
        let context = self.context(id)?;
        let mut tickets = match context.legacy == queue {
            true => context.implicit_waits(queue),
            false => vec![],
        };
        tickets.push(self.gpu().queues.tail(queue));
        Ok((id, tickets))
    }

    /// Waits until a queue is idle.
    pub fn synchronise(&mut self, queue: QueueId) -> Result<(), GpuError> {
        let (context, tickets) = self.frontier(queue)?;
        self.wait(context, &tickets)
    }

    /// Succeeds if a queue is idle, and gives [`GpuError::NotReady`] if it is not.
    pub fn query(&mut self, queue: QueueId) -> Result<(), GpuError> {
        let (context, tickets) = self.frontier(queue)?;
        self.poll(context, &tickets)
    }

    /// Waits for all the work that a context has been given.
    pub fn synchronise_context(&mut self, id: ContextId) -> Result<(), GpuError> {
        let since = self.client().synchronised.get(&id).copied().unwrap_or(0);
        let (tickets, submissions) = self.any_context(id)?.tails_since(since);
        self.client().synchronised.insert(id, submissions);
        self.wait(id, &tickets)
    }

    pub(super) fn wait(&mut self, context: ContextId, tickets: &[Ticket]) -> Result<(), GpuError> {
        let thread = self.thread();
        for &ticket in tickets.iter().filter(|ticket| ticket.number > 0) {
            if !self.gpu().queues.is_done(ticket) {
                self.gpu().queues.notify(ticket, thread.into());
                self.client().awaits = Some(ticket);
                while !self.gpu().queues.is_done(ticket) {
                    self.caller.pause(Pause::Block(None));
                }
                self.client().awaits = None;
            }
            let (gpu, run) = self.parts();
            let edge = gpu.queues.finish_of(ticket).map(Edge::Guaranteed);
            run.emit(thread, What::Waited(ticket), edge.as_slice());
        }
        self.flushes = true;
        self.meet_fault(context)
    }

    pub(super) fn poll(&mut self, context: ContextId, tickets: &[Ticket]) -> Result<(), GpuError> {
        self.meet_fault(context)?;
        let thread = self.thread();
        let (gpu, run) = self.parts();
        if !tickets.iter().all(|&ticket| gpu.queues.is_done(ticket)) {
            return Err(GpuError::NotReady);
        }
        for &ticket in tickets.iter().filter(|ticket| ticket.number > 0) {
            let edge = gpu.queues.finish_of(ticket).map(Edge::Incidental);
            run.emit(thread, What::Sees(ticket), edge.as_slice());
        }
        Ok(())
    }

    fn meet_fault(&mut self, id: ContextId) -> Result<(), GpuError> {
        let context = self.context(id)?;
        let (gpu, fault) = (context.owner.gpu, context.fault);
        self.gpu().faults.extend(fault.map(|fault| (gpu, fault)));
        fault.map_or(Ok(()), Err)
    }

    /// Blocks until a callback of `lane` is due.
    fn next_callback(&mut self, lane: LaneId) -> (Due, Result<(), GpuError>) {
        let thread = self.thread();
        let due = loop {
            match self.gpu().lanes.take(lane, thread) {
                Some(due) => break due,
                None => _ = self.caller.pause(Pause::Block(None)),
            }
        };
        self.flushes = true;
        let (gpu, run) = self.parts();
        let ticket = gpu.queues.head(due.queue);
        run.emit(thread, What::Calls(ticket), &[Edge::Guaranteed(due.after)]);
        let context = gpu.contexts.get(gpu.queues[due.queue].context);
        (
            due,
            context
                .and_then(|context| context.fault)
                .map_or(Ok(()), Err),
        )
    }

    fn finish_callback(&mut self, queue: QueueId) {
        let thread = self.thread();
        let (gpu, run) = self.parts();
        let returned = run.emit(thread, What::Returns(gpu.queues.head(queue)), &[]);
        gpu.queues.finish(run, queue, &[Edge::Guaranteed(returned)]);
        self.caller.pause(Pause::Point);
    }
}

/// Queues a host function. This is a whole call, like [`call`], because it may start a thread.
pub fn add_callback(stream: Stream, callback: Callback) -> Result<(), GpuError> {
    let (lane, is_new) = call(|driver| {
        let (thread, queue) = (driver.thread(), driver.queue(stream)?);
        let (gpu, run) = driver.parts();
        let (lane, is_new) = gpu.lanes.assign(run, thread, queue);
        driver.submit(queue, Operation::Callback, Work::Callback(lane, callback))?;
        Ok((lane, is_new))
    })?;
    if is_new && let Err(error) = host::spawn("callback thread".into(), move || serve(lane)) {
        refuse(format!(
            "cannot start a thread for stream callbacks: {error}"
        ));
    }
    Ok(())
}

fn serve(lane: LaneId) {
    loop {
        let (due, status) = enter(|driver| driver.next_callback(lane));
        (due.callback)(status);
        enter(|driver| driver.finish_callback(due.queue));
    }
}

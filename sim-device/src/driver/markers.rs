//! Markers, which CUDA calls events.

use super::Driver;
use crate::{
    ContextId, GpuError, MarkerId, QueueId,
    gpu::Marker,
    queue::Work,
    trace::{Operation, Ticket},
};

impl Driver<'_> {
    /// Makes a marker. Only a `timed` one can measure time.
    pub fn create_marker(&mut self, context: ContextId, timed: bool) -> Result<MarkerId, GpuError> {
        self.context(context)?;
        Ok(self.gpu().markers.insert(Marker {
            context,
            timed,
            recorded: None,
            reached: None,
        }))
    }

    /// Retires a marker's name. Waits that are already queued still hold.
    pub fn destroy_marker(&mut self, marker: MarkerId) -> Result<(), GpuError> {
        self.recording(marker)?;
        self.gpu().markers.remove(marker);
        Ok(())
    }

    fn marker(&mut self, marker: MarkerId) -> Result<&mut Marker, GpuError> {
        self.gpu()
            .markers
            .get(marker)
            .ok_or(GpuError::InvalidHandle)
    }

    /// A marker's context and latest recording. One never recorded stands for no work.
    fn recording(&mut self, marker: MarkerId) -> Result<(ContextId, Option<Ticket>), GpuError> {
        let &mut Marker {
            context, recorded, ..
        } = self.marker(marker)?;
        self.context(context)?;
        Ok((context, recorded))
    }

    /// Makes a marker stand for all the work now in a queue of its context.
    pub fn record(&mut self, marker: MarkerId, queue: QueueId) -> Result<(), GpuError> {
        if self.recording(marker)?.0 != self.context_of(queue)? {
            return Err(GpuError::InvalidHandle);
        }
        let ticket = self.submit(queue, Operation::Record, Work::Record(marker))?;
        let marker = self.marker(marker)?;
        (marker.recorded, marker.reached) = (Some(ticket), None);
        Ok(())
    }

    /// Makes a queue's later work wait for what a marker now stands for.
    pub fn queue_wait(&mut self, queue: QueueId, marker: MarkerId) -> Result<(), GpuError> {
        if let (_, Some(ticket)) = self.recording(marker)? {
            self.submit(queue, Operation::Wait(ticket), Work::Nothing)?;
        }
        Ok(())
    }

    /// Waits for what a marker stands for.
    pub fn synchronise_marker(&mut self, marker: MarkerId) -> Result<(), GpuError> {
        let (context, ticket) = self.recording(marker)?;
        self.wait(context, ticket.as_slice())
    }

    /// Succeeds if a marker's work is done, and gives [`GpuError::NotReady`] if it is not.
    pub fn query_marker(&mut self, marker: MarkerId) -> Result<(), GpuError> {
        let (context, ticket) = self.recording(marker)?;
        self.poll(context, ticket.as_slice())
    }

    /// The nanoseconds of virtual time from one timed marker to another.
    pub fn elapsed(&mut self, start: MarkerId, end: MarkerId) -> Result<i64, GpuError> {
        let mut reached = |id| match self.marker(id)? {
            marker if marker.timed && marker.recorded.is_some() => Ok(marker.reached),
            _ => Err(GpuError::InvalidHandle),
        };
        let times = reached(start)?.zip(reached(end)?);
        self.query_marker(start)?;
        self.query_marker(end)?;
        let (start, end) = times.ok_or(GpuError::NotReady)?;
        Ok(end.0.wrapping_sub(start.0) as i64)
    }
}

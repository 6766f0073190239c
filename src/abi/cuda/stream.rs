//! Streams, their callbacks, and events.

use std::{
    ffi::{c_int, c_uint},
    ops::RangeInclusive,
};

use sim_device::{
    ContextId, GpuError, MarkerId, QueueId,
    driver::{Driver, add_callback, call},
};

use super::{
    status::{self, Status},
    types::{Handle, Out, check_flags},
};

type Stream = Handle<QueueId>;
type Event = Handle<MarkerId>;

/// From the greatest priority to the least.
pub const PRIORITIES: RangeInclusive<c_int> = -5..=0;
const NON_BLOCKING: u32 = 1;
const BLOCKING_SYNC: u32 = 1;
const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

/// Makes a call on the queue that `stream` names.
pub fn on_queue<R>(
    stream: Stream,
    body: impl FnOnce(&mut Driver, QueueId) -> Result<R, GpuError>,
) -> Result<R, GpuError> {
    call(|d| d.queue(stream.stream()?).and_then(|queue| body(d, queue)))
}

fn create(stream: Out<Stream>, flags: c_uint, priority: c_int) -> Result<(), GpuError> {
    call(|d| {
        let context = d.current()?;
        check_flags(flags, NON_BLOCKING)?;
        let priority = priority.clamp(*PRIORITIES.start(), *PRIORITIES.end());
        stream.fill(|| {
            Ok(d.create_queue(context, flags == NON_BLOCKING, priority)?
                .into())
        })
    })
}

entry_points! {
    fn cuStreamCreate(stream: Out<Stream>, flags: c_uint) {
        create(stream, flags, 0)
    }

    fn cuStreamCreateWithPriority(stream: Out<Stream>, flags: c_uint, priority: c_int) {
        create(stream, flags, priority)
    }

    fn cuStreamDestroy_v2(stream: Stream) {
        call(|d| d.destroy_queue(stream.id()?))
    }

    fn cuStreamGetFlags(stream: Stream, flags: Out<c_uint>) {
        on_queue(stream, |d, queue| flags.fill(|| Ok(d.queue_options(queue)?.0.into())))
    }

    fn cuStreamGetPriority(stream: Stream, priority: Out<c_int>) {
        on_queue(stream, |d, queue| priority.fill(|| Ok(d.queue_options(queue)?.1)))
    }

    fn cuStreamGetCtx(stream: Stream, context: Out<Handle<ContextId>>) {
        on_queue(stream, |d, queue| context.fill(|| d.context_of(queue).map(Handle::from)))
    }

    fn cuStreamQuery(stream: Stream) {
        on_queue(stream, |d, queue| d.query(queue))
    }

    fn cuStreamSynchronize(stream: Stream) {
        on_queue(stream, |d, queue| d.synchronise(queue))
    }

    fn cuStreamWaitEvent(stream: Stream, event: Event, flags: c_uint) {
        check_flags(flags, 0)?;
        on_queue(stream, |d, queue| d.queue_wait(queue, event.id()?))
    }

    fn cuStreamAddCallback(
        stream: Stream,
        function: Option<unsafe extern "C" fn(Stream, Status, usize)>,
        data: usize,
        flags: c_uint,
    ) {
        check_flags(flags, 0)?;
        let function = function.ok_or(GpuError::InvalidValue)?;
        let callback = move |result| function(stream, status::of(result), data);
        add_callback(stream.stream()?, Box::new(callback))
    }

    fn cuLaunchHostFunc(stream: Stream, function: Option<unsafe extern "C" fn(usize)>, data: usize) {
        let function = function.ok_or(GpuError::InvalidValue)?;
        let callback = move |result: Result<(), GpuError>| {
            if result.is_ok() {
                function(data);
            }
        };
        add_callback(stream.stream()?, Box::new(callback))
    }

    fn cuEventCreate(event: Out<Event>, flags: c_uint) {
        call(|d| {
            let context = d.current()?;
            let timed = flags & DISABLE_TIMING == 0;
            check_flags(flags, BLOCKING_SYNC | DISABLE_TIMING | if timed { 0 } else { INTERPROCESS })?;
            event.fill(|| d.create_marker(context, timed).map(Handle::from))
        })
    }

    fn cuEventDestroy_v2(event: Event) {
        call(|d| d.destroy_marker(event.id()?))
    }

    fn cuEventRecord(event: Event, stream: Stream) {
        on_queue(stream, |d, queue| d.record(event.id()?, queue))
    }

    fn cuEventQuery(event: Event) {
        call(|d| d.query_marker(event.id()?))
    }

    fn cuEventSynchronize(event: Event) {
        call(|d| d.synchronise_marker(event.id()?))
    }

    fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Event, end: Event) {
        // Inside the call, where the program's rounding mode does not apply.
        call(|d| match milliseconds.is_null() {
            true => Err(GpuError::InvalidHandle),
            false => milliseconds.fill(|| Ok(d.elapsed(start.id()?, end.id()?)? as f32 / 1e6)),
        })
    }
}

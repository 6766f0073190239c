//! Copies and memsets.

use sim_device::{
    GpuError, QueueId,
    driver::{Blocking, Driver, call},
};

use super::types::Handle;

type Stream = Handle<QueueId>;

/// One end of a copy.
#[derive(Clone, Copy)]
enum End {
    /// A `CUdeviceptr`, which must be in an allocation.
    Device(u64),
    Any(u64),
}
use End::{Any, Device};

/// A call that takes no stream is a blocking one on the legacy stream.
fn queue(driver: &mut Driver, stream: Option<Stream>) -> Result<(QueueId, Blocking), GpuError> {
    let queue = driver.queue(stream.unwrap_or(Handle::NULL).stream()?)?;
    Ok((queue, stream.map_or(Blocking::Yes, |_| Blocking::No)))
}

/// # Safety
///
/// An end in the program's own memory must be good for `len` bytes.
unsafe fn copy(to: End, from: End, len: u64, stream: Option<Stream>) -> Result<(), GpuError> {
    call(|d| {
        let (queue, blocking) = queue(d, stream)?;
        let [to, from] = [to, from].map(|end| match end {
            Device(address) if len > 0 && d.allocation(address).is_none() => {
                Err(GpuError::InvalidValue)
            }
            Device(address) | Any(address) => Ok(address),
        });
        // SAFETY: our caller vouches for the ends.
        unsafe { d.copy(queue, to?, from?, len, blocking) }.map(drop)
    })
}

fn fill(to: u64, pattern: &[u8], count: u64, stream: Option<Stream>) -> Result<(), GpuError> {
    call(|d| {
        let (queue, blocking) = queue(d, stream)?;
        d.fill(queue, to, pattern, count, blocking)
    })
}

macro_rules! copies {
    ($($blocking:ident, $queued:ident: $from:ident => $to:ident;)*) => {$(
        entry_points! {
            fn $blocking(to: u64, from: u64, len: u64) {
                copy($to(to), $from(from), len, None)
            }

            fn $queued(to: u64, from: u64, len: u64, stream: Stream) {
                copy($to(to), $from(from), len, Some(stream))
            }
        }
    )*};
}

copies! {
    cuMemcpy, cuMemcpyAsync: Any => Any;
    cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2: Any => Device;
    cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2: Device => Any;
    cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2: Device => Device;
}

macro_rules! memsets {
    ($($blocking:ident, $queued:ident: $type:ty;)*) => {$(
        entry_points! {
            fn $blocking(to: u64, value: $type, count: u64) {
                fill(to, &value.to_le_bytes(), count, None)
            }

            fn $queued(to: u64, value: $type, count: u64, stream: Stream) {
                fill(to, &value.to_le_bytes(), count, Some(stream))
            }
        }
    )*};
}

memsets! {
    cuMemsetD8_v2, cuMemsetD8Async: u8;
    cuMemsetD16_v2, cuMemsetD16Async: u16;
    cuMemsetD32_v2, cuMemsetD32Async: u32;
}

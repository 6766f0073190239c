//! Copies and fills, with the freedoms of CUDA's "API synchronization behavior".
//!
//! | call     | from            | to              | the caller                                  |
//! |----------|-----------------|-----------------|---------------------------------------------|
//! | any      | host            | host            | waits                                       |
//! | any      | device          | device          | goes on                                     |
//! | blocking | pageable        | device          | waits for the queue, and maybe for the copy |
//! | blocking | anything else   |                 | waits                                       |
//! | async    | pageable        | device          | may wait; the source is read now or later   |
//! | async    | device          | pageable        | may wait                                    |
//! | async    | anything else   |                 | goes on                                     |

use std::ops::Range;

use super::Driver;
use crate::{
    ContextId, GpuError, MemoryKind, QueueId,
    gpu::Gpu,
    memory::Memory,
    queue::{Source, Transfer, Work},
    schedule::Kind,
    trace::{Operation, Ticket},
};

/// Whether a blocking copy from pageable memory returns before its bytes have landed.
const EARLY_RETURN: Kind = Kind::new("early-return");
/// Whether an async copy from pageable memory reads it at the call, reads it in queue order, or
/// blocks.
const PAGEABLE_SOURCE: Kind = Kind::new("pageable-source");
/// Whether an async copy to pageable memory returns at once.
const PAGEABLE_TARGET: Kind = Kind::new("pageable-target");

/// GCC 12 passes the `firstprivate` scalars of an async OpenACC region by async copies from the
/// variables themselves, and even copies back those declared inside a data region. It counts on
/// both happening during the call, as they do with NVIDIA's driver. So for GCC's programs, data up
/// to this size is never read late, and lands late only if the device has changed it.
const LARGEST_SCALAR: u64 = 16;
/// While this many copies to pageable memory run behind their callers, the next one blocks.
const MOST_DOWNLOADS: usize = 64;

/// Which of CUDA's two families of calls a copy or fill belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocking {
    /// `cuMemcpy` and its like.
    Yes,
    /// `cuMemcpyAsync` and its like.
    No,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Device,
    Pinned,
    Managed,
    Pageable,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    Wait,
    /// The source is read during the call, and the caller goes on.
    Stage,
    GoOn,
}

impl Driver<'_> {
    fn side(&mut self, address: u64, len: u64) -> Result<Side, GpuError> {
        let memory = &self.gpu().memory;
        match memory.find(address).map(|allocation| &allocation.kind) {
            None if address == 0 || Memory::is_device_address(address) => {
                Err(GpuError::InvalidValue)
            }
            None => Ok(Side::Pageable),
            Some(_) if memory.bytes(address, len).is_none() => Err(GpuError::InvalidValue),
            Some(MemoryKind::Managed) => Ok(Side::Managed),
            Some(kind) if kind.on_host() => Ok(Side::Pinned),
            Some(_) => Ok(Side::Device),
        }
    }

    fn choose(&mut self, kind: Kind, manners: &[Manner]) -> Manner {
        let thread = self.thread();
        let machine = self.caller.machine();
        manners[machine.choose(thread, kind, manners.len() as u64) as usize]
    }

    /// The copies that have yet to land in pageable memory, and where.
    fn downloads(&mut self) -> &[(Ticket, Range<u64>)] {
        let Gpu {
            downloads, queues, ..
        } = self.gpu();
        downloads.retain(|&(ticket, _)| !queues.is_done(ticket));
        downloads
    }

    fn is_gcc_scalar(&mut self, context: ContextId, len: u64) -> Result<bool, GpuError> {
        Ok(len <= LARGEST_SCALAR && self.context(context)?.runs_gcc_code)
    }

    /// Picks how an async copy reads pageable memory. A driver that lets a download run behind
    /// must not read its target ahead of it.
    fn reading(&mut self, context: ContextId, from: u64, len: u64) -> Result<Manner, GpuError> {
        let manner = self.choose(
            PAGEABLE_SOURCE,
            &[Manner::Stage, Manner::GoOn, Manner::Wait],
        );
        let writers = self
            .downloads()
            .iter()
            .filter(|(_, range)| range.start < from + len && from < range.end);
        let writers: Vec<_> = writers.map(|&(ticket, _)| ticket).collect();
        Ok(match manner {
            Manner::Wait => manner,
            _ if self.is_gcc_scalar(context, len)? => {
                if !writers.is_empty() {
                    self.wait(context, &writers)?;
                }
                Manner::Stage
            }
            Manner::Stage if writers.is_empty() => manner,
            _ => Manner::GoOn,
        })
    }

    /// Copies `len` bytes between any two kinds of memory. Returns whether the copy, and so all
    /// that was in the queue, is over.
    ///
    /// # Safety
    ///
    /// An address that is not in an allocation must be the program's, and good for `len` bytes.
    pub unsafe fn copy(
        &mut self,
        queue: QueueId,
        to: u64,
        from: u64,
        len: u64,
        blocking: Blocking,
    ) -> Result<bool, GpuError> {
        use {Manner::*, Side::*};
        let context = self.context_of(queue)?;
        if len == 0 {
            return Ok(false);
        }
        let (source, target) = (self.side(from, len)?, self.side(to, len)?);
        let manner = match (blocking, source, target) {
            (_, Pageable | Pinned, Pageable | Pinned) => Wait,
            (_, Device, Device) => GoOn,
            (Blocking::Yes, Pageable, Device) => self.choose(EARLY_RETURN, &[Wait, Stage]),
            (Blocking::Yes, ..) => Wait,
            (Blocking::No, Pageable, _) => self.reading(context, from, len)?,
            (Blocking::No, _, Pageable) if self.downloads().len() >= MOST_DOWNLOADS => Wait,
            (Blocking::No, _, Pageable) => self.choose(PAGEABLE_TARGET, &[Wait, GoOn]),
            (Blocking::No, ..) => GoOn,
        };
        if (blocking, manner) == (Blocking::Yes, Stage) {
            self.synchronise(queue)?;
        }
        let operation = Operation::Copy {
            bytes: len,
            from_host: !Memory::is_device_address(from),
            to_host: !Memory::is_device_address(to),
        };
        let read = |address| {
            // SAFETY: this is only used on pageable memory, and the caller vouches for that.
            unsafe { std::slice::from_raw_parts(address as *const u8, len as usize) }.to_vec()
        };
        let from = match manner {
            Stage => Source::Staged(read(from)),
            Wait | GoOn => Source::Address(from),
        };
        let runs_behind = (target, manner) == (Pageable, GoOn);
        let unless = (runs_behind && self.is_gcc_scalar(context, len)?).then(|| read(to));
        let attended = manner == Wait;
        let ticket = self.submit(
            queue,
            operation,
            Work::Copy(Transfer {
                from,
                to,
                len,
                attended,
                unless,
            }),
        )?;
        if attended {
            self.wait(context, &[ticket])?;
        } else if runs_behind {
            self.gpu().downloads.push((ticket, to..to + len));
        }
        Ok(attended)
    }

    /// Writes `pattern` `count` times from `to` on, which is aligned to the pattern's length.
    pub fn fill(
        &mut self,
        queue: QueueId,
        to: u64,
        pattern: &[u8],
        count: u64,
        blocking: Blocking,
    ) -> Result<(), GpuError> {
        let context = self.context_of(queue)?;
        let width = pattern.len() as u64;
        let len = count.checked_mul(width).ok_or(GpuError::InvalidValue)?;
        if len == 0 {
            return Ok(());
        }
        let side = self.side(to, len)?;
        if side == Side::Pageable || !to.is_multiple_of(width) {
            return Err(GpuError::InvalidValue);
        }
        let pattern = pattern.into();
        let ticket = self.submit(queue, Operation::Fill(len), Work::Fill { to, pattern, len })?;
        match (blocking, side) {
            (Blocking::Yes, Side::Pinned | Side::Managed) => self.wait(context, &[ticket]),
            _ => Ok(()),
        }
    }
}

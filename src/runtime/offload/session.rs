//! One directive's use of one queue.

use std::sync::Arc;

use super::{
    Accelerator, Error, LoadedKernel, Result, When,
    batch::Batch,
    locked,
    queues::{AsyncQueue, Garbage, Lane},
    table::Table,
};
use crate::{
    device::{Extent, Queue, Transfer},
    runtime::event::{Event, is_watched, span},
};

/// What [`Device::allocate`](crate::device::Device::allocate) promises.
const NATURAL_ALIGNMENT: u64 = 256;

/// Which way a copy goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::enum_variant_names)]
pub enum Direction {
    ToDevice,
    FromDevice,
    WithinDevice,
}

pub(super) enum Venue {
    /// The directive has the queue to itself, and waits for its work.
    Lane(Lane),
    Async(Arc<AsyncQueue>),
}

/// See [`Accelerator::session`].
pub struct Session<'a> {
    pub(super) accelerator: &'a Accelerator,
    pub(super) venue: Venue,
    queue: Queue,
    /// What must outlive the queued work.
    pub(super) garbage: Garbage,
    /// Whether there is work that has not been waited for.
    pending: bool,
    /// Whether that work is known to be over. Tools see the wait all the same, so that their events
    /// do not depend on the device or the schedule.
    idle: bool,
    /// Whether some of that work changes what other threads could find in the table.
    publishes: bool,
    /// Whether allocations and copies are now for the runtime's own data.
    implicit: bool,
    /// Small uploads that the current operation on the table has yet to make.
    batch: Option<Batch>,
}

impl<'a> Session<'a> {
    pub(super) fn new(accelerator: &'a Accelerator, venue: Venue) -> Self {
        Self {
            accelerator,
            queue: match &venue {
                Venue::Lane(lane) => lane.queue,
                Venue::Async(queue) => queue.queue,
            },
            venue,
            garbage: Garbage::default(),
            pending: false,
            idle: true,
            publishes: false,
            implicit: false,
            batch: None,
        }
    }

    /// Does one operation on the present table. A synchronous directive's copies have landed
    /// before any other thread sees its changes.
    pub(super) fn with_table<R>(
        &mut self,
        body: impl FnOnce(&mut Self, &mut Table) -> Result<R>,
    ) -> Result<R> {
        let mut table = locked(&self.accelerator.table);
        if is_watched() {
            self.accelerator.mirror.get_or_init(|| table.mirror());
        }
        table.operation += 1;
        self.publishes = false;
        let result = body(self, &mut table)?;
        self.flush()?;
        self.batch = None;
        if self.publishes {
            self.wait()?;
        }
        Ok(result)
    }

    /// Waits for the work so far, if the directive is synchronous.
    pub fn wait(&mut self) -> Result<()> {
        if self.is_synchronous() && std::mem::take(&mut self.pending) {
            let on = self.accelerator;
            let event = Event::Synchronise {
                device: on.number,
                queue: When::Now,
                implicit: true,
            };
            let wait = || match self.idle {
                true => Ok(()),
                false => on.device.synchronise(self.queue),
            };
            span(event, wait).map_err(Error::Work)?;
        }
        Ok(())
    }

    fn is_synchronous(&self) -> bool {
        matches!(self.venue, Venue::Lane(_))
    }

    /// Runs `body`, which deals in the runtime's own data.
    fn implicitly<R>(&mut self, body: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(&mut self.implicit, true);
        let result = body(self);
        self.implicit = outer;
        result
    }

    pub(super) fn allocate(&mut self, len: u64) -> Result<Extent> {
        let start = self.accelerator.allocate(len, self.implicit)?;
        Ok(Extent::new(start, len))
    }

    /// Returns a block, and an aligned address in it with room for `len` bytes.
    pub(super) fn allocate_aligned(&mut self, len: u64, align: u64) -> Result<(Extent, u64)> {
        let block = self.allocate(len.saturating_add(align.saturating_sub(NATURAL_ALIGNMENT)))?;
        Ok((block, block.start.next_multiple_of(align)))
    }

    pub(super) fn free_later(&mut self, block: Extent) {
        self.garbage.add_block(block, false);
    }

    /// A device address that is not null, and holds nothing.
    pub(super) fn nowhere(&mut self) -> Result<u64> {
        let mut nowhere = locked(&self.accelerator.nowhere);
        let start = nowhere.map_or_else(|| self.accelerator.allocate(1, true), Ok)?;
        Ok(*nowhere.insert(start) + NATURAL_ALIGNMENT)
    }

    /// Copies between any two kinds of memory.
    ///
    /// # Safety
    ///
    /// A host range must stay valid until the directive's work has been waited for.
    pub(super) unsafe fn copy(
        &mut self,
        direction: Direction,
        to: u64,
        from: u64,
        len: u64,
    ) -> Result<()> {
        self.publishes = true;
        let transfer = Transfer {
            to,
            from,
            len,
            awaited: self.is_synchronous(),
        };
        let on = self.accelerator;
        let event = Event::Copy {
            device: on.number,
            direction,
            transfer,
            implicit: self.implicit,
        };
        self.pending = true;
        // SAFETY: our caller vouches for the ranges.
        self.idle = span(event, || unsafe { on.device.copy(self.queue, transfer) })?;
        Ok(())
    }

    /// Joins this operation's small uploads to `block`, which is new. An async directive must read
    /// its data in queue order, and a tool is told of each variable's copy, so neither has that.
    pub(super) fn batch_uploads(&mut self, block: Extent) {
        self.batch = (self.is_synchronous() && !is_watched()).then(|| Batch::new(block));
    }

    fn flush(&mut self) -> Result<()> {
        let Some((device, bytes)) = self.batch.as_mut().and_then(Batch::take) else {
            return Ok(());
        };
        let (from, len) = (bytes.as_ptr() as u64, bytes.len() as u64);
        self.garbage.add_bytes(bytes);
        // SAFETY: the bytes are kept until the work is over.
        unsafe { self.copy(Direction::ToDevice, device, from, len) }
    }

    pub(super) fn upload(&mut self, device: u64, host: Extent) -> Result<()> {
        let batch = self.batch.as_ref();
        let suits = batch.is_some_and(|batch| batch.suits(Extent::new(device, host.len)));
        if !suits || batch.is_some_and(|batch| !batch.reaches(device)) {
            self.flush()?;
        }
        if let Some(batch) = self.batch.as_mut().filter(|_| suits) {
            // SAFETY: the program has named the range in a clause.
            batch.add(device, unsafe {
                std::slice::from_raw_parts(host.start as _, host.len as usize)
            });
            return Ok(());
        }
        // SAFETY: the program has named the range in a clause, and must keep it that long.
        unsafe { self.copy(Direction::ToDevice, device, host.start, host.len) }
    }

    pub(super) fn download(&mut self, host: Extent, device: u64) -> Result<()> {
        // SAFETY: as in `upload`.
        unsafe { self.copy(Direction::FromDevice, host.start, device, host.len) }
    }

    pub(super) fn upload_bytes(&mut self, device: u64, bytes: Box<[u8]>) -> Result<()> {
        let host = Extent::new(bytes.as_ptr() as u64, bytes.len() as u64);
        self.garbage.add_bytes(bytes.into());
        self.implicitly(|session| session.upload(device, host))
    }

    pub(super) fn store(&mut self, device: u64, word: u64) -> Result<()> {
        self.upload_bytes(device, word.to_le_bytes().into())
    }

    /// Puts bytes on the device for the length of this directive, and returns their address.
    pub(super) fn temporary(&mut self, bytes: Box<[u8]>, align: u64) -> Result<u64> {
        if bytes.is_empty() {
            return self.nowhere();
        }
        let len = (bytes.len() as u64).next_multiple_of(8);
        let (block, address) = self.implicitly(|session| session.allocate_aligned(len, align))?;
        self.garbage.add_block(block, true);
        self.flush()?;
        let publishes = self.publishes;
        self.upload_bytes(address, bytes)?;
        self.publishes = publishes;
        Ok(address)
    }

    /// Puts a list of words on the device for this directive's kernel to read, and returns its
    /// address. A lane keeps its list, because a kernel in a loop gets the same one each time.
    pub fn arguments(&mut self, words: &[u64]) -> Result<u64> {
        let bytes = || words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let lane = match &mut self.venue {
            Venue::Lane(lane) if !words.is_empty() => lane,
            _ => return self.temporary(bytes(), 8),
        };
        if let Some(block) = lane.arguments.filter(|_| lane.words == words) {
            return Ok(block.start);
        }
        words.clone_into(&mut lane.words);
        let address = self.kept(size_of_val(words) as u64, |lane| &mut lane.arguments)?;
        self.upload_bytes(address, bytes())?;
        Ok(address)
    }

    /// Working memory for this directive's kernel, with no particular contents.
    pub fn scratch(&mut self, len: u64) -> Result<u64> {
        self.kept(len, |lane| &mut lane.scratch)
    }

    /// A block of at least `len` bytes, which a lane keeps in `slot` for its next directive.
    fn kept(&mut self, len: u64, slot: fn(&mut Lane) -> &mut Option<Extent>) -> Result<u64> {
        let kept = match &mut self.venue {
            Venue::Lane(lane) => slot(lane).take(),
            Venue::Async(_) => None,
        };
        let block = match kept {
            Some(block) if block.len >= len => block,
            _ => {
                kept.into_iter()
                    .try_for_each(|small| self.accelerator.release(small, true))?;
                self.implicitly(|session| session.allocate(len))?
            }
        };
        match &mut self.venue {
            Venue::Lane(lane) => *slot(lane) = Some(block),
            Venue::Async(_) => self.garbage.add_block(block, true),
        }
        Ok(block.start)
    }

    /// Runs a kernel, and waits for it if the directive is synchronous.
    pub fn launch(
        &mut self,
        LoadedKernel { entry, kernel }: LoadedKernel,
        blocks: u32,
        threads: [u32; 2],
        params: &[u64],
    ) -> Result<()> {
        (self.pending, self.idle) = (true, false);
        let on = self.accelerator;
        let event = Event::Launch {
            device: on.number,
            name: entry.name,
            blocks,
            threads,
        };
        span(event, || {
            on.device
                .launch(self.queue, kernel, blocks, threads, params)
        })?;
        self.wait()
    }
}

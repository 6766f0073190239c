//! One step of a queue.

use std::{mem, slice, time::Duration};

use xxhash_rust::xxh3::xxh3_64;

use super::Gpu;
use crate::{
    Finding, FindingKind, GpuError, Pause, QueueId,
    grid::{Bus, Failure, Grid, Heap, Progress, locate_error},
    journal::Record,
    memory::{Memory, checked_copy},
    queue::{Due, Source, Transfer, Work},
    run::Run,
    schedule::Kind,
    trace::What,
};

/// Whether a copy reads its source in one step and its bytes land in a later one.
const LATE_LANDING: Kind = Kind::new("late-landing");
/// The seed of the order of a launch's blocks and warps.
const INTERLEAVING: Kind = Kind::new("interleaving");

/// What is left of an item after a step.
enum Left {
    Nothing,
    More(Work, Pause, Duration),
}

impl Gpu {
    pub fn step(&mut self, run: &mut Run, queue: QueueId) {
        self.queues.start(run, queue);
        let work = mem::replace(&mut self.queues[queue].items[0].work, Work::Nothing);
        let left = self.execute(run, queue, work).unwrap_or_else(|failure| {
            self.fail(run, queue, failure);
            Left::Nothing
        });
        match left {
            Left::Nothing => self.queues.finish(run, queue, &[]),
            Left::More(work, pause, cost) => {
                self.queues[queue].items[0].work = work;
                run.scheduler.end_step(queue.into(), pause, cost);
            }
        }
    }

    fn execute(&mut self, run: &mut Run, queue: QueueId, work: Work) -> Result<Left, Failure> {
        let context = self.contexts.get(self.queues[queue].context);
        let healthy = context.is_some_and(|context| context.active && context.fault.is_none());
        match work {
            Work::Callback(lane, callback) => {
                let after = run.latest_event();
                self.lanes.hand_over(
                    run,
                    lane,
                    Due {
                        queue,
                        callback,
                        after,
                    },
                );
                return Ok(Left::More(
                    Work::Handed(lane),
                    Pause::Block(None),
                    Duration::ZERO,
                ));
            }
            _ if !healthy => {}
            Work::Copy(transfer) => return self.copy(run, queue, transfer),
            Work::Fill { to, pattern, len } => {
                let bytes = self
                    .memory
                    .writable_bytes(to, len)
                    .ok_or_else(|| stale(queue, "fills"))?;
                self.memory.expect_dense(to, len);
                // SAFETY: the range is within a live allocation, and nothing else runs now.
                fill(
                    unsafe { slice::from_raw_parts_mut(bytes, len as usize) },
                    &pattern,
                );
            }
            Work::Launch(mut launch) => {
                launch.number = run.count_launch() + 1;
                let interleaving = run.choose(queue.into(), INTERLEAVING, 1 << 32);
                return self.run_kernel(run, queue, Box::new(Grid::new(*launch, interleaving)));
            }
            Work::Kernel(grid) => return self.run_kernel(run, queue, grid),
            Work::Record(marker) => {
                let here = Some(self.queues.head(queue));
                if let Some(marker) = self.markers.get(marker).filter(|m| m.recorded == here) {
                    marker.reached = Some(run.now());
                }
            }
            Work::Handed(_) | Work::Nothing => {}
        }
        Ok(Left::Nothing)
    }

    fn copy(&mut self, run: &mut Run, queue: QueueId, mut copy: Transfer) -> Result<Left, Failure> {
        let len = copy.len as usize;
        let from = match &copy.from {
            Source::Staged(bytes) => End::Known(bytes.as_ptr().cast_mut()),
            Source::Address(from) => self
                .end(*from, &copy)
                .ok_or_else(|| stale(queue, "copies from"))?,
        };
        if matches!(copy.from, Source::Address(_)) && run.choose(queue.into(), LATE_LANDING, 2) == 1
        {
            let mut bytes = vec![0; len];
            transfer(run, End::Known(bytes.as_mut_ptr()), from, len)
                .ok_or_else(|| stale(queue, "copies from"))?;
            copy.from = Source::Staged(bytes);
            let work = Work::Copy(copy);
            let latency = work.latency();
            return Ok(Left::More(work, Pause::Point, latency));
        }
        // SAFETY: such a copy's source is a live allocation, or has been staged.
        let source = || unsafe { slice::from_raw_parts(from.bytes(), len) };
        if let Some(old) = copy.unless.as_deref().filter(|&old| old == source()) {
            run.emit(queue, What::Delivers(xxh3_64(old)), &[]);
            return Ok(Left::Nothing);
        }
        let to = self
            .end(copy.to, &copy)
            .ok_or_else(|| stale(queue, "copies to"))?;
        let verb = if matches!(to, End::Doubtful(_)) {
            "copies to"
        } else {
            "copies from"
        };
        self.memory.expect_dense(copy.to, copy.len);
        transfer(run, to, from, len).ok_or_else(|| stale(queue, verb))?;
        if !Memory::is_device_address(copy.to) {
            // SAFETY: the bytes have just been written.
            let landed = unsafe { slice::from_raw_parts(to.bytes(), len) };
            run.emit(queue, What::Delivers(xxh3_64(landed)), &[]);
        }
        Ok(Left::Nothing)
    }

    /// One end of a copy, unless it is device memory that has been freed.
    fn end(&self, address: u64, copy: &Transfer) -> Option<End> {
        match Memory::is_device_address(address) {
            true => self.memory.bytes(address, copy.len).map(End::Known),
            false if copy.attended => Some(End::Known(address as *mut u8)),
            false => Some(End::Doubtful(address as *mut u8)),
        }
    }

    fn run_kernel(
        &mut self,
        run: &mut Run,
        queue: QueueId,
        mut grid: Box<Grid>,
    ) -> Result<Left, Failure> {
        let Some(context) = self.contexts.get(self.queues[queue].context) else {
            return Ok(Left::Nothing);
        };
        let printed = self.output.len();
        let (memory, output) = (&mut self.memory, &mut self.output);
        let heap = Heap {
            limit: context.settings.heap,
            used: &mut context.heap_used,
        };
        let mut bus = Bus::new(memory, context.owner, heap, output, run.now());
        let progress = grid.step(&mut bus, &mut self.spare_blocks);
        let cost = bus.elapsed();
        if self.output.len() > printed {
            run.emit(queue, What::Prints(xxh3_64(&self.output[printed..])), &[]);
        }
        Ok(match progress? {
            Progress::Running => Left::More(Work::Kernel(grid), Pause::Point, cost),
            Progress::Spinning => Left::More(Work::Kernel(grid), Pause::Spin, cost),
            Progress::Done => Left::More(Work::Nothing, Pause::Point, cost),
        })
    }

    fn fail(&mut self, run: &mut Run, queue: QueueId, failure: Failure) {
        let (record, error) = match failure {
            Failure::Ptx(error) => run.refuse(error.message.clone(), Some(locate_error(&error))),
            Failure::Defect(finding, error) => (Record::Finding(finding), error),
            Failure::Trap(location, error) => (Record::Trap(*location), error),
        };
        run.record(&record);
        run.emit(queue, What::Faults, &[]);
        if let Some(context) = self.contexts.get(self.queues[queue].context) {
            context.fault = Some(error);
        }
    }
}

#[derive(Clone, Copy)]
enum End {
    Known(*mut u8),
    /// Host memory that the program may have unmapped since it queued the copy.
    Doubtful(*mut u8),
}

impl End {
    fn bytes(self) -> *mut u8 {
        let (Self::Known(bytes) | Self::Doubtful(bytes)) = self;
        bytes
    }
}

/// Moves the bytes, unless an end turns out not to be mapped.
fn transfer(run: &Run, to: End, from: End, len: usize) -> Option<()> {
    if let (End::Known(to), End::Known(from)) = (to, from) {
        // SAFETY: each end is a live allocation, or a buffer that a blocked caller vouches for.
        unsafe { to.copy_from(from, len) };
        return Some(());
    }
    // SAFETY: the program asked for `to` to be overwritten.
    match unsafe { checked_copy(to.bytes(), from.bytes(), len) } {
        Ok(()) => Some(()),
        Err(error) if error.raw_os_error() == Some(libc::EFAULT) => None,
        Err(error) => run.refuse(format!("cannot copy with process_vm_readv: {error}"), None),
    }
}

/// Repeats `pattern` over `bytes`, whose length is a multiple of its length.
fn fill(bytes: &mut [u8], pattern: &[u8]) {
    let mut filled = pattern.len();
    bytes[..filled].copy_from_slice(pattern);
    while filled < bytes.len() {
        let more = filled.min(bytes.len() - filled).min(1 << 14);
        bytes.copy_within(..more, filled);
        filled += more;
    }
}

fn stale(queue: QueueId, verb: &str) -> Failure {
    let finding = Finding {
        kind: FindingKind::UseAfterFree,
        message: format!(
            "{queue} {verb} memory that is no longer there; it must stay allocated until the queue has been waited for"
        ),
        locations: vec![],
    };
    Failure::Defect(finding, GpuError::IllegalAddress)
}

//! Cross-iteration dependences in a loop nest.
//!
//! The iterations of the whole nest are numbered in order, and a thread goes through its own in
//! that order. So one counter for each thread says which are done, whatever the loop's length.

use std::{
    ops::Range,
    sync::{
        Mutex,
        atomic::{
            AtomicU64,
            Ordering::{Acquire, Release},
        },
    },
};

use super::{announce_turn, await_turn};
use crate::{
    device::host,
    runtime::{
        sync::locked,
        team::{Here, here},
    },
};

/// The first iteration that a thread has neither posted nor passed.
#[derive(Default)]
#[repr(align(128))]
struct Progress(AtomicU64);

pub struct Doacross {
    /// The iteration counts of the loops inside the shared one.
    counts: Vec<u64>,
    progress: Vec<Progress>,
    /// Each thread's latest chunk.
    chunks: Mutex<Vec<Range<u64>>>,
}

impl Doacross {
    pub fn new(counts: &[u64], threads: u32) -> Self {
        Self {
            counts: counts.to_vec(),
            progress: (0..threads).map(|_| Progress::default()).collect(),
            chunks: Mutex::new(vec![0..0; threads as usize]),
        }
    }

    /// Deals a chunk to `thread` and records that, as one step.
    pub fn note(
        &self,
        thread: u32,
        deal: impl FnOnce() -> Option<Range<u64>>,
    ) -> Option<Range<u64>> {
        let mut chunks = locked(&self.chunks);
        deal().inspect(|chunk| chunks[thread as usize] = chunk.clone())
    }

    /// A nest with more iterations than this can count would never end.
    fn number(&self, outer: u64, mut inner: impl FnMut() -> u64) -> u64 {
        let descend = |number: u64, &count| number.saturating_mul(count).saturating_add(inner());
        self.counts.iter().fold(outer, descend)
    }

    fn advance(&self, here: Here, next: u64) {
        self.progress[here.seat.number as usize]
            .0
            .store(next, Release);
        announce_turn(here, next.saturating_sub(1));
    }
}

/// `depend(source)`. `index` gives the caller's iteration in each loop, from the outermost.
pub fn post_iteration(mut index: impl FnMut() -> u64) {
    let here = here();
    let cursor = here.seat.own.cursor.borrow();
    if let Some(doacross) = cursor.work.as_ref().and_then(|work| work.doacross.as_ref()) {
        doacross.advance(here, doacross.number(index(), index).saturating_add(1));
    }
    host().point();
}

/// Posts all that is left of the caller's chunk.
pub(super) fn post_chunk(here: Here) {
    let cursor = here.seat.own.cursor.borrow();
    if let Some(doacross) = cursor.work.as_ref().and_then(|work| work.doacross.as_ref()) {
        doacross.advance(here, doacross.number(cursor.owed.end, || 0));
    }
}

/// `depend(sink)`. `index` gives the awaited iteration in each loop, from the outermost.
pub fn await_iteration(mut index: impl FnMut() -> u64) {
    let here = here();
    let cursor = &mut *here.seat.own.cursor.borrow_mut();
    let Some(work) = &cursor.work else { return };
    let Some(doacross) = &work.doacross else {
        return;
    };
    let outer = index();
    // The thread has already run the earlier iterations of its own chunk.
    if outer >= cursor.owed.start {
        return;
    }
    let owner = work.dealer.fixed_owner(outer).or_else(|| {
        if !cursor.neighbour.0.contains(&outer) {
            let chunks = locked(&doacross.chunks);
            let thread = chunks.iter().position(|chunk| chunk.contains(&outer))?;
            cursor.neighbour = (chunks[thread].clone(), thread as u32);
        }
        Some(cursor.neighbour.1)
    });
    // An earlier chunk that is nobody's latest is finished.
    let Some(owner) = owner else { return };
    let (progress, number) = (
        &doacross.progress[owner as usize],
        doacross.number(outer, index),
    );
    let is_done = || progress.0.load(Acquire) > number;
    await_turn(
        here,
        number,
        "for an earlier iteration of its loop",
        is_done,
    );
}

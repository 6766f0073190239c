//! Worksharing: loops, `sections`, `single` and `scope`.
//!
//! The constructs that a team meets form a chain. The first thread to reach one adds its link, and
//! a link lasts until the slowest thread has moved on, so `nowait` lets threads drift any distance
//! apart. Iterations are numbered from zero, and a `sections` is a loop.

mod deal;
mod doacross;
mod iterations;
mod ordered;

use std::{
    ops::Range,
    ptr,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{
            AtomicBool, AtomicPtr, AtomicU64,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
};

pub(super) use deal::{part_of, share};
pub use doacross::{await_iteration, post_iteration};
pub use iterations::Iterations;
pub use ordered::{enter_ordered, leave_ordered};

use super::{
    event::{Event, emit},
    icv::Schedule,
    memory::Block,
    sync::locked,
    task::reduction::Copies,
    team::{Here, Interest, barrier, here},
};
use crate::device::{Phase, host};

/// What a worksharing construct asks for. Every thread of the team asks for the same.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Its name in events.
    pub kind: &'static str,
    /// What there is to share.
    pub iterations: Iterations,
    /// How to share it.
    pub schedule: Schedule,
    /// How iterations wait for each other.
    pub order: Order<'a>,
}

/// The `ordered` clause.
#[derive(Clone, Copy)]
pub enum Order<'a> {
    /// There is none.
    Free,
    /// It has no parameter.
    Ordered,
    /// It has one, and these are the iteration counts of the loops inside the shared one.
    Doacross(&'a [u64]),
}

/// A team's worksharing state.
#[derive(Default)]
pub(super) struct Shared {
    /// The chain's first link, and how many threads have reached it, until all have.
    first: Mutex<(Option<Arc<Work>>, u32)>,
    /// How many `single` regions have been given to a thread.
    singles: AtomicU64,
    broadcast: AtomicPtr<u8>,
    /// Whether the current construct is cancelled. Such a construct ends in a barrier.
    pub cancelled: AtomicBool,
}

impl Shared {
    pub fn barrier_opens(&self) {
        if self.cancelled.load(Relaxed) {
            self.cancelled.store(false, Relaxed);
        }
    }
}

/// One construct.
struct Work {
    iterations: Iterations,
    dealer: deal::Dealer,
    /// The first iteration whose `ordered` region has yet to run, if the loop has such regions.
    turn: Option<AtomicU64>,
    doacross: Option<doacross::Doacross>,
    scratch: OnceLock<Block>,
    copies: OnceLock<Arc<Copies>>,
    next: OnceLock<Arc<Work>>,
}

impl Work {
    fn new(request: Request<'_>, threads: u32) -> Arc<Self> {
        let mut schedule = request.schedule;
        schedule.monotonic |= !matches!(request.order, Order::Free);
        Arc::new(Self {
            iterations: request.iterations,
            dealer: deal::Dealer::new(schedule, request.iterations.count(), threads),
            turn: matches!(request.order, Order::Ordered).then(AtomicU64::default),
            doacross: match request.order {
                Order::Doacross(counts) => Some(doacross::Doacross::new(counts, threads)),
                _ => None,
            },
            scratch: OnceLock::new(),
            copies: OnceLock::new(),
            next: OnceLock::new(),
        })
    }
}

impl Drop for Work {
    /// A thread that leaves a cancelled region may hold a chain too long to drop by recursion.
    fn drop(&mut self) {
        let mut next = self.next.take();
        while let Some(mut work) = next.and_then(Arc::into_inner) {
            next = work.next.take();
        }
    }
}

/// One thread's position in its team's constructs.
#[derive(Default)]
pub(super) struct Cursor {
    work: Option<Arc<Work>>,
    /// How many chunks of it the thread has had.
    chunks: u64,
    /// The iterations of its chunk that others may still wait for.
    owed: Range<u64>,
    /// The last chunk that it found another thread to have, and that thread.
    neighbour: (Range<u64>, u32),
    singles: u64,
}

/// Enters the team's next worksharing construct.
pub fn begin(request: Request<'_>) {
    let here = here();
    let (mut cursor, threads) = (here.seat.own.cursor.borrow_mut(), here.team.size());
    let make = || Work::new(request, threads);
    let work = if let Some(previous) = &cursor.work {
        previous.next.get_or_init(make).clone()
    } else {
        let (first, arrived) = &mut *locked(&here.team.work.first);
        let work = first.get_or_insert_with(make).clone();
        *arrived += 1;
        first.take_if(|_| *arrived == threads);
        work
    };
    *cursor = Cursor {
        work: Some(work),
        singles: cursor.singles,
        ..Cursor::default()
    };
    emit(Phase::Instant, Event::Work { kind: request.kind }, &[]);
}

fn with_work<R>(body: impl FnOnce(&Work) -> R) -> R {
    let cursor = here().seat.own.cursor.borrow();
    body(cursor.work.as_ref().expect("a construct has begun"))
}

/// The address of `size` zeroed bytes that the team shares for the current construct.
pub fn scratch(size: usize) -> usize {
    with_work(|work| {
        work.scratch
            .get_or_init(|| Block::zeroed(size, 16))
            .address()
    })
}

/// The private copies for the current construct's task reductions, which the first thread makes.
pub fn reduction_copies(make: impl FnOnce() -> Arc<Copies>) -> Arc<Copies> {
    with_work(|work| work.copies.get_or_init(make).clone())
}

/// Finishes the caller's chunk and takes another. Gives the loop variable's value in its first
/// iteration, and the value to stop at.
#[inline]
pub fn next_chunk() -> Option<(u64, u64)> {
    let here = here();
    finish_chunk(here);
    host().point();
    let cursor = &mut *here.seat.own.cursor.borrow_mut();
    let work = cursor.work.as_deref()?;
    let deal = || work.dealer.deal(here.seat.number, cursor.chunks);
    let chunk = match &work.doacross {
        Some(doacross) => doacross.note(here.seat.number, deal),
        None => deal(),
    }?;
    cursor.chunks += 1;
    if work.turn.is_some() || work.doacross.is_some() {
        cursor.owed = chunk.clone();
    }
    let (first, count) = (chunk.start, chunk.end - chunk.start);
    emit(Phase::Instant, Event::Chunk { first, count }, &[]);
    Some(work.iterations.values(chunk))
}

/// Leaves the current construct, without a barrier.
pub fn end() {
    finish_chunk(here());
}

/// Lets later iterations go on without those of the caller's chunk that never signalled.
#[inline]
fn finish_chunk(here: Here) {
    if !here.seat.own.cursor.borrow().owed.is_empty() {
        ordered::pass_turn(here);
        doacross::post_chunk(here);
        here.seat.own.cursor.borrow_mut().owed = 0..0;
    }
}

/// Sleeps until `ready`, which is to do with `iteration`. A cancelled region may have lost the
/// thread that was to make it so.
fn await_turn(here: Here, iteration: u64, waiting: &'static str, ready: impl Fn() -> bool) {
    let ready = || ready() || here.team.cancelled.load(Relaxed);
    while !ready() {
        here.doze(Interest::Turn(iteration), waiting, ready);
    }
}

/// Wakes the threads that wait for an iteration up to `last`.
fn announce_turn(here: Here, last: u64) {
    let is_due = |interest| matches!(interest, Interest::Turn(turn) if turn <= last);
    here.team.wake_all(is_due);
}

/// Whether the caller is the thread that runs this `single` region.
pub fn single() -> bool {
    let here = here();
    host().point();
    let mut cursor = here.seat.own.cursor.borrow_mut();
    let (given, met) = (&here.team.work.singles, cursor.singles);
    cursor.singles += 1;
    let wins = given.load(Relaxed) == met
        && given
            .compare_exchange(met, met + 1, Relaxed, Relaxed)
            .is_ok();
    if wins {
        emit(Phase::Instant, Event::Work { kind: "single" }, &[]);
    }
    wins
}

/// Hands `data` to the other threads, from the one that ran a `single` with `copyprivate`. A
/// barrier must follow their use of it.
pub fn broadcast(data: *mut u8) {
    here().team.work.broadcast.store(data, Release);
    barrier();
}

/// Waits for a [`broadcast`]. Gives null if the region is cancelled first.
pub fn receive() -> *mut u8 {
    match barrier() {
        true => ptr::null_mut(),
        false => here().team.work.broadcast.load(Acquire),
    }
}

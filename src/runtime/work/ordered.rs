//! `ordered` regions.
//!
//! The turn goes from chunk to chunk. An iteration has at most one such region, so a thread passes
//! the turn on as soon as it has run one for each iteration of its chunk, or else at the chunk's
//! end.

use std::sync::atomic::{
    AtomicU64,
    Ordering::{Acquire, Release},
};

use super::{Cursor, announce_turn, await_turn};
use crate::{
    device::{Phase, host},
    runtime::{
        event::{Event, emit},
        team::{Here, here},
    },
};

/// Waits for the turn of the caller's chunk, if it is in an ordered loop.
fn take_turn(here: Here, cursor: &Cursor) -> Option<&AtomicU64> {
    let turn = cursor.work.as_ref()?.turn.as_ref();
    let (turn, first) = (turn.filter(|_| !cursor.owed.is_empty())?, cursor.owed.start);
    let is_due = || turn.load(Acquire) >= first;
    await_turn(here, first, "for its turn in an ordered loop", is_due);
    Some(turn)
}

/// Waits until the `ordered` regions of earlier iterations are over.
pub fn enter_ordered() {
    let here = here();
    take_turn(here, &here.seat.own.cursor.borrow());
    emit(Phase::Instant, Event::Acquire { kind: "ordered" }, &[]);
}

/// Ends an `ordered` region.
pub fn leave_ordered() {
    let here = here();
    let mut cursor = here.seat.own.cursor.borrow_mut();
    if let Some(turn) = take_turn(here, &cursor) {
        let next = cursor.owed.start + 1;
        turn.store(next, Release);
        cursor.owed.start = next;
        if cursor.owed.is_empty() {
            announce_turn(here, next);
        }
    }
    drop(cursor);
    host().point();
}

/// Gives the turn to the next chunk.
pub(super) fn pass_turn(here: Here) {
    let cursor = here.seat.own.cursor.borrow();
    if let Some(turn) = take_turn(here, &cursor) {
        turn.store(cursor.owed.end, Release);
        announce_turn(here, cursor.owed.end);
    }
}

//! What handlers work with: the steps of a function, and the state of the run in progress.

use std::ops::Deref;
use std::ptr::NonNull;

use super::interface::{Block, Device, FaultKind};
use super::memory::Memories;
use super::registers::{File, Slot};
use crate::ir::Op;
use crate::types::Space;

/// Does a step for these lanes, and perhaps the steps after it. Returns the step to go on from, or
/// `None` after [`Machine::pause`]. It is unsafe to call on a host that lacks its vector instructions.
pub(super) type Handler = unsafe fn(&mut Machine<'_>, Cursor, File, u32) -> Next;

pub(super) type Next = Option<Cursor>;

/// An operation, with what its handler needs at hand.
pub(super) struct Step {
    /// Does all of it.
    pub run: Handler,
    /// Does it without regard to its guard or to the quantum.
    pub bare: Handler,
    /// The next step's `run`, or a handler that returns to the warp's loop.
    pub then: Handler,
    pub op: NonNull<Op>,
    /// The offset of an address, or the distance of a branch in steps.
    pub offset: u64,
    pub dst: Slot,
    pub src: [Slot; 4],
    pub guard: Slot,
    /// All ones if the guard is negated.
    pub flip: u32,
    /// What a taken branch adds to [`Machine::skipped`].
    pub skips: i32,
    pub first_ordinal: u32,
    pub space: Option<Space>,
}

/// A step of a function, which the program keeps alive for as long as any warp runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cursor(NonNull<Step>);

impl Deref for Cursor {
    type Target = Step;

    #[inline(always)]
    fn deref(&self) -> &Step {
        // SAFETY: a cursor only ever points at a step, as the last one of a function never goes on.
        unsafe { self.0.as_ref() }
    }
}

impl Cursor {
    pub fn new(steps: &[Step], pc: u32) -> Cursor {
        assert!((pc as usize) < steps.len());
        Cursor(NonNull::from(steps).cast()).moved(pc as isize)
    }

    pub fn pc(self, steps: &[Step]) -> u32 {
        ((self.0.addr().get() - steps.as_ptr().addr()) / size_of::<Step>()) as u32
    }

    #[inline(always)]
    pub fn moved(self, steps: isize) -> Cursor {
        // SAFETY: callers move to the next step or to a branch's target, which are in the same function.
        Cursor(unsafe { self.0.offset(steps) })
    }

    #[inline(always)]
    pub fn op<'p>(self) -> &'p Op {
        // SAFETY: the operation lives as long as its step.
        unsafe { self.op.as_ref() }
    }

    #[inline(always)]
    fn call(self, handler: Handler, machine: &mut Machine<'_>, file: File, lanes: u32) -> Next {
        // SAFETY: a step holds only handlers that this host can run.
        unsafe { handler(machine, self, file, lanes) }
    }

    #[inline(always)]
    pub fn run(self, machine: &mut Machine<'_>, file: File, lanes: u32) -> Next {
        self.call(self.run, machine, file, lanes)
    }

    #[inline(always)]
    pub fn run_bare(self, machine: &mut Machine<'_>, file: File, lanes: u32) -> Next {
        self.call(self.bare, machine, file, lanes)
    }

    /// How a handler ends. An optimised build makes this a jump.
    #[inline(always)]
    pub fn proceed(self, machine: &mut Machine<'_>, file: File, lanes: u32) -> Next {
        self.moved(1).call(self.then, machine, file, lanes)
    }
}

/// A fault, and the lane that it is in.
pub(super) type LaneFault = Box<(FaultKind, usize)>;

pub(super) enum Pause {
    /// A count has run out. The step has not been done.
    Before,
    /// The step is one for the warp to do.
    Control,
    Fault(LaneFault),
}

/// The back edges of one turn, after which a divided warp asks whether its running lanes spin.
pub(super) const TURN: u32 = 64;

/// How the present turn has gone.
#[derive(Clone, Copy, Hash)]
pub(super) struct Turn {
    pub back_edges: u32,
    /// There was a sleep, a strong load, or an atomic that changed nothing.
    pub polled: bool,
    /// An atomic changed memory.
    pub changed: bool,
    pub fenced: bool,
}

impl Default for Turn {
    fn default() -> Turn {
        Turn {
            back_edges: TURN,
            polled: false,
            changed: false,
            fenced: false,
        }
    }
}

impl Turn {
    pub fn note_atomic(&mut self, changed: bool) {
        self.changed |= changed;
        self.polled |= !changed;
    }
}

/// Where a warp is. Only [`Memories`] may use the block's shared memory.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub block: &'a Block<'a>,
    pub warp: u32,
    pub static_shared: u32,
}

pub(super) struct Machine<'a> {
    pub memory: Memories<'a>,
    pub place: Place<'a>,
    /// The lanes that have not exited.
    pub alive: u32,
    /// What is left of the quantum.
    pub back_edges: u32,
    pub sync_points: u64,
    pub turn: Turn,
    /// Added to the ordinal of the present step, this gives the instructions executed before it.
    pub skipped: u64,
    pub paused: Option<(Cursor, Pause)>,
}

impl Machine<'_> {
    #[inline(always)]
    pub fn pause(&mut self, at: Cursor, why: Pause) -> Next {
        // There is never an earlier pause to drop, and not dropping keeps handlers free of calls.
        std::mem::forget(self.paused.replace((at, why)));
        None
    }

    /// Counts a back edge or a call. Returns whether the warp must now pause.
    #[inline(always)]
    pub fn count_back_edge(&mut self) -> bool {
        self.back_edges -= 1;
        self.turn.back_edges -= 1;
        self.back_edges == 0 || self.turn.back_edges == 0
    }

    pub fn executed_before(&self, at: Cursor) -> u64 {
        self.skipped.wrapping_add(at.op().ordinal.into())
    }

    pub fn device(&mut self) -> &mut dyn Device {
        self.memory.device
    }
}

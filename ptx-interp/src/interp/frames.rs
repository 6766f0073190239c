//! The calls in progress. Lanes that have parted may be in different ones, so they form a tree.

use std::hash::{Hash, Hasher};
use std::ptr::NonNull;

use super::bind::Code;
use super::interface::Site;
use super::machine::Step;
use super::program::{Program, SharedLayout};
use super::registers::{File, HeadSlot, Row};
use crate::ir::{Base, Layout, MAX_LOCAL_BYTES};
use crate::link::FunctionId;
use crate::types::{ALL_LANES, Class, lanes_of};

/// The most slots in a chain of calls: 36 MiB of host memory.
const MAX_STACK_SLOTS: u32 = 1 << 18;

/// What a call costs beyond its slots, which limits the depth to 8,192.
const CALL_SLOTS: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct FrameId(u32);

/// An operation in a call. It is one word, so that a group of lanes travels in two host registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Point(u64);

impl Point {
    fn new(frame: FrameId, pc: u32) -> Point {
        Point(u64::from(frame.0) << 32 | u64::from(pc))
    }

    pub fn frame(self) -> FrameId {
        FrameId((self.0 >> 32) as u32)
    }

    pub fn pc(self) -> u32 {
        self.0 as u32
    }

    pub fn at(self, pc: u32) -> Point {
        Point::new(self.frame(), pc)
    }

    pub fn next(self) -> Point {
        Point(self.0 + 1)
    }
}

pub(super) struct Frame {
    pub function: FunctionId,
    pub caller: Option<Point>,
    pub local_top: u32,
    /// The lanes that have not returned or exited.
    lanes: u32,
    stack_slots: u32,
    layout: Layout,
    /// The function's steps, which live as long as the program.
    steps: NonNull<[Step]>,
    file: File,
    heads: Vec<HeadSlot>,
    /// What an earlier call left here is never seen, as every head starts with all lanes pending.
    rows: Vec<Row>,
}

// SAFETY: `file` points only into the frame's own vectors, and `steps` at what threads can share.
unsafe impl Send for Frame {}

/// Frames keep their storage when they end, so that calls and new warps do not allocate.
#[derive(Default)]
pub(super) struct Frames {
    all: Vec<Frame>,
    /// How many of `all` this warp has used.
    used: usize,
    free: Vec<FrameId>,
}

impl std::ops::Index<FrameId> for Frames {
    type Output = Frame;

    fn index(&self, id: FrameId) -> &Frame {
        &self.all[id.0 as usize]
    }
}

impl Frames {
    pub fn clear(&mut self) {
        self.used = 0;
        self.free.clear();
    }

    pub fn file(&self, id: FrameId) -> File {
        self[id].file
    }

    /// The steps of a frame's function. The program must be the one that the frame was made for.
    #[inline(always)]
    pub fn steps<'p>(&self, _: &'p Program, id: FrameId) -> &'p [Step] {
        // SAFETY: `Warp::run` checks that it is that program, which never drops or moves its code.
        unsafe { self[id].steps.as_ref() }
    }

    pub fn site(&self, point: Point) -> Site {
        Site {
            function: self[point.frame()].function,
            pc: point.pc(),
        }
    }

    /// A point, then the calls that led to it.
    pub fn stack(&self, point: Point) -> Vec<Site> {
        std::iter::successors(Some(point), |point| self[point.frame()].caller)
            .map(|point| self.site(point))
            .collect()
    }

    /// Starts a call and returns its first operation, unless the stack would overflow.
    #[inline]
    pub fn enter(
        &mut self,
        function: FunctionId,
        code: &Code,
        shared: &SharedLayout,
        caller: Option<Point>,
        lanes: u32,
    ) -> Option<Point> {
        let layout = code.function.layout;
        let (below, stack_slots) = caller.map_or((0, 0), |caller| {
            let frame = &self[caller.frame()];
            (
                frame.local_top,
                frame.stack_slots + layout.slots() + CALL_SLOTS,
            )
        });
        let local_base = below.next_multiple_of(code.function.local_align);
        let local_top = local_base + code.function.local_bytes;
        // One call fits, however large its function is.
        let nested = stack_slots > layout.slots() + CALL_SLOTS;
        if local_top > MAX_LOCAL_BYTES || (nested && stack_slots > MAX_STACK_SLOTS) {
            return None;
        }
        let id = self.free.pop().unwrap_or_else(|| {
            self.used += 1;
            FrameId(self.used as u32 - 1)
        });
        let steps = NonNull::from(&*code.steps);
        if id.0 as usize == self.all.len() {
            let (mut heads, mut rows) = Default::default();
            let file = File::new(&mut heads, &mut rows);
            self.all.push(Frame {
                function,
                caller,
                local_top,
                lanes,
                stack_slots,
                layout,
                steps,
                file,
                heads,
                rows,
            });
        }
        let frame = &mut self.all[id.0 as usize];
        (frame.function, frame.caller, frame.local_top, frame.lanes) =
            (function, caller, local_top, lanes);
        (frame.stack_slots, frame.layout, frame.steps) = (stack_slots, layout, steps);
        frame.heads.clone_from(&code.heads);
        if frame.rows.len() < frame.heads.len() {
            frame.rows = vec![Row::ZERO; frame.heads.len()];
        }
        let file = File::new(&mut frame.heads, &mut frame.rows);
        frame.file = file;
        for &(reg, constant) in &code.relative {
            let base = match constant.base {
                Base::Zero => 0,
                Base::Local => local_base.into(),
                Base::Shared(variable) => shared.offset(variable),
            };
            file.write_uniform(reg, ALL_LANES, base.wrapping_add(constant.offset));
        }
        Some(Point::new(id, 0))
    }

    /// Starts the outermost call again after it has ended. Its fixed registers keep their values, so
    /// the operation that this returns is the one after the set-up.
    #[inline]
    pub fn reenter(&mut self, code: &Code, lanes: u32) -> Point {
        self.free.clear();
        self.used = 1;
        let (frame, slots) = (&mut self.all[0], code.function.layout.variable_slots());
        frame.lanes = lanes;
        frame.heads[slots.clone()].copy_from_slice(&code.heads[slots]);
        frame.file = File::new(&mut frame.heads, &mut frame.rows);
        Point::new(FrameId(0), code.function.entry)
    }

    /// These lanes are done with a frame. Returns the call that made it.
    pub fn leave(&mut self, id: FrameId, lanes: u32) -> Option<Point> {
        let frame = &mut self.all[id.0 as usize];
        frame.lanes &= !lanes;
        if frame.lanes == 0 {
            self.free.push(id);
        }
        frame.caller
    }

    /// Hashes the values of registers, not how they happen to be stored.
    pub fn fingerprint(&self, mut hasher: &mut dyn Hasher) {
        for (id, frame) in self.all[..self.used]
            .iter()
            .enumerate()
            .filter(|(_, frame)| frame.lanes != 0)
        {
            (id, frame.function, frame.caller, frame.lanes).hash(&mut hasher);
            for reg in frame.layout.registers(false) {
                if reg.class == Class::Pred {
                    hasher.write_u32(frame.file.predicate(reg.into()) & frame.lanes);
                } else if let Some(value) = frame.file.uniform(reg, frame.lanes) {
                    hasher.write_u64(value);
                } else {
                    let values = frame.file.read(reg);
                    let mut values = lanes_of(frame.lanes).map(|lane| values[lane]);
                    let first = values.next().unwrap_or(0);
                    hasher.write_u64(first);
                    for (position, value) in values.enumerate().filter(|&(_, value)| value != first)
                    {
                        (position as u8, value).hash(&mut hasher);
                    }
                }
            }
        }
    }
}

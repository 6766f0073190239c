//! Chooses a handler for each operation, and prepares the registers that a call starts with.

use std::ptr::NonNull;

use super::machine::{Handler, Step};
use super::portable::{self, branch, logic, wrapped};
use super::registers::{File, HeadSlot, Slot};
use super::{collective, special};
use crate::ir::{Base, Constant, Function, Kind, Op, Reg};
use crate::ops::Opcode;
use crate::types::{ALL_LANES, Type};

/// The most steps in a row that hand on to each other. It bounds the host's stack in a build that does
/// not turn those calls into jumps.
const CHAIN: usize = 64;

/// A function that is ready to run.
pub(super) struct Code {
    pub function: Function,
    pub steps: Box<[Step]>,
    /// The heads of a new frame: constants, and 0 everywhere else.
    pub heads: Vec<HeadSlot>,
    /// The constants that depend on the kernel or on the frame.
    pub relative: Vec<(Reg, Constant)>,
}

// SAFETY: the only pointers are those from `steps` into `function`, and neither ever changes.
unsafe impl Send for Code {}
// SAFETY: as for `Send`.
unsafe impl Sync for Code {}

impl Code {
    /// With `vectors`, it uses the host's vector instructions if there are any.
    pub fn new(function: Function, vectors: bool) -> Code {
        let mut heads = vec![HeadSlot::EMPTY; function.layout.slots() as usize];
        // Writing all lanes of a register never touches its row.
        let file = File::new(&mut heads, &mut Vec::new());
        for reg in [true, false]
            .into_iter()
            .flat_map(|fixed| function.layout.registers(fixed))
        {
            file.write_uniform(reg, ALL_LANES, 0);
        }
        for &(reg, constant) in &function.constants {
            file.write_uniform(reg, ALL_LANES, constant.offset);
        }
        let relative = function
            .constants
            .iter()
            .copied()
            .filter(|(_, constant)| constant.base != Base::Zero)
            .collect();
        Code {
            steps: steps(&function.ops, vectors),
            function,
            heads,
            relative,
        }
    }
}

fn steps(ops: &[Op], vectors: bool) -> Box<[Step]> {
    let mut steps: Box<[Step]> = (0..ops.len()).map(|pc| step(ops, pc, vectors)).collect();
    for pc in 1..ops.len() {
        if pc % CHAIN != 0 && !is_wrapped(&ops[pc - 1]) {
            steps[pc - 1].then = steps[pc].run;
        }
    }
    for op in ops {
        if let Kind::Branch {
            join: Some(join @ 1..),
            ..
        }
        | Kind::Table {
            join: Some(join @ 1..),
            ..
        } = op.kind
        {
            steps[join as usize - 1].then = portable::yield_step;
        }
    }
    steps
}

fn synchronises(op: &Op) -> bool {
    match op.kind {
        Kind::Load(memory) | Kind::Store(memory) | Kind::Atomic(memory, _) => memory.strong,
        Kind::Fence | Kind::Sleep => true,
        _ => false,
    }
}

fn is_wrapped(op: &Op) -> bool {
    synchronises(op) || (op.guard.is_some() && !matches!(op.kind, Kind::Branch { .. }))
}

fn step(ops: &[Op], pc: usize, vectors: bool) -> Step {
    let op = &ops[pc];
    let bare = vectors
        .then(|| vector_handler(op))
        .flatten()
        .unwrap_or_else(|| portable_handler(op, pc));
    let run: Handler = match (op.guard.is_some(), synchronises(op)) {
        _ if !is_wrapped(op) => bare,
        (true, true) => wrapped::<true, true>,
        (true, false) => wrapped::<true, false>,
        (false, _) => wrapped::<false, true>,
    };
    let (offset, skips, space) = match op.kind {
        Kind::Load(memory) | Kind::Store(memory) | Kind::Atomic(memory, _) => {
            (memory.offset, 0, memory.space)
        }
        Kind::Branch { target, .. } => {
            let skips = op.ordinal as i32 + 1 - ops[target as usize].first_ordinal() as i32;
            (u64::from(target).wrapping_sub(pc as u64), skips, None)
        }
        _ => (0, 0, None),
    };
    let slot = |reg: Option<&Reg>| reg.map_or(Slot::default(), |&reg| reg.into());
    Step {
        run,
        bare,
        then: portable::yield_step,
        op: NonNull::from(op),
        offset,
        dst: slot(op.dst.first()),
        src: std::array::from_fn(|index| slot(op.src.get(index))),
        guard: slot(op.guard.as_ref().map(|guard| &guard.predicate)),
        flip: if op.guard.is_some_and(|guard| guard.negated) {
            ALL_LANES
        } else {
            0
        },
        skips,
        first_ordinal: op.first_ordinal(),
        space,
    }
}

#[cfg(target_arch = "x86_64")]
use super::avx2::handler as vector_handler;

#[cfg(not(target_arch = "x86_64"))]
fn vector_handler(_: &Op) -> Option<Handler> {
    None
}

fn portable_handler(op: &Op, pc: usize) -> Handler {
    match op.kind {
        Kind::Compute(opcode, form) => match (opcode, form.ty) {
            (Opcode::Mov, Type::Pred) => logic::<{ Opcode::Mov as u8 }>,
            (Opcode::Not, Type::Pred) => logic::<{ Opcode::Not as u8 }>,
            (Opcode::And, Type::Pred) => logic::<{ Opcode::And as u8 }>,
            (Opcode::Or, Type::Pred) => logic::<{ Opcode::Or as u8 }>,
            (Opcode::Xor, Type::Pred) => logic::<{ Opcode::Xor as u8 }>,
            _ => portable::compute,
        },
        Kind::Special(which) => special::handler(which, op.dst[0].class),
        Kind::InSpace(_) => portable::in_space,
        Kind::Load(_) | Kind::Store(_) | Kind::Atomic(..) => portable::access,
        Kind::Fence => portable::fence,
        Kind::Sleep => portable::sleep,
        Kind::Collective(_) => collective::collective,
        Kind::Branch { target, .. } => match (op.guard.is_some(), target as usize <= pc) {
            (true, true) => branch::<true, true>,
            (true, false) => branch::<true, false>,
            (false, true) => branch::<false, true>,
            (false, false) => branch::<false, false>,
        },
        Kind::Table { .. } | Kind::Call(_) | Kind::Return | Kind::Exit | Kind::Trap => {
            portable::control
        }
        Kind::Barrier(_) | Kind::Undefined(_) => portable::control,
    }
}

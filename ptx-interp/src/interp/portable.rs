//! Handlers that work on any host and for any operands, one lane at a time.

use super::machine::{Cursor, LaneFault, Machine, Next, Pause};
use super::memory::{Location, resolve};
use super::registers::{File, Word, by_width};
use crate::ir::{Kind, Memory, Op};
use crate::ops::atomic::Update;
use crate::ops::{Form, Opcode};
use crate::types::{LANES, Space, Type, lanes_of};

/// Returns to the warp's loop, which sees whether lanes are to meet here.
pub(super) fn yield_step(_: &mut Machine<'_>, at: Cursor, _: File, _: u32) -> Next {
    Some(at)
}

pub(super) fn control(machine: &mut Machine<'_>, at: Cursor, _: File, _: u32) -> Next {
    machine.pause(at, Pause::Control)
}

/// Those of `lanes` that pass a step's guard, if it has one.
#[inline(always)]
fn admitted<const GUARDED: bool>(at: Cursor, file: File, lanes: u32) -> u32 {
    if GUARDED {
        lanes & (file.predicate(at.guard) ^ at.flip)
    } else {
        lanes
    }
}

/// Runs a step that has a guard, or that counts against the quantum's `sync_points`.
pub(super) fn wrapped<const GUARDED: bool, const SYNC: bool>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Next {
    let active = admitted::<GUARDED>(at, file, lanes);
    if active == 0 {
        return Some(at.moved(1));
    }
    let next = at.run_bare(machine, file, active);
    if let Some(next) = next.filter(|_| SYNC) {
        machine.turn.polled |= matches!(at.op().kind, Kind::Load(_) | Kind::Sleep);
        machine.sync_points -= 1;
        if machine.sync_points == 0 {
            return machine.pause(next, Pause::Before);
        }
    }
    next
}

pub(super) fn branch<const GUARDED: bool, const BACKWARD: bool>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Next {
    let taken = admitted::<GUARDED>(at, file, lanes);
    if GUARDED && taken == 0 {
        return at.proceed(machine, file, lanes);
    }
    if taken != lanes {
        return machine.pause(at, Pause::Control);
    }
    let target = at.moved(at.offset as isize);
    machine.skipped = machine.skipped.wrapping_add_signed(at.skips.into());
    if BACKWARD && machine.count_back_edge() {
        machine.pause(target, Pause::Before)
    } else {
        Some(target)
    }
}

#[inline(never)]
pub(super) fn compute(machine: &mut Machine<'_>, at: Cursor, file: File, lanes: u32) -> Next {
    if let op @ &Op {
        kind: Kind::Compute(opcode, form),
        ..
    } = at.op()
    {
        compute_lanes(opcode, form, op, file, lanes);
    }
    at.proceed(machine, file, lanes)
}

#[inline(never)]
fn compute_lanes(opcode: Opcode, form: Form, op: &Op, file: File, lanes: u32) {
    let semantics = opcode.row().semantics;
    let mut args = [0; 4];
    if args
        .iter_mut()
        .zip(&op.src)
        .all(|(arg, &reg)| file.uniform(reg, lanes).map(|value| *arg = value).is_some())
    {
        return file.write_uniform(op.dst[0], lanes, semantics(form, args));
    }
    let mut rows = [[0; LANES]; 4];
    for (row, &reg) in rows.iter_mut().zip(&op.src) {
        *row = file.read(reg);
    }
    for lane in lanes_of(lanes) {
        rows[0][lane] = semantics(
            form,
            [rows[0][lane], rows[1][lane], rows[2][lane], rows[3][lane]],
        );
    }
    file.write(op.dst[0], lanes, &rows[0]);
}

/// A move or logic on predicates, for all lanes at once.
pub(super) fn logic<const OPCODE: u8>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Next {
    let row = const { Opcode::numbered(OPCODE).row() };
    let source = |index: usize| {
        if index < row.sources.len() {
            file.predicate(at.src[index]).into()
        } else {
            0
        }
    };
    let bits = (row.semantics)(Form::of(Type::U32), [source(0), source(1), 0, 0]);
    file.set_predicate(at.dst, lanes, bits as u32);
    at.proceed(machine, file, lanes)
}

pub(super) fn in_space(machine: &mut Machine<'_>, at: Cursor, file: File, lanes: u32) -> Next {
    if let op @ &Op {
        kind: Kind::InSpace(space),
        ..
    } = at.op()
    {
        for lane in lanes_of(lanes) {
            let found = machine.memory.space_of(file.get(op.src[0], lane));
            file.set(op.dst[0], lane, (found == space).into());
        }
    }
    at.proceed(machine, file, lanes)
}

pub(super) fn fence(machine: &mut Machine<'_>, at: Cursor, file: File, lanes: u32) -> Next {
    machine.turn.fenced = true;
    at.proceed(machine, file, lanes)
}

pub(super) fn sleep(machine: &mut Machine<'_>, at: Cursor, file: File, lanes: u32) -> Next {
    /// PTX sleeps for at most a millisecond.
    const LONGEST: u64 = 1_000_000;
    let time = lanes_of(lanes)
        .map(|lane| file.get(at.op().src[0], lane))
        .max();
    machine.device().sleep(time.unwrap_or(0).min(LONGEST));
    at.proceed(machine, file, lanes)
}

/// A load, a store or an atomic. Lanes take their turns from the lowest up.
#[inline(never)]
pub(super) fn access(machine: &mut Machine<'_>, at: Cursor, file: File, lanes: u32) -> Next {
    let op = at.op();
    let outcome = match &op.kind {
        Kind::Load(memory) => load(machine, op, memory, file, lanes),
        Kind::Store(memory) => store(machine, op, memory, file, lanes),
        Kind::Atomic(memory, update) => atomic(machine, op, memory, *update, file, lanes),
        _ => Ok(()),
    };
    match outcome {
        Ok(()) => at.proceed(machine, file, lanes),
        Err(fault) => machine.pause(at, Pause::Fault(fault)),
    }
}

/// An address wraps at the width of its register.
#[inline(always)]
fn address(op: &Op, memory: &Memory, file: File, lane: usize) -> u64 {
    by_width!(op.src[0].class, W => W::of(file.get(op.src[0], lane).wrapping_add(memory.offset)).get())
}

#[inline(never)]
fn load(
    machine: &mut Machine<'_>,
    op: &Op,
    memory: &Memory,
    file: File,
    lanes: u32,
) -> Result<(), LaneFault> {
    let uniform = file.uniform(op.src[0], lanes).is_some();
    for lane in lanes_of(lanes) {
        let address = address(op, memory, file, lane);
        let location =
            match machine
                .memory
                .check(memory.space, address, memory.bytes(), false, lane)
            {
                Err(fault) if memory.may_overhang => {
                    let word = machine.memory.overhanging_word(
                        memory.space,
                        address,
                        memory.bytes(),
                        lane,
                    );
                    file.set(op.dst[0], lane, memory.ty.extend(word.ok_or(fault)?));
                    continue;
                }
                checked => checked?,
            };
        let for_all = uniform && (matches!(location, Location::Host(_)) || lanes.is_power_of_two());
        for (index, &dst) in op.dst.iter().enumerate() {
            let value = memory
                .ty
                .extend(machine.memory.read(location, index, memory.ty.bytes()));
            if for_all {
                file.write_uniform(dst, lanes, value)
            } else {
                file.set(dst, lane, value)
            }
        }
        if for_all {
            break;
        }
    }
    Ok(())
}

#[inline(never)]
fn store(
    machine: &mut Machine<'_>,
    op: &Op,
    memory: &Memory,
    file: File,
    lanes: u32,
) -> Result<(), LaneFault> {
    for lane in lanes_of(lanes) {
        let location = machine.memory.check(
            memory.space,
            address(op, memory, file, lane),
            memory.bytes(),
            true,
            lane,
        )?;
        for (index, &src) in op.src[1..].iter().enumerate() {
            machine
                .memory
                .write(location, index, memory.ty.bytes(), file.get(src, lane));
        }
    }
    Ok(())
}

#[inline(never)]
fn atomic(
    machine: &mut Machine<'_>,
    op: &Op,
    memory: &Memory,
    update: Update,
    file: File,
    lanes: u32,
) -> Result<(), LaneFault> {
    let size = memory.bytes();
    let mut changed = false;
    for lane in lanes_of(lanes) {
        let address = address(op, memory, file, lane);
        let memories = &mut machine.memory;
        let (location, old) = match memories.check(memory.space, address, size, true, lane) {
            Ok(location) => (Some(location), memories.read(location, 0, size)),
            Err(fault) if memory.may_overhang => {
                let word = memories.overhanging_word(memory.space, address, size, lane);
                (None, word.ok_or(fault)?)
            }
            Err(fault) => return Err(fault),
        };
        let global = resolve(memory.space, address).0 == Space::Global;
        let new = update.apply(
            memory.ty,
            global,
            old,
            file.get(op.src[1], lane),
            file.get(op.src[2], lane),
        );
        match location {
            Some(location) => memories.write(location, 0, size, new),
            None => memories.write_changes(memory.space, address, [old, new], lane)?,
        }
        changed |= new != old;
        if let Some(&dst) = op.dst.first() {
            file.set(dst, lane, old);
        }
    }
    machine.turn.note_atomic(changed);
    Ok(())
}

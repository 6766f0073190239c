//! Takes work out of a kernel's threads, most of which are so short that finding their data is most of
//! what they do.
//!
//! What depends only on the launch and on a thread's place in its block moves to a *set-up* before the
//! kernel's entry. A warp that runs one block after another does that once. The operations that remain
//! keep count of the instructions that have gone, so virtual time does not depend on any of this.

use rustc_hash::FxHashMap;

use super::{Base, Function, Kind, Op, Reg, Special, flow};
use crate::ops::{Form, Mods, Opcode};
use crate::types::{Class, Space, Type};

/// The most operations in a set-up. Each keeps a register to itself.
const MAX_SET_UP: usize = 256;

/// Simplifies a kernel whose registers have these classes, and may add to them.
pub(super) fn kernel(function: &mut Function, classes: &mut Vec<Class>) {
    let set_up = hoist(function, classes);
    let ops = &mut function.ops;
    drop_unread(ops, classes.len());
    fuse_addresses(ops, classes.len());
    drop_unread(ops, classes.len());
    function.entry = set_up.len() as u32;
    for target in ops.iter_mut().flat_map(Op::targets) {
        *target += function.entry;
    }
    ops.splice(..0, set_up);
}

fn count(registers: usize, uses: impl Iterator<Item = Reg>) -> Vec<u32> {
    let mut counts = vec![0; registers];
    uses.for_each(|reg| counts[reg.index as usize] += 1);
    counts
}

/// Returns the set-up. Each operation that moves there leaves a copy of its result behind, and the
/// readers that are sure to follow that copy use the original.
fn hoist(function: &mut Function, classes: &mut Vec<Class>) -> Vec<Op> {
    let block_of = flow::blocks(&function.ops);
    let results = function.ops.iter().flat_map(|op| op.dst.iter().copied());
    let writes = count(classes.len(), results);
    let param_bytes = (function.kernel_params.last()).map_or(0, |last| last.offset + last.size);
    // The registers that never change, with their values where those are plain numbers.
    let mut fixed: FxHashMap<u32, Option<u64>> = (function.constants.iter())
        .map(|(reg, value)| {
            (
                reg.index,
                (value.base == Base::Zero).then_some(value.offset),
            )
        })
        .collect();
    // The fixed register that each one is a copy of, and the block where it is, if not in all.
    let mut originals: Vec<Option<(Reg, Option<u32>)>> = vec![None; classes.len()];
    let mut set_up = Vec::new();
    for (op, &block) in function.ops.iter_mut().zip(&block_of) {
        for reg in op.reads_mut() {
            if let Some((original, only)) = originals[reg.index as usize]
                && only.is_none_or(|only| only == block)
            {
                *reg = original;
            }
        }
        for reg in &op.dst {
            originals[reg.index as usize] = None;
        }
        let (&[dst], None) = (&op.dst[..], op.guard) else {
            continue;
        };
        if !op.src.iter().all(|reg| fixed.contains_key(&reg.index)) {
            continue;
        }
        let movable = match op.kind {
            Kind::Compute(..) => true,
            Kind::Special(special) => is_the_same_in_all_blocks(special),
            // A load that would fault stays where it is, as it may never be reached.
            Kind::Load(memory) if memory.space == Some(Space::Param) && !memory.strong => {
                let (start, bytes) = (fixed[&op.src[0].index], u64::from(memory.bytes()));
                start.is_some_and(|start| {
                    let start = start.wrapping_add(memory.offset);
                    start % bytes == 0 && start.saturating_add(bytes) <= param_bytes as u64
                })
            }
            _ => false,
        };
        if !matches!(op.kind, Kind::Compute(Opcode::Mov, _) if op.src[0].class == dst.class) {
            if !movable || set_up.len() == MAX_SET_UP {
                continue;
            }
            let result = Reg::fresh(classes, dst.class);
            fixed.insert(result.index, None);
            let copy = Kind::Compute(Opcode::Mov, Form::of(super::container(dst.class)));
            set_up.push(Op {
                kind: std::mem::replace(&mut op.kind, copy),
                dst: [result][..].into(),
                src: std::mem::replace(&mut op.src, [result][..].into()),
                ordinal: 0,
                ..*op
            });
        }
        let everywhere = block == 0 && writes[dst.index as usize] == 1;
        originals[dst.index as usize] = Some((op.src[0], (!everywhere).then_some(block)));
    }
    set_up
}

fn is_the_same_in_all_blocks(special: Special) -> bool {
    use Special::*;
    matches!(
        special,
        Thread(_) | BlockSize(_) | GridSize(_) | Lane | Warp | LaneMask(_)
    )
}

/// Gives the addition after a `mul.wide` the multiplication too, if nothing else wants the product.
/// That is how compilers index an array.
fn fuse_addresses(ops: &mut [Op], registers: usize) {
    let block_of = flow::blocks(ops);
    let reads = count(registers, ops.iter().flat_map(Op::reads));
    for pc in (1..ops.len()).filter(|&pc| block_of[pc - 1] == block_of[pc]) {
        if let [mul, add] = &mut ops[pc - 1..=pc]
            && let (Kind::Compute(Opcode::Mul, form), None) = (&mul.kind, mul.guard)
            && form.mods == Mods::WIDE
            && form.ty.bits() == 32
            && matches!(add.kind, Kind::Compute(Opcode::Add, sum) if sum == Form::of(Type::U64))
            && reads[mul.dst[0].index as usize] == 1
            && let Some(product) = add.src.iter().position(|&reg| reg == mul.dst[0])
        {
            add.kind = Kind::Compute(Opcode::Mad, *form);
            add.src = [mul.src[0], mul.src[1], add.src[1 - product]][..].into();
        }
    }
}

/// Drops computations whose results nothing reads. The last operation of a block stays, so that there
/// is always a later one in the block to count those that go.
fn drop_unread(ops: &mut Vec<Op>, registers: usize) {
    let block_of = flow::blocks(ops);
    let mut reads = count(registers, ops.iter().flat_map(Op::reads));
    let mut kept = vec![true; ops.len()];
    let mut heir = ops.len() - 1;
    for pc in (0..heir).rev() {
        let op = &ops[pc];
        kept[pc] = !matches!(op.kind, Kind::Compute(..))
            || reads[op.dst[0].index as usize] != 0
            || block_of[pc] != block_of[heir];
        if kept[pc] {
            heir = pc;
        } else {
            op.reads().for_each(|reg| reads[reg.index as usize] -= 1);
            ops[heir].folded = ops[heir].ordinal - op.first_ordinal();
        }
    }
    let places: Vec<u32> = (kept.iter())
        .scan(0, |next, &kept| {
            Some(std::mem::replace(next, *next + u32::from(kept)))
        })
        .collect();
    let mut kept = kept.into_iter();
    ops.retain(|_| kept.next() == Some(true));
    for target in ops.iter_mut().flat_map(Op::targets) {
        *target = places[*target as usize];
    }
}

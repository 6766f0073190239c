//! Packs registers into the slots of a frame.
//!
//! Compilers use a new register for nearly every value. Those that live inside one basic block share
//! slots, which keeps a frame in the first-level cache; each of the others has its own.

use std::ops::Range;

use super::{Function, Reg};
use crate::types::Class;

const CLASSES: [Class; 3] = [Class::Pred, Class::Narrow, Class::Wide];

/// The slots of a frame: first the *fixed* registers, which are constants and the results of the set-up,
/// then the others. Each part has predicates, narrow registers and wide ones, which take two slots each.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Layout {
    /// Where each section starts, and where the last one ends.
    bounds: [u32; 7],
}

fn section(class: Class, fixed: bool) -> usize {
    class as usize + if fixed { 0 } else { CLASSES.len() }
}

impl Layout {
    pub fn slots(&self) -> u32 {
        self.bounds[2 * CLASSES.len()]
    }

    /// The slots of the registers that are not fixed.
    pub fn variable_slots(&self) -> Range<usize> {
        self.bounds[CLASSES.len()] as usize..self.slots() as usize
    }

    /// The registers that are fixed, or the others.
    pub fn registers(self, fixed: bool) -> impl Iterator<Item = Reg> {
        CLASSES.into_iter().flat_map(move |class| {
            let section = section(class, fixed);
            (self.bounds[section]..self.bounds[section + 1])
                .step_by(width(class) as usize)
                .map(move |index| Reg { class, index })
        })
    }
}

fn width(class: Class) -> u32 {
    if class == Class::Wide { 2 } else { 1 }
}

#[derive(Clone, Copy, PartialEq)]
enum Life {
    Unused,
    /// Written before it is read, and named in one block only, last at that operation.
    Until(usize),
    Always,
}

fn fixed(function: &Function) -> impl Iterator<Item = Reg> {
    let set_up = &function.ops[..function.entry as usize];
    let constants = function.constants.iter().map(|&(reg, _)| reg);
    constants.chain(set_up.iter().map(|op| op.dst[0]))
}

fn lives(function: &Function, registers: usize, block_of: &[u32]) -> Vec<Life> {
    let mut lives = vec![Life::Unused; registers];
    for reg in fixed(function).chain(function.params.iter().copied()) {
        lives[reg.index as usize] = Life::Always;
    }
    for (pc, op) in function.ops.iter().enumerate() {
        // A guarded write keeps the old value in some lanes, so it does not start a life.
        let writes = op.dst.iter().map(|&reg| (reg, op.guard.is_none()));
        for (reg, starts) in op.reads().map(|reg| (reg, false)).chain(writes) {
            let life = &mut lives[reg.index as usize];
            *life = match *life {
                Life::Unused if starts => Life::Until(pc),
                Life::Until(before) if block_of[before] == block_of[pc] => Life::Until(pc),
                _ => Life::Always,
            };
        }
    }
    lives
}

/// Renumbers the function's `registers` to slots.
pub(super) fn assign(function: &mut Function, registers: usize, block_of: &[u32]) {
    let mut lives = lives(function, registers, block_of);
    // A register's section, and its first slot in that.
    let mut slots: Vec<Option<(usize, u32)>> = vec![None; registers];
    let mut used = [0; 2 * CLASSES.len()];
    let mut free = [const { Vec::new() }; CLASSES.len()];
    let mut fresh = |class: Class, fixed: bool| {
        let section = section(class, fixed);
        used[section] += width(class);
        (section, used[section] - width(class))
    };
    for reg in fixed(function) {
        slots[reg.index as usize] = Some(fresh(reg.class, true));
    }
    for reg in &function.params {
        slots[reg.index as usize] = Some(fresh(reg.class, false));
    }
    for (pc, op) in function.ops.iter().enumerate() {
        let named = || op.reads().chain(op.dst.iter().copied());
        for Reg { class, index } in named() {
            slots[index as usize].get_or_insert_with(|| match lives[index as usize] {
                Life::Always => fresh(class, false),
                _ => free[class as usize]
                    .pop()
                    .unwrap_or_else(|| fresh(class, false)),
            });
        }
        for Reg { class, index } in named() {
            if lives[index as usize] == Life::Until(pc) {
                lives[index as usize] = Life::Unused;
                free[class as usize].extend(slots[index as usize]);
            }
        }
    }

    let mut layout = Layout::default();
    for (section, used) in used.into_iter().enumerate() {
        layout.bounds[section + 1] = layout.bounds[section] + used;
    }
    let operands = function.ops.iter_mut().flat_map(|op| {
        op.src
            .iter_mut()
            .chain(&mut op.dst)
            .chain(op.guard.as_mut().map(|guard| &mut guard.predicate))
    });
    for reg in operands
        .chain(&mut function.params)
        .chain(function.constants.iter_mut().map(|(reg, _)| reg))
    {
        let (section, slot) = slots[reg.index as usize].expect("every register has a slot");
        reg.index = layout.bounds[section] + slot;
    }
    function.layout = layout;
}

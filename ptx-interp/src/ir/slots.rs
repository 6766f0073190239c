//! Packs registers into the slots of a frame.
//!
//! Compilers use a new register for nearly every value. Those that live inside one basic block share
//! slots, which keeps a frame in the first-level cache; each of the others has its own.

use std::ops::Range;

use super::{Function, Op, Reg};
use crate::types::Class;

/// The slots of a frame: predicates, then narrow registers, then wide ones, which take two each.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Layout {
    narrow: u32,
    wide: u32,
    pub slots: u32,
}

impl Layout {
    fn range(&self, class: Class) -> Range<u32> {
        match class {
            Class::Pred => 0..self.narrow,
            Class::Narrow => self.narrow..self.wide,
            Class::Wide => self.wide..self.slots,
        }
    }

    pub fn registers(self) -> impl Iterator<Item = Reg> {
        [Class::Pred, Class::Narrow, Class::Wide]
            .into_iter()
            .flat_map(move |class| {
                self.range(class)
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

fn reads(op: &Op) -> impl Iterator<Item = Reg> {
    op.src
        .iter()
        .copied()
        .chain(op.guard.map(|guard| guard.predicate))
}

fn lives(function: &Function, registers: usize, block_of: &[u32]) -> Vec<Life> {
    let mut lives = vec![Life::Unused; registers];
    for reg in function
        .params
        .iter()
        .chain(function.constants.iter().map(|(reg, _)| reg))
    {
        lives[reg.index as usize] = Life::Always;
    }
    for (pc, op) in function.ops.iter().enumerate() {
        // A guarded write keeps the old value in some lanes, so it does not start a life.
        let writes = op.dst.iter().map(|&reg| (reg, op.guard.is_none()));
        for (reg, starts) in reads(op).map(|reg| (reg, false)).chain(writes) {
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
    let mut slots: Vec<Option<u32>> = vec![None; registers];
    let mut used = [0; 3];
    let mut free = [const { Vec::new() }; 3];
    let fixed = function
        .params
        .iter()
        .chain(function.constants.iter().map(|(reg, _)| reg));
    let mut fresh = |class: Class| {
        used[class as usize] += width(class);
        used[class as usize] - width(class)
    };
    for reg in fixed {
        slots[reg.index as usize] = Some(fresh(reg.class));
    }
    for (pc, op) in function.ops.iter().enumerate() {
        let named = || reads(op).chain(op.dst.iter().copied());
        for Reg { class, index } in named() {
            slots[index as usize].get_or_insert_with(|| match lives[index as usize] {
                Life::Always => fresh(class),
                _ => free[class as usize].pop().unwrap_or_else(|| fresh(class)),
            });
        }
        for Reg { class, index } in named() {
            if lives[index as usize] == Life::Until(pc) {
                lives[index as usize] = Life::Unused;
                free[class as usize].extend(slots[index as usize]);
            }
        }
    }

    let [predicates, narrow, wide] = used;
    let layout = Layout {
        narrow: predicates,
        wide: predicates + narrow,
        slots: predicates + narrow + wide,
    };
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
        reg.index = layout.range(reg.class).start
            + slots[reg.index as usize].expect("every register has a slot");
    }
    function.layout = layout;
}

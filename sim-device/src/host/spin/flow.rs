//! Works out which values in a loop change from turn to turn, and what depends on them.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{FlowControl, Mnemonic, OpAccess, Register};

use super::trace::{FLAGS, STACK_POINTER, State, Step, final_memory};
use crate::host::sys::RED_ZONE;

/// Memory this near above the stack pointer is taken for the thread's own variables.
const OWN_STACK: usize = 64 << 10;

/// Somewhere that holds a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    General(usize),
    /// One bit of the flags, as the decoder numbers them.
    Flag(u32),
    Vector(usize),
    /// The x87, mask and other registers, taken as one.
    Other,
    Memory(usize),
}

impl Place {
    fn of(register: Register) -> Option<Self> {
        match register {
            Register::None | Register::RIP | Register::EIP => None,
            _ if register.is_segment_register() => None,
            _ if register.is_gpr() => Some(Self::General(register.full_register().number())),
            _ if register.is_vector_register() => Some(Self::Vector(register.number())),
            _ => Some(Self::Other),
        }
    }

    fn flags(bits: u32) -> impl Iterator<Item = Self> {
        (0..32)
            .filter(move |bit| bits >> bit & 1 != 0)
            .map(Self::Flag)
    }
}

/// What a value depends on. The result of an instruction has the greatest of its inputs'.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// It is the same on every turn.
    Steady,
    /// The same, unless another thread writes to this one's stack.
    OwnMemory,
    /// The same, unless another thread writes to other memory.
    SharedMemory,
    Varying,
}

pub fn writes(access: OpAccess) -> bool {
    use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

/// Whether its result may differ although its operands do not.
fn is_unrepeatable(step: &Step) -> bool {
    use Mnemonic::{Rdpid, Rdpmc, Rdrand, Rdseed, Rdtsc, Rdtscp};
    let mnemonic = step.instruction.mnemonic();
    matches!(mnemonic, Rdtsc | Rdtscp | Rdrand | Rdseed | Rdpid | Rdpmc)
}

/// The places whose values a turn has changed.
pub struct Changes(BTreeSet<Place>);

impl Changes {
    /// `turn` leads from `start` to `end`, and `earlier` came just before it.
    pub fn between(start: &State, end: &State, earlier: &[Step], turn: &[Step]) -> Self {
        let differs = |&index: &usize| start.general[index] != end.general[index];
        let mut places: BTreeSet<_> = (0..FLAGS).filter(differs).map(Place::General).collect();
        if differs(&FLAGS) {
            places.extend(Place::flags(u32::MAX));
        }
        if start.vector != end.vector {
            let registers = turn.iter().flat_map(|step| &step.registers);
            let written = registers.filter(|r| writes(r.access()) && !r.register().is_gpr());
            places.extend(written.filter_map(|r| Place::of(r.register())));
            places.insert(Place::Other);
        }
        if turn.iter().any(is_unrepeatable) {
            places.insert(Place::Other);
        }
        let (before, after) = (final_memory(earlier), final_memory(turn));
        let changed = written(turn).filter(|at| before.get(at) != after.get(at));
        places.extend(changed.map(Place::Memory));
        Self(places)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn written(turn: &[Step]) -> impl Iterator<Item = usize> {
    let accesses = turn.iter().flat_map(|step| &step.accesses);
    accesses.filter(|a| a.writes()).flat_map(|a| a.addresses())
}

/// A branch that only another thread can turn.
pub struct Poll {
    pub step: usize,
    pub is_shared: bool,
}

#[derive(Default)]
pub struct Flow {
    /// Whether every later turn is certain to take the same path and touch the same addresses.
    pub is_closed: bool,
    pub polls: Vec<Poll>,
    /// The steps that branch on something that changes.
    pub varying_branches: Vec<usize>,
    /// The bytes that it reads and does not change.
    pub steady_reads: Vec<usize>,
}

/// Follows `changes` around the loop until they reach nothing new.
pub fn follow(turn: &[Step], Changes(mut varying): Changes) -> Flow {
    loop {
        let mut sources = varying.iter().map(|&p| (p, Source::Varying)).collect();
        let is_closed = follow_once(turn, &mut sources).is_closed;
        let known = varying.len();
        let reached = sources
            .iter()
            .filter(|(_, source)| **source == Source::Varying);
        varying.extend(reached.map(|(&place, _)| place));
        if varying.len() == known {
            // The turn may have begun between a load and its branch, which a second one shows.
            let mut flow = follow_once(turn, &mut sources);
            flow.is_closed &= is_closed;
            let steady = |at: &usize| !varying.contains(&Place::Memory(*at));
            flow.steady_reads = final_memory(turn).into_keys().filter(steady).collect();
            return flow;
        }
    }
}

fn follow_once(turn: &[Step], sources: &mut BTreeMap<Place, Source>) -> Flow {
    let mut flow = Flow {
        is_closed: true,
        ..Flow::default()
    };
    for (index, step) in turn.iter().enumerate() {
        let instruction = &step.instruction;
        let stack = step.before.general[STACK_POINTER] - RED_ZONE;
        let source_of = |place| match (sources.get(&place), place) {
            (Some(&source), _) => source,
            (None, Place::Memory(at)) if at.wrapping_sub(stack) < OWN_STACK => Source::OwnMemory,
            (None, Place::Memory(_)) => Source::SharedMemory,
            (None, _) => Source::Steady,
        };
        let mut inputs: Vec<_> = Place::flags(instruction.rflags_read()).collect();
        let mut outputs: Vec<_> = Place::flags(instruction.rflags_modified()).collect();
        // These keep part of what they held.
        let mut merged = Vec::new();
        for used in &step.registers {
            let (register, access) = (used.register(), used.access());
            let Some(place) = Place::of(register) else {
                continue;
            };
            // Pushes, pops and calls move the stack pointer by a constant.
            if register == Register::RSP && instruction.stack_pointer_increment() != 0 {
                continue;
            }
            if access != OpAccess::Write {
                inputs.push(place);
            }
            match writes(access) {
                true if place == Place::Other || register.size() < 4 => merged.push(place),
                true => outputs.push(place),
                false => {}
            }
        }
        for access in &step.accesses {
            let mut address = access.from.into_iter().filter_map(Place::of);
            flow.is_closed &= address.all(|place| source_of(place) != Source::Varying);
            if access.kind != OpAccess::Write {
                inputs.extend(access.addresses().map(Place::Memory));
            }
            if access.writes() {
                outputs.extend(access.addresses().map(Place::Memory));
            }
        }
        let source = match is_unrepeatable(step) {
            true => Source::Varying,
            false => inputs
                .into_iter()
                .map(source_of)
                .max()
                .unwrap_or(Source::Steady),
        };
        match (instruction.flow_control(), source) {
            (FlowControl::Next, Source::Varying) => {
                // A division may yet trap.
                let divides = matches!(instruction.mnemonic(), Mnemonic::Div | Mnemonic::Idiv);
                flow.is_closed &= !divides;
            }
            (FlowControl::ConditionalBranch, Source::Varying) => {
                flow.is_closed = false;
                flow.varying_branches.push(index);
            }
            (_, Source::Varying) => flow.is_closed = false,
            (FlowControl::ConditionalBranch, Source::OwnMemory | Source::SharedMemory) => {
                let is_shared = source == Source::SharedMemory;
                flow.polls.push(Poll {
                    step: index,
                    is_shared,
                });
            }
            _ => {}
        }
        let merged = merged.into_iter().map(|p| (p, source.max(source_of(p))));
        let merged: Vec<_> = merged.collect();
        sources.extend(outputs.into_iter().map(|place| (place, source)));
        sources.extend(merged);
    }
    flow
}

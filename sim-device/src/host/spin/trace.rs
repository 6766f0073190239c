//! Records single-stepped instructions, and finds the cycles in them.

use std::collections::BTreeMap;

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    Register, UsedMemory, UsedRegister,
};
use xxhash_rust::xxh3::xxh3_64;

use super::flow;
use crate::host::{signal::context::Context, sys};

/// The saved registers in the order in which instructions number them, then the flags.
const REGISTERS: [i32; 17] = {
    use libc::*;
    [
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9,
        REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_EFL,
    ]
};
pub const STACK_POINTER: usize = 4;
pub const FLAGS: usize = 16;
/// Carry, parity, adjust, zero, sign, direction and overflow.
const ARITHMETIC_FLAGS: usize = 0xcd5;
/// A loop is taken to count once this many ever longer stretches of it have changed something,
/// which leaves an idempotent one time to settle.
const COUNTING_PROOFS: u32 = 3;
/// Analysis may visit each recorded step this many times.
const ANALYSIS_BUDGET: usize = 24;

/// The registers before an instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct State {
    pub ip: usize,
    pub general: [usize; 17],
    /// A hash of the x87 and vector registers.
    pub vector: u64,
}

impl State {
    pub fn of(context: &Context) -> Self {
        let mut general = REGISTERS.map(|register| context.get(register));
        general[FLAGS] &= ARITHMETIC_FLAGS;
        Self {
            ip: context.ip(),
            general,
            vector: context.vector_digest(),
        }
    }

    fn value(&self, register: Register) -> Option<u64> {
        match register {
            Register::FS => Some(sys::thread_pointer() as u64),
            Register::CS | Register::DS | Register::ES | Register::SS => Some(0),
            _ if register.is_gpr32() || register.is_gpr64() => {
                Some(self.general[register.number()] as u64)
            }
            _ => None,
        }
    }
}

pub struct Access {
    pub address: usize,
    /// The registers that the address comes from.
    pub from: [Register; 2],
    pub kind: OpAccess,
    /// The bytes there after the instruction.
    pub bytes: Vec<u8>,
}

impl Access {
    pub fn writes(&self) -> bool {
        flow::writes(self.kind)
    }

    pub fn addresses(&self) -> std::ops::Range<usize> {
        self.address..self.address + self.bytes.len()
    }

    fn contents(&self) -> impl Iterator<Item = (usize, u8)> {
        self.addresses().zip(self.bytes.iter().copied())
    }
}

pub struct Step {
    pub before: State,
    pub instruction: Instruction,
    pub registers: Vec<UsedRegister>,
    pub accesses: Vec<Access>,
}

impl Step {
    fn is_atomic(&self) -> bool {
        self.instruction.has_lock_prefix() || self.instruction.mnemonic() == Mnemonic::Xchg
    }
}

/// Decodes an instruction of the program's.
///
/// # Safety
/// One begins at `ip`.
pub unsafe fn decode(ip: usize) -> Instruction {
    // The next page may be missing, so it is only read if the instruction goes on there.
    let attempt = |length| {
        // SAFETY: the caller's promise, and the choice of `length`.
        let bytes = unsafe { std::slice::from_raw_parts(ip as *const u8, length) };
        Decoder::with_ip(64, bytes, ip as u64, DecoderOptions::NONE).decode()
    };
    let first = attempt((sys::PAGE - ip % sys::PAGE).min(15));
    match first.is_invalid() {
        true => attempt(15),
        false => first,
    }
}

/// Memory that a loop reads, with the bytes that keep it going.
#[derive(Clone, Default)]
pub struct Watch(Vec<(usize, u8)>);

impl Watch {
    /// Watches what these addresses hold now.
    pub fn new(addresses: &[usize]) -> Self {
        let bytes = addresses.iter().filter_map(|&at| Some((at, peek(at)?)));
        Self(bytes.collect())
    }

    pub fn has_changed(&self) -> bool {
        self.0.iter().any(|&(at, byte)| peek(at) != Some(byte))
    }
}

/// If another thread has unmapped the byte, this faults as the loop itself would.
fn peek(address: usize) -> Option<u8> {
    sys::Pointer(address).read().ok()
}

/// One turn of an idempotent loop.
pub struct Cycle {
    /// Where it can give way, best first: one place for each state of the locks that it takes.
    /// None of them depends on where the trace began.
    pub stops: Vec<State>,
    pub reads: Vec<usize>,
    pub code: Vec<usize>,
}

pub enum Verdict {
    Idempotent(Cycle),
    /// It counts. A yield belongs at `site`, and only a change to `reads` could end it.
    Counting {
        site: usize,
        reads: Vec<usize>,
    },
}

pub struct Trace {
    steps: Vec<Step>,
    limit: usize,
    follows_naps: bool,
    /// Whether some instruction's accesses are unknown, so that nothing can be proved.
    has_gaps: bool,
    analysed: usize,
    proofs: u32,
    /// The site and reads of the loop, once it is known to count.
    counting: Option<(usize, Vec<usize>)>,
    factory: InstructionInfoFactory,
}

impl Trace {
    /// A trace of at most `limit` instructions.
    pub fn new(limit: usize) -> Self {
        Self {
            steps: Vec::new(),
            limit,
            follows_naps: false,
            has_gaps: false,
            analysed: 0,
            proofs: 0,
            counting: None,
            factory: InstructionInfoFactory::new(),
        }
    }

    /// The same, but it goes on through sleeps and yields.
    pub fn through_naps(limit: usize) -> Self {
        Self {
            follows_naps: true,
            ..Self::new(limit)
        }
    }

    /// Whether other threads have left alone the memory that it has seen.
    pub fn is_current(&self) -> bool {
        !Watch(final_memory(&self.steps).into_iter().collect()).has_changed()
    }

    /// Records the instruction that `context` is about to run. Returns false if the trace is full,
    /// or cannot follow it.
    pub fn push(&mut self, context: &Context) -> bool {
        let before = State::of(context);
        // SAFETY: the thread is about to run it.
        let instruction = unsafe { decode(before.ip) };
        let info = self.factory.info(&instruction);
        let access = |memory: &UsedMemory| {
            let size = memory.memory_size().size();
            let address = memory.virtual_address(0, |register, _, _| before.value(register));
            Some(Access {
                address: address.filter(|_| size > 0)? as usize,
                from: [memory.base(), memory.index()],
                kind: memory.access(),
                bytes: vec![0; size],
            })
        };
        let memory = info.used_memory().iter();
        let memory = memory.filter(|memory| memory.access() != OpAccess::NoMemAccess);
        let accesses = memory.map(access).collect::<Option<Vec<_>>>();
        let accesses = accesses.filter(|known| known.is_empty() || !is_masked(&instruction));
        self.has_gaps |= accesses.is_none();
        let naps =
            self.follows_naps && instruction.mnemonic() == Mnemonic::Syscall && is_nap(context);
        if self.steps.len() >= self.limit || !(naps || can_follow(&instruction)) {
            return false;
        }
        self.steps.push(Step {
            before,
            instruction,
            registers: info.used_registers().into(),
            accesses: accesses.unwrap_or_default(),
        });
        true
    }

    /// Notes that the last instruction has run and left `context`. Returns a verdict once there
    /// is one.
    pub fn complete(&mut self, context: &Context) -> Option<Verdict> {
        for access in &mut self.steps.last_mut()?.accesses {
            for (address, byte) in access.addresses().zip(&mut access.bytes) {
                *byte = peek(address)?;
            }
        }
        if self.counting.is_some() {
            return self.arrival(context);
        }
        let (first, second) = self.steps.split_at(self.steps.len() / 2);
        let same_place = |(a, b): (&Step, &Step)| a.before.ip == b.before.ip;
        if self.has_gaps
            || first.len() != second.len()
            || context.ip() != second[0].before.ip
            || !first.iter().zip(second).all(same_place)
            || self.analysed > ANALYSIS_BUDGET * self.steps.len()
        {
            return None;
        }
        self.analysed += self.steps.len();
        let changes = flow::Changes::between(&second[0].before, &State::of(context), first, second);
        if changes.is_empty() {
            return Some(Verdict::Idempotent(cycle(second)));
        }
        let flow = flow::follow(second, changes);
        self.proofs += u32::from(flow.is_closed);
        if flow.is_closed && self.proofs >= COUNTING_PROOFS {
            let polls = flow.polls.iter().map(|poll| second[poll.step].before.ip);
            let site = polls.min().or(second.iter().map(|s| s.before.ip).min())?;
            self.limit = self.steps.len() + second.len();
            self.counting = Some((site, flow.steady_reads));
        }
        self.arrival(context)
    }

    /// A counting loop is judged at its site, so that where it stops does not depend on the timer.
    fn arrival(&mut self, context: &Context) -> Option<Verdict> {
        let (site, reads) = self.counting.take_if(|(site, _)| *site == context.ip())?;
        Some(Verdict::Counting { site, reads })
    }

    /// The place for a yield, if this looks like a polling loop, and whether the loop also has a
    /// way out that it reaches by itself.
    pub fn polling_site(&self) -> Option<(usize, bool)> {
        // The loop that matters is in the outermost frame, however much of the time it calls out.
        let branches = self
            .steps
            .iter()
            .enumerate()
            .filter(|(_, step)| is_branch(step));
        let level = |step: &Step| step.before.general[STACK_POINTER];
        let (start, anchor) = branches.min_by_key(|(_, step)| !level(step))?;
        let is_anchor = |s: &Step| s.before.ip == anchor.before.ip && level(s) == level(anchor);
        let end = self.steps.iter().rposition(is_anchor)?;
        let turns = &self.steps[start..end];
        let changes = flow::Changes::between(&anchor.before, &self.steps[end].before, &[], turns);
        let flow = flow::follow(turns, changes);
        let exits = |&index: &usize| level(&turns[index]) == level(anchor) && leaves(turns, index);
        let may_end = flow.varying_branches.iter().any(exits);
        // A variable on its own stack is likely private, unless it is the only way out.
        let polls = flow.polls.iter().filter(|poll| poll.is_shared || !may_end);
        let polls = polls.map(|poll| poll.step).filter(exits);
        Some((polls.map(|index| turns[index].before.ip).min()?, may_end))
    }
}

/// Whether the system call that `context` is set up for would only let time pass.
pub fn is_nap(context: &Context) -> bool {
    let naps = [
        libc::SYS_sched_yield,
        libc::SYS_nanosleep,
        libc::SYS_clock_nanosleep,
    ];
    naps.contains(&(context.get(libc::REG_RAX) as i64))
}

fn is_branch(step: &Step) -> bool {
    step.instruction.flow_control() == FlowControl::ConditionalBranch
}

/// The others would expose the trap flag, or enter the kernel.
fn can_follow(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    !matches!(
        instruction.mnemonic(),
        Syscall | Sysenter | Int | Int3 | Pushf | Pushfq | Popf | Popfq | Xbegin | INVALID
    )
}

/// A masked access may name memory that is not there.
fn is_masked(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    instruction.op_mask() != Register::None
        || matches!(
            instruction.mnemonic(),
            Vmaskmovps | Vmaskmovpd | Vpmaskmovd | Vpmaskmovq | Maskmovdqu | Vmaskmovdqu
        )
}

/// Whether the way that the branch at `index` did not take leads out of the loop for good.
fn leaves(turns: &[Step], index: usize) -> bool {
    const FURTHEST: usize = 256;
    let branch = &turns[index].instruction;
    let taken = turns[(index + 1) % turns.len()].before.ip as u64;
    let level = turns[index].before.general[STACK_POINTER];
    let own = turns
        .iter()
        .filter(|s| s.before.general[STACK_POINTER] == level);
    let inside: std::collections::BTreeSet<_> = own.map(|step| step.before.ip as u64).collect();
    let mut next = match taken == branch.next_ip() {
        true => branch.near_branch_target(),
        false => branch.next_ip(),
    };
    for _ in 0..FURTHEST {
        if inside.contains(&next) {
            return false;
        }
        // SAFETY: this is where the instruction before it goes on.
        let instruction = unsafe { decode(next as usize) };
        next = match instruction.flow_control() {
            FlowControl::UnconditionalBranch => instruction.near_branch_target(),
            FlowControl::Next
            | FlowControl::ConditionalBranch
            | FlowControl::Call
            | FlowControl::IndirectCall => instruction.next_ip(),
            _ => return true,
        };
    }
    true
}

/// The last value of each byte that `steps` touch.
pub fn final_memory(steps: &[Step]) -> BTreeMap<usize, u8> {
    let accesses = steps.iter().flat_map(|step| &step.accesses);
    let mut memory = BTreeMap::new();
    memory.extend(accesses.flat_map(Access::contents));
    memory
}

fn cycle(turn: &[Step]) -> Cycle {
    let mut memory = final_memory(turn);
    let atomics = turn.iter().filter(|step| step.is_atomic());
    let locks = atomics
        .flat_map(|step| &step.accesses)
        .flat_map(Access::addresses);
    let locks: std::collections::BTreeSet<_> = locks.collect();
    let mut stops = BTreeMap::<(u64, u64), State>::new();
    for step in turn {
        let held: Vec<u8> = locks.iter().map(|address| memory[address]).collect();
        // Most locks are zero when they are free.
        let rank = (held.iter().map(|&b| u64::from(b)).sum(), xxh3_64(&held));
        let stop = stops.entry(rank).or_insert(step.before);
        *stop = step.before.min(*stop);
        memory.extend(step.accesses.iter().flat_map(Access::contents));
    }
    Cycle {
        stops: stops.into_values().collect(),
        reads: memory.into_keys().collect(),
        code: turn.iter().map(|step| step.before.ip).collect(),
    }
}

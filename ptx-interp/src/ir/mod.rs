//! Functions as typed operations on numbered registers, with their points of reconvergence.
//!
//! Every operand is a register: constants are registers that are never written, and the `.param`
//! variables of calls are registers too. A register that was never written holds 0.

mod flow;
mod lower;
mod simplify;
mod slots;

use smallvec::SmallVec;

use crate::link::{FunctionId, Item, Linked};
use crate::ops::atomic::Update;
use crate::ops::warp::Collective;
use crate::ops::{Form, Opcode};
use crate::syntax::{Loc, Position};
use crate::types::{Class, Space, Type};
pub(crate) use lower::lower;
pub(crate) use slots::Layout;

/// The most local memory that a thread may have, as on hardware.
pub(crate) const MAX_LOCAL_BYTES: u32 = 512 << 10;

/// A register. In a finished [`Function`], `index` is its first slot in the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reg {
    pub class: Class,
    pub index: u32,
}

impl Reg {
    /// A register after those that have these classes.
    fn fresh(classes: &mut Vec<Class>, class: Class) -> Reg {
        classes.push(class);
        Reg {
            class,
            index: classes.len() as u32 - 1,
        }
    }
}

/// The type that fills a register of this class.
fn container(class: Class) -> Type {
    match class {
        Class::Pred => Type::Pred,
        Class::Narrow => Type::U32,
        Class::Wide => Type::U64,
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Guard {
    pub predicate: Reg,
    pub negated: bool,
}

/// A variable in shared memory. Where it is depends on the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Shared {
    Module(Item),
    /// Declared inside that function, at that offset of the text.
    Function(FunctionId, u32),
    Dynamic,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SharedUse {
    pub variable: Shared,
    pub size: u64,
    pub align: u32,
}

impl SharedUse {
    pub fn dynamic(linked: &Linked) -> SharedUse {
        SharedUse {
            variable: Shared::Dynamic,
            size: 0,
            align: linked.dynamic_align(),
        }
    }

    pub fn of_module(linked: &Linked, item: Item) -> SharedUse {
        let declared = linked.declaration(item);
        SharedUse {
            variable: Shared::Module(item),
            size: declared.size(),
            align: declared.align,
        }
    }
}

/// What a constant is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Base {
    Zero,
    /// The start of the frame's local memory.
    Local,
    Shared(Shared),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Constant {
    pub base: Base,
    pub offset: u64,
}

/// An access to memory. Its address is the first source plus `offset`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory {
    /// `None` for a generic address.
    pub space: Option<Space>,
    pub offset: u64,
    pub ty: Type,
    /// How many consecutive values it moves.
    pub count: u32,
    /// Atomic, volatile, relaxed, acquire or release.
    pub strong: bool,
    /// A load or atomic whose word may end past its allocation, if it starts inside and changes
    /// nothing outside.
    pub may_overhang: bool,
}

impl Memory {
    pub fn bytes(&self) -> u32 {
        self.ty.bytes() * self.count
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    Warp,
    Warps,
    Multiprocessor,
    Multiprocessors,
    Launch,
    /// The lanes below, at and above this one, as chosen.
    LaneMask([bool; 3]),
    /// The clock, shifted right.
    Clock(u32),
    DynamicShared,
    TotalShared,
    ActiveMask,
}

/// What `bar.red` makes of the threads' predicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// How many are true.
    Count,
    /// 1 if all are true.
    All,
    /// 1 if any is true.
    Any,
}

/// Its sources are the id, the count of threads and the predicate to reduce.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Barrier {
    pub waits: bool,
    pub aligned: bool,
    pub counted: bool,
    pub reduction: Option<Reduction>,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Compute(Opcode, Form),
    Special(Special),
    InSpace(Space),
    Load(Memory),
    /// The values follow the address.
    Store(Memory),
    /// Two operands follow the address.
    Atomic(Memory, Update),
    Fence,
    Sleep,
    /// `join` is where lanes that part here meet again, if they do.
    Branch {
        target: u32,
        join: Option<u32>,
    },
    // The rest never have a guard.
    Table {
        targets: Box<[u32]>,
        join: Option<u32>,
    },
    /// The sources are the arguments, and then the address of the callee if that is `None`.
    Call(Option<FunctionId>),
    /// The last operation of a function that is not a kernel. The sources are the results.
    Return,
    Exit,
    Trap,
    Barrier(Barrier),
    /// The sources are three operands and, if it has one, the mask of members. The destinations are a
    /// value and a predicate.
    Collective(Collective),
    /// A use of a variable that nothing defines.
    Undefined(Box<str>),
}

#[derive(Debug)]
pub(crate) struct Op {
    pub kind: Kind,
    pub guard: Option<Guard>,
    pub dst: SmallVec<[Reg; 2]>,
    pub src: SmallVec<[Reg; 4]>,
    /// How many PTX instructions of the function come before the one that this is a part of.
    pub ordinal: u32,
    /// How many of those, just before it, have no operations of their own left.
    pub folded: u32,
    pub at: Position,
    pub loc: Option<Loc>,
}

impl Op {
    /// The ordinal of the first instruction that control passes on its way to this operation.
    pub fn first_ordinal(&self) -> u32 {
        self.ordinal - self.folded
    }

    fn reads(&self) -> impl Iterator<Item = Reg> {
        let guard = self.guard.map(|guard| guard.predicate);
        self.src.iter().copied().chain(guard)
    }

    fn reads_mut(&mut self) -> impl Iterator<Item = &mut Reg> {
        let guard = self.guard.as_mut().map(|guard| &mut guard.predicate);
        self.src.iter_mut().chain(guard)
    }

    /// Where it may branch to.
    fn targets(&mut self) -> &mut [u32] {
        match &mut self.kind {
            Kind::Branch { target, .. } => std::slice::from_mut(target),
            Kind::Table { targets, .. } => targets,
            _ => &mut [],
        }
    }
}

/// A kernel's parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    /// Where it starts among the parameters' bytes.
    pub offset: usize,
    /// Its size in bytes.
    pub size: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Function {
    pub ops: Vec<Op>,
    /// The operations before this one are a kernel's set-up. Their results are the same in every block
    /// of a launch, and nothing else writes those registers.
    pub entry: u32,
    pub layout: Layout,
    /// The registers that receive a call's arguments.
    pub params: Vec<Reg>,
    pub kernel_params: Vec<Param>,
    pub constants: Vec<(Reg, Constant)>,
    pub local_bytes: u32,
    pub local_align: u32,
    /// The shared variables that it names.
    pub shared: Vec<SharedUse>,
}

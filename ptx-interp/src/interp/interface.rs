//! What a warp needs from the machine around it, and what it reports.

use crate::error::Error;
use crate::ir::Reduction;
use crate::link::FunctionId;
use crate::types::Space;

/// An instruction of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub(super) function: FunctionId,
    pub(super) pc: u32,
}

/// Where an instruction came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLocation {
    /// The function that holds it.
    pub function: String,
    /// The name of the module.
    pub ptx_file: String,
    /// Its line in the module, counted from 1.
    pub ptx_line: u32,
    /// The text of that line.
    pub ptx_text: String,
    /// The file, line and column that `.loc` gives.
    pub source: Option<(String, u32, u32)>,
}

/// An allocation of device memory.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// Its first generic address.
    pub start: u64,
    /// Its size in bytes.
    pub len: u64,
    /// Where its bytes are.
    pub host: *mut u8,
    /// Whether a kernel may write to it.
    pub writable: bool,
}

/// The device that a warp runs on.
///
/// # Safety
///
/// A [`Region`] must point to `len` initialised bytes that can be read, and written if it says so. Nothing
/// else may use them until [`Warp::run`](crate::Warp::run) returns or calls [`free`](Device::free). The same holds
/// again in each later run that sees the same [`epoch`](Device::epoch).
pub unsafe trait Device {
    /// The live allocation that holds a global, constant or pinned address.
    fn region(&mut self, address: u64) -> Option<Region>;
    /// A number that stays the same only while every region given out since it was last different is
    /// still valid, and that no other device gives. With one, a warp keeps its regions between runs.
    fn epoch(&self) -> Option<u64> {
        None
    }
    /// The kernel's `malloc`. Returns 0 if there is no room.
    fn malloc(&mut self, size: u64) -> u64;
    /// The kernel's `free`, of an address other than 0. Returns false if that is not a live allocation.
    fn free(&mut self, address: u64) -> bool;
    /// Delivers the text of a `printf`.
    fn print(&mut self, text: &[u8]);
    /// The time in nanoseconds, which are also cycles, once the warp has `executed` instructions.
    fn clock(&mut self, executed: u64) -> u64;
    /// The warp sleeps.
    fn sleep(&mut self, nanoseconds: u64);
}

/// The block that a warp belongs to.
#[derive(Debug)]
pub struct Block<'a> {
    /// `%nctaid`.
    pub grid: [u32; 3],
    /// `%ntid`. No length is 0.
    pub size: [u32; 3],
    /// `%ctaid`.
    pub index: [u32; 3],
    /// `%smid`.
    pub multiprocessor: u32,
    /// `%nsmid`.
    pub multiprocessors: u32,
    /// `%gridid`.
    pub launch: u64,
    /// The kernel's parameters.
    pub params: &'a [u8],
    /// Static shared memory, then dynamic.
    pub shared: &'a mut [u8],
}

/// How far a warp may run before it yields. A limit of 0 counts as 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantum {
    /// Backward branches and calls.
    pub back_edges: u32,
    /// Atomics, fences, sleeps and volatile accesses. `u32::MAX` is no limit.
    pub sync_points: u32,
}

/// Why a warp stopped running.
#[derive(Debug)]
pub enum Stop {
    /// It used up its quantum.
    Quantum,
    /// All its lanes have exited.
    Exited,
    /// All its live lanes have reached a barrier.
    Barrier(Arrival),
    /// It did something wrong, and cannot go on.
    Fault(Box<Fault>),
    /// It reached PTX that is bad or not supported, and cannot go on.
    Error(Box<Error>),
}

/// A warp's arrival at a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    /// The barrier's number, as the program gave it.
    pub id: u32,
    /// How many threads take part, if the program says.
    pub threads: Option<u32>,
    /// False for `bar.arrive`, after which the warp can run again without a release.
    pub waits: bool,
    /// What `bar.red` computes.
    pub reduction: Option<Reduction>,
    /// The live lanes.
    pub lanes: u32,
    /// The lanes whose predicate for `bar.red` is true.
    pub votes: u32,
    /// The instruction.
    pub site: Site,
}

/// Something wrong that a lane did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What it did.
    pub kind: FaultKind,
    /// The lowest lane that did it.
    pub lane: u32,
    /// The instruction, then the calls that led to it.
    pub stack: Vec<Site>,
}

/// The kinds of [`Fault`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// An access that is not wholly inside one allocation or space.
    OutOfBounds(Access),
    /// An access whose address is no multiple of its size.
    Misaligned(Access),
    /// A write to memory that kernels may only read.
    ReadOnly(Access),
    /// `trap`, or a `brx.idx` past the end of its table.
    Trap,
    /// A failed `assert`, with CUDA's message for it.
    Assert(String),
    /// A call through an address that is no function's.
    BadCall(u64),
    /// A `free` of an address that is no live allocation.
    BadFree(u64),
    /// Calls nested too deep, or too much local memory.
    StackOverflow,
    /// A barrier or a collective was misused inside the warp.
    Barrier(String),
    /// Lanes of the warp wait for each other for ever.
    Deadlock(String),
}

/// One lane's access to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The space, after resolving a generic address.
    pub space: Space,
    /// The address in that space: an offset for shared, local and parameter memory.
    pub address: u64,
    /// Its size in bytes.
    pub size: u32,
    /// Whether it writes.
    pub write: bool,
    /// The size of the space, unless that is global or constant memory.
    pub limit: Option<u64>,
}

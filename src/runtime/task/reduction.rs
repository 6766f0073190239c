//! Task reductions: each thread of the team has a private copy, which its tasks update.
//!
//! The compiler's code initialises and combines the copies. The runtime keeps their memory, and
//! tells a task where its thread's copy of a variable is.

use std::sync::Arc;

use crate::runtime::{fatal, here, memory::Block};

/// The private copies of some variables: one record for each thread.
pub struct Copies {
    block: Block,
    stride: usize,
    threads: usize,
}

impl Copies {
    /// Allocates zeroed records of `stride` bytes.
    pub fn new(stride: usize, align: usize, threads: u32) -> Arc<Self> {
        let threads = threads as usize;
        Arc::new(Self {
            block: Block::zeroed(stride.saturating_mul(threads), align),
            stride,
            threads,
        })
    }

    /// The address of the first record.
    pub fn address(&self) -> usize {
        self.block.address()
    }

    /// Where `address` is in a record, if it is in one.
    fn offset_of(&self, address: usize) -> Option<usize> {
        let distance = address.wrapping_sub(self.address());
        (distance < self.stride * self.threads).then(|| distance % self.stride)
    }
}

/// One variable of a reduction.
#[derive(Clone, Copy)]
pub struct Item {
    /// The address of the original.
    pub original: usize,
    /// Where its copy is in a record.
    pub offset: usize,
}

/// The reductions of one construct, within those of the constructs around it.
pub(super) struct Scope {
    copies: Arc<Copies>,
    items: Vec<Item>,
    outer: Option<Arc<Scope>>,
}

/// Lets the current task's later descendants take part in a reduction.
pub fn open(copies: Arc<Copies>, items: Vec<Item>) {
    let mut innermost = here().task.reductions.borrow_mut();
    let outer = innermost.take();
    *innermost = Some(Arc::new(Scope {
        copies,
        items,
        outer,
    }));
}

/// Undoes the last [`open`]. The end of a taskgroup or of a task does this by itself.
pub fn close() {
    let mut innermost = here().task.reductions.borrow_mut();
    *innermost = innermost.take().and_then(|scope| scope.outer.clone());
}

/// Finds the calling thread's copy of the variable at `address`, which is the original or any
/// thread's copy. Also gives the original's address, if `address` is the start of a variable.
pub fn private_copy(address: usize) -> (usize, Option<usize>) {
    let here = here();
    let innermost = here.task.reductions.borrow();
    let mut scopes = std::iter::successors(innermost.as_deref(), |scope| scope.outer.as_deref());
    let found = scopes.find_map(|Scope { copies, items, .. }| {
        let offset = match items.iter().find(|item| item.original == address) {
            Some(item) => item.offset,
            None => copies.offset_of(address)?,
        };
        let record = copies.address() + here.seat.number as usize * copies.stride;
        let item = items.iter().find(|item| item.offset == offset);
        Some((record + offset, item.map(|item| item.original)))
    });
    found.unwrap_or_else(|| no_reduction(address))
}

/// Ends the program because no reduction in force has the variable at `address`.
pub fn no_reduction(address: usize) -> ! {
    fatal(format_args!(
        "couldn't find matching task_reduction or reduction with task modifier for {address:#x}"
    ))
}

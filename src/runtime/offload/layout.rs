//! Where a directive's new data goes on the device.
//!
//! By default a construct's variables lie side by side in one allocation, as under GCC's runtime:
//! that is one driver call, and it is what profilers expect. Nothing promises it, so a search also
//! tries an exact allocation for each variable, where an overrun of one byte is a finding.

use std::sync::Arc;

use super::{Result, Session, table::Block};
use crate::device::{Extent, host};

/// Whether each variable of a directive gets an allocation of its own.
const SEPARATE: &str = "separate-allocations";
/// GCC's device code does atomics on narrow types through the word around them.
const WORD: u64 = 8;

/// Host data that needs device memory, which keeps its place modulo `align`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub host: Extent,
    pub align: u64,
}

impl Need {
    /// The first address from `free` on at which it can go.
    fn place(self, free: u64) -> u64 {
        free.saturating_add(self.host.start.wrapping_sub(free) % self.align)
    }
}

pub(super) enum Layout {
    /// All in this block, whose room begins at this address.
    Shared(Arc<Block>, u64),
    /// One block each, because their lifetimes are their own.
    Each,
    Exact,
}

impl Layout {
    /// `needs` holds all that will be asked for, in order, and may hold more.
    pub fn new(session: &mut Session, needs: &[Need], structured: bool) -> Result<Self> {
        Ok(match needs {
            [] => Self::Each,
            _ if host().choose(SEPARATE, 2) == 1 => Self::Exact,
            _ if structured => Self::shared(session, needs)?,
            _ => Self::Each,
        })
    }

    fn shared(session: &mut Session, needs: &[Need]) -> Result<Self> {
        let align = needs.iter().fold(WORD, |align, need| align.max(need.align));
        let len = needs.iter().fold(0, |free, need| {
            need.place(free).saturating_add(need.host.len)
        });
        let block = session.allocate(len.saturating_add(align - 1))?;
        Ok(Self::Shared(
            Arc::new(Block(block)),
            block.start.next_multiple_of(align),
        ))
    }

    /// Returns the block for some data, and its device address less its host address.
    pub fn allocate(&mut self, session: &mut Session, need: Need) -> Result<(Arc<Block>, u64)> {
        let (block, start) = match self {
            Self::Each => return Self::shared(session, &[need])?.allocate(session, need),
            Self::Shared(block, free) => {
                let start = need.place(*free);
                *free = start + need.host.len;
                (block.clone(), start)
            }
            Self::Exact => {
                let len = need.place(0).saturating_add(need.host.len);
                let is_narrow = need.align < 4 || !len.is_multiple_of(4);
                let len = if is_narrow {
                    len.saturating_add(len.wrapping_neg() % WORD)
                } else {
                    len
                };
                let (block, start) = session.allocate_aligned(len, need.align)?;
                (Arc::new(Block(block)), need.place(start))
            }
        };
        Ok((block, start.wrapping_sub(need.host.start)))
    }
}

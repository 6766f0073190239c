//! Where a directive's new data goes on the device.
//!
//! By default a construct's variables lie side by side in one allocation, as under GCC's runtime:
//! that is one driver call, and it is what profilers expect. Nothing promises it, so a search also
//! tries an exact allocation for each variable, where an overrun of one byte is a finding.
//! Large variables never share.

use std::sync::Arc;

use super::{Result, Session, table::Block};
use crate::device::{Extent, host};

/// Whether each variable of a directive gets an allocation of its own.
const SEPARATE: &str = "separate-allocations";
/// GCC's device code does atomics on narrow types through the word around them.
const WORD: u64 = 8;
/// Data of this size gets a block of its own, because a block lasts as long as any of its data.
const LARGE: u64 = 256 << 10;

/// Host data that needs device memory, which keeps its place modulo `align`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub host: Extent,
    pub align: u64,
}

impl Need {
    fn is_small(&self) -> bool {
        self.host.len < LARGE
    }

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
        let small: Vec<_> = needs.iter().copied().filter(Need::is_small).collect();
        Ok(match needs {
            [] => Self::Each,
            _ if host().choose(SEPARATE, 2) == 1 => Self::Exact,
            _ if structured && !small.is_empty() => {
                let (block, free) = Self::shared(session, &small)?;
                Self::Shared(block, free)
            }
            _ => Self::Each,
        })
    }

    fn shared(session: &mut Session, needs: &[Need]) -> Result<(Arc<Block>, u64)> {
        let align = needs.iter().fold(WORD, |align, need| align.max(need.align));
        let len = needs.iter().fold(0, |free, need| {
            need.place(free).saturating_add(need.host.len)
        });
        let block = session.allocate(len.saturating_add(align - 1))?;
        if needs.len() > 1 {
            session.batch_uploads(block);
        }
        Ok((Arc::new(Block(block)), block.start.next_multiple_of(align)))
    }

    /// Returns the block for some data, and its device address less its host address.
    pub fn allocate(&mut self, session: &mut Session, need: Need) -> Result<(Arc<Block>, u64)> {
        let (block, start) = match self {
            Self::Shared(block, free) if need.is_small() => {
                let start = need.place(*free);
                *free = start + need.host.len;
                (block.clone(), start)
            }
            Self::Each | Self::Shared(..) => {
                let (block, free) = Self::shared(session, &[need])?;
                (block, need.place(free))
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

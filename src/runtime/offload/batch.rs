//! Joins a directive's small uploads to one new block. A copy costs far more than its bytes do.

use crate::device::Extent;

/// Larger data is not worth copying twice.
const LARGEST_PART: u64 = 4 << 10;

/// Bytes for a run of device addresses within `block`.
pub(super) struct Batch {
    block: Extent,
    start: u64,
    bytes: Vec<u8>,
}

impl Batch {
    pub fn new(block: Extent) -> Self {
        Self {
            block,
            start: block.start,
            bytes: vec![],
        }
    }

    /// Whether an upload to `device` belongs in some batch for this block.
    pub fn suits(&self, device: Extent) -> bool {
        device.len <= LARGEST_PART && self.block.contains(device)
    }

    /// Whether it can join the present one, after or on top of what that holds.
    pub fn reaches(&self, device: u64) -> bool {
        (self.start..=self.start + self.bytes.len() as u64).contains(&device)
    }

    /// Adds bytes that it reaches, or begins anew with them if it is empty.
    pub fn add(&mut self, device: u64, bytes: &[u8]) {
        if self.bytes.is_empty() {
            self.start = device;
            self.bytes
                .reserve(self.block.len.min(LARGEST_PART) as usize);
        }
        let offset = (device - self.start) as usize;
        self.bytes
            .resize(self.bytes.len().max(offset + bytes.len()), 0);
        self.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Empties it. Returns where its bytes go, unless it had none.
    pub fn take(&mut self) -> Option<(u64, Vec<u8>)> {
        (!self.bytes.is_empty()).then(|| (self.start, std::mem::take(&mut self.bytes)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adjacent_parts_join_and_later_ones_win() {
        let mut batch = Batch::new(Extent::new(100, 64));
        assert!(batch.suits(Extent::new(160, 4)) && !batch.suits(Extent::new(161, 4)));
        batch.add(104, &[1, 2, 3]);
        assert_eq!(
            [103, 105, 107, 108].map(|at| batch.reaches(at)),
            [false, true, true, false]
        );
        batch.add(107, &[4]);
        batch.add(105, &[9]);
        assert_eq!(batch.take(), Some((104, vec![1, 9, 3, 4])));
        assert_eq!(batch.take(), None);
    }
}

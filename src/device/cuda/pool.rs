//! Keeps freed device memory for reuse. `cuMemAlloc` takes far longer than a small kernel, and
//! `cuMemFree` waits for the whole device.

use std::collections::BTreeMap;

#[derive(Debug)]
pub(super) struct Pool {
    /// The size of each block that is in use, by address.
    lent: BTreeMap<u64, u64>,
    /// Free blocks, by size.
    spare: BTreeMap<u64, Vec<u64>>,
    spare_bytes: u64,
    limit: u64,
}

impl Pool {
    /// A pool that holds at most `limit` spare bytes.
    pub fn new(limit: u64) -> Self {
        Self {
            lent: BTreeMap::new(),
            spare: BTreeMap::new(),
            spare_bytes: 0,
            limit,
        }
    }

    /// The size of the block for `len` bytes. Sizes that the pool could keep are rounded up by
    /// at most an eighth, so that near misses share blocks.
    pub fn size_for(&self, len: u64) -> u64 {
        match len <= self.limit {
            true => len.next_multiple_of((len.next_power_of_two() / 16).max(256)),
            false => len,
        }
    }

    pub fn take(&mut self, size: u64) -> Option<u64> {
        let address = self.spare.get_mut(&size)?.pop()?;
        self.spare_bytes -= size;
        Some(address)
    }

    pub fn lend(&mut self, address: u64, size: u64) {
        self.lent.insert(address, size);
    }

    /// Takes a block back. `Some(false)` means that there is no room to keep it, and `None` that
    /// it was not lent.
    pub fn give_back(&mut self, address: u64) -> Option<bool> {
        let size = self.lent.remove(&address)?;
        let kept = self.spare_bytes + size <= self.limit;
        if kept {
            self.spare_bytes += size;
            self.spare.entry(size).or_default().push(address);
        }
        Some(kept)
    }

    pub fn spare_bytes(&self) -> u64 {
        self.spare_bytes
    }

    /// Gives up every spare block.
    pub fn drain(&mut self) -> impl Iterator<Item = u64> + use<> {
        self.spare_bytes = 0;
        std::mem::take(&mut self.spare).into_values().flatten()
    }

    /// The blocks that are in use.
    pub fn lent(&self) -> impl Iterator<Item = u64> {
        self.lent.keys().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_reused_up_to_the_limit() {
        let mut pool = Pool::new(1024);
        assert_eq!(
            [1, 257, 1024, 1025].map(|len| pool.size_for(len)),
            [256, 512, 1024, 1025]
        );
        pool.lend(0x1000, 1024);
        pool.lend(0x2000, 256);
        assert_eq!(pool.give_back(0x1000), Some(true));
        assert_eq!(pool.give_back(0x2000), Some(false));
        assert_eq!(pool.give_back(0x1000), None);
        assert_eq!((pool.take(256), pool.take(1024)), (None, Some(0x1000)));
    }
}

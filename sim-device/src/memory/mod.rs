//! Allocations, in one address space that the host and all GPUs share.
//!
//! Device addresses lie above the 47 bits of a process, so the host faults if it follows one. Each
//! allocation has empty space on both sides, and addresses are not reused until all have been
//! handed out, so an overrun or a stale pointer does not land in a neighbour.

mod backing;

use std::{
    collections::{BTreeMap, VecDeque},
    fmt,
    ops::Range,
    sync::Arc,
};

pub(crate) use backing::checked_copy;
use backing::{Backing, Reach};
use ptx_interp::Region;

use crate::{ContextId, FindingKind, GpuError};

/// The interpreter's windows on shared and local memory lie above this.
const DEVICE_ADDRESSES: Range<u64> = 0x8000_0000_0000..0xF000_0000_0000;
/// The alignment of an allocation, and the least empty space after it.
const GAP: u64 = 1 << 20;
/// How many freed allocations are remembered, to tell a stale pointer from a wild one.
const REMEMBERED: usize = 1 << 16;

/// Where an allocation came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// Ordinary device memory.
    Device,
    /// A kernel's `malloc`.
    Heap,
    /// A module's variable.
    Variable {
        /// Its name.
        name: Arc<str>,
        /// Whether kernels may only read it.
        constant: bool,
    },
    /// Page-locked host memory.
    Pinned,
    /// The program's own memory, page-locked.
    Registered,
    /// Memory that both sides use.
    Managed,
}

impl MemoryKind {
    /// Whether the host can use its address too.
    pub fn on_host(&self) -> bool {
        matches!(self, Self::Pinned | Self::Registered | Self::Managed)
    }
}

/// The owner of an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    /// The context that made it.
    pub context: ContextId,
    /// That context's GPU.
    pub gpu: u32,
}

/// A range of addresses that the driver knows.
#[derive(Clone, Debug)]
pub struct Allocation {
    /// Its first address.
    pub start: u64,
    /// Its size in bytes.
    pub len: u64,
    /// Where it came from.
    pub kind: MemoryKind,
    /// Whose it is.
    pub owner: Owner,
    reach: Reach,
}

impl Allocation {
    fn end(&self) -> u64 {
        self.start + self.len
    }

    /// How far `address` is from its nearest byte.
    fn distance(&self, address: u64) -> u64 {
        let last = self.end().saturating_sub(1).max(self.start);
        address.abs_diff(address.clamp(self.start, last))
    }
}

impl fmt::Display for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = match &self.kind {
            MemoryKind::Variable { name, .. } => &format!("the variable `{name}`"),
            MemoryKind::Device => "a device allocation",
            MemoryKind::Heap => "a block from malloc",
            MemoryKind::Pinned | MemoryKind::Registered => "a pinned allocation",
            MemoryKind::Managed => "a managed allocation",
        };
        write!(f, "{noun} of {} bytes", self.len)
    }
}

pub(crate) struct Memory {
    live: BTreeMap<u64, (Allocation, Backing)>,
    freed: VecDeque<Allocation>,
    cursor: u64,
    capacity: u64,
    /// Bytes in use, by GPU.
    used: Vec<u64>,
}

impl Memory {
    pub fn new(gpus: u32, capacity: u64) -> Self {
        Self {
            live: BTreeMap::new(),
            freed: VecDeque::new(),
            cursor: DEVICE_ADDRESSES.start + GAP,
            capacity,
            used: vec![0; gpus as usize],
        }
    }

    pub fn is_device_address(address: u64) -> bool {
        address >= DEVICE_ADDRESSES.start
    }

    pub fn available(&self, gpu: u32) -> u64 {
        self.capacity - self.used[gpu as usize]
    }

    /// Allocates zeroed memory of any kind but `Registered`.
    pub fn allocate(&mut self, owner: Owner, kind: MemoryKind, len: u64) -> Result<u64, GpuError> {
        let placed = if kind.on_host() {
            Backing::mapped(len).map(|backing| (backing.bytes() as u64, backing))
        } else if len <= self.available(owner.gpu) {
            self.free_range(len).zip(Backing::private(len))
        } else {
            None
        };
        let (start, backing) = placed.ok_or(GpuError::OutOfMemory)?;
        self.insert(start, len, kind, owner, (backing, Reach::Write));
        Ok(start)
    }

    pub fn register(&mut self, owner: Owner, start: u64, len: u64) -> Result<(), GpuError> {
        let end = start.checked_add(len).ok_or(GpuError::InvalidValue)?;
        if start == 0 || len == 0 || Self::is_device_address(end) {
            return Err(GpuError::InvalidValue);
        }
        match self.last_before(end).filter(|a| a.end() > start) {
            Some(a) if a.kind == MemoryKind::Registered => return Err(GpuError::AlreadyRegistered),
            Some(_) => return Err(GpuError::InvalidValue),
            None => {}
        }
        let backing = match Reach::of(start..end) {
            Reach::Nothing => return Err(GpuError::InvalidValue),
            reach => (Backing::Borrowed(start as *mut u8), reach),
        };
        self.insert(start, len, MemoryKind::Registered, owner, backing);
        Ok(())
    }

    /// Notes that the program has unmapped or protected these host addresses, so that a kernel's
    /// access there does not fault inside the simulator.
    pub fn remapped(&mut self, range: Range<u64>) {
        let before = self.live.range_mut(..range.end.min(DEVICE_ADDRESSES.start));
        let before = before.rev().map(|(_, (allocation, _))| allocation);
        for allocation in before.take_while(|a| a.end() > range.start) {
            allocation.reach = Reach::of(allocation.start..allocation.end());
        }
    }

    fn insert(
        &mut self,
        start: u64,
        len: u64,
        kind: MemoryKind,
        owner: Owner,
        (backing, reach): (Backing, Reach),
    ) {
        if !kind.on_host() {
            self.used[owner.gpu as usize] += len;
        }
        let allocation = Allocation {
            start,
            len,
            kind,
            owner,
            reach,
        };
        self.live.insert(start, (allocation, backing));
    }

    fn last_before(&self, address: u64) -> Option<&Allocation> {
        self.live.range(..address).next_back().map(|(_, (a, _))| a)
    }

    /// Finds addresses for `len` bytes with as many again left empty after them.
    fn free_range(&mut self, len: u64) -> Option<u64> {
        let span = |len: u64| len.saturating_mul(2).min(1 << 60).next_multiple_of(GAP) + GAP;
        let mut wrapped = false;
        loop {
            let (start, end) = (self.cursor, self.cursor + span(len));
            if end > DEVICE_ADDRESSES.end {
                if std::mem::replace(&mut wrapped, true) {
                    return None;
                }
                self.cursor = DEVICE_ADDRESSES.start + GAP;
                continue;
            }
            match self.last_before(end).map(|a| a.start + span(a.len)) {
                Some(taken) if taken > start => self.cursor = taken.next_multiple_of(GAP),
                _ => {
                    self.cursor = end;
                    return Some(start);
                }
            }
        }
    }

    /// Frees the allocation that starts at `start`, and returns its size.
    pub fn free(&mut self, start: u64) -> Option<u64> {
        let (allocation, _) = self.live.remove(&start)?;
        let len = allocation.len;
        if !allocation.kind.on_host() {
            self.used[allocation.owner.gpu as usize] -= len;
        }
        if self.freed.len() == REMEMBERED {
            self.freed.pop_front();
        }
        self.freed.push_back(allocation);
        Some(len)
    }

    pub fn free_all(&mut self, context: ContextId) {
        let owned = self
            .live
            .values()
            .filter(|(a, _)| a.owner.context == context);
        for start in owned.map(|(a, _)| a.start).collect::<Vec<_>>() {
            self.free(start);
        }
    }

    fn entry(&self, address: u64) -> Option<&(Allocation, Backing)> {
        let (_, entry) = self.live.range(..=address).next_back()?;
        (address < entry.0.end()).then_some(entry)
    }

    /// The live allocation that holds `address`.
    pub fn find(&self, address: u64) -> Option<&Allocation> {
        self.entry(address).map(|(allocation, _)| allocation)
    }

    /// The bytes of a range that lies within one live allocation.
    pub fn bytes(&self, address: u64, len: u64) -> Option<*mut u8> {
        let (allocation, backing) = self.entry(address)?;
        let offset = (address - allocation.start) as usize;
        (len <= allocation.end() - address && allocation.reach >= Reach::Read)
            .then(|| backing.bytes().wrapping_add(offset))
    }

    /// The same, unless the program has made them read-only.
    pub fn writable_bytes(&self, address: u64, len: u64) -> Option<*mut u8> {
        self.find(address).filter(|a| a.reach == Reach::Write)?;
        self.bytes(address, len)
    }

    /// Says that a copy or a fill is about to write this whole range.
    pub(crate) fn expect_dense(&self, address: u64, len: u64) {
        if let Some((allocation, backing)) = self.entry(address) {
            let offset = (address - allocation.start) as usize;
            backing.expect_dense(offset..offset.saturating_add(len as usize));
        }
    }

    /// What a kernel on `gpu` may touch around `address`.
    pub fn region(&self, gpu: u32, address: u64) -> Option<Region> {
        let (allocation, backing) = self.entry(address)?;
        let is_near = allocation.owner.gpu == gpu || allocation.kind.on_host();
        (is_near && allocation.reach >= Reach::Read).then(|| Region {
            start: allocation.start,
            len: allocation.len,
            host: backing.bytes(),
            writable: allocation.reach == Reach::Write
                && !matches!(allocation.kind, MemoryKind::Variable { constant: true, .. }),
        })
    }

    /// Says why an access at `address` by `gpu` failed, as the end of a sentence.
    pub fn explain(&self, gpu: u32, address: u64) -> (FindingKind, String) {
        let place = |a: &Allocation| match address.checked_sub(a.start) {
            Some(offset) => format!("at offset {offset} of {a}"),
            None => format!("{} bytes before {a}", a.start - address),
        };
        let stale = self.freed.iter().rfind(|a| a.distance(address) == 0);
        let after = self.live.range(address..).next().map(|(_, (a, _))| a);
        let nearest = [self.last_before(address), after].into_iter().flatten();
        let nearest = nearest.min_by_key(|a| a.distance(address));
        let why = match (self.find(address), stale, nearest) {
            (Some(a), ..) if a.reach == Reach::Nothing => {
                let why = format!("{}, which the host has unmapped or protected", place(a));
                return (FindingKind::UseAfterFree, why);
            }
            (Some(a), ..) if self.region(gpu, address).is_none() => {
                format!("{}, which is on GPU {}", place(a), a.owner.gpu)
            }
            (None, Some(a), _) => {
                let why = format!("{}, which has been freed", place(a));
                return (FindingKind::UseAfterFree, why);
            }
            (.., Some(a)) if a.distance(address) < a.len + GAP / 2 => place(a),
            _ if address < 4096 => format!("at address {address:#x}, through a null pointer"),
            _ if Self::is_device_address(address) => {
                format!("at address {address:#x}, which is in no allocation")
            }
            _ => format!("at address {address:#x}, which is host memory that the GPU cannot reach"),
        };
        (FindingKind::OutOfBounds, why)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWNER: Owner = Owner {
        context: ContextId(0),
        gpu: 0,
    };

    #[test]
    fn a_bad_address_is_explained_by_the_nearest_allocation() {
        let mut memory = Memory::new(2, 1 << 20);
        let first = memory.allocate(OWNER, MemoryKind::Device, 400).unwrap();
        let second = memory.allocate(OWNER, MemoryKind::Device, 8).unwrap();
        let why = |memory: &Memory, gpu, address| memory.explain(gpu, address).1;
        assert!(memory.bytes(first + 396, 4).is_some());
        assert!(memory.bytes(first + 397, 4).is_none());
        assert_eq!(
            why(&memory, 0, first + 400),
            "at offset 400 of a device allocation of 400 bytes"
        );
        assert_eq!(
            why(&memory, 0, second - 4),
            "4 bytes before a device allocation of 8 bytes"
        );
        assert!(why(&memory, 1, second).ends_with("which is on GPU 0"));
        memory.free(first);
        assert_eq!(memory.explain(0, first + 8).0, FindingKind::UseAfterFree);
    }

    #[test]
    fn capacity_is_counted_and_given_back() {
        let mut memory = Memory::new(1, 1000);
        let start = memory.allocate(OWNER, MemoryKind::Device, 600).unwrap();
        let again = memory.allocate(OWNER, MemoryKind::Device, 600);
        assert_eq!(again, Err(GpuError::OutOfMemory));
        memory.free(start);
        assert_ne!(
            memory.allocate(OWNER, MemoryKind::Device, 600).unwrap(),
            start
        );
    }

    #[test]
    fn addresses_wrap_around_live_allocations() {
        let mut memory = Memory::new(1, 1 << 20);
        let first = memory.allocate(OWNER, MemoryKind::Device, 16).unwrap();
        memory.cursor = DEVICE_ADDRESSES.end - GAP;
        let second = memory.allocate(OWNER, MemoryKind::Device, 16).unwrap();
        assert_eq!(second, first + 2 * GAP);
    }
}

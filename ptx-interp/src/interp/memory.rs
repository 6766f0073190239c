//! Checked access to every state space.

use super::interface::{Access, Block, Device, FaultKind, Region};
use super::machine::LaneFault;
use super::registers::Row;
use crate::link::Placed;
use crate::types::{LANES, Space, WINDOWS};

const CACHED_REGIONS: usize = 8;

/// The regions that a warp has used lately.
pub(super) struct Regions {
    cached: [Region; CACHED_REGIONS],
    /// How many have been put in the cache; the oldest make way.
    lookups: usize,
    epoch: Option<u64>,
}

// SAFETY: a cached pointer is used only in a run whose device vouches for it.
unsafe impl Send for Regions {}

impl Default for Regions {
    fn default() -> Regions {
        Regions {
            cached: [Region::EMPTY; CACHED_REGIONS],
            lookups: 0,
            epoch: None,
        }
    }
}

pub(super) struct Memories<'a> {
    pub device: &'a mut dyn Device,
    placed: &'a Placed,
    shared: Region,
    /// The same bytes, at their generic addresses.
    shared_window: Region,
    params: Region,
    regions: &'a mut Regions,
    /// Local memory, with the lanes' words side by side. It grows, zeroed, as it is touched.
    pub local: &'a mut Vec<Row>,
    /// The end of the running function's local memory.
    pub local_top: u32,
}

/// Bytes that have been checked.
#[derive(Clone, Copy)]
pub(super) enum Location {
    Host(*mut u8),
    Local { offset: usize, lane: usize },
}

impl Region {
    const EMPTY: Region = Region {
        start: 0,
        len: 0,
        host: std::ptr::null_mut(),
        writable: false,
    };

    #[inline(always)]
    fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.len
    }

    /// Where `bytes` bytes at `address` are, if they are all inside.
    #[inline(always)]
    pub(super) fn locate(&self, address: u64, bytes: u64) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.start);
        (offset < self.len && bytes <= self.len - offset)
            .then(|| self.host.wrapping_add(offset as usize))
    }
}

/// The space that an address is in, and the address in that space.
#[inline(always)]
pub(super) fn resolve(space: Option<Space>, address: u64) -> (Space, u64) {
    match space {
        Some(space) => (space, address),
        None => (
            Space::of(address),
            address.wrapping_sub(Space::of(address).window()),
        ),
    }
}

impl<'a> Memories<'a> {
    /// The block must outlive the result, and nothing else may use its shared memory meanwhile.
    #[inline(always)]
    pub fn new(
        device: &'a mut dyn Device,
        placed: &'a Placed,
        block: &mut Block<'_>,
        local: &'a mut Vec<Row>,
        regions: &'a mut Regions,
    ) -> Self {
        let epoch = device.epoch();
        if epoch.is_none() || epoch != regions.epoch {
            *regions = Regions {
                epoch,
                ..Regions::default()
            };
        }
        let region = |host, len: usize, writable| Region {
            start: 0,
            len: len as u64,
            host,
            writable,
        };
        let shared = region(block.shared.as_mut_ptr(), block.shared.len(), true);
        Memories {
            device,
            placed,
            shared,
            shared_window: Region {
                start: Space::Shared.window(),
                ..shared
            },
            params: region(block.params.as_ptr().cast_mut(), block.params.len(), false),
            regions,
            local,
            local_top: 0,
        }
    }

    pub fn shared_bytes(&self) -> u64 {
        self.shared.len
    }

    /// The only region that an address could be in, if that is known without asking the device.
    #[inline(always)]
    pub fn known_region(&self, space: Option<Space>, address: u64) -> Option<&Region> {
        match space {
            Some(Space::Shared) => Some(&self.shared),
            Some(Space::Param) => Some(&self.params),
            Some(Space::Local) => None,
            None if address >= WINDOWS => {
                (Space::of(address) == Space::Shared).then_some(&self.shared_window)
            }
            _ => self
                .regions
                .cached
                .iter()
                .find(|region| region.contains(address)),
        }
    }

    #[inline(always)]
    pub fn region(&mut self, space: Option<Space>, address: u64) -> Option<Region> {
        match self.known_region(space, address) {
            Some(&region) => Some(region),
            None => self.look_up(space, address).copied(),
        }
    }

    /// Asks the device about an address that is in no known region.
    #[inline(never)]
    fn look_up(&mut self, space: Option<Space>, address: u64) -> Option<&Region> {
        if !matches!(resolve(space, address).0, Space::Global | Space::Const) || address >= WINDOWS
        {
            return None;
        }
        let region = self
            .device
            .region(address)
            .filter(|region| region.contains(address))?;
        let cached = &mut self.regions.cached[self.regions.lookups % CACHED_REGIONS];
        *cached = region;
        self.regions.lookups += 1;
        Some(cached)
    }

    pub fn free(&mut self, address: u64) -> bool {
        *self.regions = Regions::default();
        self.device.free(address)
    }

    pub fn space_of(&self, generic: u64) -> Space {
        if self.placed.is_constant(generic) {
            Space::Const
        } else {
            Space::of(generic)
        }
    }

    /// Makes sure that these bytes of local memory exist. Returns false if they are out of bounds.
    #[inline(always)]
    pub fn touch_local(&mut self, offset: u64, bytes: u32) -> bool {
        let end = offset.saturating_add(bytes.into());
        if end > self.local_top.into() {
            return false;
        }
        let rows = (end as usize).div_ceil(4);
        if self.local.len() < rows {
            self.local.resize(rows, Row::ZERO);
        }
        true
    }

    /// Checks one lane's access of `size` bytes, which is a power of two.
    #[inline(always)]
    pub fn check(
        &mut self,
        space: Option<Space>,
        address: u64,
        size: u32,
        write: bool,
        lane: usize,
    ) -> Result<Location, LaneFault> {
        let (space, address) = resolve(space, address);
        let found = if space == Space::Local {
            self.touch_local(address, size).then_some((
                Location::Local {
                    offset: address as usize,
                    lane,
                },
                true,
            ))
        } else {
            let region = self.region(Some(space), address);
            region.and_then(|region| {
                Some((
                    Location::Host(region.locate(address, size.into())?),
                    region.writable,
                ))
            })
        };
        let kind: fn(Access) -> FaultKind = match found {
            None => FaultKind::OutOfBounds,
            Some(_) if address & u64::from(size - 1) != 0 => FaultKind::Misaligned,
            Some((_, false)) if write => FaultKind::ReadOnly,
            Some((location, _)) => return Ok(location),
        };
        Err(Box::new((
            kind(self.describe(space, address, size, write)),
            lane,
        )))
    }

    #[cold]
    fn describe(&self, space: Space, address: u64, size: u32, write: bool) -> Access {
        let (space, limit) = match space {
            Space::Shared => (space, Some(self.shared.len)),
            Space::Param => (space, Some(self.params.len)),
            Space::Local => (space, Some(self.local_top.into())),
            _ if self.placed.is_constant(address) => (Space::Const, None),
            _ => (space, None),
        };
        Access {
            space,
            address,
            size,
            write,
            limit,
        }
    }

    /// Reads element `index`, of `size` bytes, of what was checked.
    #[inline(always)]
    pub fn read(&self, location: Location, index: usize, size: u32) -> u64 {
        let skip = index * size as usize;
        match location {
            // SAFETY: `check` found these bytes inside a region, which `Device` vouches for.
            Location::Host(start) => unsafe { read_host(start.add(skip), size) },
            Location::Local { offset, lane } => {
                let offset = offset + skip;
                let word = |index: usize| u64::from(self.local[offset / 4 + index].0[lane % LANES]);
                match size {
                    8 => word(0) | word(1) << 32,
                    _ => word(0) >> (offset % 4 * 8) & ((1 << (size * 8)) - 1),
                }
            }
        }
    }

    /// Writes element `index`, of `size` bytes, of what was checked for writing.
    #[inline(always)]
    pub fn write(&mut self, location: Location, index: usize, size: u32, value: u64) {
        let skip = index * size as usize;
        match location {
            // SAFETY: `check` found these bytes inside a writable region, which `Device` vouches for.
            Location::Host(start) => unsafe { write_host(start.add(skip), size, value) },
            Location::Local { offset, lane } => {
                let offset = offset + skip;
                let shift = offset % 4 * 8;
                let mask = (u32::MAX >> (32 - size.min(4) * 8)) << shift;
                let word = &mut self.local[offset / 4].0[lane % LANES];
                *word = (*word & !mask) | ((value as u32) << shift & mask);
                if size == 8 {
                    self.local[offset / 4 + 1].0[lane % LANES] = (value >> 32) as u32;
                }
            }
        }
    }

    /// Reads an aligned word that starts inside an allocation. Its bytes past the end are all
    /// ones, so the scan of a string that lacks its terminator goes on, and faults.
    #[cold]
    pub fn overhanging_word(
        &mut self,
        space: Option<Space>,
        address: u64,
        size: u32,
        lane: usize,
    ) -> Option<u64> {
        let bytes: [_; 8] = std::array::from_fn(|index| {
            let location = self
                .check(space, address.wrapping_add(index as u64), 1, false, lane)
                .ok()?;
            Some(self.read(location, 0, 1) as u8)
        });
        let word = u64::from_le_bytes(bytes.map(|byte| byte.unwrap_or(u8::MAX)));
        (address.is_multiple_of(size.into()) && bytes[0].is_some())
            .then_some(word & u64::MAX >> (64 - size * 8))
    }

    /// Writes only those bytes of a word in which `new` differs from `old`.
    #[cold]
    pub fn write_changes(
        &mut self,
        space: Option<Space>,
        address: u64,
        [old, new]: [u64; 2],
        lane: usize,
    ) -> Result<(), LaneFault> {
        for (index, (old, new)) in (0..).zip(old.to_le_bytes().into_iter().zip(new.to_le_bytes())) {
            if old != new {
                let location = self.check(space, address + index, 1, true, lane)?;
                self.write(location, 0, 1, new.into());
            }
        }
        Ok(())
    }

    /// Checks and reads a value at a generic address.
    pub fn fetch(&mut self, address: u64, size: u32, lane: usize) -> Result<u64, LaneFault> {
        self.check(None, address, size, false, lane)
            .map(|location| self.read(location, 0, size))
    }
}

/// # Safety
///
/// `size` bytes at `at` must be readable.
#[inline(always)]
pub(super) unsafe fn read_host(at: *const u8, size: u32) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            1 => at.read().into(),
            2 => at.cast::<u16>().read_unaligned().into(),
            4 => at.cast::<u32>().read_unaligned().into(),
            _ => at.cast::<u64>().read_unaligned(),
        }
    }
}

/// # Safety
///
/// `size` bytes at `at` must be writable.
#[inline(always)]
pub(super) unsafe fn write_host(at: *mut u8, size: u32, value: u64) {
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            1 => at.write(value as u8),
            2 => at.cast::<u16>().write_unaligned(value as u16),
            4 => at.cast::<u32>().write_unaligned(value as u32),
            _ => at.cast::<u64>().write_unaligned(value),
        }
    }
}

//! The routines that deal in device addresses, and questions about the present table.

use std::ptr::NonNull;

use super::{Accelerator, Direction, Error, Result, When, locked, table::Storage};
use crate::{
    device::{DeviceError, Extent},
    runtime::{event::is_watched, memory},
};

/// Allocates memory for the program on a device or on the host. Zero means that there is no room,
/// or that `len` is zero.
pub fn malloc(on: Option<&Accelerator>, len: u64) -> Result<u64> {
    match on {
        _ if len == 0 => Ok(0),
        None => Ok(memory::try_allocate(len as usize, 16).map_or(0, |block| block.as_ptr() as u64)),
        Some(on) => match on.allocate(len, false) {
            Err(Error::Device(DeviceError::OutOfMemory)) => Ok(0),
            address => address,
        },
    }
}

/// Frees memory for the program.
///
/// # Safety
///
/// A host address must be zero or from [`malloc`].
pub unsafe fn free(on: Option<&Accelerator>, address: u64) -> Result<()> {
    match (on, NonNull::new(address as *mut u8)) {
        (_, None) => {}
        // SAFETY: our caller's promise.
        (None, Some(block)) => unsafe { memory::free(block) },
        (Some(on), Some(_)) => {
            if let Some(piece) = locked(&on.table).find_on_device(Extent::new(address, 1)) {
                return Err(Error::StillMapped {
                    device: address,
                    host: piece.host,
                });
            }
            on.catch_up()?;
            let block = is_watched().then(|| on.device.extent(address)).flatten();
            on.release(
                Extent::new(address, block.map_or(0, |block| block.len)),
                false,
            )?;
        }
    }
    Ok(())
}

impl Accelerator {
    /// The device address of `host`, if the whole of it is mapped.
    pub fn device_address(&self, host: Extent) -> Option<u64> {
        let piece = self.look_up(|index| index.find(host))?;
        piece.host.contains(host).then(|| piece.device(host.start))
    }

    /// The host address that is mapped to `device`.
    pub fn host_address(&self, device: u64) -> Option<u64> {
        let piece = self.look_up(|index| index.find_on_device(Extent::new(device, 1)))?;
        Some(device.wrapping_sub(piece.offset))
    }

    /// Maps `host`, which is not empty, to the program's own device memory until it says otherwise.
    pub fn associate(&self, host: Extent, device: u64) -> Result<()> {
        let mut table = locked(&self.table);
        if table.find(host).is_some() {
            return Err(Error::HostTaken(host));
        }
        let device = Extent::new(device, host.len);
        if table.find_on_device(device).is_some() {
            return Err(Error::DeviceTaken(device));
        }
        let piece = table.add_fixed(Storage::Associated, host, device.start);
        drop(table);
        self.mapped(piece);
        Ok(())
    }

    /// Undoes [`associate`](Self::associate).
    pub fn disassociate(&self, address: u64) -> Result<()> {
        let mut table = locked(&self.table);
        let piece = table
            .find(Extent::new(address, 1))
            .ok_or(Error::NoBlock(address))?;
        match table.mapping(piece.mapping).map(|mapping| &mapping.storage) {
            _ if piece.host.start != address => Err(Error::Interior {
                mapped: piece.host,
                address,
            }),
            Some(Storage::Declared) => Err(Error::Declared(piece.host)),
            Some(Storage::Associated) => {
                table.remove(piece.mapping);
                drop(table);
                self.unmapped(piece);
                Ok(())
            }
            _ => Err(Error::NotAssociated(piece.host)),
        }
    }
}

/// An address that the program has given, and the memory that it says it is in.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// `None` is the host.
    pub device: Option<&'a Accelerator>,
    pub address: u64,
}

impl Place<'_> {
    fn check(self, len: u64) -> Result<()> {
        match self.device.map(|on| on.device.extent(self.address)) {
            None if self.address == 0 => Err(Error::HostAddress),
            Some(None) => Err(Error::DeviceAddress),
            Some(Some(extent)) if !extent.contains(Extent::new(self.address, len)) => {
                Err(Error::Size)
            }
            _ => Ok(()),
        }
    }

    fn plus(self, offset: u64) -> Self {
        let address = self.address.wrapping_add(offset);
        Self { address, ..self }
    }
}

/// Copies between the host and a device, within either, or between two devices.
///
/// # Safety
///
/// A host range must stay valid until the copy is done.
pub unsafe fn copy_between(to: Place, from: Place, len: u64, when: When) -> Result<()> {
    if len == 0 {
        return Ok(());
    }
    to.check(len).and(from.check(len))?;
    // SAFETY: our caller vouches for the host ranges, and the device ranges have been checked.
    unsafe {
        match (to.device, from.device) {
            (None, None) => {
                (to.address as *mut u8).copy_from(from.address as *const u8, len as usize);
                Ok(())
            }
            (Some(a), Some(b)) if a.number != b.number => {
                let mut buffer = vec![0u8; len as usize];
                let through = Place {
                    device: None,
                    address: buffer.as_mut_ptr() as u64,
                };
                copy_between(through, from, len, When::Now)?;
                copy_between(to, through, len, When::Now)
            }
            (Some(_), None) | (None, Some(_)) if to.address == from.address => {
                Err(Error::SameAddress)
            }
            (Some(on), _) | (_, Some(on)) => {
                let direction = match (to.device, from.device) {
                    (None, _) => Direction::FromDevice,
                    (_, None) => Direction::ToDevice,
                    _ => Direction::WithinDevice,
                };
                on.session("memcpy", when, |s| {
                    s.copy(direction, to.address, from.address, len)
                })
            }
        }
    }
}

/// One end of a copy of part of a multi-dimensional array. The last dimension is contiguous.
#[derive(Clone, Copy)]
pub struct Rectangle<'a> {
    pub array: Place<'a>,
    /// Where the part begins, and the array's size, in elements for each dimension.
    pub offsets: &'a [u64],
    pub dimensions: &'a [u64],
}

impl<'a> Rectangle<'a> {
    /// The slice at `index` of the part's first dimension.
    fn slice(self, index: u64, element: u64) -> Option<Self> {
        let stride = self.dimensions[1..]
            .iter()
            .try_fold(element, |size, &n| size.checked_mul(n))?;
        Some(Self {
            array: self
                .array
                .plus(self.offsets[0].checked_add(index)?.checked_mul(stride)?),
            offsets: &self.offsets[1..],
            dimensions: &self.dimensions[1..],
        })
    }
}

/// Copies `volume` elements in each dimension. All the lists have one length, which is not zero.
///
/// # Safety
///
/// As for [`copy_between`].
pub unsafe fn copy_rectangle(
    to: Rectangle,
    from: Rectangle,
    element: u64,
    volume: &[u64],
) -> Result<()> {
    let slices = |index| {
        to.slice(index, element)
            .zip(from.slice(index, element))
            .ok_or(Error::Size)
    };
    // SAFETY: our caller vouches for both arrays.
    unsafe {
        if let [count] = *volume {
            let (to, from) = slices(0)?;
            return copy_between(
                to.array,
                from.array,
                count.checked_mul(element).ok_or(Error::Size)?,
                When::Now,
            );
        }
        (0..volume[0]).try_for_each(|index| {
            slices(index).and_then(|(to, from)| copy_rectangle(to, from, element, &volume[1..]))
        })
    }
}

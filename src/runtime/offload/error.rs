//! What can go wrong in offloading. Test suites match some of this wording.

use std::fmt;

use crate::device::{DeviceError, Extent};

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{:#x},+{}]", self.start, self.len)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the device failed: {0}")]
    Device(DeviceError),
    #[error("work on the device failed: {0}")]
    Work(DeviceError),
    #[error("no device can be used: {0}")]
    NoPlatform(DeviceError),
    #[error("the program's device code cannot be loaded: {0}")]
    Load(DeviceError),
    #[error("the device has no variable `{0}` of the size that the host has")]
    Variable(String),
    #[error("device {0} out of range")]
    NoDevice(i64),
    #[error("no devices of type nvidia available")]
    NoGpu,
    #[error("device type {0} not supported")]
    DeviceType(String),
    #[error("device already active")]
    AlreadyActive,
    #[error("no device initialized")]
    NotActive,
    #[error("shutdown in 'acc data' region")]
    InDataRegion,
    #[error("{0} is not mapped, and a `present` clause needs it")]
    NotPresent(Extent),
    #[error("[{:#x},{}] is not mapped", .0.start, .0.len)]
    NotMapped(Extent),
    #[error("{wanted} not mapped as a whole: it overlaps {mapped}, which is mapped already")]
    Overlap { wanted: Extent, mapped: Extent },
    #[error("{wanted} outside mapped block {mapped}")]
    Outside { wanted: Extent, mapped: Extent },
    #[error("{0} is a member of a structure whose other members were mapped without it")]
    Member(Extent),
    #[error("the pointer at {0:#x} points to data that is not mapped")]
    Dangling(u64),
    #[error(
        "the pointer at {0:#x} cannot be set on the device, because what holds it is not mapped"
    )]
    NoHolder(u64),
    #[error("{0:#x} is in a `use_device` clause, but is not mapped")]
    NoDevicePointer(u64),
    #[error("host address [{:#x}, +{}] is already mapped", .0.start, .0.len)]
    HostTaken(Extent),
    #[error("device address [{:#x}, +{}] is already mapped", .0.start, .0.len)]
    DeviceTaken(Extent),
    #[error("{0:#x} is not a mapped block")]
    NoBlock(u64),
    #[error("[{:#x},{}] surrounds {address:#x}", .mapped.start, .mapped.len)]
    Interior { mapped: Extent, address: u64 },
    #[error("refusing to unmap block {0} that has not been mapped by 'acc_map_data'")]
    NotAssociated(Extent),
    #[error("cannot unmap target block {0}: the program declares it")]
    Declared(Extent),
    #[error("refusing to free device memory space at {device:#x} that is still mapped at {host}")]
    StillMapped { device: u64, host: Extent },
    #[error("invalid device address")]
    DeviceAddress,
    #[error("invalid host address")]
    HostAddress,
    #[error("invalid host or device address")]
    SameAddress,
    #[error("invalid size")]
    Size,
}

impl From<DeviceError> for Error {
    fn from(error: DeviceError) -> Self {
        Self::Device(error)
    }
}

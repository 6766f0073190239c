//! Ends the program on an offloading error, in GCC's words where programs match them.

use std::fmt;

use crate::device::Extent;
use crate::runtime::{
    fatal,
    offload::{Error, Result},
};

struct Range(Extent);

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{:#x}..{:#x})", self.0.start, self.0.end())
    }
}

/// The value, or the end of the program.
pub fn sure<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|error| match error {
        Error::Work(error) => fatal(format_args!("cuStreamSynchronize error: {error}")),
        Error::NotPresent(host) => fatal(format_args!(
            "present clause: !acc_is_present ({:#x}, {}): the data is not on the device",
            host.start, host.len
        )),
        Error::Overlap { wanted, mapped } => fatal(format_args!(
            "Trying to map into device {} object when {} is already mapped: {wanted} not mapped as a whole",
            Range(wanted), Range(mapped)
        )),
        Error::Member(wanted) => fatal(format_args!(
            "Trying to map into device {} structure element when other mapped elements from the same structure weren't mapped together with it",
            Range(wanted)
        )),
        error => fatal(error),
    })
}

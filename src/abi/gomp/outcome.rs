//! Ends the program on an offloading error, in GCC's words where programs match them.

use crate::runtime::{
    fatal,
    offload::{Error, Result},
};

/// The value, or the end of the program.
pub fn sure<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|error| match error {
        Error::Work(error) => fatal(format_args!("cuStreamSynchronize error: {error}")),
        Error::NotPresent(host) => fatal(format_args!(
            "present clause: !acc_is_present ({:#x}, {}): the data is not on the device",
            host.start, host.len
        )),
        error => fatal(error),
    })
}

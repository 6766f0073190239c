//! What a driver call can tell the program.

/// An error that the program is told about and may handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GpuError {
    /// An argument is out of range.
    #[error("invalid argument")]
    InvalidValue,
    /// The GPU's memory is full.
    #[error("out of device memory")]
    OutOfMemory,
    /// The driver has not been initialised, or was before this process forked.
    #[error("the driver is not initialised")]
    NotInitialised,
    /// There is no GPU with that number.
    #[error("no such device")]
    InvalidDevice,
    /// The thread has no current context, or the one named is not live.
    #[error("no valid context")]
    InvalidContext,
    /// The thread's current context has been destroyed.
    #[error("the context has been destroyed")]
    ContextDestroyed,
    /// A queue, marker, module or kernel is not live, or not fit for the call.
    #[error("invalid handle")]
    InvalidHandle,
    /// There is no such symbol or allocation.
    #[error("not found")]
    NotFound,
    /// The work has not finished yet.
    #[error("not ready")]
    NotReady,
    /// A stream callback called the driver.
    #[error("not permitted in a callback")]
    NotPermitted,
    /// Part of the host range is registered already.
    #[error("the memory is already registered")]
    AlreadyRegistered,
    /// The host range is not registered.
    #[error("the memory is not registered")]
    NotRegistered,
    /// A launch has more bytes of arguments than its kernel takes.
    #[error("too many bytes of kernel arguments")]
    TooManyArguments,
    /// A module's file cannot be read.
    #[error("file not found")]
    FileNotFound,
    /// A kernel made an access outside its memory. This and the following errors are sticky.
    #[error("a kernel made an illegal memory access")]
    IllegalAddress,
    /// A kernel made a misaligned access.
    #[error("a kernel made a misaligned access")]
    MisalignedAddress,
    /// A kernel called something that is not a function.
    #[error("a kernel called an invalid address")]
    InvalidProgramCounter,
    /// A kernel failed an assertion.
    #[error("a kernel failed an assertion")]
    Assert,
    /// A kernel trapped or could not go on.
    #[error("a kernel failed")]
    LaunchFailed,
}

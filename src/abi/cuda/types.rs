//! The driver API's argument types.

use std::{
    borrow::Cow,
    ffi::{CStr, c_char},
    marker::PhantomData,
    ptr::NonNull,
};

use sim_device::{GpuError, Opaque, QueueId, driver::Stream};

/// A place for a result, which may be null.
#[repr(transparent)]
pub struct Out<T>(Option<NonNull<T>>);

impl<T> Out<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_none()
    }

    /// Stores the result of `make`, which is not called if there is no place for it.
    pub fn fill(&self, make: impl FnOnce() -> Result<T, GpuError>) -> Result<(), GpuError> {
        self.0.ok_or(GpuError::InvalidValue)?;
        make().map(|value| self.offer(value))
    }

    /// Stores `value` if the caller wants it.
    pub fn offer(&self, value: T) {
        if let Some(place) = self.0 {
            // SAFETY: an `Out` only ever comes from the program, which vouches for it.
            unsafe { place.write_unaligned(value) };
        }
    }

    pub fn cast<U>(&self) -> Out<U> {
        Out(self.0.map(NonNull::cast))
    }
}

/// A C string, which may be null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn bytes(&self) -> Result<&[u8], GpuError> {
        // SAFETY: a `Text` only ever comes from the program, which vouches for it.
        let text = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) });
        text.map(CStr::to_bytes).ok_or(GpuError::InvalidValue)
    }

    pub fn string(&self) -> Result<Cow<'_, str>, GpuError> {
        self.bytes().map(String::from_utf8_lossy)
    }
}

/// Refuses flags beyond `known`.
pub fn check_flags(flags: u32, known: u32) -> Result<(), GpuError> {
    match flags & !known {
        0 => Ok(()),
        _ => Err(GpuError::InvalidValue),
    }
}

/// `CUcontext`, `CUstream` and their like.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle<Id>(u64, PhantomData<Id>);

impl<Id: Opaque> Handle<Id> {
    pub const NULL: Self = Self(0, PhantomData);

    pub fn is_null(&self) -> bool {
        self.0 == 0
    }

    pub fn id(self) -> Result<Id, GpuError> {
        Id::from_word(self.0)
    }
}

impl<Id: Opaque> From<Id> for Handle<Id> {
    fn from(id: Id) -> Self {
        Self(id.word(), PhantomData)
    }
}

impl Handle<QueueId> {
    pub fn stream(self) -> Result<Stream, GpuError> {
        Stream::from_word(self.0)
    }
}

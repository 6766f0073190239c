//! Names for the driver's objects. A name is never reused, so a stale one is always recognised.

use std::{collections::BTreeMap, marker::PhantomData};

use crate::{GpuError, QueueId};

/// A context: a set of queues, modules and allocations on one GPU that fail together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ContextId(pub(crate) u32);

/// A loaded module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModuleId(u32);

/// A kernel of a loaded module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelId(u32);

/// What CUDA calls an event: a marker that can be put in a queue and waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MarkerId(u32);

/// An id that a program holds as an opaque pointer.
pub trait Opaque: Sized {
    /// Tells the sorts of id apart, and from null.
    const TAG: u64;

    /// The id with this number.
    fn from_index(index: u32) -> Self;

    /// Its number.
    fn index(self) -> u32;

    /// What the program sees. The low bits are zero, as a pointer's would be.
    fn word(self) -> u64 {
        Self::TAG << 36 | u64::from(self.index()) << 4
    }

    /// The reverse of [`word`](Self::word). The object need not be live.
    fn from_word(word: u64) -> Result<Self, GpuError> {
        let id = (word >> 36 == Self::TAG).then(|| Self::from_index((word >> 4) as u32));
        id.ok_or(GpuError::InvalidHandle)
    }
}

macro_rules! opaque {
    ($($id:ident = $tag:literal),*) => {$(
        impl Opaque for $id {
            const TAG: u64 = $tag;

            fn from_index(index: u32) -> Self {
                Self(index)
            }

            fn index(self) -> u32 {
                self.0
            }
        }
    )*};
}

opaque!(
    ContextId = 0xd10,
    QueueId = 0xd20,
    MarkerId = 0xd30,
    ModuleId = 0xd40,
    KernelId = 0xd50
);

/// The live objects of one sort.
pub(crate) struct Table<Id, T> {
    live: BTreeMap<u32, T>,
    made: u32,
    id: PhantomData<Id>,
}

impl<Id, T> Default for Table<Id, T> {
    fn default() -> Self {
        Self {
            live: Default::default(),
            made: 0,
            id: PhantomData,
        }
    }
}

impl<Id: Opaque, T> Table<Id, T> {
    pub fn next_id(&self) -> Id {
        Id::from_index(self.made)
    }

    pub fn insert(&mut self, value: T) -> Id {
        self.live.insert(self.made, value);
        self.made += 1;
        Id::from_index(self.made - 1)
    }

    pub fn get(&mut self, id: Id) -> Option<&mut T> {
        self.live.get_mut(&id.index())
    }

    pub fn remove(&mut self, id: Id) -> Option<T> {
        self.live.remove(&id.index())
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.live.retain(|_, value| keep(value));
    }
}

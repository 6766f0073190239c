//! What a directive says about data, in no compiler's encoding.
//!
//! A clause holds the values of pointers and private data as they were when the directive was met,
//! because a deferred construct may run after the compiler's temporaries have gone.

use crate::device::Extent;

/// Whose rules for reference counts apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// One count, which a construct changes once however often it names the data. Members of a
    /// structure that are mapped together share theirs.
    OpenMp,
    /// A structured and a dynamic count, which each clause changes.
    OpenAcc,
}

/// When bytes move in one direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copy {
    Never,
    /// When the construct creates or removes the mapping.
    AtEdge,
    Always,
}

/// What happens to data that is not mapped yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Create,
    /// It is created too, but a part that is mapped already stands for the whole.
    Implicit,
    /// It is not created.
    Existing(Missing),
    /// The construct gets a copy of its bytes, whatever is mapped at its address. Only the
    /// construct's own pointer clauses see that copy.
    Private,
}

#[derive(Clone, Debug)]
pub struct Data {
    pub host: Extent,
    /// A power of two.
    pub align: u64,
    pub to: Copy,
    pub from: Copy,
    pub presence: Presence,
    /// Its bytes, if it is something of the compiler's, such as an array descriptor.
    pub bytes: Option<Box<[u8]>>,
}

/// A host pointer whose device copy must point to device data.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    /// Where it is.
    pub at: u64,
    pub value: u64,
    /// How far beyond `value` the mapped section begins.
    pub bias: u64,
    /// What the device copy becomes if that section is not mapped.
    pub missing: Missing,
}

/// What a host address that is not mapped turns into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    Error,
    Null,
    Unchanged,
}

impl Missing {
    pub(super) fn address(self, host: u64) -> Option<u64> {
        match self {
            Self::Error => None,
            Self::Null => Some(0),
            Self::Unchanged => Some(host),
        }
    }
}

/// One item of a construct that maps data. Each yields one word for the kernel.
#[derive(Clone, Debug)]
pub enum Clause {
    /// Yields itself.
    Literal(u64),
    /// Yields the address of a copy that belongs to the construct.
    Private { bytes: Box<[u8]>, align: u64 },
    /// Yields the data's device address.
    Data(Data),
    /// The next `count` clauses are members of the structure at `base`, and keep their offsets.
    /// Yields the device address that the structure would have.
    Members { base: u64, align: u64, count: usize },
    /// Sets a pointer inside the mapped data of the clause at `holder`, if that data is new, or has
    /// changed on the host since the pointer was last set, or `always` says so. Yields its address.
    Pointer {
        pointer: Pointer,
        holder: usize,
        always: bool,
    },
    /// Sets a mapped pointer to what the clause before yields, less the bias. Yields its address.
    Redirect { at: u64, bias: u64 },
    /// Attaches a pointer for as long as the construct lasts. Yields its address.
    Attach(Pointer),
    /// Yields the device address for a host address.
    Translate { host: u64, missing: Missing },
}

/// One item of a directive that unmaps data. Data that is not mapped is passed over.
#[derive(Clone, Copy, Debug)]
pub enum Release {
    /// `finalise` drops every dynamic reference, not just one.
    Data {
        host: Extent,
        from: Copy,
        finalise: bool,
    },
    /// The device's copy gets `value` when the last attachment goes.
    Detach { at: u64, value: u64, finalise: bool },
}

/// One item of an `update` directive.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    pub host: Extent,
    pub to_device: bool,
    /// Whether it is an error for the data not to be mapped.
    pub required: bool,
}

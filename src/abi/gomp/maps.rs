//! GCC's encoding of data clauses: three parallel arrays of addresses, sizes and kinds.

use std::slice;

use smallvec::SmallVec;

use crate::{
    device::Extent,
    runtime::{
        fatal,
        offload::{Clause, Copy, Data, Missing, Pointer, Presence, Release, Update},
    },
};

pub const POINTER_SIZE: u64 = 8;

/// What the low byte of a kind means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Map {
        to: bool,
        from: bool,
        always: bool,
        forced: bool,
        implicit: bool,
    },
    /// `present`, `no_create` or a section of no length.
    Existing(Missing),
    /// A pointer variable, or one in the descriptor before it. The size is its bias.
    Pointer(Missing),
    AlwaysPointer,
    Descriptor,
    /// A variable that holds a device address already.
    DevicePointer,
    Structure,
    Private,
    Literal,
    UseDevice(Missing),
    Attach(Missing),
    Detach {
        finalise: bool,
    },
    Release {
        finalise: bool,
    },
}

impl Kind {
    fn decode(byte: u8) -> Self {
        let map = Self::Map {
            to: byte & 1 != 0,
            from: byte & 2 != 0,
            always: byte & 0x10 != 0,
            forced: byte & 0x80 != 0,
            implicit: byte & 0x60 == 0x60,
        };
        match byte {
            0x00..=0x03 | 0x11..=0x13 | 0x60..=0x63 | 0x80..=0x83 => map,
            0x04 => Self::Pointer(Missing::Error),
            0x05 => Self::Descriptor,
            0x06 => Self::Existing(Missing::Error),
            0x07 | 0x1f => Self::Release { finalise: true },
            0x08 => Self::DevicePointer,
            0x0b => Self::Existing(Missing::Unchanged),
            0x0c => Self::Private,
            0x0d => Self::Literal,
            0x0e => Self::UseDevice(Missing::Error),
            0x0f => Self::Existing(Missing::Null),
            0x10 => Self::UseDevice(Missing::Unchanged),
            0x17 => Self::Release { finalise: false },
            0x1c => Self::Structure,
            0x1d => Self::AlwaysPointer,
            0x1e => Self::Pointer(Missing::Null),
            0x50 => Self::Attach(Missing::Unchanged),
            0x51 => Self::Detach { finalise: false },
            0x52 => Self::Attach(Missing::Null),
            0xd1 => Self::Detach { finalise: true },
            _ => fatal(format_args!(
                "map kind {byte:#04x} is not one that GCC 12 emits"
            )),
        }
    }
}

/// One entry of the arrays.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub host: Extent,
    pub kind: Kind,
    pub align: u64,
}

/// The entries of a directive. The memory that they name is valid.
#[derive(Clone, Debug)]
pub struct Maps(pub Few<Item>);

/// Most directives have a few entries, and should not pay for an allocation.
pub type Few<T> = SmallVec<[T; 4]>;

impl Maps {
    /// # Safety
    ///
    /// The arrays must be a directive's, and the result be used only during that call.
    pub unsafe fn new(
        count: usize,
        addresses: *const u64,
        sizes: *const u64,
        kinds: *const u16,
    ) -> Self {
        // SAFETY: each array has `count` entries.
        Self(
            (0..count)
                .map(|i| unsafe { item(*addresses.add(i), *sizes.add(i), *kinds.add(i)) })
                .collect(),
        )
    }

    /// As [`new`](Self::new), for GCC 4.9's kinds: three bits of kind under the alignment.
    ///
    /// # Safety
    ///
    /// As for `new`.
    pub unsafe fn narrow(
        count: usize,
        addresses: *const u64,
        sizes: *const u64,
        kinds: *const u8,
    ) -> Self {
        // SAFETY: the array has `count` entries.
        let kinds = (0..count).map(|i| u16::from(unsafe { *kinds.add(i) }));
        let kinds: Vec<_> = kinds.map(|kind| (kind >> 3) << 8 | kind & 7).collect();
        // SAFETY: our caller's promise.
        unsafe { Self::new(count, addresses, sizes, kinds.as_ptr()) }
    }

    /// The clauses of a directive that maps data. The first are one for each entry, in order.
    pub fn clauses(&self) -> Vec<Clause> {
        let mut clauses = Vec::with_capacity(self.0.len());
        let mut extra = vec![];
        let mut descriptor: Option<(usize, Extent)> = None;
        for (index, &Item { host, kind, align }) in self.0.iter().enumerate() {
            let slot = Extent::new(host.start, POINTER_SIZE);
            let holder = descriptor
                .filter(|(_, whole)| whole.contains(slot))
                .map(|(index, _)| index);
            let data = |to, from, presence| Data {
                host,
                align,
                to,
                from,
                presence,
                bytes: None,
            };
            let copy_of = |host| Data {
                host,
                bytes: Some(bytes(host)),
                ..data(Copy::AtEdge, Copy::Never, Presence::Create)
            };
            let pointer = |missing| Pointer {
                at: host.start,
                value: word(host.start),
                bias: host.len,
                missing,
            };
            clauses.push(match (kind, holder) {
                _ if host.start == 0 => Clause::Literal(0),
                (Kind::Literal, _) => Clause::Literal(host.start),
                (Kind::Private, _) => Clause::Private {
                    bytes: bytes(host),
                    align,
                },
                (
                    Kind::Map {
                        to,
                        from,
                        always,
                        implicit,
                        ..
                    },
                    _,
                ) => {
                    let presence = if implicit {
                        Presence::Implicit
                    } else {
                        Presence::Create
                    };
                    Clause::Data(data(copy(to, always), copy(from, always), presence))
                }
                (Kind::Existing(missing), _) => {
                    Clause::Data(data(Copy::Never, Copy::Never, Presence::Existing(missing)))
                }
                (Kind::Structure, _) => Clause::Members {
                    base: host.start,
                    align,
                    count: host.len as usize,
                },
                (Kind::Descriptor, _) => {
                    descriptor = Some((index, host));
                    Clause::Data(copy_of(host))
                }
                (Kind::DevicePointer, _) if self.is_device_array(index) => {
                    Clause::Literal(host.start)
                }
                (Kind::DevicePointer, _) => Clause::Data(copy_of(slot)),
                (Kind::Pointer(missing), Some(holder)) => Clause::Pointer {
                    pointer: pointer(self.missing(index, missing)),
                    holder,
                    always: false,
                },
                (Kind::AlwaysPointer, Some(holder)) => Clause::Pointer {
                    pointer: pointer(Missing::Error),
                    holder,
                    always: true,
                },
                (Kind::Pointer(missing), None) => {
                    if !self.is_device_array(index.wrapping_sub(1)) {
                        extra.push(Clause::Pointer {
                            pointer: pointer(self.missing(index, missing)),
                            holder: index,
                            always: false,
                        });
                    }
                    Clause::Data(copy_of(slot))
                }
                (Kind::AlwaysPointer, None) => Clause::Redirect {
                    at: host.start,
                    bias: host.len,
                },
                (Kind::Attach(missing), _) => Clause::Attach(pointer(missing)),
                (Kind::UseDevice(missing), _) => Clause::Translate {
                    host: host.start,
                    missing,
                },
                (Kind::Detach { .. } | Kind::Release { .. }, _) => unexpected(kind, "maps data"),
            });
        }
        clauses.append(&mut extra);
        clauses
    }

    /// Whether an entry is a Fortran array in a `deviceptr` clause: the next entry points to it.
    fn is_device_array(&self, index: usize) -> bool {
        matches!(self.0.get(index..), Some([array, next, ..])
            if array.kind == Kind::DevicePointer && matches!(next.kind, Kind::Pointer(_)) && word(next.host.start) == array.host.start)
    }

    /// A pointer to data that need not be mapped need not point to mapped data.
    fn missing(&self, index: usize, otherwise: Missing) -> Missing {
        let mut before = self.0[..index].iter().rev().map(|item| item.kind);
        match before.find(|kind| !matches!(kind, Kind::Pointer(_) | Kind::Descriptor)) {
            Some(Kind::Existing(Missing::Unchanged) | Kind::DevicePointer) => Missing::Unchanged,
            _ => otherwise,
        }
    }

    /// The items of a directive that unmaps data.
    pub fn releases(&self) -> Few<Release> {
        // A descriptor or pointer goes the way of the data before it, and counts once.
        let (mut finalise, mut descriptor) = (false, None::<Extent>);
        let items = self.0.iter().filter(|item| item.host.start != 0);
        let release = |&Item { mut host, kind, .. }| {
            let mut from = Copy::Never;
            match kind {
                Kind::Map {
                    from: wanted,
                    always,
                    forced,
                    ..
                } => (from, finalise) = (copy(wanted, always), forced),
                Kind::Release { finalise: all } => finalise = all,
                Kind::Existing(Missing::Null) => finalise = false,
                Kind::Descriptor => descriptor = Some(host),
                Kind::Pointer(_) | Kind::AlwaysPointer => {
                    host.len = POINTER_SIZE;
                    if kind == Kind::AlwaysPointer
                        || descriptor.is_some_and(|whole| whole.contains(host))
                    {
                        return None;
                    }
                }
                Kind::Detach { finalise } => {
                    return Some(Release::Detach {
                        at: host.start,
                        value: word(host.start),
                        finalise,
                    });
                }
                Kind::Structure => return None,
                _ => unexpected(kind, "unmaps data"),
            }
            Some(Release::Data {
                host,
                from,
                finalise,
            })
        };
        items.filter_map(release).collect()
    }

    /// The items of an `update` directive. OpenACC forces those that must be mapped.
    pub fn updates(&self) -> Few<Update> {
        let items = self
            .0
            .iter()
            .filter(|item| item.host.start != 0 && item.host.len > 0);
        let update = |&Item { host, kind, .. }| match kind {
            Kind::Map { to, forced, .. } => Some(Update {
                host,
                to_device: to,
                required: forced,
            }),
            Kind::Pointer(_)
            | Kind::AlwaysPointer
            | Kind::Descriptor
            | Kind::Existing(Missing::Null) => None,
            _ => unexpected(kind, "updates data"),
        };
        items.filter_map(update).collect()
    }

    /// Gives the program the device addresses that its `use_device` clauses asked for.
    ///
    /// # Safety
    ///
    /// `addresses` must be the directive's array.
    pub unsafe fn answer(&self, addresses: *mut u64, words: &[u64]) {
        for (index, (item, &word)) in self.0.iter().zip(words).enumerate() {
            if matches!(item.kind, Kind::UseDevice(_)) {
                // SAFETY: the array has an entry for each item.
                unsafe { addresses.add(index).write(word) };
            }
        }
    }
}

fn item(address: u64, size: u64, kind: u16) -> Item {
    Item {
        host: Extent::new(address, size),
        kind: Kind::decode(kind as u8),
        align: 1 << (kind >> 8).min(32),
    }
}

fn copy(wanted: bool, always: bool) -> Copy {
    match (wanted, always) {
        (false, _) => Copy::Never,
        (true, false) => Copy::AtEdge,
        (true, true) => Copy::Always,
    }
}

/// The contents of an entry.
pub fn bytes(host: Extent) -> Box<[u8]> {
    // SAFETY: the range is that of an entry, by the promise made to `Maps::new`.
    unsafe { slice::from_raw_parts(host.start as *const u8, host.len as usize) }.into()
}

fn word(address: u64) -> u64 {
    // SAFETY: as in `bytes`.
    unsafe { (address as *const u64).read_unaligned() }
}

fn unexpected(kind: Kind, directive: &str) -> ! {
    fatal(format_args!(
        "{kind:?} is no clause for a directive that {directive}"
    ))
}

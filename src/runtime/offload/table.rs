//! The present table: which host ranges have a device copy, and who still needs each.

use std::{
    collections::BTreeMap,
    ops::Deref,
    sync::{Arc, Mutex},
};

use super::locked;
use smallvec::SmallVec;

use crate::device::Extent;

const POINTER: u64 = size_of::<u64>() as u64;

/// Never reused, so a construct can tell that its mapping was deleted under it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MappingId(u64);

/// A device allocation that the runtime made. Members of one structure share it.
#[derive(Debug)]
pub(super) struct Block(pub Extent);

#[derive(Clone, Debug)]
pub(super) enum Storage {
    /// It lasts while there are references.
    Owned(Arc<Block>),
    /// A variable of the program's device code.
    Declared,
    /// Device memory that the program supplied.
    Associated,
}

/// Host ranges that come and go together.
#[derive(Debug)]
pub(super) struct Mapping {
    pub storage: Storage,
    /// Device address less host address, wrapping.
    offset: u64,
    starts: SmallVec<[u64; 1]>,
    pub structured: u64,
    pub dynamic: u64,
    /// The operation that created it, and the latest that counted a reference to it.
    pub created: u64,
    pub counted: u64,
}

impl Mapping {
    pub fn is_unused(&self) -> bool {
        matches!(self.storage, Storage::Owned(_)) && self.structured + self.dynamic == 0
    }
}

/// One mapped host range.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    pub host: Extent,
    pub mapping: MappingId,
    pub offset: u64,
}

impl Piece {
    /// Where `host` is on the device. It need not be inside the piece.
    pub fn device(self, host: u64) -> u64 {
        host.wrapping_add(self.offset)
    }
}

/// What the runtime has done to the device's copy of a pointer.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PointerState {
    pub attachments: u64,
    /// Its value while it is attached.
    pub target: u64,
    /// A hash of what it and its descriptor were last set to by a pointer clause.
    pub described: Option<u64>,
}

/// The mapped ranges.
#[derive(Clone, Debug, Default)]
pub(super) struct Index {
    pieces: BTreeMap<u64, Piece>,
    /// The host start of each piece, by its device start.
    by_device: BTreeMap<u64, u64>,
}

#[derive(Debug, Default)]
pub(super) struct Table {
    index: Index,
    mirror: Option<Arc<Mutex<Index>>>,
    mappings: BTreeMap<MappingId, Mapping>,
    pub pointers: BTreeMap<u64, PointerState>,
    /// Variables that device code reaches through a pointer: each one's size, and where that is.
    pub links: BTreeMap<u64, (u64, u64)>,
    made: u64,
    /// The number of the current operation on the table.
    pub operation: u64,
}

impl Deref for Table {
    type Target = Index;

    fn deref(&self) -> &Index {
        &self.index
    }
}

impl Index {
    /// The last piece that overlaps `host`, or that holds its start if it is empty.
    pub fn find(&self, host: Extent) -> Option<Piece> {
        let end = host.end().max(host.start.saturating_add(1));
        let (_, &piece) = self.pieces.range(..end).next_back()?;
        (piece.host.end() > host.start).then_some(piece)
    }

    /// The piece that a pointer points into or, failing that, just past.
    pub fn find_target(&self, address: u64) -> Option<Piece> {
        let at = |address| self.find(Extent::new(address, 1));
        at(address).or_else(|| at(address.checked_sub(1)?))
    }

    /// The piece that holds the whole of the pointer at `at`.
    pub fn find_holder(&self, at: u64) -> Option<Piece> {
        let pointer = Extent::new(at, POINTER);
        self.find(pointer)
            .filter(|piece| piece.host.contains(pointer))
    }

    /// The last piece whose device copy overlaps `device`.
    pub fn find_on_device(&self, device: Extent) -> Option<Piece> {
        let (&start, host) = self.by_device.range(..device.end()).next_back()?;
        let piece = self.pieces[host];
        (start + piece.host.len > device.start).then_some(piece)
    }
}

impl Table {
    /// A copy of the index that is kept up to date, under a lock that is only ever held briefly.
    pub fn mirror(&mut self) -> Arc<Mutex<Index>> {
        let copy = || Arc::new(Mutex::new(self.index.clone()));
        self.mirror.get_or_insert_with(copy).clone()
    }

    fn edit(&mut self, change: impl Fn(&mut Index)) {
        change(&mut self.index);
        if let Some(mirror) = &self.mirror {
            change(&mut locked(mirror));
        }
    }

    /// The ranges of a mapping.
    pub fn pieces_of(&self, id: MappingId) -> impl Iterator<Item = Piece> {
        let starts = self.mappings.get(&id).into_iter().flat_map(|m| &m.starts);
        starts.map(|start| self.pieces[start])
    }

    pub fn mapping(&mut self, id: MappingId) -> Option<&mut Mapping> {
        self.mappings.get_mut(&id)
    }

    /// Makes a mapping with no pieces and no references.
    pub fn create(&mut self, storage: Storage, offset: u64) -> MappingId {
        self.made += 1;
        let mapping = Mapping {
            storage,
            offset,
            starts: SmallVec::new(),
            structured: 0,
            dynamic: 0,
            created: self.operation,
            counted: 0,
        };
        self.mappings.insert(MappingId(self.made), mapping);
        MappingId(self.made)
    }

    /// Adds a range that overlaps no other to a live mapping.
    pub fn add(&mut self, id: MappingId, host: Extent) -> Piece {
        let mapping = self.mapping(id).expect("the mapping has just been made");
        mapping.starts.push(host.start);
        let piece = Piece {
            host,
            mapping: id,
            offset: mapping.offset,
        };
        self.edit(|index| {
            index.pieces.insert(host.start, piece);
            index.by_device.insert(piece.device(host.start), host.start);
        });
        piece
    }

    /// Maps a range to device memory that the runtime does not own.
    pub fn add_fixed(&mut self, storage: Storage, host: Extent, device: u64) -> Piece {
        let id = self.create(storage, device.wrapping_sub(host.start));
        self.add(id, host)
    }

    /// Removes a mapping. Returns its block if no other mapping shares that.
    pub fn remove(&mut self, id: MappingId) -> Option<Block> {
        let mapping = self.mappings.remove(&id)?;
        for start in &mapping.starts {
            let piece = self.pieces[start];
            self.edit(|index| {
                index.pieces.remove(start);
                index.by_device.remove(&piece.device(*start));
            });
            if !self.pointers.is_empty() {
                let inside = piece.host.start..piece.host.end();
                self.pointers.extract_if(inside, |_, _| true).for_each(drop);
            }
        }
        match mapping.storage {
            Storage::Owned(block) => Arc::into_inner(block),
            _ => None,
        }
    }

    /// Removes every mapping. Returns the ranges that directives had mapped, and the blocks.
    pub fn clear(&mut self) -> (Vec<Piece>, Vec<Block>) {
        let is_declared = |id| matches!(self.mappings[&id].storage, Storage::Declared);
        let pieces = self.pieces.values().filter(|p| !is_declared(p.mapping));
        let pieces = pieces.copied().collect();
        let all: Vec<_> = self.mappings.keys().copied().collect();
        let blocks = all.into_iter().filter_map(|id| self.remove(id));
        (pieces, blocks.collect())
    }

    /// The parts of `host` that a copy moves: all but its attached pointers, which differ on the
    /// two sides.
    pub fn copied_parts(&self, host: Extent) -> impl Iterator<Item = Extent> {
        let pointers = self
            .pointers
            .range(host.start.saturating_sub(POINTER - 1)..host.end());
        let holes = pointers
            .filter(|(_, state)| state.attachments > 0)
            .map(|(&at, _)| at);
        let mut start = host.start;
        let parts = holes.chain([host.end()]).map(move |hole| {
            let part = Extent::new(start, hole.saturating_sub(start));
            start = hole.saturating_add(POINTER);
            part
        });
        parts.filter(|part| part.len > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lookups_respect_the_ends_of_a_piece() {
        let mut table = Table::default();
        table.add_fixed(Storage::Declared, Extent::new(100, 20), 1000);
        let found = |start, len| table.find(Extent::new(start, len)).is_some();
        assert_eq!(
            [found(90, 10), found(90, 11), found(119, 0), found(120, 0)],
            [false, true, true, false]
        );
        assert_eq!(
            table.find_target(120).map(|piece| piece.device(120)),
            Some(1020)
        );
        assert!(table.find_holder(112).is_some() && table.find_holder(113).is_none());
        assert!(table.find_on_device(Extent::new(1019, 1)).is_some());
        assert!(table.find_on_device(Extent::new(1020, 1)).is_none());
    }

    #[test]
    fn copies_leave_attached_pointers_alone() {
        let mut table = Table::default();
        for (at, attachments) in [(100, 1), (116, 0), (124, 2)] {
            table.pointers.entry(at).or_default().attachments = attachments;
        }
        let parts: Vec<_> = table.copied_parts(Extent::new(104, 31)).collect();
        assert_eq!(parts, [Extent::new(108, 16), Extent::new(132, 3)]);
    }
}

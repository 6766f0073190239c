//! Mapping data at the start of a construct.
//!
//! Storage comes first and pointers second, so that the order of clauses does not matter.

use std::{collections::BTreeMap, sync::Arc};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    Clause, Copy, Data, Error, Missing, Model, Pointer, Presence, Result, Session,
    exit::Held,
    layout::{Layout, Need},
    table::{Block, MappingId, Piece, Storage, Table},
};
use crate::{
    device::Extent,
    runtime::event::{Event, span},
};

/// What a construct holds until its end.
#[derive(Debug)]
pub struct Region {
    /// What each clause yielded.
    pub words: Vec<u64>,
    pub(super) model: Model,
    pub(super) held: Vec<Held>,
    /// Where its attached pointers are, and their host values.
    pub(super) attached: Vec<(u64, u64)>,
}

/// Where the members of a structure go.
struct Group {
    /// The index of the first clause that is not a member.
    end: usize,
    offset: u64,
    /// `None` if the structure's members are mapped already.
    block: Option<Arc<Block>>,
    mapping: Option<MappingId>,
}

struct Entering<'a, 'b> {
    session: &'a mut Session<'b>,
    table: &'a mut Table,
    clauses: &'a [Clause],
    structured: bool,
    layout: Layout,
    region: Region,
    group: Option<Group>,
    /// The host range and device address of each piece of private data, by host address.
    private: BTreeMap<u64, (Extent, u64)>,
}

impl Session<'_> {
    /// Begins a construct, which [`Session::exit`] ends.
    pub fn enter(&mut self, model: Model, clauses: &[Clause]) -> Result<Region> {
        self.map(model, clauses, true)
    }

    /// Takes references that last until [`Session::release`]. Returns what the clauses yielded.
    pub fn acquire(&mut self, model: Model, clauses: &[Clause]) -> Result<Vec<u64>> {
        self.map(model, clauses, false).map(|region| region.words)
    }

    fn map(&mut self, model: Model, clauses: &[Clause], structured: bool) -> Result<Region> {
        let device = self.accelerator.number;
        span(Event::Enter { device, clauses }, || {
            self.place_all(model, clauses, structured)
        })
    }

    fn place_all(&mut self, model: Model, clauses: &[Clause], structured: bool) -> Result<Region> {
        self.with_table(|session, table| {
            let region = Region {
                words: vec![0; clauses.len()],
                model,
                held: Vec::with_capacity(clauses.len()),
                attached: vec![],
            };
            let layout = Layout::new(session, &needs(table, clauses), structured)?;
            let mut entering = Entering {
                layout,
                session,
                table,
                clauses,
                structured,
                region,
                group: None,
                private: BTreeMap::new(),
            };
            for index in 0..clauses.len() {
                entering.region.words[index] = entering.place(index)?;
            }
            for index in 0..clauses.len() {
                entering.region.words[index] = entering.point(index)?;
            }
            Ok(entering.region)
        })
    }
}

/// Where the members of a structure stand.
enum Structure {
    /// Some part of the structure is mapped, here.
    Mapped(Piece),
    /// They span this range.
    New(Extent),
    Empty,
}

/// Looks at the structure at `base`, whose members are the first `count` of `clauses`.
fn structure(table: &Table, clauses: &[Clause], count: usize, base: u64) -> Structure {
    let (mut start, mut end) = (u64::MAX, base);
    for clause in clauses.iter().take(count) {
        if let Clause::Data(Data { host, .. }) = clause {
            (start, end) = (start.min(host.start), end.max(host.end()));
        }
    }
    match table.find(Extent::new(base, end - base)) {
        Some(piece) => Structure::Mapped(piece),
        None if start >= end => Structure::Empty,
        None => Structure::New(Extent::new(start, end - start)),
    }
}

/// The data of `clauses` that is not mapped yet, and will be.
fn needs(table: &Table, mut clauses: &[Clause]) -> Vec<Need> {
    let mut needs = vec![];
    while let Some(clause) = clauses.split_off_first() {
        match *clause {
            Clause::Members { base, align, count } => {
                if let Structure::New(host) = structure(table, clauses, count, base) {
                    needs.push(Need { host, align });
                }
                clauses = clauses.get(count..).unwrap_or_default();
            }
            Clause::Data(Data {
                host,
                align,
                presence: Presence::Create | Presence::Implicit,
                ..
            }) if host.len > 0 && table.find(host).is_none() => needs.push(Need { host, align }),
            _ => {}
        }
    }
    needs
}

impl Entering<'_, '_> {
    /// The first pass over a clause.
    fn place(&mut self, index: usize) -> Result<u64> {
        self.group.take_if(|group| group.end <= index);
        Ok(match self.clauses[index] {
            Clause::Literal(word) => word,
            Clause::Private { ref bytes, align } => self.session.temporary(bytes.clone(), align)?,
            Clause::Data(ref data) if data.presence == Presence::Private => {
                let bytes = data.bytes.clone().unwrap_or_default();
                let address = self.session.temporary(bytes, data.align)?;
                self.private.insert(data.host.start, (data.host, address));
                address
            }
            Clause::Data(ref data) if data.host.len > 0 => self.data(data)?,
            Clause::Data(Data { host, .. }) => self
                .group
                .as_ref()
                .map_or(0, |g| host.start.wrapping_add(g.offset)),
            Clause::Members { base, align, count } => {
                self.members(index + 1, count, base, align)?
            }
            _ => 0,
        })
    }

    /// The second pass.
    fn point(&mut self, index: usize) -> Result<u64> {
        match self.clauses[index] {
            Clause::Data(ref data) if data.host.len == 0 => {
                self.empty(data, self.region.words[index])
            }
            Clause::Pointer {
                pointer,
                holder,
                always,
            } => self.pointer(pointer, holder, always),
            Clause::Attach(pointer) => self.attach(pointer),
            Clause::Translate { host, missing } => match self.table.find_target(host) {
                Some(piece) => Ok(piece.device(host)),
                // OpenMP takes an address that is not mapped to be a device address already.
                None if self.region.model == Model::OpenMp => Ok(host),
                None => missing.address(host).ok_or(Error::NoDevicePointer(host)),
            },
            Clause::Redirect { at, bias } => {
                let slot = self
                    .table
                    .find_holder(at)
                    .ok_or(Error::NoHolder(at))?
                    .device(at);
                let target = self.region.words[..index].last().filter(|&&word| word != 0);
                self.session
                    .store(slot, target.map_or(0, |word| word.wrapping_sub(bias)))?;
                Ok(slot)
            }
            _ => Ok(self.region.words[index]),
        }
    }

    fn members(&mut self, first: usize, count: usize, base: u64, align: u64) -> Result<u64> {
        let (offset, block) = match structure(self.table, &self.clauses[first..], count, base) {
            Structure::Mapped(piece) => (piece.offset, None),
            Structure::Empty => (self.session.nowhere()?.wrapping_sub(base), None),
            Structure::New(host) => {
                let (block, offset) = self.layout.allocate(self.session, Need { host, align })?;
                (offset, Some(block))
            }
        };
        self.group = Some(Group {
            end: first + count,
            offset,
            block,
            mapping: None,
        });
        Ok(base.wrapping_add(offset))
    }

    fn data(&mut self, data: &Data) -> Result<u64> {
        let (wanted, member) = (data.host, self.group.as_ref());
        let piece = match (self.table.find(wanted), data.presence) {
            (Some(piece), _) if member.is_some_and(|g| g.offset != piece.offset) => {
                return Err(Error::Member(wanted));
            }
            (Some(piece), _) if piece.host.contains(wanted) => piece,
            (Some(piece), Presence::Implicit) if self.is_only_part(piece, wanted) => piece,
            (Some(piece), _) => {
                return Err(Error::Overlap {
                    wanted,
                    mapped: piece.host,
                });
            }
            (None, Presence::Existing(missing)) => {
                return missing
                    .address(wanted.start)
                    .ok_or(Error::NotPresent(wanted));
            }
            (None, _) => self.create(data)?,
        };
        let is_new = self.hold(piece, wanted, data.from);
        if data.to == Copy::Always || (data.to == Copy::AtEdge && is_new) {
            self.upload(data, piece)?;
        }
        Ok(piece.device(wanted.start))
    }

    /// Whether `piece` lies inside `whole`, and all else that does belongs with it.
    fn is_only_part(&self, piece: Piece, whole: Extent) -> bool {
        let before = Extent::new(whole.start, piece.host.start.saturating_sub(whole.start));
        let earlier = self.table.find(before).filter(|_| before.len > 0);
        whole.contains(piece.host) && earlier.is_none_or(|other| other.offset == piece.offset)
    }

    fn upload(&mut self, data: &Data, piece: Piece) -> Result<()> {
        for part in self.table.copied_parts(data.host.within(piece.host)) {
            let to = piece.device(part.start);
            match &data.bytes {
                None => self.session.upload(to, part)?,
                Some(bytes) => {
                    let bytes = &bytes[(part.start - data.host.start) as usize..];
                    self.session
                        .upload_bytes(to, bytes[..part.len as usize].into())?;
                }
            }
        }
        Ok(())
    }

    fn create(&mut self, data: &Data) -> Result<Piece> {
        let id = match &mut self.group {
            Some(Group { block: None, .. }) => return Err(Error::Member(data.host)),
            Some(Group {
                mapping: Some(id), ..
            }) if self.region.model == Model::OpenMp => *id,
            Some(Group {
                block: Some(block),
                offset,
                mapping,
                ..
            }) => *mapping.insert(self.table.create(Storage::Owned(block.clone()), *offset)),
            None => {
                let (block, offset) = self.layout.allocate(
                    self.session,
                    Need {
                        host: data.host,
                        align: data.align,
                    },
                )?;
                self.table.create(Storage::Owned(block), offset)
            }
        };
        let piece = self.table.add(id, data.host);
        self.session.accelerator.mapped(piece);
        let link = self.table.links.range(..data.host.end()).next_back();
        if let Some((&start, &(_, slot))) =
            link.filter(|&(start, (len, _))| start + len > data.host.start)
        {
            self.session.store(slot, piece.device(start))?;
        }
        Ok(piece)
    }

    /// Counts a reference, and returns whether this construct made the mapping.
    fn hold(&mut self, piece: Piece, wanted: Extent, from: Copy) -> bool {
        let operation = self.table.operation;
        let mapping = self
            .table
            .mapping(piece.mapping)
            .expect("each piece has a mapping");
        let first = std::mem::replace(&mut mapping.counted, operation) != operation;
        match self.region.model {
            Model::OpenMp => mapping.dynamic += u64::from(first),
            Model::OpenAcc if self.structured => mapping.structured += 1,
            Model::OpenAcc => mapping.dynamic += 1,
        }
        self.region.held.push(Held {
            piece,
            host: wanted.within(piece.host),
            from,
            finalise: false,
        });
        mapping.created == operation
    }

    /// Data of no size takes no storage, but has an address all the same.
    fn empty(&mut self, data: &Data, in_structure: u64) -> Result<u64> {
        if let Some(piece) = self.table.find(data.host) {
            self.hold(piece, data.host, Copy::Never);
            return Ok(piece.device(data.host.start));
        }
        match data.presence {
            _ if in_structure != 0 => Ok(in_structure),
            Presence::Existing(Missing::Null) => Ok(0),
            _ => self.session.nowhere(),
        }
    }

    /// The device address for `host`, if that is in private data.
    fn private_address(&self, host: u64) -> Option<u64> {
        let (_, &(whole, address)) = self.private.range(..=host).next_back()?;
        (host < whole.end()).then(|| address + (host - whole.start))
    }

    /// The device's value for a pointer, if what it points to is mapped.
    fn target(&mut self, pointer: Pointer) -> Result<Option<u64>> {
        let section = pointer.value.wrapping_add(pointer.bias);
        if let Some(address) = self.private_address(section) {
            return Ok(Some(address.wrapping_sub(pointer.bias)));
        }
        let is_empty = |clause: &Clause| matches!(clause, Clause::Data(data) if data.host == Extent::new(section, 0) && data.presence != Presence::Existing(Missing::Null));
        Ok(match self.table.find_target(section) {
            _ if pointer.value == 0 => Some(0),
            Some(piece) => Some(piece.device(pointer.value)),
            None if self.clauses.iter().any(is_empty) => {
                Some(self.session.nowhere()?.wrapping_sub(pointer.bias))
            }
            None => (pointer.missing == Missing::Null).then_some(0),
        })
    }

    fn pointer(&mut self, pointer: Pointer, holder: usize, always: bool) -> Result<u64> {
        if let Some(slot) = self.private_address(pointer.at) {
            let target = self
                .target(pointer)?
                .or(pointer.missing.address(pointer.value));
            self.session
                .store(slot, target.ok_or(Error::Dangling(pointer.at))?)?;
            return Ok(slot);
        }
        let (Clause::Data(data), Some(piece)) =
            (&self.clauses[holder], self.table.find_holder(pointer.at))
        else {
            return Ok(0);
        };
        let operation = self.table.operation;
        let mapping = self
            .table
            .mapping(piece.mapping)
            .expect("each piece has a mapping");
        let is_new = mapping.created == operation;
        let is_declared = matches!(mapping.storage, Storage::Declared) && data.host.len > 8;
        let slot = piece.device(pointer.at);
        let target = match self.target(pointer)? {
            Some(target) => target,
            None if pointer.missing == Missing::Error && (is_new || always) => {
                return Err(Error::Dangling(pointer.at));
            }
            None if is_new => pointer.value,
            None => return Ok(slot),
        };
        let now = Some(xxh3_64_with_seed(
            data.bytes.as_deref().unwrap_or_default(),
            target,
        ));
        let before = self
            .table
            .pointers
            .get(&pointer.at)
            .and_then(|state| state.described);
        // A pointer that the runtime has never set is part of the program's own data.
        let is_stale = target != 0 && before != now && (before.is_some() || is_declared);
        if !is_new && (always || is_stale) {
            self.upload(data, piece)?;
        }
        if is_new || always || is_stale {
            self.table.pointers.entry(pointer.at).or_default().described = now;
            self.session.store(slot, target)?;
        }
        Ok(slot)
    }

    fn attach(&mut self, pointer: Pointer) -> Result<u64> {
        let Some(piece) = self.table.find_holder(pointer.at) else {
            return Ok(0);
        };
        let slot = piece.device(pointer.at);
        if let Some(target) = self.target(pointer)?.filter(|_| pointer.value != 0) {
            let state = self.table.pointers.entry(pointer.at).or_default();
            state.attachments += 1;
            if std::mem::replace(&mut state.target, target) != target || state.attachments == 1 {
                self.session.store(slot, target)?;
            }
            self.region.attached.push((pointer.at, pointer.value));
        }
        Ok(slot)
    }
}

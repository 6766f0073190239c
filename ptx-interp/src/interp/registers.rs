//! The registers of one call, for all 32 lanes.
//!
//! A register has a *row*, with a value for each lane, and a *head*, which can say that some lanes hold
//! `base + lane * stride`. Most integer arithmetic on thread indices, and nearly all of GCC's OpenMP
//! code, then works on heads alone, and a load knows that it is contiguous without looking at 32
//! addresses. A row is brought up to date only when an instruction needs it. A predicate is one mask.

use crate::ir::Reg;
use crate::types::{ALL_LANES, Class, LANES, lanes_of};

/// The storage of one head. A wide register's takes two.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(super) struct HeadSlot([u32; 4]);

impl HeadSlot {
    pub const EMPTY: HeadSlot = HeadSlot([0; 4]);
}

/// The storage of one row. A wide register's takes two.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Row(pub [u32; LANES]);

impl Row {
    pub const ZERO: Row = Row([0; LANES]);
}

// The offsets of a head's fields. The stride follows the base, and both have the register's width.
const KNOWN: usize = 0;
const PENDING: usize = 4;
const BASE: usize = 8;

/// What a row is made of.
pub(super) trait Word: Copy + Default {
    fn of(value: u64) -> Self;
    fn get(self) -> u64;
}

impl Word for u32 {
    #[inline(always)]
    fn of(value: u64) -> u32 {
        value as u32
    }

    #[inline(always)]
    fn get(self) -> u64 {
        self.into()
    }
}

impl Word for u64 {
    #[inline(always)]
    fn of(value: u64) -> u64 {
        value
    }

    #[inline(always)]
    fn get(self) -> u64 {
        self
    }
}

/// `base + lane * stride`, wrapping at the width of its register.
#[derive(Clone, Copy, Default)]
pub(super) struct Affine {
    pub base: u64,
    pub stride: u64,
}

impl Affine {
    #[inline(always)]
    pub fn uniform(base: u64) -> Affine {
        Affine { base, stride: 0 }
    }

    #[inline(always)]
    pub fn at(self, lane: usize) -> u64 {
        self.base
            .wrapping_add(self.stride.wrapping_mul(lane as u64))
    }
}

/// The byte offset of a register's head.
#[derive(Clone, Copy, Default)]
pub(super) struct Slot(u32);

impl From<Reg> for Slot {
    #[inline(always)]
    fn from(reg: Reg) -> Slot {
        Slot(reg.index * size_of::<HeadSlot>() as u32)
    }
}

/// A value for each lane.
pub(super) type Values = [u64; LANES];

/// A view of one frame's registers.
///
/// It checks no bounds. That is sound because a function's operations are the only source of registers,
/// and are only ever used with a frame that was made for that function's layout and is still live.
#[derive(Clone, Copy)]
pub(super) struct File {
    heads: *mut u8,
    rows: *mut u8,
}

/// Runs an expression with `$word` as the [`Word`] of a register that is not a predicate.
macro_rules! by_width {
    ($class:expr, $word:ident => $body:expr) => {
        if $class == $crate::types::Class::Wide {
            type $word = u64;
            $body
        } else {
            type $word = u32;
            $body
        }
    };
}
pub(super) use by_width;

impl File {
    pub fn new(heads: &mut Vec<HeadSlot>, rows: &mut Vec<Row>) -> File {
        File {
            heads: heads.as_mut_ptr().cast(),
            rows: rows.as_mut_ptr().cast(),
        }
    }

    /// Reads the field at `offset` in a head.
    ///
    /// Fields are read one by one, and volatile so that they stay so: a load that spans two recent
    /// stores stalls the processor for longer than a whole instruction takes.
    #[inline(always)]
    fn field<T>(self, slot: Slot, offset: usize) -> T {
        // SAFETY: the slot is in the frame (see `File`), and its register's head has this field.
        unsafe {
            self.heads
                .add(slot.0 as usize + offset)
                .cast::<T>()
                .read_volatile()
        }
    }

    #[inline(always)]
    fn set_field<T>(self, slot: Slot, offset: usize, value: T) {
        // SAFETY: as in `field`.
        unsafe {
            self.heads
                .add(slot.0 as usize + offset)
                .cast::<T>()
                .write(value)
        }
    }

    /// The lanes that the head describes.
    #[inline(always)]
    pub fn known(self, slot: Slot) -> u32 {
        self.field(slot, KNOWN)
    }

    /// Those of the known lanes whose value in the row is out of date.
    #[inline(always)]
    pub fn pending(self, slot: Slot) -> u32 {
        self.field(slot, PENDING)
    }

    /// What the head says of the known lanes.
    #[inline(always)]
    pub fn line<W: Word>(self, slot: Slot) -> Affine {
        Affine {
            base: self.field::<W>(slot, BASE).get(),
            stride: self.field::<W>(slot, BASE + size_of::<W>()).get(),
        }
    }

    /// Overwrites a head. No lane outside `lanes` may be pending.
    #[inline(always)]
    pub fn set_head<W: Word>(self, slot: Slot, lanes: u32, value: Affine) {
        self.set_field(slot, KNOWN, [lanes, lanes]);
        self.set_field(slot, BASE, [W::of(value.base), W::of(value.stride)]);
    }

    /// Records that the row is up to date.
    #[inline(always)]
    pub fn settled(self, slot: Slot) {
        self.set_field(slot, PENDING, 0u32);
    }

    /// Records that these lanes have new values in the row.
    #[inline(always)]
    pub fn written(self, slot: Slot, lanes: u32) {
        let masks = if lanes == ALL_LANES {
            [0, 0]
        } else {
            [self.known(slot) & !lanes, self.pending(slot) & !lanes]
        };
        self.set_field(slot, KNOWN, masks);
    }

    /// Like [`row`](File::row), for a part that is about to be blended and stored again. This keeps the
    /// compiler from using a masked store, which is very slow on some processors.
    #[inline(always)]
    pub fn row_to_blend<T: Copy>(self, slot: Slot, index: usize) -> T {
        // SAFETY: as in `row`.
        unsafe { self.row_start::<T>(slot).add(index).read_volatile() }
    }

    /// Element `index` of a row that is seen as an array of `T`, which may be a host vector.
    #[inline(always)]
    pub fn row<T: Copy>(self, slot: Slot, index: usize) -> T {
        // SAFETY: the slot is in the frame (see `File`), and callers stay inside its register's row.
        unsafe { self.row_start::<T>(slot).add(index).read() }
    }

    #[inline(always)]
    pub fn set_row<T: Copy>(self, slot: Slot, index: usize, value: T) {
        // SAFETY: as in `row`.
        unsafe { self.row_start::<T>(slot).add(index).write(value) }
    }

    #[inline(always)]
    fn row_start<T>(self, slot: Slot) -> *mut T {
        self.rows
            .wrapping_add(slot.0 as usize * (size_of::<Row>() / size_of::<HeadSlot>()))
            .cast()
    }

    #[inline(always)]
    pub fn predicate(self, slot: Slot) -> u32 {
        self.known(slot)
    }

    #[inline(always)]
    pub fn set_predicate(self, slot: Slot, lanes: u32, bits: u32) {
        self.set_field(
            slot,
            KNOWN,
            if lanes == ALL_LANES {
                bits
            } else {
                (bits & lanes) | (self.predicate(slot) & !lanes)
            },
        );
    }

    /// What the head says of these lanes, if it describes them all.
    #[inline(always)]
    pub fn described(self, class: Class, slot: Slot, lanes: u32) -> Option<Affine> {
        if class == Class::Pred {
            let bits = self.predicate(slot) & lanes;
            return (bits == 0 || bits == lanes).then_some(Affine::uniform((bits != 0).into()));
        }
        if lanes & !self.known(slot) != 0 {
            return None;
        }
        Some(by_width!(class, W => self.line::<W>(slot)))
    }

    /// The value of these lanes, if it is plain that they have only one.
    #[inline]
    pub fn uniform(self, reg: Reg, lanes: u32) -> Option<u64> {
        match self.described(reg.class, reg.into(), lanes) {
            Some(Affine { base, stride: 0 }) => Some(base),
            _ => lanes
                .is_power_of_two()
                .then(|| self.get(reg, lanes.trailing_zeros() as usize)),
        }
    }

    /// The value of these lanes, if they have only one.
    #[inline(always)]
    pub fn common(self, reg: Reg, lanes: u32) -> Option<u64> {
        match self.described(reg.class, reg.into(), lanes) {
            Some(Affine { base, stride: 0 }) => Some(base),
            _ => self.common_by_lane(reg, lanes),
        }
    }

    #[inline(never)]
    fn common_by_lane(self, reg: Reg, lanes: u32) -> Option<u64> {
        let first = self.get(reg, lanes.trailing_zeros() as usize);
        lanes_of(lanes)
            .all(|lane| self.get(reg, lane) == first)
            .then_some(first)
    }

    #[inline(always)]
    pub fn get(self, reg: Reg, lane: usize) -> u64 {
        let lane = lane % LANES;
        match self.described(reg.class, reg.into(), 1 << lane) {
            Some(value) => by_width!(reg.class, W => W::of(value.at(lane)).get()),
            None => by_width!(reg.class, W => self.row::<W>(reg.into(), lane).get()),
        }
    }

    #[inline]
    pub fn set(self, reg: Reg, lane: usize, value: u64) {
        let lane = lane % LANES;
        if reg.class == Class::Pred {
            return self.set_predicate(reg.into(), 1 << lane, (value as u32 & 1) << lane);
        }
        by_width!(reg.class, W => self.set_row(reg.into(), lane, W::of(value)));
        self.written(reg.into(), 1 << lane);
    }

    /// Brings the row up to date in these lanes.
    #[inline]
    fn spill<W: Word>(self, slot: Slot, lanes: u32) {
        for lane in lanes_of(self.pending(slot) & lanes) {
            self.set_row(slot, lane, W::of(self.line::<W>(slot).at(lane)));
        }
    }

    #[inline]
    pub fn read(self, reg: Reg) -> Values {
        let slot = reg.into();
        if reg.class == Class::Pred {
            return std::array::from_fn(|lane| u64::from(self.predicate(slot) >> lane & 1));
        }
        by_width!(reg.class, W => {
            if self.pending(slot) == ALL_LANES {
                let line = self.line::<W>(slot);
                return std::array::from_fn(|lane| W::of(line.at(lane)).get());
            }
            self.spill::<W>(slot, ALL_LANES);
            self.settled(slot);
            std::array::from_fn(|lane| self.row::<W>(slot, lane).get())
        })
    }

    #[inline]
    pub fn write(self, reg: Reg, lanes: u32, values: &Values) {
        if lanes != ALL_LANES || reg.class == Class::Pred {
            return lanes_of(lanes).for_each(|lane| self.set(reg, lane, values[lane]));
        }
        by_width!(reg.class, W => self.set_row(reg.into(), 0, values.map(W::of)));
        self.written(reg.into(), lanes);
    }

    /// For a predicate, the stride must be 0.
    #[inline]
    pub fn write_affine(self, reg: Reg, lanes: u32, value: Affine) {
        if reg.class == Class::Pred {
            return self.set_predicate(reg.into(), lanes, (value.base as u32 & 1).wrapping_neg());
        }
        by_width!(reg.class, W => {
            self.spill::<W>(reg.into(), !lanes);
            self.set_head::<W>(reg.into(), lanes, value);
        })
    }

    #[inline]
    pub fn write_uniform(self, reg: Reg, lanes: u32, value: u64) {
        self.write_affine(reg, lanes, Affine::uniform(value));
    }

    /// Copies a register of another frame, which may be of another class.
    #[inline]
    pub fn copy(self, to: Reg, other: File, from: Reg, lanes: u32) {
        match other.described(from.class, from.into(), lanes) {
            Some(value) if value.stride == 0 || to.class == from.class => {
                self.write_affine(to, lanes, value)
            }
            _ => self.write(to, lanes, &other.read(from)),
        }
    }
}

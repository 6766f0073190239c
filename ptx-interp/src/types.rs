//! The vocabulary that every stage shares: types, register classes, state spaces and lane masks.

/// The lanes of a warp.
pub(crate) const LANES: usize = 32;

/// The mask of a whole warp.
pub(crate) const ALL_LANES: u32 = u32::MAX;

/// The lanes of a mask, lowest first.
#[inline(always)]
pub(crate) fn lanes_of(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        (mask != 0).then(|| {
            let lane = mask.trailing_zeros() as usize % LANES;
            mask &= mask - 1;
            lane
        })
    })
}

/// A fundamental type. Bit types such as `.b32` behave as the unsigned type of their size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Pred,
    U8,
    S8,
    U16,
    S16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F16x2,
    F32,
    F64,
}

impl Type {
    pub fn named(name: &str) -> Option<Type> {
        Some(match name {
            "pred" => Type::Pred,
            "u8" | "b8" => Type::U8,
            "s8" => Type::S8,
            "u16" | "b16" => Type::U16,
            "s16" => Type::S16,
            "u32" | "b32" => Type::U32,
            "s32" => Type::S32,
            "u64" | "b64" => Type::U64,
            "s64" => Type::S64,
            "f16" => Type::F16,
            "f16x2" => Type::F16x2,
            "f32" => Type::F32,
            "f64" => Type::F64,
            _ => return None,
        })
    }

    #[inline(always)]
    pub const fn bits(self) -> u32 {
        match self {
            Type::Pred => 1,
            Type::U8 | Type::S8 => 8,
            Type::U16 | Type::S16 | Type::F16 => 16,
            Type::U32 | Type::S32 | Type::F16x2 | Type::F32 => 32,
            Type::U64 | Type::S64 | Type::F64 => 64,
        }
    }

    #[inline(always)]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    #[inline(always)]
    pub const fn is_signed(self) -> bool {
        matches!(self, Type::S8 | Type::S16 | Type::S32 | Type::S64)
    }

    #[inline(always)]
    pub const fn is_float(self) -> bool {
        matches!(self, Type::F16 | Type::F16x2 | Type::F32 | Type::F64)
    }

    /// The unsigned type of that many bits.
    pub const fn unsigned(bits: u32) -> Type {
        match bits {
            1 => Type::Pred,
            8 => Type::U8,
            16 => Type::U16,
            32 => Type::U32,
            _ => Type::U64,
        }
    }

    pub const fn class(self) -> Class {
        match self.bits() {
            1 => Class::Pred,
            64 => Class::Wide,
            _ => Class::Narrow,
        }
    }

    /// The low bits of `raw` that a value of this type has.
    #[inline(always)]
    pub const fn truncate(self, raw: u64) -> u64 {
        raw & (u64::MAX >> (64 - self.bits()))
    }

    /// Those bits, extended to 64 by this type's sign.
    #[inline(always)]
    pub const fn extend(self, raw: u64) -> u64 {
        match self {
            Type::S8 => raw as i8 as u64,
            Type::S16 => raw as i16 as u64,
            Type::S32 => raw as i32 as u64,
            _ => self.truncate(raw),
        }
    }

    /// The integer that those bits stand for.
    #[inline(always)]
    pub const fn integer(self, raw: u64) -> i128 {
        if self.is_signed() {
            self.extend(raw) as i64 as i128
        } else {
            self.extend(raw) as i128
        }
    }

    /// The least and the greatest integer of this type.
    #[inline(always)]
    pub const fn range(self) -> (i128, i128) {
        let span = 1i128 << self.bits();
        if self.is_signed() {
            (-span / 2, span / 2 - 1)
        } else {
            (0, span - 1)
        }
    }
}

/// How a register is stored. The bits of a register above its declared type are not significant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    /// One bit a lane.
    Pred,
    /// 32 bits a lane.
    Narrow,
    /// 64 bits a lane.
    Wide,
}

/// A state space of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// Memory of the whole device.
    Global,
    /// Memory of the whole device that kernels only read.
    Const,
    /// Memory of one block.
    Shared,
    /// Memory of one thread.
    Local,
    /// A kernel's parameters.
    Param,
}

/// The size of each window in the generic address space.
const WINDOW: u64 = 1 << 40;

/// Generic addresses from here on belong to the windows, not to the device's allocations.
pub(crate) const WINDOWS: u64 = 0xF000_0000_0000;

/// Where the addresses of functions start.
pub(crate) const FUNCTION_WINDOW: u64 = WINDOWS + 7 * WINDOW;

impl Space {
    pub(crate) fn named(name: &str) -> Option<Space> {
        Some(match name {
            "global" => Space::Global,
            "const" => Space::Const,
            "shared" | "shared::cta" => Space::Shared,
            "local" => Space::Local,
            "param" | "param::entry" | "param::func" => Space::Param,
            _ => return None,
        })
    }

    /// The generic address of this space's address 0.
    #[inline(always)]
    pub(crate) const fn window(self) -> u64 {
        match self {
            Space::Global | Space::Const => 0,
            Space::Shared => WINDOWS + WINDOW,
            Space::Local => WINDOWS + 3 * WINDOW,
            Space::Param => WINDOWS + 5 * WINDOW,
        }
    }

    /// The space that a generic address points into. An address just below a window belongs to it, so
    /// that a negative index is reported against the right space.
    #[inline(always)]
    pub(crate) const fn of(generic: u64) -> Space {
        match generic.wrapping_sub(WINDOWS) / (2 * WINDOW) {
            0 => Space::Shared,
            1 => Space::Local,
            2 => Space::Param,
            _ => Space::Global,
        }
    }
}

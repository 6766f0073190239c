//! The registers that the kernel saves for a signal handler, and frames made from them.

use std::{
    arch::x86_64::{__cpuid_count, CpuidResult},
    ffi::c_int,
    ops::Range,
    ptr::null_mut,
    sync::OnceLock,
};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Info, Set, action::Action};
use crate::host::sys::RED_ZONE;

const TRAP_FLAG: usize = 1 << 8;
const DIRECTION_FLAG: usize = 1 << 10;
/// The size of the `fxsave` area, whose last bytes say whether `xsave` state follows.
const LEGACY_AREA: usize = 512;
const LEGACY_REGISTERS: Range<usize> = 32..416;
const SOFTWARE_BYTES: usize = 464;
const XSTATE_MAGIC: u32 = 0x4650_5853;

/// Where `xsave` puts the upper parts of the vector registers, and the mask registers.
fn extended_components() -> &'static [(u32, Range<usize>); 4] {
    static PLACES: OnceLock<[(u32, Range<usize>); 4]> = OnceLock::new();
    PLACES.get_or_init(|| {
        [2, 5, 6, 7].map(|component| {
            let CpuidResult { eax, ebx, .. } = __cpuid_count(0xd, component);
            (component, ebx as usize..(ebx + eax) as usize)
        })
    })
}

/// The kernel's `struct ucontext`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Context {
    flags: u64,
    link: usize,
    pub stack: libc::stack_t,
    /// Indexed by `libc::REG_*`.
    pub registers: [usize; 23],
    vector_state: *mut u8,
    reserved: [u64; 8],
    pub mask: Set,
}

impl Context {
    pub fn get(&self, register: c_int) -> usize {
        self.registers[register as usize]
    }

    pub fn set(&mut self, register: c_int, value: usize) {
        self.registers[register as usize] = value;
    }

    pub fn ip(&self) -> usize {
        self.get(libc::REG_RIP)
    }

    pub fn sp(&self) -> usize {
        self.get(libc::REG_RSP)
    }

    /// Whether the processor traps after each instruction.
    pub fn set_stepping(&mut self, stepping: bool) {
        let others = self.get(libc::REG_EFL) & !TRAP_FLAG;
        self.set(libc::REG_EFL, others | if stepping { TRAP_FLAG } else { 0 });
    }

    /// The x87, SSE and AVX state, as `xsave` lays it out.
    pub fn vector_state(&self) -> &[u8] {
        if self.vector_state.is_null() {
            return &[];
        }
        // SAFETY: the kernel wrote the area, and its size into it.
        unsafe {
            let [magic, size] = *self.vector_state.add(SOFTWARE_BYTES).cast::<[u32; 2]>();
            let size = match magic {
                XSTATE_MAGIC => size as usize,
                _ => LEGACY_AREA,
            };
            std::slice::from_raw_parts(self.vector_state, size)
        }
    }

    /// A hash of the values in the x87 and vector registers.
    pub fn vector_digest(&self) -> u64 {
        let state = self.vector_state();
        let mut hash = xxh3_64(state.get(LEGACY_REGISTERS).unwrap_or_default());
        // `xsave` leaves the place of a component that is all zeros as it was, and says so here.
        let in_use = state.get(LEGACY_AREA).copied().unwrap_or(0);
        for (component, place) in extended_components() {
            let bytes = state
                .get(place.clone())
                .filter(|_| in_use >> component & 1 != 0);
            if let Some(bytes) = bytes.filter(|bytes| bytes.iter().any(|&byte| byte != 0)) {
                hash = xxh3_64_with_seed(bytes, hash);
            }
        }
        hash
    }

    /// Copies the context to just below `top`, followed by room for an [`Info`].
    ///
    /// # Safety
    /// The memory below `top` is free stack.
    pub unsafe fn copy_below<'a>(&self, top: usize) -> &'a mut Self {
        let state = self.vector_state();
        let state_copy = ((top - state.len()) & !63) as *mut u8;
        let copy = ((state_copy as usize - size_of::<(Self, Info)>()) & !15) as *mut Self;
        // SAFETY: the caller's promise.
        unsafe {
            state_copy.copy_from_nonoverlapping(state.as_ptr(), state.len());
            copy.write(*self);
            if !state.is_empty() {
                (*copy).vector_state = state_copy;
            }
            &mut *copy
        }
    }

    /// Makes the thread resume in the program's handler, as the kernel would. The handler's return
    /// restores this context with `mask`. `stack` is the program's signal stack.
    pub fn enter_handler(&mut self, action: &Action, info: &Info, mask: Set, stack: libc::stack_t) {
        let switches = action.has(libc::SA_ONSTACK) && stack.ss_size > 0 && !self.is_on(&stack);
        let top = match switches {
            true => stack.ss_sp as usize + stack.ss_size,
            false => self.sp() - RED_ZONE,
        };
        // SAFETY: that is free stack of the program's. If it has run out, the fault ends the
        // process with SIGSEGV, as the kernel's own attempt would.
        let (saved, info_copy) = unsafe {
            let saved = self.copy_below(top);
            (saved.mask, saved.stack) = (mask, stack);
            let saved = &raw mut *saved;
            saved.add(1).cast::<Info>().write(*info);
            saved.cast::<usize>().sub(1).write(action.restorer);
            (saved as usize, saved.add(1) as usize)
        };
        self.set(libc::REG_RIP, action.handler);
        self.set(libc::REG_RSP, saved - size_of::<usize>());
        self.set(libc::REG_RDI, info.signal as usize);
        self.set(libc::REG_RSI, info_copy);
        self.set(libc::REG_RDX, saved);
        self.set(libc::REG_RAX, 0);
        self.set(libc::REG_EFL, self.get(libc::REG_EFL) & !DIRECTION_FLAG);
        // With no saved state the kernel resets the floating-point unit, as a handler expects.
        self.vector_state = null_mut();
    }

    pub fn is_on(&self, stack: &libc::stack_t) -> bool {
        self.sp().wrapping_sub(stack.ss_sp as usize) < stack.ss_size
    }
}

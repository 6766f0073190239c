//! GCC's OpenMP and OpenACC runtime, as `libgomp.so.1`.
//!
//! Every entry point trusts its arguments to be what GCC emits, or what the specifications ask of
//! a caller.

#![allow(non_snake_case)]

/// Defines entry points. A panic in one aborts, so none crosses into C.
macro_rules! entry_points {
    ($($(#[$doc:meta])*
       fn $name:ident($($argument:tt: $type:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$doc])*
        #[unsafe(export_name = concat!("dejawarp_", stringify!($name)))]
        #[allow(unsafe_op_in_unsafe_fn, clippy::too_many_arguments)]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? $body
    )*};
}

/// Defines C-variadic entry points whose arguments, the named ones too, are all integers or
/// pointers. The body takes them in order from an [`Arguments`].
macro_rules! variadic_entry_points {
    ($($(#[$doc:meta])* fn $name:ident($arguments:ident) $body:block)*) => {$(
        $(#[$doc])*
        #[unsafe(export_name = concat!("dejawarp_", stringify!($name)))]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            #[allow(unsafe_op_in_unsafe_fn)]
            unsafe extern "C" fn body(mut $arguments: crate::abi::gomp::Arguments) $body

            std::arch::naked_asm!(
                ".cfi_startproc",
                "sub rsp, 56",
                ".cfi_adjust_cfa_offset 56",
                "mov [rsp], rdi",
                "mov [rsp + 8], rsi",
                "mov [rsp + 16], rdx",
                "mov [rsp + 24], rcx",
                "mov [rsp + 32], r8",
                "mov [rsp + 40], r9",
                "mov rdi, rsp",
                "xor esi, esi",
                "call {body}",
                "add rsp, 56",
                ".cfi_adjust_cfa_offset -56",
                "ret",
                ".cfi_endproc",
                body = sym body,
            )
        }
    )*};
}

mod acc;
mod affinity;
mod allocator;
mod depend;
mod frames;
mod image;
mod loops;
mod maps;
mod outcome;
mod parallel;
mod persona;
mod reduction;
mod routines;
mod sync;
mod target;
mod task;

/// A `bool` argument. GCC leaves garbage above its low byte, which Rust's `bool` does not allow.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Bool(u32);

impl Bool {
    fn get(self) -> bool {
        self.0 as u8 != 0
    }
}

/// The arguments of a variadic call: six saved registers, two words of the shim's frame, and then
/// the caller's stack.
#[repr(C)]
struct Arguments {
    words: *const usize,
    taken: usize,
}

impl Arguments {
    /// The next argument. The upper half of one that is narrower than a word is garbage.
    ///
    /// # Safety
    /// The caller passed one more.
    unsafe fn next(&mut self) -> usize {
        let index = self.taken + if self.taken < 6 { 0 } else { 2 };
        self.taken += 1;
        // SAFETY: the function's contract.
        unsafe { *self.words.add(index) }
    }
}

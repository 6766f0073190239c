//! The machine-level pieces: system calls that are never trapped, stack switches, and the one
//! thread-local word.
//!
//! Nothing here touches `errno`, takes a lock or allocates.

use std::{
    arch::{asm, global_asm},
    ffi::{CStr, c_int, c_long},
    ops::Range,
    sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed},
    time::Duration,
};

/// A system call's result, or its error number.
pub type Reply = Result<usize, c_int>;

pub const PAGE: usize = 4096;
/// Bytes below the stack pointer that a function may use.
pub const RED_ZONE: usize = 128;

// The kernel lets every system call between `dejawarp_exempt` and `dejawarp_exempt_end` through.
// libgcc recognises the restorer by its bytes, provided that it has no unwind table, and gdb by
// its name.
global_asm!(
    ".pushsection .text.dejawarp_exempt, \"ax\", @progbits",
    ".irp name, exempt, exempt_end, syscall, clone, restore, switch",
    ".globl dejawarp_\\name",
    ".hidden dejawarp_\\name",
    ".endr",
    "dejawarp_exempt:",
    "dejawarp_syscall:",
    ".cfi_startproc",
    "mov rax, rdi",
    "mov r11, rsi",
    "mov rdi, [r11]",
    "mov rsi, [r11 + 8]",
    "mov rdx, [r11 + 16]",
    "mov r10, [r11 + 24]",
    "mov r8, [r11 + 32]",
    "mov r9, [r11 + 40]",
    "syscall",
    "ret",
    ".cfi_endproc",
    "dejawarp_clone:",
    ".cfi_startproc",
    "mov r10, rcx",
    "mov eax, {clone}",
    "syscall",
    "test rax, rax",
    "jz 2f",
    "ret",
    "2:",
    ".cfi_undefined rip",
    "call r9",
    "jmp __restore_rt",
    ".cfi_endproc",
    "nop",
    ".type __restore_rt, @function",
    "__restore_rt:",
    "dejawarp_restore:",
    "mov rax, {sigreturn}",
    "syscall",
    "ud2",
    ".size __restore_rt, . - __restore_rt",
    "dejawarp_exempt_end:",
    "dejawarp_switch:",
    ".cfi_startproc",
    "push rbp",
    ".cfi_def_cfa_offset 16",
    ".cfi_offset rbp, -16",
    "mov rbp, rsp",
    ".cfi_def_cfa_register rbp",
    "lea rsp, [rdx - 16]",
    "stmxcsr [rsp]",
    "mov dword ptr [rsp + 4], {mxcsr}",
    "ldmxcsr [rsp + 4]",
    "call rsi",
    "ldmxcsr [rsp]",
    // What the simulator leaves in registers differs between a run and its replay, and could
    // reach the program's uninitialised variables.
    ".irp register, eax, ecx, edx, esi, edi, r8d, r9d, r10d, r11d",
    "xor \\register, \\register",
    ".endr",
    "cmp byte ptr [rip + {vectors}], 1",
    "jb 4f",
    "je 3f",
    ".irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31",
    "vpxord xmm\\n, xmm\\n, xmm\\n",
    ".endr",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
    "kxorw k\\n, k\\n, k\\n",
    ".endr",
    "3:",
    "vzeroupper",
    "4:",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
    "xorps xmm\\n, xmm\\n",
    ".endr",
    "leave",
    ".cfi_def_cfa rsp, 8",
    "ret",
    ".cfi_endproc",
    ".popsection",
    // `thread_local!` would go through `__tls_get_addr`, which may call the program's malloc.
    ".pushsection .tbss.dejawarp_thread, \"awT\", @nobits",
    ".globl dejawarp_thread",
    ".hidden dejawarp_thread",
    ".type dejawarp_thread, @tls_object",
    ".balign 8",
    "dejawarp_thread: .zero 8",
    ".popsection",
    clone = const libc::SYS_clone,
    sigreturn = const libc::SYS_rt_sigreturn,
    mxcsr = const 0x1f80,
    vectors = sym VECTORS,
);

/// The vector registers that exist: 0 for SSE, 1 for AVX and 2 for AVX-512.
static VECTORS: AtomicU8 = AtomicU8::new(0);

/// Finds out which registers [`on_stack`] has to clear.
pub fn detect_registers() {
    let level =
        u8::from(is_x86_feature_detected!("avx")) + u8::from(is_x86_feature_detected!("avx512vl"));
    VECTORS.store(level, Relaxed);
}

unsafe extern "C" {
    fn dejawarp_exempt();
    fn dejawarp_exempt_end();
    fn dejawarp_restore();
    fn dejawarp_syscall(number: c_long, arguments: &[usize; 6]) -> isize;
    fn dejawarp_switch(data: *mut u8, run: unsafe extern "C" fn(*mut u8), top: usize);
    fn dejawarp_clone(
        flags: usize,
        context: usize,
        parent_tid: usize,
        child_tid: usize,
        tls: usize,
        begin: extern "C" fn(),
    ) -> isize;
}

/// Makes a system call by name. Missing arguments are zero.
macro_rules! syscall {
    ($name:ident $(, $argument:expr)* $(,)?) => {
        $crate::host::sys::call(libc::$name, &[$($argument as usize),*])
    };
}
pub(super) use syscall;

fn reply(result: isize) -> Reply {
    match result {
        -4095..0 => Err(-result as c_int),
        _ => Ok(result as usize),
    }
}

/// Makes a system call that is not trapped.
///
/// # Safety
/// The call's own contract.
pub unsafe fn call(number: c_long, arguments: &[usize]) -> Reply {
    let mut all = [0; 6];
    all[..arguments.len()].copy_from_slice(arguments);
    // SAFETY: the caller's promise.
    reply(unsafe { dejawarp_syscall(number, &all) })
}

/// Calls `clone`. The child runs `begin` on the stack below `context`, and then resumes from it.
///
/// # Safety
/// `context` is a saved signal context, and the rest is valid for `clone`.
pub unsafe fn clone(
    flags: usize,
    context: usize,
    [parent_tid, child_tid, tls]: [usize; 3],
    begin: extern "C" fn(),
) -> Reply {
    // SAFETY: the caller's promise.
    reply(unsafe { dejawarp_clone(flags, context, parent_tid, child_tid, tls, begin) })
}

/// The code whose system calls are never trapped.
pub fn exempt() -> Range<usize> {
    dejawarp_exempt as *const () as usize..dejawarp_exempt_end as *const () as usize
}

/// Where our signal handlers return to.
pub fn restorer() -> usize {
    dejawarp_restore as *const () as usize
}

/// Runs `f` on the stack that ends at `top`, with the default MXCSR, and then clears the scratch
/// registers.
///
/// # Safety
/// That stack is aligned and not in use, and `f` does not unwind.
#[inline]
pub unsafe fn on_stack<F: FnMut()>(top: usize, mut f: F) {
    unsafe extern "C" fn run<F: FnMut()>(f: *mut u8) {
        // SAFETY: this is the pointer made below.
        unsafe { (*f.cast::<F>())() }
    }
    // SAFETY: the caller's promise.
    unsafe { dejawarp_switch((&raw mut f).cast(), run::<F>, top) }
}

/// Zeroes as much of the stack below the caller as the loader uses.
#[inline(always)]
pub fn wipe_stack() {
    const DEPTH: usize = 8 * PAGE;
    // SAFETY: without `nostack`, nothing live is kept below the stack pointer.
    unsafe {
        asm!(
            "lea rdi, [rsp - {DEPTH}]",
            "rep stosb",
            DEPTH = const DEPTH,
            in("al") 0_u8,
            inout("rcx") DEPTH => _,
            out("rdi") _,
        );
    }
}

/// The base of this thread's thread-local storage.
#[inline]
pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the x86-64 TLS ABI keeps the base at its own offset 0.
    unsafe { asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly, preserves_flags)) };
    pointer
}

/// Our thread-local word, in the thread with this thread pointer.
#[inline]
pub fn thread_word(thread_pointer: usize) -> *mut usize {
    let offset: usize;
    // SAFETY: this reads a constant that the loader has filled in.
    unsafe {
        asm!(
            "mov {}, [rip + dejawarp_thread@GOTTPOFF]",
            out(reg) offset,
            options(nostack, nomem, pure, preserves_flags),
        );
    }
    thread_pointer.wrapping_add(offset) as *mut usize
}

/// Sleeps while `word` holds `value`. It may return early.
pub fn futex_wait(word: &AtomicU32, value: u32, flags: c_int) {
    // SAFETY: the word is live, and there is no timeout.
    _ = unsafe { syscall!(SYS_futex, word.as_ptr(), libc::FUTEX_WAIT | flags, value) };
}

/// Wakes the thread that sleeps on the private futex at `word`, which may be gone by now.
pub fn futex_wake(word: *mut u32) {
    let operation = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: a wake does not touch the word.
    _ = unsafe { syscall!(SYS_futex, word, operation, 1) };
}

pub fn pid() -> usize {
    // SAFETY: no arguments.
    unsafe { syscall!(SYS_getpid) }.unwrap_or(0)
}

pub fn tid() -> u32 {
    // SAFETY: no arguments.
    unsafe { syscall!(SYS_gettid) }.unwrap_or(0) as u32
}

pub fn timespec(span: Duration) -> libc::timespec {
    libc::timespec {
        tv_sec: span.as_secs().min(i64::MAX as u64) as i64,
        tv_nsec: span.subsec_nanos().into(),
    }
}

/// Reads one of the kernel's clocks.
pub fn real_time(clock: libc::clockid_t) -> Duration {
    let mut time = timespec(Duration::ZERO);
    // SAFETY: `time` is live.
    _ = unsafe { syscall!(SYS_clock_gettime, clock, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Waits in real time until one of `files` is ready, and says whether one is.
pub fn poll(files: &mut [libc::pollfd], timeout: Duration) -> bool {
    let mut timeout = timespec(timeout);
    // SAFETY: both pointers are live.
    let ready = unsafe { syscall!(SYS_ppoll, files.as_mut_ptr(), files.len(), &raw mut timeout) };
    ready.is_ok_and(|count| count > 0)
}

/// Describes the file at `path` in `folder`.
pub fn status_at(folder: c_int, path: &CStr, flags: c_int) -> Result<libc::stat, c_int> {
    // SAFETY: all zeros is a `stat`, which is what the call fills in.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        syscall!(
            SYS_newfstatat,
            folder,
            path.as_ptr(),
            &raw mut status,
            flags
        )
        .and(Ok(status))
    }
}

/// Describes an open file.
pub fn status(file: c_int) -> Result<libc::stat, c_int> {
    match file {
        0.. => status_at(file, c"", libc::AT_EMPTY_PATH),
        _ => Err(libc::EBADF),
    }
}

/// Writes all of `bytes`, unless the file refuses them.
pub fn write_all(file: c_int, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        // SAFETY: the slice is live.
        match unsafe { syscall!(SYS_write, file, bytes.as_ptr(), bytes.len()) } {
            Ok(count) => bytes = &bytes[count..],
            Err(libc::EINTR) => {}
            Err(_) => return,
        }
    }
}

/// Ends the process when there is no journal to put a refusal in.
pub fn die(message: &str) -> ! {
    write_all(2, format!("dejawarp: error: {message}\n").as_bytes());
    loop {
        // SAFETY: no pointers.
        _ = unsafe { syscall!(SYS_exit_group, crate::EXIT_REFUSED) };
    }
}

/// A pointer that the program passed to a system call.
///
/// Only the null page is refused. Any other wild pointer ends the program with SIGSEGV, where the
/// kernel would have answered EFAULT.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pointer(pub usize);

impl Pointer {
    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    fn checked<T>(self) -> Result<*mut T, c_int> {
        match self.0 {
            PAGE..=0x00ff_ffff_ffff_ffff => Ok(self.0 as *mut T),
            _ => Err(libc::EFAULT),
        }
    }

    /// `T` is plain data, for which any bytes are a value.
    pub fn read<T: Copy>(self) -> Result<T, c_int> {
        // SAFETY: the program vouches for the address, and none of its other threads is running.
        Ok(unsafe { self.checked::<T>()?.read_unaligned() })
    }

    pub fn write<T: Copy>(self, value: T) -> Reply {
        // SAFETY: as for `read`.
        unsafe { self.checked::<T>()?.write_unaligned(value) };
        Ok(0)
    }

    pub fn string<'a>(self) -> Result<&'a CStr, c_int> {
        // SAFETY: as for `read`.
        Ok(unsafe { CStr::from_ptr(self.checked()?) })
    }

    pub fn read_optional<T: Copy>(self) -> Result<Option<T>, c_int> {
        (!self.is_null()).then(|| self.read()).transpose()
    }

    pub fn write_optional<T: Copy>(self, value: T) -> Reply {
        match self.is_null() {
            true => Ok(0),
            false => self.write(value),
        }
    }

    pub fn write_array(self, bytes: &[u8]) -> Reply {
        let write = |(offset, &byte): (usize, &u8)| Self(self.0 + offset).write(byte);
        (0_usize..).zip(bytes).map(write).sum()
    }

    pub fn read_array<T: Copy>(self, count: usize) -> Result<Vec<T>, c_int> {
        let element = |index| Self(self.0 + index * size_of::<T>()).read();
        (0..count).map(element).collect()
    }
}

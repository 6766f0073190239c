//! Redirects the kernel's user-space clocks, which make no system call that could be trapped.
//!
//! Patching them reaches every caller, also the ones inside libc that interposition would miss.

use std::ffi::{CStr, c_long};

use super::{
    caller::{Caller, enter},
    calls::{clock, system},
    pages,
    sys::{self, Pointer, Reply},
    thread::Thread,
};

const SHT_DYNSYM: u32 = 11;
/// The length of `mov rax, imm64; jmp rax`.
const JUMP: usize = 12;

/// The simulator's own threads and calls go on getting the kernel's answer.
fn answer(number: c_long, arguments: &[usize], model: impl FnOnce(&mut Caller) -> Reply) -> isize {
    let reply = match Thread::runs_program() {
        true => enter(model),
        // SAFETY: the function that was called has the contract of this system call.
        false => unsafe { sys::call(number, arguments) },
    };
    reply.map_or_else(|errno| -errno as isize, |value| value as isize)
}

extern "C" fn clock_gettime(id: libc::clockid_t, result: usize) -> isize {
    answer(libc::SYS_clock_gettime, &[id as usize, result], |caller| {
        clock::get(caller, id, Pointer(result))
    })
}

extern "C" fn gettimeofday(result: usize, zone: usize) -> isize {
    answer(libc::SYS_gettimeofday, &[result, zone], |caller| {
        clock::time_of_day(caller, Pointer(result), Pointer(zone))
    })
}

extern "C" fn time(result: usize) -> isize {
    answer(libc::SYS_time, &[result], |caller| {
        clock::seconds(caller, Pointer(result))
    })
}

extern "C" fn getcpu(cpu: usize, node: usize) -> isize {
    answer(libc::SYS_getcpu, &[cpu, node], |caller| {
        system::cpu(caller, Pointer(cpu), Pointer(node))
    })
}

extern "C" fn getrandom(
    buffer: usize,
    length: usize,
    flags: usize,
    _: usize,
    size: isize,
) -> isize {
    // That size asks how to set up the generator's state. Without it, libc uses the system call.
    if size == -1 {
        return -libc::ENOSYS as isize;
    }
    answer(libc::SYS_getrandom, &[buffer, length, flags], |caller| {
        system::random(caller, Pointer(buffer), length)
    })
}

fn replacement(name: &CStr) -> Option<*const ()> {
    Some(match name.to_bytes().strip_prefix(b"__vdso_")? {
        b"clock_gettime" => clock_gettime as _,
        b"gettimeofday" => gettimeofday as _,
        b"time" => time as _,
        b"getcpu" => getcpu as _,
        b"getrandom" => getrandom as _,
        _ => return None,
    })
}

/// Returns false if the kernel has sealed the code.
///
/// # Safety
/// The process has one thread.
pub unsafe fn redirect() -> bool {
    // SAFETY: the kernel maps a whole ELF image at this address, section table included.
    unsafe {
        let base = libc::getauxval(libc::AT_SYSINFO_EHDR) as usize;
        let Some(header) = (base as *const libc::Elf64_Ehdr).as_ref() else {
            return true;
        };
        let table = (base + header.e_shoff as usize) as *const libc::Elf64_Shdr;
        let sections = std::slice::from_raw_parts(table, header.e_shnum.into());
        let image = base..sections.as_ptr_range().end as usize;
        let code = libc::PROT_READ | libc::PROT_EXEC;
        let Some(symbols) = sections.iter().find(|s| s.sh_type == SHT_DYNSYM) else {
            return false;
        };
        if !pages::protect(image.clone(), code | libc::PROT_WRITE) {
            return false;
        }
        let names = base + sections[symbols.sh_link as usize].sh_offset as usize;
        let symbols = std::slice::from_raw_parts(
            (base + symbols.sh_offset as usize) as *const libc::Elf64_Sym,
            symbols.sh_size as usize / size_of::<libc::Elf64_Sym>(),
        );
        for symbol in symbols {
            let name = CStr::from_ptr((names + symbol.st_name as usize) as *const _);
            if let Some(target) = replacement(name) {
                // Functions are aligned to 16 bytes, so even a shorter one has room for this.
                let mut jump = [0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0];
                jump[2..10].copy_from_slice(&(target as usize).to_le_bytes());
                ((base + symbol.st_value as usize) as *mut [u8; JUMP]).write(jump);
            }
        }
        pages::protect(image, code)
    }
}

//! The loaded executable and shared objects, and stacks in terms of them.

use std::{
    ffi::{CStr, c_int, c_void},
    ops::Range,
    sync::OnceLock,
};

use crate::Frame;

const DEEPEST_STACK: usize = 64;

pub struct Object {
    pub path: String,
    /// What the loader added to the object's own addresses.
    pub bias: usize,
    pub code: Vec<Range<usize>>,
}

impl Object {
    pub fn holds(&self, address: usize) -> bool {
        self.code.iter().any(|code| code.contains(&address))
    }
}

pub fn loaded() -> Vec<Object> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader describes a live object, and `all` is the vector below.
        let (info, name, headers, all) = unsafe {
            let info = &*info;
            let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let name = CStr::from_ptr(info.dlpi_name);
            (info, name, headers, &mut *all.cast::<Vec<Object>>())
        };
        let bias = info.dlpi_addr as usize;
        let code = headers
            .iter()
            .filter(|h| h.p_type == libc::PT_LOAD && h.p_flags & libc::PF_X != 0)
            .map(|h| bias + h.p_vaddr as usize..bias + (h.p_vaddr + h.p_memsz) as usize);
        let path = match name.is_empty() {
            true => std::fs::read_link("/proc/thread-self/exe").unwrap_or_default(),
            false => name.to_string_lossy().into_owned().into(),
        };
        all.push(Object {
            path: path.display().to_string(),
            bias,
            code: code.collect(),
        });
        0
    }
    let mut all = Vec::new();
    // SAFETY: `add` takes the argument for what it is.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut all).cast()) };
    all
}

/// Whether `address` is in the simulator's own code.
pub fn is_ours(address: usize) -> bool {
    unsafe extern "C" {
        static __ehdr_start: libc::Elf64_Ehdr;
    }
    static IMAGE: OnceLock<Range<usize>> = OnceLock::new();
    let image = IMAGE.get_or_init(|| {
        let start = &raw const __ehdr_start as usize;
        // SAFETY: the linker puts this symbol on our ELF header, which is loaded with its table.
        let headers = unsafe {
            let table = (start + __ehdr_start.e_phoff as usize) as *const libc::Elf64_Phdr;
            std::slice::from_raw_parts(table, __ehdr_start.e_phnum.into())
        };
        let size = headers.iter().map(|h| h.p_vaddr + h.p_memsz).max();
        start..start + size.unwrap_or(0) as usize
    });
    image.contains(&address)
}

/// Names a code address in a way that does not depend on where its object is loaded.
pub fn locate(objects: &[Object], address: usize) -> Option<Frame> {
    let object = objects.iter().find(|object| object.holds(address))?;
    Some(Frame {
        object: object.path.clone(),
        address: (address - object.bias) as u64,
    })
}

/// The calling thread's stack, without the simulator's frames.
pub fn stack() -> Vec<Frame> {
    let (addresses, objects) = (addresses::<DEEPEST_STACK>(), loaded());
    let frames = addresses.iter().map(|&address| locate(&objects, address));
    frames.flatten().collect()
}

/// An address inside the call by which the program entered this shared object. It needs no run.
pub fn call_site() -> Option<usize> {
    addresses::<1>().pop()
}

/// Names a code address of this process by its object.
pub fn frame_at(address: usize) -> Option<Frame> {
    locate(&loaded(), address)
}

fn addresses<const MOST: usize>() -> Vec<usize> {
    type Visit = unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int;
    unsafe extern "C" {
        fn _Unwind_Backtrace(visit: Visit, addresses: *mut c_void) -> c_int;
        fn _Unwind_GetIPInfo(frame: *mut c_void, interrupted: &mut c_int) -> usize;
    }
    unsafe extern "C" fn visit<const MOST: usize>(
        frame: *mut c_void,
        addresses: *mut c_void,
    ) -> c_int {
        // SAFETY: this is the vector below.
        let addresses = unsafe { &mut *addresses.cast::<Vec<usize>>() };
        let mut interrupted = 0;
        // SAFETY: the unwinder passed this frame.
        let next = unsafe { _Unwind_GetIPInfo(frame, &mut interrupted) };
        // A return address may already belong to the next line.
        let address = next.wrapping_sub(usize::from(interrupted == 0));
        if !is_ours(address) {
            addresses.push(address);
        }
        c_int::from(addresses.len() == MOST)
    }
    let mut addresses = Vec::<usize>::new();
    // SAFETY: `visit` takes the argument for what it is.
    unsafe { _Unwind_Backtrace(visit::<MOST>, (&raw mut addresses).cast()) };
    addresses
}

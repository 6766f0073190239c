//! Finding the tools that register themselves through `acc_register_library`.

use std::{
    cell::Cell,
    env,
    ffi::{CStr, CString, c_void},
    mem::MaybeUninit,
    os::unix::ffi::OsStrExt,
    sync::Once,
};

use super::{
    registry::{self, lookup, register, unregister},
    types::{Lookup, Registrar},
};
use crate::runtime::warn;

type Entry = unsafe extern "C" fn(Registrar, Registrar, Lookup);

static STARTED: Once = Once::new();

/// Lets tools register, the first time that the program uses OpenACC.
#[inline]
pub fn start() {
    #[cold]
    fn first() {
        thread_local!(static STARTING: Cell<bool> = const { Cell::new(false) });
        // A tool may use OpenACC while it registers.
        if !STARTING.replace(true) {
            STARTED.call_once(|| {
                call_linked();
                call_listed();
            });
        }
    }
    if !STARTED.is_completed() {
        first();
    }
}

/// The `acc_register_library` of a library that the loader searches after this one.
pub fn next_entry() -> Option<Entry> {
    entry(libc::RTLD_NEXT).ok()
}

fn entry(library: *mut c_void) -> Result<Entry, String> {
    // SAFETY: the handle is the loader's, and the specification gives the name this type.
    let entry: Option<Entry> =
        unsafe { std::mem::transmute(libc::dlsym(library, c"acc_register_library".as_ptr())) };
    entry.ok_or_else(loader_error)
}

fn loader_error() -> String {
    // SAFETY: the result is null, or a string that lasts until the next call to the loader.
    let text = unsafe { libc::dlerror().as_ref().map(|text| CStr::from_ptr(text)) };
    text.unwrap_or_default().to_string_lossy().into()
}

/// Where the executable or shared object that holds `address` begins.
fn object_of(address: usize) -> usize {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `info` is writable, and all zeros are a valid value of it.
    unsafe {
        libc::dladdr(address as _, info.as_mut_ptr());
        info.assume_init().dli_fbase as usize
    }
}

fn call(entry: Entry) {
    // SAFETY: these are the arguments that the specification gives it.
    unsafe { entry(register, unregister, lookup) };
}

/// Calls the entry that is linked into the program or preloaded. GCC's runtime does not, so programs
/// built for it make that call themselves, and a second would count each registration twice.
fn call_linked() {
    let ours = object_of(start as fn() as usize);
    let first = entry(libc::RTLD_DEFAULT).ok();
    let first = first.filter(|&entry| object_of(entry as usize) != ours);
    if let Some(entry) = first.or_else(next_entry) {
        let mut tools = registry::addresses().into_iter().map(object_of);
        if !tools.any(|tool| tool == object_of(entry as usize)) {
            call(entry);
        }
    }
}

/// Loads the libraries of `ACC_PROFLIB`. As under GCC's runtime, the program runs without a bad one.
fn call_listed() {
    let list = env::var_os("ACC_PROFLIB").unwrap_or_default();
    let paths = list.as_bytes().split(|&byte| byte == b';');
    for path in paths.filter(|path| !path.is_empty()).flat_map(CString::new) {
        // SAFETY: the user has asked for this library's code to run.
        let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) };
        let found = match library.is_null() {
            true => Err(loader_error()),
            false => entry(library),
        };
        match found {
            Ok(found) if object_of(found as usize) != object_of(start as fn() as usize) => {
                call(found)
            }
            Ok(_) => warn(format_args!(
                "while loading ACC_PROFLIB {path:?}: it does not define acc_register_library"
            )),
            Err(why) => warn(format_args!("while loading ACC_PROFLIB {path:?}: {why}")),
        }
    }
}

//! What the runtime says to the user.

use std::{ffi::c_void, fmt::Display, sync::OnceLock};

static NAME: OnceLock<&'static str> = OnceLock::new();

/// Sets the name that messages begin with, which is that of the library that a face stands in for.
pub fn set_name(name: &'static str) {
    NAME.get_or_init(|| name);
}

/// Writes through the C library's standard error, so as to keep in order with the program's text.
pub fn print(text: &[u8]) {
    unsafe extern "C" {
        static stderr: *mut libc::FILE;
    }
    // SAFETY: `text` is readable, and the stream is the C library's own.
    unsafe { libc::fwrite(text.as_ptr().cast::<c_void>(), 1, text.len(), stderr) };
}

/// Reports something that the program can go on from.
pub fn warn(message: impl Display) {
    let name = NAME.get().unwrap_or(&"dejawarp");
    print(format!("\n{name}: {message}\n").as_bytes());
}

/// Reports misuse and exits with status 1. Exit handlers run, so the caller holds no lock that
/// one of them takes.
pub fn fatal(message: impl Display) -> ! {
    warn(message);
    // SAFETY: `exit` has no preconditions.
    unsafe { libc::exit(libc::EXIT_FAILURE) }
}

//! What the runtime says to the user.

use std::{
    ffi::c_void,
    fmt::Display,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use super::persona::persona;

static DYING: AtomicBool = AtomicBool::new(false);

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
    let name = persona().name;
    print(format!("\n{name}: {message}\n").as_bytes());
}

/// Reports misuse and exits with status 1. Exit handlers run, so the caller holds no lock that
/// one of them takes.
pub fn fatal(message: impl Display) -> ! {
    warn(message);
    DYING.store(true, Relaxed);
    // SAFETY: `exit` has no preconditions.
    unsafe { libc::exit(libc::EXIT_FAILURE) }
}

/// Whether the process is exiting from [`fatal`], so that exit handlers must wait for nothing.
pub fn is_dying() -> bool {
    DYING.load(Relaxed)
}

//! OpenACC's directives and routines.

mod compute;
mod data;
mod devices;
mod directives;
mod fortran;
mod queues;

use std::{ffi::c_int, sync::Arc};

use super::outcome::sure;
use crate::runtime::{
    fatal,
    offload::{Accelerator, When, acc},
};

const ASYNC_NOVAL: c_int = -1;
const ASYNC_SYNC: c_int = -2;

/// The calling thread's accelerator. `None` is the host.
fn current() -> Option<Arc<Accelerator>> {
    sure(acc::current())
}

/// The accelerator for a directive with these flags, which GCC inverts.
fn current_for(flags: c_int) -> Option<Arc<Accelerator>> {
    const HOST_FALLBACK: c_int = 1;
    current().filter(|_| !flags & HOST_FALLBACK == 0)
}

/// What an async argument means.
fn when(argument: c_int) -> When {
    match argument {
        ASYNC_SYNC => When::Now,
        ASYNC_NOVAL.. => When::Queued(argument),
        _ => fatal(format_args!("invalid async-argument: {argument}")),
    }
}

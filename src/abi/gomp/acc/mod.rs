//! OpenACC's directives and routines.

mod compute;
mod data;
mod devices;
mod directives;
mod fortran;
mod prof;
mod queues;

use std::{
    env,
    ffi::c_int,
    fmt,
    sync::{Arc, LazyLock},
};

use super::outcome::sure;
use crate::{
    runtime::{
        event::{Event, span},
        fatal,
        offload::{Accelerator, Construct, When, acc},
    },
    tools::acc_prof,
};

const ASYNC_NOVAL: c_int = -1;
const ASYNC_SYNC: c_int = -2;

/// Runs the whole of a directive, or of a routine that does more than answer a question.
fn meet<R>(construct: Construct, body: impl FnOnce() -> R) -> R {
    acc_prof::start();
    span(Event::Directive { construct }, body)
}

/// Runs the work of this `kind` where the device is the host, which has no queues.
fn on_host(kind: &str, when: When, body: impl FnOnce()) {
    span(Event::OnHost { kind, when }, body);
}

/// The calling thread's accelerator. `None` is the host.
fn current() -> Option<Arc<Accelerator>> {
    acc_prof::start();
    sure(acc::current())
}

/// The accelerator for a directive with these flags, which GCC inverts.
fn current_for(flags: c_int) -> Option<Arc<Accelerator>> {
    const HOST_FALLBACK: c_int = 1;
    current().filter(|_| !flags & HOST_FALLBACK == 0)
}

/// Says what the runtime does, under `GOMP_DEBUG=1`.
fn debug(message: fmt::Arguments) {
    static WANTED: LazyLock<bool> =
        LazyLock::new(|| env::var("GOMP_DEBUG").is_ok_and(|level| level.trim() == "1"));
    if *WANTED {
        eprintln!("{message}");
    }
}

/// What an async argument means.
fn when(argument: c_int) -> When {
    match argument {
        ASYNC_SYNC => When::Now,
        ASYNC_NOVAL.. => When::Queued(argument),
        _ => fatal(format_args!("invalid async-argument: {argument}")),
    }
}

//! Puts the program's own threads under the scheduler, inside its process.
//!
//! They stay real threads, but only the one that holds the baton runs. It keeps the baton up to
//! its next *scheduling point*, where it asks the [`Machine`](crate::Machine) who goes next.
//!
//! - Syscall User Dispatch turns each system call into a signal (`trap`). Futexes, clocks, signals
//!   and whatever may block are modelled (`calls`), and the rest goes on to the kernel. So every
//!   lock works, libc's own and libgomp's inline ones included.
//! - A loop with no call in it is found by a timer and single-stepping (`preempt`, `spin`).
//! - What the model cannot hold, such as a child process, is waited for in real time (`outside`),
//!   and makes the run inexact.
//!
//! The simulator has its own stacks and [`heap`], because it may be entered under any lock.
//!
//! A race with no scheduling point inside it, such as a bare `x++`, is not explored. Process and
//! thread numbers, `rdtsc` and `rdrand` are the real ones.

mod caller;
mod calls;
pub mod heap;
pub mod interpose;
mod objects;
mod outside;
mod pages;
mod parking;
mod preempt;
mod restart;
mod signal;
mod spin;
mod stall;
mod start;
mod sys;
mod thread;
mod trap;
mod vdso;
mod world;

pub use caller::{Caller, Woken, enter};
pub use objects::{call_site, frame_at};
pub use parking::{Holder, Parked};
pub use start::{spawn, start};

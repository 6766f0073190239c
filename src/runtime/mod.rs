//! The OpenMP and OpenACC runtime. It knows no compiler's conventions, and sees the machine only
//! through [`crate::device`].
//!
//! A thread is always somewhere, which [`here`] tells: in a seat of a [`team`], running a [`task`].
//! Outside every parallel region that is an initial team of one.
//!
//! Each freedom that the specifications leave is either a question to the host, whose answer 0 is
//! the plain and fast behaviour, or follows a scheduling point. No lock of the runtime's own is
//! held across a scheduling point or a call of the program's code.

pub mod affinity;
pub mod allocator;
pub mod cancel;
pub mod event;
pub mod icv;
pub mod memory;
mod message;
pub mod offload;
pub mod persona;
pub mod sync;
pub mod task;
pub mod team;
mod thread;
pub mod work;

pub use message::{fatal, is_dying, print, warn};
pub use team::{as_initial_thread, here, in_parallel};

/// Ends the idle threads that the caller's parallel regions and target tasks have left. Later
/// constructs start new ones. The caller is outside every parallel region.
pub fn stop_threads() {
    task::stop_helpers();
    team::dismiss_crews();
}

//! A deterministic simulated machine: the program's threads, GPU queues, memory and kernels.
//!
//! Everything that hardware leaves to chance is a question put to one [`schedule::Chooser`], and
//! everything that happens is published once as a [`trace::Event`]. The crate knows no OpenMP,
//! OpenACC or C ABI.

mod actor;
mod config;
mod finding;
pub mod host;
pub mod journal;
mod machine;
mod run;
pub mod schedule;
mod time;
pub mod trace;

pub use actor::{Actor, QueueId, ThreadId};
pub use config::{Config, GpuSpec};
pub use finding::{Finding, FindingKind, Frame, Location};
pub use machine::{Machine, Stall, Wait};
pub use run::{EXIT_FINDING, EXIT_REFUSED};
pub use schedule::Pause;
pub use time::Time;

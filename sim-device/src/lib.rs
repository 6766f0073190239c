//! A deterministic simulated machine: the program's threads, GPU queues, memory and kernels.
//!
//! Everything that hardware leaves to chance is a question put to one [`schedule::Chooser`], and
//! everything that happens is published once as a [`trace::Event`]. The crate knows no OpenMP,
//! OpenACC or C ABI.

mod actor;
mod config;
pub mod driver;
mod error;
mod finding;
mod gpu;
mod grid;
mod handle;
pub mod host;
pub mod journal;
mod machine;
mod memory;
mod queue;
mod run;
pub mod schedule;
mod stall;
mod time;
pub mod trace;

pub use actor::{Actor, QueueId, ThreadId};
pub use config::{Config, GpuSpec};
pub use error::GpuError;
pub use finding::{Finding, FindingKind, Frame, Location};
pub use gpu::Settings;
pub use handle::{ContextId, KernelId, MarkerId, ModuleId, Opaque};
pub use machine::Machine;
pub use memory::{Allocation, MemoryKind, Owner};
pub use queue::Callback;
pub use run::{EXIT_FINDING, EXIT_REFUSED};
pub use schedule::Pause;
pub use stall::{Stall, Wait};
pub use time::Time;

//! Offloading, as OpenMP and OpenACC share it: devices, their data and their queues.
//!
//! A directive opens a [`Session`] on an [`Accelerator`], which gives it a queue, and describes
//! its data as [`Clause`]s. Nothing here ends the process: an error goes back to the face, so that
//! no lock is held when exit handlers run.

pub mod acc;
mod accelerator;
mod batch;
mod clause;
mod devices;
mod enter;
mod error;
mod exit;
mod image;
mod layout;
mod memory;
mod queues;
mod regions;
mod session;
mod table;

use super::sync::locked;

pub use acc::Construct;
pub use accelerator::Accelerator;
pub use clause::{Clause, Copy, Data, Missing, Model, Pointer, Presence, Release, Update};
pub use devices::{
    accelerator, close_all, device_count, drain_all, is_opening, register, unregister,
};
pub use enter::Region;
pub use error::{Error, Result};
pub use image::{Image, KernelEntry, LoadedKernel, Setting, VariableEntry};
pub use memory::{Place, Rectangle, copy_between, copy_rectangle, free, malloc};
pub use queues::When;
pub use regions::{begin_data, end_data};
pub use session::{Direction, Session};

//! Runs a program under the simulator: once, over many schedules, or as a recording says.

pub mod environment;
pub mod explore;
pub mod faces;
pub mod files;
pub mod input;
pub mod launch;
pub mod library;
pub mod limits;
pub mod program;
pub mod replay;
pub mod schedule;
mod signals;

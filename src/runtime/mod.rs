//! The OpenMP and OpenACC runtime. It knows no compiler's conventions, and sees the machine only
//! through [`crate::device`].

pub mod event;
mod message;

pub use message::{fatal, set_name, warn};

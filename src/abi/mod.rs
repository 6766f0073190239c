//! The C faces of the shared object. They translate and call; the logic is elsewhere.
//!
//! `build.rs` exports `dejawarp_NAME` as `NAME` for each name in the `.exports` files.

mod cuda;
mod gomp;
mod libc;
mod refused;

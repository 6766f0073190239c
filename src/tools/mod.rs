//! The interfaces through which profilers attach. Each subscribes to the runtime's event stream,
//! and reports what it delivers to a [`monitor::Monitor`].

pub mod acc_prof;
pub mod monitor;

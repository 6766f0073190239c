//! The profiling interface's routines.

use std::ffi::{c_char, c_int};

use crate::tools::acc_prof::{self, Callback, Lookup, Registrar};

entry_points! {
    fn acc_prof_register(event: c_int, callback: Option<Callback>, how: c_int) {
        acc_prof::register(event, callback, how);
    }

    fn acc_prof_unregister(event: c_int, callback: Option<Callback>, how: c_int) {
        acc_prof::unregister(event, callback, how);
    }

    fn acc_prof_lookup(name: *const c_char) -> usize {
        acc_prof::lookup(name)
    }

    /// A tool defines this. Being preloaded, we may stand in front of the tool's definition.
    fn acc_register_library(register: Registrar, unregister: Registrar, lookup: Lookup) {
        if let Some(entry) = acc_prof::next_entry() {
            entry(register, unregister, lookup);
        }
    }
}

//! Which callbacks are registered, and which of them are switched on.

use std::{
    cell::Cell,
    ffi::{c_char, c_int},
    ptr::fn_addr_eq,
    sync::Mutex,
};

use smallvec::SmallVec;

use super::types::{Callback, EVENTS};
use crate::runtime::sync::locked;

const REG: c_int = 0;
const TOGGLE: c_int = 1;
const TOGGLE_PER_THREAD: c_int = 2;
/// `acc_ev_none`, whose toggle is that of all events.
const ALL: usize = 0;

struct Entry {
    callback: Callback,
    /// Registrations that have not been undone. It is called once however many there are.
    count: u64,
    enabled: bool,
}

struct Slot {
    entries: Vec<Entry>,
    enabled: bool,
}

static SLOTS: Mutex<[Slot; EVENTS]> = Mutex::new(
    [const {
        Slot {
            entries: Vec::new(),
            enabled: true,
        }
    }; EVENTS],
);

thread_local! {
    static THREAD_ENABLED: Cell<bool> = const { Cell::new(true) };
}

/// The routines have no way to fail, so a request that means nothing does nothing.
fn change(event: c_int, callback: Option<Callback>, how: c_int, on: bool) {
    let mut slots = locked(&SLOTS);
    let event = event as usize;
    let Some(slot) = slots.get_mut(event) else {
        return;
    };
    let is_it = |entry: &Entry| callback.is_some_and(|it| fn_addr_eq(it, entry.callback));
    match (how, callback, slot.entries.iter().position(is_it)) {
        (REG, Some(callback), None) if on && event != ALL => slot.entries.push(Entry {
            callback,
            count: 1,
            enabled: true,
        }),
        (REG, _, Some(index)) if on => slot.entries[index].count += 1,
        (REG, _, Some(index)) if slot.entries[index].count > 1 => slot.entries[index].count -= 1,
        (REG, _, Some(index)) => _ = slot.entries.remove(index),
        (TOGGLE, None, _) => slot.enabled = on,
        (TOGGLE, _, Some(index)) => slot.entries[index].enabled = on,
        (TOGGLE_PER_THREAD, None, _) if event == ALL => THREAD_ENABLED.set(on),
        _ => {}
    }
}

/// `acc_prof_register`.
pub extern "C" fn register(event: c_int, callback: Option<Callback>, how: c_int) {
    super::attach();
    change(event, callback, how, true);
}

/// `acc_prof_unregister`.
pub extern "C" fn unregister(event: c_int, callback: Option<Callback>, how: c_int) {
    change(event, callback, how, false);
}

/// `acc_prof_lookup`. The specification defines no inquiry routine, so no name is found.
pub extern "C" fn lookup(_: *const c_char) -> usize {
    0
}

/// Whether the calling thread's directives are reported.
pub fn is_thread_enabled() -> bool {
    THREAD_ENABLED.get()
}

/// The callbacks that are switched on for `event`, in order of registration.
pub fn callbacks(event: usize) -> SmallVec<[Callback; 4]> {
    let slots = locked(&SLOTS);
    let enabled = slots[ALL].enabled && slots[event].enabled;
    let entries = slots[event].entries.iter();
    let entries = entries.filter(|entry| enabled && entry.enabled);
    entries.map(|entry| entry.callback).collect()
}

/// The address of every registered callback.
pub fn addresses() -> Vec<usize> {
    let slots = locked(&SLOTS);
    let entries = slots.iter().flat_map(|slot| &slot.entries);
    entries.map(|entry| entry.callback as usize).collect()
}

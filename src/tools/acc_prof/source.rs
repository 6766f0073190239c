//! Where the program calls the runtime from, by its own debug information.

use std::{
    collections::BTreeMap,
    ffi::{CStr, CString},
    sync::Mutex,
};

use addr2line::Loader;
use sim_device::host::{call_site, frame_at};

use crate::runtime::sync::locked;

/// Tools keep the strings, so they are never freed. There is one for each call in the program.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub file: Option<&'static CStr>,
    pub function: Option<&'static CStr>,
    pub line: Option<u32>,
}

struct Known {
    positions: BTreeMap<usize, Position>,
    objects: BTreeMap<String, Option<Loader>>,
}

static KNOWN: Mutex<Known> = Mutex::new(Known {
    positions: BTreeMap::new(),
    objects: BTreeMap::new(),
});

impl Position {
    /// That of the call that the thread is in.
    pub fn of_caller() -> Self {
        let Some(address) = call_site() else {
            return Self::default();
        };
        if let Some(&position) = locked(&KNOWN).positions.get(&address) {
            return position;
        }
        // This takes the loader's lock, which a library's constructor holds when it comes here.
        let frame = frame_at(address);
        let mut known = locked(&KNOWN);
        let position = frame.and_then(|frame| {
            let loader = known.objects.entry(frame.object);
            let loader = loader.or_insert_with_key(|path| Loader::new(path).ok());
            Self::read(loader.as_ref()?, frame.address)
        });
        *known
            .positions
            .entry(address)
            .or_insert(position.unwrap_or_default())
    }

    fn read(loader: &Loader, address: u64) -> Option<Self> {
        let keep = |text: &str| Some(&*Box::leak(CString::new(text).ok()?.into_boxed_c_str()));
        let frame = loader.find_frames(address).ok()?.next().ok()??;
        let place = frame.location?;
        Some(Self {
            file: place.file.and_then(keep),
            function: frame.function.and_then(|name| keep(&name.demangle().ok()?)),
            line: place.line,
        })
    }
}

//! Turns the host stacks of findings into files, lines and functions.

use std::{borrow::Cow, collections::BTreeMap, path::Path};

use addr2line::Loader;
use sim_device::{Frame, Location, journal::Outcome};

/// A wait is in one of these, but its cause is in whatever called them.
const RUNTIMES: [&str; 8] = [
    "libc.",
    "libpthread.",
    "ld-linux",
    "libstdc++.",
    "libgomp",
    "libgfortran.",
    "libcuda.",
    "libdejawarp.",
];

/// The debug information of the objects seen so far.
#[derive(Default)]
pub struct Symbols(BTreeMap<String, Option<Loader>>);

impl Symbols {
    /// Fills in the place of each finding that has only a stack.
    pub fn resolve(&mut self, outcome: &mut Outcome) {
        let locations = outcome.findings.iter_mut().flat_map(|f| &mut f.locations);
        for location in locations.filter(|location| location.file.is_none()) {
            if let Some(best) = self.locate(&location.frames) {
                location.file = best.file;
                location.line = best.line;
                location.column = best.column;
                location.function = best.function;
            }
        }
    }

    /// The place on a stack that means most to the program's author.
    pub fn locate(&mut self, stack: &[Frame]) -> Option<Location> {
        let own = stack.iter().filter(|frame| !is_runtime(frame));
        let best = own.flat_map(|frame| self.places(frame)).min_by_key(rank);
        best.or_else(|| self.places(stack.first()?).into_iter().min_by_key(rank))
    }

    /// The functions at `frame`, inlined ones first.
    fn places(&mut self, frame: &Frame) -> Vec<Location> {
        let loader = self.0.entry(frame.object.clone());
        let Some(loader) = loader.or_insert_with(|| Loader::new(&frame.object).ok()) else {
            return Vec::new();
        };
        let mut places = Vec::new();
        if let Ok(mut frames) = loader.find_frames(frame.address) {
            while let Ok(Some(frame)) = frames.next() {
                let (place, function) = (frame.location.as_ref(), frame.function.as_ref());
                places.push(Location {
                    file: place.and_then(|place| Some(place.file?.to_owned())),
                    line: place.and_then(|place| place.line),
                    column: place.and_then(|place| place.column).filter(|&c| c > 0),
                    function: function.and_then(|name| Some(name.demangle().ok()?.into_owned())),
                    ..Location::default()
                });
            }
        }
        if places.is_empty() {
            places.extend(loader.find_symbol(frame.address).map(|name| Location {
                function: Some(addr2line::demangle_auto(Cow::from(name), None).into_owned()),
                ..Location::default()
            }));
        }
        places
    }
}

fn is_runtime(frame: &Frame) -> bool {
    let name = Path::new(&frame.object).file_name().unwrap_or_default();
    let name = name.to_string_lossy();
    RUNTIMES.iter().any(|runtime| name.starts_with(runtime))
}

/// A line of the program's own comes before one of a system header, and that before none.
fn rank(place: &Location) -> u8 {
    let system = ["/usr/include/", "/usr/lib/gcc/", "/rustc/"];
    match &place.file {
        Some(file) if system.iter().any(|prefix| file.starts_with(prefix)) => 1,
        Some(_) => 0,
        None => 2,
    }
}

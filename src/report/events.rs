//! The file that `--events` writes: one event to a line.

use std::path::Path;

use anyhow::Result;
use sim_device::trace::{Event, What};

use super::{symbols::Symbols, terminal::printable};
use crate::search::files;

pub fn write(path: &Path, events: &[Event]) -> Result<()> {
    let mut symbols = Symbols::default();
    files::write(path, |out| {
        for event in events {
            let (micros, nanos) = (event.time.0 / 1000, event.time.0 % 1000);
            let mut text = event.what.to_string();
            if let What::Runtime(span) = &event.what
                && let Some(place) = symbols.locate(&span.frames)
                && let Some((file, line)) = place.file.zip(place.line)
            {
                text += &format!("  at {file}:{line}");
            }
            let text = printable(&text).replace('\n', "\\n");
            let actor = event.actor.to_string();
            writeln!(out, "{micros:10}.{nanos:03} us  {actor:11}  {text}")?;
        }
        Ok(())
    })
}

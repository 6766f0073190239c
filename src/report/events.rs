//! The file that `--events` writes: one event to a line.

use std::path::Path;

use anyhow::Result;
use sim_device::trace::Event;

use super::terminal::printable;
use crate::search::files;

pub fn write(path: &Path, events: &[Event]) -> Result<()> {
    files::write(path, |out| {
        for event in events {
            let (micros, nanos) = (event.time.0 / 1000, event.time.0 % 1000);
            let text = printable(&event.what.to_string()).replace('\n', "\\n");
            let actor = event.actor.to_string();
            writeln!(out, "{micros:10}.{nanos:03} us  {actor:11}  {text}")?;
        }
        Ok(())
    })
}

//! Puts a kernel's failure into words and places.

use ptx_interp::{Access, Error, FaultKind, Site, Space};

use super::{
    Launch, bits,
    block::{Block, Trouble},
    bus::Bus,
    coordinates, warp_names,
};
use crate::{Finding, FindingKind, GpuError, Location};

/// The most frames of one stack that a finding shows.
const FRAMES: usize = 8;

/// Why a launch ended early.
pub(crate) enum Failure {
    /// The kernel has a defect, and the program is given this error.
    Defect(Finding, GpuError),
    /// The kernel gave up of its own accord.
    Trap(Box<Location>, GpuError),
    /// Its PTX is bad or not supported.
    Ptx(Box<Error>),
}

/// The place of a fault in PTX.
pub(crate) fn locate_error(error: &Error) -> Location {
    Location {
        file: Some(error.file.clone()),
        line: Some(error.line),
        column: Some(error.column),
        text: Some(error.text.clone()),
        ..Location::default()
    }
}

/// Describes threads of one block.
pub(super) struct Scene<'a> {
    pub launch: &'a Launch,
    pub block: &'a Block,
}

impl Scene<'_> {
    pub fn failure(&self, trouble: Trouble, bus: &Bus) -> Failure {
        use {FindingKind::*, GpuError::*};
        let (warp, fault) = match trouble {
            Trouble::Ptx(error) => return Failure::Ptx(error),
            Trouble::Stuck => return self.stuck(),
            Trouble::Misuse(warp, rule) => {
                let locations = self.at_barrier(warp, "arrives here").into_iter().collect();
                return self.defect(
                    Barrier,
                    &format!("misuses a barrier: {rule}"),
                    locations,
                    LaunchFailed,
                );
            }
            Trouble::Fault(warp, fault) => (warp, fault),
        };
        let stack = |label: &str| self.stack(warp * 32 + fault.lane, &fault.stack, label);
        let trap = |label: &str, error| {
            Failure::Trap(
                Box::new(stack(label).into_iter().next().unwrap_or_default()),
                error,
            )
        };
        let (kind, deed, error) = match &fault.kind {
            FaultKind::Trap => return trap("the kernel traps", LaunchFailed),
            FaultKind::Assert(text) => return trap(text, Assert),
            FaultKind::OutOfBounds(access) => {
                let (kind, deed) = describe(access, bus);
                (kind, deed, IllegalAddress)
            }
            FaultKind::ReadOnly(access) => {
                let deed = format!("{}, which is read-only", describe(access, bus).1);
                (OutOfBounds, deed, IllegalAddress)
            }
            FaultKind::Misaligned(access) => {
                let deed = describe(access, bus).1;
                let deed = format!("{deed}; the address must be a multiple of {}", access.size);
                (Misaligned, deed, MisalignedAddress)
            }
            FaultKind::BadCall(address) => {
                let deed = format!("calls address {address:#x}, where no such function is");
                (OutOfBounds, deed, InvalidProgramCounter)
            }
            FaultKind::BadFree(address) => {
                let (kind, place) = bus.memory.explain(bus.owner.gpu, *address);
                (kind, format!("frees the memory {place}"), LaunchFailed)
            }
            FaultKind::StackOverflow => (OutOfBounds, "overflows its stack".into(), IllegalAddress),
            FaultKind::Barrier(rule) => {
                (Barrier, format!("misuses a barrier: {rule}"), LaunchFailed)
            }
            FaultKind::Deadlock(why) => (Deadlock, format!("cannot go on: {why}"), LaunchFailed),
        };
        self.defect(kind, &deed, stack("here"), error)
    }

    fn defect(
        &self,
        kind: FindingKind,
        deed: &str,
        locations: Vec<Location>,
        error: GpuError,
    ) -> Failure {
        let finding = Finding {
            kind,
            message: format!("kernel `{}` {deed}", self.launch.kernel.name),
            locations,
        };
        Failure::Defect(finding, error)
    }

    /// Says who waits for whom, with one place for each barrier instruction.
    fn stuck(&self) -> Failure {
        let place = |warp| self.block.arrival(warp).map(|a| (a.id, a.site));
        let (mut rest, mut waits, mut locations) = (self.block.live, vec![], vec![]);
        while let Some(first) = bits(rest).next() {
            let alike = bits(rest).filter(|&warp| place(warp) == place(first));
            let group = alike.fold(0, |mask, warp| mask | 1 << warp);
            rest &= !group;
            let id = place(first).map_or(0, |(id, _)| id);
            let verb = if group.is_power_of_two() {
                "waits"
            } else {
                "wait"
            };
            let (who, whom) = (
                warp_names(group),
                self.block.barriers.shortfall(id, self.block.live),
            );
            let wait = format!("{who} {verb} at barrier {id} for {whom}");
            locations.extend(self.at_barrier(first, &wait));
            waits.push(wait);
        }
        let deed = format!("deadlocks at a barrier: {}", waits.join("; "));
        self.defect(
            FindingKind::Barrier,
            &deed,
            locations,
            GpuError::LaunchFailed,
        )
    }

    fn at_barrier(&self, warp: u32, label: &str) -> Option<Location> {
        let arrival = self.block.arrival(warp)?;
        let thread = warp * 32 + arrival.lanes.trailing_zeros();
        Some(self.locate(thread, arrival.site, label))
    }

    /// The places on a thread's stack, innermost first.
    pub fn stack(&self, thread: u32, sites: &[Site], label: &str) -> Vec<Location> {
        let labels = [label].into_iter().chain(["called from here"; FRAMES - 1]);
        let frames = sites.iter().zip(labels);
        frames
            .map(|(&site, label)| self.locate(thread, site, label))
            .collect()
    }

    fn locate(&self, thread: u32, site: Site, label: &str) -> Location {
        let place = self.launch.program.locate(site);
        let (file, line, column, text) = match place.source {
            Some((file, line, column)) => (file, line, Some(column).filter(|&c| c > 0), None),
            None => (place.ptx_file, place.ptx_line, None, Some(place.ptx_text)),
        };
        Location {
            label: label.to_owned(),
            file: Some(file),
            line: Some(line),
            column,
            text,
            function: Some(place.function),
            kernel: Some(self.launch.kernel.name.clone()),
            block: Some(self.block.index),
            thread: Some(coordinates(thread.into(), self.launch.block)),
            frames: vec![],
        }
    }
}

fn describe(access: &Access, bus: &Bus) -> (FindingKind, String) {
    let space = match access.space {
        Space::Global | Space::Const => None,
        Space::Shared => Some("shared memory"),
        Space::Local => Some("local memory"),
        Space::Param => Some("the parameters"),
    };
    let (kind, place) = match space {
        None => bus.memory.explain(bus.owner.gpu, access.address),
        Some(space) => {
            let (offset, limit) = (access.address as i64, access.limit.unwrap_or(0));
            let place = format!("at offset {offset} of {space} ({limit} bytes)");
            (FindingKind::OutOfBounds, place)
        }
    };
    let verb = if access.write { "writes" } else { "reads" };
    let unit = if access.size == 1 { "byte" } else { "bytes" };
    (kind, format!("{verb} {} {unit} {place}", access.size))
}

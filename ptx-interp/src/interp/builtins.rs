//! The functions that the device supplies when no module defines them.

use super::collective::Party;
use super::interface::FaultKind;
use super::machine::{LaneFault, Machine};
use super::printf::{self, read_string};
use crate::types::lanes_of;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Builtin {
    Printf,
    Malloc,
    Free,
    AssertFail,
}

impl Builtin {
    pub fn named(name: &str) -> Option<Builtin> {
        match name {
            "vprintf" => Some(Builtin::Printf),
            "malloc" => Some(Builtin::Malloc),
            "free" => Some(Builtin::Free),
            "__assertfail" => Some(Builtin::AssertFail),
            _ => None,
        }
    }

    /// Calls it for each lane, from the lowest up.
    pub fn call(
        self,
        machine: &mut Machine<'_>,
        Party { op, file, lanes }: Party<'_>,
    ) -> Result<(), LaneFault> {
        let mut failed = None;
        for lane in lanes_of(lanes) {
            let argument = |index: usize| op.src.get(index).map_or(0, |&reg| file.get(reg, lane));
            let result = match self {
                Builtin::Printf if argument(0) == 0 => u64::MAX,
                Builtin::Printf => {
                    let (text, arguments) =
                        printf::format(&mut machine.memory, lane, argument(0), argument(1))?;
                    machine.device().print(&text);
                    arguments
                }
                Builtin::Malloc => machine.device().malloc(argument(0)),
                Builtin::Free if argument(0) == 0 || machine.memory.free(argument(0)) => 0,
                Builtin::Free => return Err(Box::new((FaultKind::BadFree(argument(0)), lane))),
                Builtin::AssertFail => {
                    let text = assertion_text(machine, lane, [0, 1, 2, 3].map(argument))?;
                    failed.get_or_insert((FaultKind::Assert(text), lane));
                    0
                }
            };
            op.dst.iter().for_each(|&dst| file.set(dst, lane, result));
        }
        failed.map_or(Ok(()), |fault| Err(Box::new(fault)))
    }
}

/// CUDA's message for a failed assertion.
fn assertion_text(
    machine: &mut Machine<'_>,
    lane: usize,
    [condition, file, line, function]: [u64; 4],
) -> Result<String, LaneFault> {
    let mut string = |address| {
        read_string(&mut machine.memory, lane, address, None)
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    let (condition, file, function) = (string(condition)?, string(file)?, string(function)?);
    let [block, thread] = [machine.place.block.index, machine.place.thread(lane)]
        .map(|[x, y, z]| format!("[{x},{y},{z}]"));
    Ok(format!(
        "{file}:{}: {function}: block: {block}, thread: {thread} Assertion `{condition}` failed.",
        line as u32
    ))
}

//! Entries that name a part of the caller's stack frame, in directives whose effects outlive it.
//!
//! GCC reaches a Fortran array through a pointer or descriptor and some bounds. They are its own
//! variables in the frame, but it maps them as it does the program's data. Once the procedure has
//! returned, their addresses are those of other things.

use std::ops::Range;

use super::maps::{Item, Kind, Maps, POINTER_SIZE, bytes};
use crate::{
    device::Extent,
    runtime::offload::{Clause, Data, Missing, Presence},
};

impl Maps {
    /// The clauses of a deferred `target` construct, which gets its own copies of such variables.
    ///
    /// An array's bounds look just like scalars under `defaultmap(to)`. So `is_programs` says of a
    /// scalar whether the program has named it elsewhere, and may be waiting for its value.
    pub fn deferred_clauses(&self, is_programs: impl Fn(Extent) -> bool) -> Vec<Clause> {
        const BOUND: Kind = Kind::Map {
            to: true,
            from: false,
            always: false,
            forced: false,
            implicit: true,
        };
        let has_array = self
            .0
            .iter()
            .any(|item| matches!(item.kind, Kind::Descriptor | Kind::Pointer(_)));
        self.clauses_with(|kind, data| {
            let host = data.host;
            let is_compilers = match kind {
                Kind::Descriptor | Kind::Pointer(_) => !self.is_shared(host),
                BOUND => has_array && (1..=POINTER_SIZE).contains(&host.len) && !is_programs(host),
                _ => false,
            };
            if is_compilers {
                (data.presence, data.bytes) = (Presence::Private, Some(bytes(host)));
            }
        })
    }

    /// The clauses of `enter data`, which leaves no mapping for a pointer in a frame. Each construct
    /// that needs the pointer maps it again.
    pub fn lasting_clauses(&self) -> Vec<Clause> {
        self.clauses_with(|kind, data| {
            if matches!(kind, Kind::Pointer(_)) && !self.is_shared(data.host) {
                data.presence = Presence::Existing(Missing::Null);
            }
        })
    }

    /// The clauses, after `adjust` has seen those for data in a frame, other than members.
    fn clauses_with(&self, adjust: impl Fn(Kind, &mut Data)) -> Vec<Clause> {
        let (mut clauses, stack, mut members_end) = (self.clauses(), callers_stack(), 0);
        for (index, (clause, item)) in clauses.iter_mut().zip(&self.0).enumerate() {
            match clause {
                Clause::Members { count, .. } => members_end = index + 1 + *count,
                Clause::Data(data) if index >= members_end && stack.contains(&data.host.start) => {
                    adjust(item.kind, data);
                }
                _ => {}
            }
        }
        clauses
    }

    /// Whether some entry maps `whole` as data, or sets a pointer in it through the present table.
    fn is_shared(&self, whole: Extent) -> bool {
        let is_descriptor = whole.len > POINTER_SIZE;
        self.0.iter().any(|&Item { host, kind, .. }| match kind {
            Kind::Map { .. } | Kind::Existing(_) => {
                host.start < whole.end() && whole.start < host.end()
            }
            Kind::AlwaysPointer if is_descriptor => false,
            Kind::Attach(_) | Kind::AlwaysPointer => whole.contains(Extent::new(host.start, 1)),
            _ => false,
        })
    }
}

/// The addresses of the calling thread's frames. glibc puts a thread's control block just above
/// its stack, except for the main thread, whose stack is above all other data.
fn callers_stack() -> Range<u64> {
    let here = 0u8;
    // SAFETY: the call has no preconditions.
    let (bottom, control) = (&raw const here as u64, unsafe { libc::pthread_self() });
    bottom..if control > bottom { control } else { u64::MAX }
}

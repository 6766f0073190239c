//! The `cancel` and `cancellation point` constructs.

use std::{
    iter,
    sync::atomic::Ordering::{Acquire, Release},
};

use super::{
    event::{Event, emit},
    here,
    icv::settings,
    task::Group,
    team::Team,
};
use crate::device::{Phase, host};

/// What can be cancelled.
#[derive(Clone, Copy)]
pub enum Construct {
    /// The innermost parallel region.
    Parallel,
    /// The current loop or `sections`.
    Worksharing,
    /// The innermost taskgroup.
    Taskgroup,
}

/// Cancels a construct, and returns whether the caller is to go to its end.
pub fn cancel(construct: Construct) -> bool {
    if !settings().cancellation {
        return false;
    }
    let here = here();
    host().point();
    let (kind, flag) = match construct {
        Construct::Parallel => ("parallel", Some(&here.team.cancelled)),
        Construct::Worksharing => ("worksharing", Some(&here.team.work.cancelled)),
        Construct::Taskgroup => ("taskgroup", here.task.group().map(|group| &group.cancelled)),
    };
    flag.inspect(|flag| flag.store(true, Release));
    emit(Phase::Instant, Event::Cancel { kind }, &[]);
    if let Construct::Parallel = construct {
        here.team.wake_all(|_| true);
    }
    true
}

/// A cancellation point. Returns whether the caller is to go to the end of the construct.
pub fn point(construct: Construct) -> bool {
    if !settings().cancellation {
        return false;
    }
    let team = here().team;
    host().point();
    match construct {
        Construct::Parallel => team.cancelled.load(Acquire),
        Construct::Worksharing => team.work.cancelled.load(Acquire),
        Construct::Taskgroup => is_cancelled(),
    }
}

/// Whether a task made now would be discarded.
#[inline]
pub fn is_cancelled() -> bool {
    settings().cancellation && {
        let here = here();
        has_cancelled(here.team, here.task.group())
    }
}

/// Whether the tasks of `team` that are in `group` are cancelled.
#[inline]
pub(super) fn has_cancelled(team: &Team, group: Option<&Group>) -> bool {
    let mut groups = iter::successors(group, |group| group.outer());
    settings().cancellation
        && (team.cancelled.load(Acquire) || groups.any(|group| group.cancelled.load(Acquire)))
}

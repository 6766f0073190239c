//! The routines that read and set ICVs, or say where a thread is.
//!
//! Fortran's names end in `_`, or in `_8_` for `integer(8)`, and take arguments by reference. One
//! that takes none is another name for C's.

use crate::{
    device::host,
    runtime::{
        here,
        icv::{self, SUPPORTED_ACTIVE_LEVELS, Schedule, ScheduleKind, current, settings, update},
        team::{ancestor, league},
    },
};

const MONOTONIC: u32 = 1 << 31;

/// Defines a routine of one integer under its three names. The body gets an `i32`.
macro_rules! of_one_integer {
    ($(fn $c:ident $fortran:ident $wide:ident($argument:ident) $(-> $result:ty)? $body:block)*) => {
        entry_points! {$(
            fn $c($argument: i32) $(-> $result)? $body
            fn $fortran(argument: &i32) $(-> $result)? { $c(*argument) }
            fn $wide(argument: &i64) $(-> $result)? { $c(super::routines::narrow(*argument)) }
        )*}
    };
}
pub(super) use of_one_integer;

pub(super) fn narrow(number: i64) -> i32 {
    number.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

fn at_level(level: i32) -> Option<(u32, u32)> {
    ancestor(level.try_into().ok()?)
}

/// The kind without its modifier, which Fortran programs do not expect, and the chunk size.
fn plain_schedule() -> (u32, i32) {
    let schedule = current().schedule;
    (schedule.kind as u32, schedule.chunk as i32)
}

of_one_integer! {
    fn omp_set_num_threads omp_set_num_threads_ omp_set_num_threads_8_(threads) {
        update(|icvs| icvs.threads = threads.max(1) as u32);
    }

    fn omp_set_dynamic omp_set_dynamic_ omp_set_dynamic_8_(dynamic) {
        update(|icvs| icvs.dynamic = dynamic != 0);
    }

    fn omp_set_nested omp_set_nested_ omp_set_nested_8_(nested) {
        update(|icvs| icvs.max_active_levels = match nested {
            0 => icvs.max_active_levels.min(1),
            _ => SUPPORTED_ACTIVE_LEVELS,
        });
    }

    fn omp_set_max_active_levels omp_set_max_active_levels_ omp_set_max_active_levels_8_(levels) {
        if levels >= 0 {
            let levels = levels.try_into().unwrap_or(SUPPORTED_ACTIVE_LEVELS);
            update(|icvs| icvs.max_active_levels = levels);
        }
    }

    fn omp_set_default_device omp_set_default_device_ omp_set_default_device_8_(device) {
        update(|icvs| icvs.default_device = device.max(0));
    }

    fn omp_set_num_teams omp_set_num_teams_ omp_set_num_teams_8_(teams) {
        _ = teams.try_into().map(icv::set_teams);
    }

    fn omp_set_teams_thread_limit omp_set_teams_thread_limit_ omp_set_teams_thread_limit_8_(limit) {
        _ = limit.try_into().map(icv::set_teams_thread_limit);
    }

    fn omp_get_ancestor_thread_num omp_get_ancestor_thread_num_
    omp_get_ancestor_thread_num_8_(level) -> i32 {
        at_level(level).map_or(-1, |(number, _)| number as i32)
    }

    fn omp_get_team_size omp_get_team_size_ omp_get_team_size_8_(level) -> i32 {
        at_level(level).map_or(-1, |(_, size)| size as i32)
    }

    fn omp_display_env omp_display_env_ omp_display_env_8_(_verbose) {
        icv::display(settings());
    }
}

entry_points! {
    fn omp_get_thread_num() -> u32 { here().seat.number }
    fn omp_get_num_threads() -> u32 { here().team.size() }
    fn omp_get_level() -> u32 { here().team.level }
    fn omp_get_active_level() -> u32 { here().team.active_level }
    fn omp_in_parallel() -> u32 { (here().team.active_level > 0).into() }
    fn omp_in_final() -> u32 { here().task.is_final.into() }
    fn omp_get_team_num() -> u32 { league::position().0 }
    fn omp_get_num_teams() -> u32 { league::position().1 }
    fn omp_get_num_procs() -> u32 { host().cpus().len() as u32 }

    fn omp_get_max_threads() -> u32 { current().threads }
    fn omp_get_thread_limit() -> u32 { current().thread_limit }
    fn omp_get_dynamic() -> u32 { current().dynamic.into() }
    fn omp_get_max_active_levels() -> u32 { current().max_active_levels.into() }
    fn omp_get_supported_active_levels() -> u32 { SUPPORTED_ACTIVE_LEVELS.into() }
    fn omp_get_default_device() -> i32 { icv::default_device() }
    fn omp_get_max_teams() -> u32 { icv::teams() }
    fn omp_get_teams_thread_limit() -> u32 { icv::teams_thread_limit() }
    fn omp_get_cancellation() -> u32 { settings().cancellation.into() }
    fn omp_get_max_task_priority() -> u32 { settings().max_priority }

    fn omp_get_nested() -> u32 {
        (u32::from(current().max_active_levels) > here().team.active_level.max(1)).into()
    }

    fn omp_get_wtime() -> f64 { host().now().as_secs_f64() }
    fn omp_get_wtick() -> f64 { 1e-9 }

    fn omp_set_schedule(kind: u32, chunk: i32) {
        if let Some(plain) = ScheduleKind::numbered(kind & !MONOTONIC) {
            let schedule = Schedule::new(plain, chunk.max(0) as u64, kind & MONOTONIC != 0);
            update(|icvs| icvs.schedule = schedule);
        }
    }
    fn omp_set_schedule_(kind: &u32, chunk: &i32) { omp_set_schedule(*kind, *chunk) }
    fn omp_set_schedule_8_(kind: &u32, chunk: &i64) { omp_set_schedule(*kind, narrow(*chunk)) }

    fn omp_get_schedule(kind: *mut u32, chunk: *mut i32) {
        (*kind, *chunk) = plain_schedule();
        if current().schedule.monotonic {
            *kind |= MONOTONIC;
        }
    }
    fn omp_get_schedule_(kind: *mut u32, chunk: *mut i32) { (*kind, *chunk) = plain_schedule() }
    fn omp_get_schedule_8_(kind: *mut u32, chunk: *mut i64) {
        let schedule = plain_schedule();
        (*kind, *chunk) = (schedule.0, schedule.1.into());
    }
}

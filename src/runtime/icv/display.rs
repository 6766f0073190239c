//! What `OMP_DISPLAY_ENV` and `omp_display_env` print.

use std::{fmt::Debug, sync::atomic::Ordering::Relaxed};

use super::Settings;
use crate::runtime::{persona::persona, print};

fn shout(value: impl Debug) -> String {
    format!("{value:?}").to_ascii_uppercase()
}

fn list<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(",")
}

/// Prints the variables that the environment controls, to standard error.
pub fn display(settings: &Settings) {
    let icvs = settings.icvs;
    let threads = match settings.threads.as_slice() {
        [] => icvs.threads.to_string(),
        threads => list(threads, u32::to_string),
    };
    let mut schedule = shout(icvs.schedule.kind);
    if icvs.schedule.monotonic {
        schedule.insert_str(0, "MONOTONIC:");
    }
    if icvs.schedule.chunk > 0 {
        schedule += &format!(",{}", icvs.schedule.chunk);
    }
    let place = |cpus: &Vec<u32>| format!("{{{}}}", list(cpus, u32::to_string));
    let stack_size = settings.stack_size.map(|size| format!("{size}B"));
    let wait_policy = if settings.active_wait == Some(true) {
        "ACTIVE"
    } else {
        "PASSIVE"
    };
    let rows = [
        ("_OPENMP", persona().version.to_string()),
        ("OMP_DYNAMIC", shout(icvs.dynamic)),
        ("OMP_NESTED", shout(icvs.max_active_levels > 1)),
        ("OMP_NUM_THREADS", threads),
        ("OMP_SCHEDULE", schedule),
        ("OMP_PROC_BIND", list(&settings.bind, |bind| shout(bind))),
        ("OMP_PLACES", list(&settings.places, place)),
        ("OMP_STACKSIZE", stack_size.unwrap_or_default()),
        ("OMP_WAIT_POLICY", wait_policy.into()),
        ("OMP_THREAD_LIMIT", icvs.thread_limit.to_string()),
        ("OMP_MAX_ACTIVE_LEVELS", icvs.max_active_levels.to_string()),
        ("OMP_NUM_TEAMS", settings.teams.load(Relaxed).to_string()),
        (
            "OMP_TEAMS_THREAD_LIMIT",
            settings.teams_thread_limit.load(Relaxed).to_string(),
        ),
        ("OMP_CANCELLATION", shout(settings.cancellation)),
        ("OMP_DEFAULT_DEVICE", icvs.default_device.to_string()),
        ("OMP_MAX_TASK_PRIORITY", settings.max_priority.to_string()),
        ("OMP_DISPLAY_AFFINITY", shout(settings.display_affinity)),
        ("OMP_AFFINITY_FORMAT", settings.affinity_format.clone()),
        (
            "OMP_ALLOCATOR",
            icvs.allocator.name().unwrap_or_default().into(),
        ),
        ("OMP_TARGET_OFFLOAD", shout(settings.target_offload)),
    ];
    let rows = rows
        .map(|(name, value)| format!("  {name} = '{value}'\n"))
        .concat();
    let text =
        format!("\nOPENMP DISPLAY ENVIRONMENT BEGIN\n{rows}OPENMP DISPLAY ENVIRONMENT END\n");
    print(text.as_bytes());
}

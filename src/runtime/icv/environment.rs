//! Reads the `OMP_*` variables. One with a bad value gets a warning, and counts as not set.

use std::{env, sync::atomic::AtomicU32};

use super::{
    Bind, Icvs, NO_LIMIT, SUPPORTED_ACTIVE_LEVELS, Schedule, ScheduleKind, Settings, TargetOffload,
    places,
};
use crate::{
    device::host,
    runtime::{allocator::Handle, persona::persona, warn},
};

const DEFAULT_AFFINITY_FORMAT: &str = "level %L thread %i affinity %A";

fn text(name: &str) -> Option<String> {
    let value = env::var_os(name).map(|value| value.to_string_lossy().into_owned());
    value.or_else(|| (persona().implied)(name))
}

/// Values are not case-sensitive, and may have white space around them.
fn variable<T>(name: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let text = text(name)?;
    let value = parse(&text.trim().to_ascii_lowercase());
    if value.is_none() {
        warn(format_args!(
            "Invalid value for environment variable {name}: `{text}` is not {expected}"
        ));
    }
    value
}

fn word<T: Copy>(text: &str, words: &[(&str, T)]) -> Option<T> {
    let found = words.iter().find(|(word, _)| *word == text.trim());
    found.map(|&(_, value)| value)
}

fn one_of<T: Copy>(name: &str, words: &[(&str, T)]) -> Option<T> {
    let names: Vec<_> = words.iter().map(|(word, _)| *word).collect();
    let expected = format!("one of {}", names.join(", "));
    variable(name, &expected, |text| word(text, words))
}

fn flag(name: &str) -> Option<bool> {
    one_of(name, &[("true", true), ("false", false)])
}

fn number(text: &str, least: u32) -> Option<u32> {
    let number = text.trim().parse::<u64>().ok()?.min(NO_LIMIT.into()) as u32;
    (number >= least).then_some(number)
}

fn positive(name: &str) -> Option<u32> {
    variable(name, "a positive number", |text| number(text, 1))
}

fn count(name: &str) -> Option<u32> {
    variable(name, "a number from 0", |text| number(text, 0))
}

fn schedule(text: &str) -> Option<Schedule> {
    use ScheduleKind::{Auto, Dynamic, Guided, Static};
    let (modifier, rest) = text
        .split_once(':')
        .map_or((None, text), |(m, rest)| (Some(m), rest));
    let (kind, chunk) = rest.split_once(',').unwrap_or((rest, "0"));
    let kinds = [
        ("static", Static),
        ("dynamic", Dynamic),
        ("guided", Guided),
        ("auto", Auto),
    ];
    let kind = word(kind, &kinds)?;
    let monotonic = match modifier {
        Some(modifier) => word(modifier, &[("monotonic", true), ("nonmonotonic", false)])?,
        None => kind == Static,
    };
    Some(Schedule::new(kind, number(chunk, 0)?.into(), monotonic))
}

fn bind(text: &str) -> Option<Vec<Bind>> {
    use Bind::{Close, False, Primary, Spread, True};
    let policies = [
        ("primary", Primary),
        ("master", Primary),
        ("close", Close),
        ("spread", Spread),
    ];
    let whole = word(text, &[("true", True), ("false", False)]).map(|bind| vec![bind]);
    whole.or_else(|| text.split(',').map(|item| word(item, &policies)).collect())
}

fn bytes(text: &str) -> Option<usize> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let units = [("b", 0), ("", 10), ("k", 10), ("m", 20), ("g", 30)];
    let size: usize = digits.trim().parse().ok().filter(|&size| size > 0)?;
    size.checked_mul(1 << word(&text[digits.len()..], &units)?)
}

/// The policy for each level, and the places.
fn affinity() -> (Vec<Bind>, Vec<Vec<u32>>) {
    let policies = "true, false, or a list of primary, close and spread";
    let bind = variable("OMP_PROC_BIND", policies, bind);
    if bind.as_deref() == Some(&[Bind::False]) {
        return (vec![Bind::False], Vec::new());
    }
    let expected = "a list of places with a CPU that the process may use";
    match (bind, variable("OMP_PLACES", expected, places::parse)) {
        (None, None) => (vec![Bind::False], Vec::new()),
        (bind, places) => (
            bind.unwrap_or(vec![Bind::True]),
            places.unwrap_or_else(|| places::units("cores")),
        ),
    }
}

pub fn read() -> Settings {
    let threads = variable("OMP_NUM_THREADS", "a list of positive numbers", |text| {
        text.split(',').map(|item| number(item, 1)).collect()
    });
    let threads: Vec<u32> = threads.unwrap_or_default();
    let (bind, places) = affinity();
    let nested = flag("OMP_NESTED").unwrap_or(threads.len() > 1 || bind.len() > 1);
    let max_active_levels = match count("OMP_MAX_ACTIVE_LEVELS") {
        Some(levels) => levels.try_into().unwrap_or(SUPPORTED_ACTIVE_LEVELS),
        None if nested => SUPPORTED_ACTIVE_LEVELS,
        None => 1,
    };
    let schedule = variable("OMP_SCHEDULE", "[modifier:]kind[,chunk]", schedule);
    let allocator = variable("OMP_ALLOCATOR", "a predefined allocator", Handle::named);
    let offload = [
        ("default", TargetOffload::Default),
        ("mandatory", TargetOffload::Mandatory),
        ("disabled", TargetOffload::Disabled),
    ];
    let displays = [("true", true), ("verbose", true), ("false", false)];
    Settings {
        icvs: Icvs {
            threads: threads
                .first()
                .copied()
                .unwrap_or(host().cpus().len() as u32),
            thread_limit: positive("OMP_THREAD_LIMIT").unwrap_or(NO_LIMIT),
            dynamic: flag("OMP_DYNAMIC").unwrap_or(false),
            max_active_levels,
            default_device: count("OMP_DEFAULT_DEVICE").unwrap_or(0) as i32,
            schedule: schedule.unwrap_or(Schedule::new(ScheduleKind::Dynamic, 1, false)),
            allocator: allocator.unwrap_or(Handle::DEFAULT),
        },
        cancellation: flag("OMP_CANCELLATION").unwrap_or(false),
        max_priority: count("OMP_MAX_TASK_PRIORITY").unwrap_or(0),
        places,
        stack_size: variable("OMP_STACKSIZE", "a size, such as 512K or 8M", bytes),
        active_wait: one_of("OMP_WAIT_POLICY", &[("active", true), ("passive", false)]),
        display_affinity: flag("OMP_DISPLAY_AFFINITY").unwrap_or(false),
        affinity_format: text("OMP_AFFINITY_FORMAT").unwrap_or(DEFAULT_AFFINITY_FORMAT.into()),
        threads,
        bind,
        target_offload: one_of("OMP_TARGET_OFFLOAD", &offload).unwrap_or(TargetOffload::Default),
        display: one_of("OMP_DISPLAY_ENV", &displays).unwrap_or(false),
        teams: AtomicU32::new(positive("OMP_NUM_TEAMS").unwrap_or(0)),
        teams_thread_limit: AtomicU32::new(positive("OMP_TEAMS_THREAD_LIMIT").unwrap_or(0)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn schedules_take_a_modifier_and_a_chunk() {
        let of = |kind, chunk, monotonic| Some(Schedule::new(kind, chunk, monotonic));
        assert_eq!(schedule("static"), of(ScheduleKind::Static, 0, true));
        assert_eq!(schedule("dynamic"), of(ScheduleKind::Dynamic, 1, false));
        assert_eq!(
            schedule("monotonic : guided , 7"),
            of(ScheduleKind::Guided, 7, true)
        );
        for bad in ["", "fast", "static,", "static,-1", "simd:static"] {
            assert_eq!(schedule(bad), None, "{bad}");
        }
    }

    #[test]
    fn sizes_are_in_kibibytes_unless_they_say_otherwise() {
        assert_eq!(bytes("20"), Some(20 << 10));
        assert_eq!(bytes("3 m"), Some(3 << 20));
        assert_eq!(bytes("100b"), Some(100));
        for bad in ["", "0", "k", "1t", "1é", "99999999999999999g"] {
            assert_eq!(bytes(bad), None, "{bad}");
        }
    }
}

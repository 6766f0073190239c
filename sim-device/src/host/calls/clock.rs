//! Clocks, sleeps and alarms, all on the machine's virtual time.

use std::{ffi::c_int, time::Duration};

use libc::{clockid_t, timespec, timeval};

use super::Call;
use crate::{
    Pause, Time,
    host::{
        caller::{Caller, Ended},
        sys::{self, Pointer, Reply},
        world::{Alarm, Waiting},
    },
};

/// Every run begins at midnight UTC on 1 January 2030. A date ahead of the files that the program
/// sees gives none of them a negative age.
const START_DATE: Duration = Duration::from_secs(1_893_456_000);
const START_UPTIME: Duration = Duration::from_secs(1000);
/// The unit of `times`.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// What `clock` reads when the run begins.
fn origin(clock: clockid_t) -> Result<Duration, c_int> {
    use libc::*;
    match clock {
        CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_REALTIME_ALARM | CLOCK_TAI => Ok(START_DATE),
        CLOCK_MONOTONIC | CLOCK_MONOTONIC_COARSE | CLOCK_MONOTONIC_RAW => Ok(START_UPTIME),
        CLOCK_BOOTTIME | CLOCK_BOOTTIME_ALARM => Ok(START_UPTIME),
        // Negative numbers are the CPU clocks of particular threads and processes.
        CLOCK_PROCESS_CPUTIME_ID | CLOCK_THREAD_CPUTIME_ID | ..0 => Ok(Duration::ZERO),
        _ => Err(EINVAL),
    }
}

fn span(seconds: i64, nanos: i64) -> Result<Duration, c_int> {
    match (seconds, nanos) {
        (0.., 0..1_000_000_000) => Ok(Duration::new(seconds as u64, nanos as u32)),
        _ => Err(libc::EINVAL),
    }
}

fn read_timespec(pointer: Pointer) -> Result<Option<Duration>, c_int> {
    let time = pointer.read_optional::<timespec>()?;
    time.map(|t| span(t.tv_sec, t.tv_nsec)).transpose()
}

pub fn from_timeval(time: timeval) -> Result<Duration, c_int> {
    let micros = u64::try_from(time.tv_usec).map_err(|_| libc::EINVAL)?;
    Ok(span(time.tv_sec, 0)?.saturating_add(Duration::from_micros(micros)))
}

pub fn to_timeval(span: Duration) -> timeval {
    timeval {
        tv_sec: span.as_secs() as i64,
        tv_usec: span.subsec_micros().into(),
    }
}

/// A deadline too far off to count is how programs say "for ever".
pub fn deadline(from: Time, span: Duration) -> Option<Time> {
    Some(from + span).filter(|time| time.0 < 1 << 62)
}

/// The deadline for a relative `timespec`, which may be null.
pub fn after(caller: &mut Caller, timeout: Pointer) -> Result<Option<Time>, c_int> {
    let now = caller.machine().now();
    Ok(read_timespec(timeout)?.and_then(|span| deadline(now, span)))
}

/// The deadline for an absolute `timespec`, which may be null.
pub fn at(clock: clockid_t, time: Pointer) -> Result<Option<Time>, c_int> {
    let origin = origin(clock)?;
    Ok(read_timespec(time)?.and_then(|time| deadline(Time(0), time.saturating_sub(origin))))
}

/// Looking at a clock is a poll, so a loop that waits for a time gets there in ever longer steps.
fn elapsed(caller: &mut Caller) -> Duration {
    caller.pause(Pause::Poll);
    caller.machine().now() - Time(0)
}

pub fn get(caller: &mut Caller, clock: clockid_t, result: Pointer) -> Reply {
    result.write(sys::timespec(origin(clock)? + elapsed(caller)))
}

pub fn time_of_day(caller: &mut Caller, result: Pointer, zone: Pointer) -> Reply {
    zone.write_optional([0 as c_int; 2])?;
    result.write_optional(to_timeval(START_DATE + elapsed(caller)))
}

pub fn seconds(caller: &mut Caller, result: Pointer) -> Reply {
    let seconds = (START_DATE + elapsed(caller)).as_secs() as usize;
    result.write_optional(seconds).and(Ok(seconds))
}

pub(super) fn sleep(caller: &mut Caller, call: &Call) -> Reply {
    let (request, remainder) = match call.number {
        libc::SYS_nanosleep => (call.pointer(0), call.pointer(1)),
        _ => origin(call.int(0)).and(Ok((call.pointer(2), call.pointer(3))))?,
    };
    request.read::<timespec>()?;
    let is_absolute = call.number != libc::SYS_nanosleep && call.int(1) & libc::TIMER_ABSTIME != 0;
    let deadline = match is_absolute {
        true => at(call.int(0), request)?,
        false => after(caller, request)?,
    };
    loop {
        match caller.wait(Waiting::Sleep, deadline) {
            Ended::Woken => {}
            Ended::TimedOut => return Ok(0),
            Ended::Interrupted if is_absolute => return Err(libc::EINTR),
            Ended::Interrupted => {
                let left = deadline.unwrap_or(Time(u64::MAX)) - caller.machine().now();
                remainder.write_optional(sys::timespec(left))?;
                return Err(libc::EINTR);
            }
        }
    }
}

/// `getrusage` and `times`. All virtual time counts as the program's own.
pub(super) fn usage(caller: &mut Caller, call: &Call) -> Reply {
    let used = elapsed(caller);
    if call.number == libc::SYS_times {
        let ticks = |span: Duration| (span.as_nanos() / CLOCK_TICK.as_nanos()) as usize;
        call.pointer(0).write_optional([ticks(used), 0, 0, 0])?;
        return Ok(ticks(START_UPTIME + used));
    }
    call.pass()?;
    // SAFETY: all zeros is an `rusage`.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    if call.int(0) != libc::RUSAGE_CHILDREN {
        usage.ru_utime = to_timeval(used);
    }
    call.pointer(1).write(usage)
}

/// `alarm`, `setitimer` and `getitimer`.
pub(super) fn alarm(caller: &mut Caller, call: &Call) -> Reply {
    let (new, old) = match call.number {
        libc::SYS_alarm => {
            let delay = Duration::from_secs((call.int(0) as u32).into());
            (Some([Duration::ZERO, delay]), Pointer(0))
        }
        libc::SYS_getitimer if call.int(0) != libc::ITIMER_REAL => return call.pass(),
        libc::SYS_getitimer => (None, call.pointer(1)),
        _ if call.int(0) != libc::ITIMER_REAL => return real_timer(caller, call),
        _ => {
            let new = call.pointer(1).read_optional::<[timeval; 2]>()?;
            let [period, delay] = new.unwrap_or([to_timeval(Duration::ZERO); 2]);
            let new = [from_timeval(period)?, from_timeval(delay)?];
            (Some(new), call.pointer(2))
        }
    };
    let now = caller.machine().now();
    let alarm = &mut caller.world().alarm;
    let [period, left] = alarm.map_or([Duration::ZERO; 2], |a| [a.period, a.due - now]);
    if let Some([period, delay]) = new {
        let due = deadline(now, delay).filter(|_| !delay.is_zero());
        *alarm = due.map(|due| Alarm { due, period });
    }
    old.write_optional([period, left].map(to_timeval))?;
    match call.number {
        libc::SYS_alarm => Ok(left.as_nanos().div_ceil(1_000_000_000) as usize),
        _ => Ok(0),
    }
}

/// Sets a timer that the kernel runs in real time.
pub(super) fn real_timer(caller: &mut Caller, call: &Call) -> Reply {
    let now = caller.machine().now() - Time(0);
    let world = caller.world();
    world
        .machine
        .inexact("it set a timer that runs in real time");
    world.links.timers |= call.number != libc::SYS_timerfd_settime;
    if call.number == libc::SYS_setitimer || call.int(1) & libc::TIMER_ABSTIME == 0 {
        return call.pass();
    }
    // The kernel's clocks do not read as ours, so an absolute time becomes a relative one. Its
    // size tells which clock it is on.
    let [period, time] = call.pointer(2).read::<[timespec; 2]>()?;
    let time = span(time.tv_sec, time.tv_nsec)?;
    let origins = [START_DATE, START_UPTIME].into_iter();
    let origin = origins.filter(|&origin| origin / 2 <= time).max();
    let delay = time.saturating_sub(origin.unwrap_or_default() + now);
    let delay = delay.max(Duration::from_nanos(u64::from(!time.is_zero())));
    let setting = [period, sys::timespec(delay)];
    call.with(1, 0).with(2, setting.as_ptr() as usize).pass()
}

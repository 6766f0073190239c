//! Waiting for files: probe without blocking, and park until a probe may succeed.

use std::{ffi::c_int, time::Duration};

use libc::pollfd;

use super::{Call, RESTARTABLE, clock, signals};
use crate::{
    Time,
    host::{
        caller::{Caller, Ended},
        sys::{self, Pointer, Reply},
        world::Waiting,
    },
};

/// How long input on an inherited descriptor may take before other threads run ahead of it.
const INPUT_GRACE: Duration = Duration::from_secs(1);
const AT_ONCE: libc::timespec = libc::timespec {
    tv_sec: 0,
    tv_nsec: 0,
};

pub fn interest(fd: c_int, events: i16) -> pollfd {
    pollfd {
        fd,
        events,
        revents: 0,
    }
}

/// Waits until one of `files` may be ready.
pub fn wait(caller: &mut Caller, mut files: Vec<pollfd>, deadline: Option<Time>) -> Ended {
    let (id, now) = (caller.thread(), caller.machine().now());
    let world = caller.world();
    let mut foreign = files
        .iter()
        .filter(|f| f.fd >= 0 && !world.links.is_private(f.fd));
    if foreign.clone().next().is_some() {
        // Input that the program inherited counts as there from the start, so the whole machine
        // waits for it. That keeps the schedule free of how fast it comes.
        let is_input = foreign.all(|file| !world.links.files.contains_key(&file.fd))
            && files.iter().all(|file| !world.links.is_private(file.fd));
        // Runtimes check at start-up that the standard streams are open, by polling for nothing.
        if is_input && deadline == Some(now) && files.iter().all(|file| file.events == 0) {
            return Ended::TimedOut;
        }
        if is_input && !world.links.input_is_late {
            let limit = match world.has_company(id) {
                true => INPUT_GRACE,
                false => Duration::MAX,
            };
            let timeout = deadline.map_or(Duration::MAX, |deadline| deadline - now);
            if hold(caller, &mut files, limit.min(timeout)) {
                return Ended::Woken;
            } else if caller.is_interrupted() {
                return Ended::Interrupted;
            } else if timeout <= limit {
                caller.machine().inexact("it timed out waiting for input");
                return caller.wait(Waiting::Sleep, deadline);
            }
            caller.world().links.input_is_late = true;
        }
        let why = "a thread waited for a terminal, pipe or socket while the rest ran on";
        if !caller.world().links.forked {
            caller.machine().inexact(why);
        }
    }
    caller.wait(Waiting::Files(files), deadline)
}

/// Waits in real time with the baton in hand, and says whether a file became ready.
fn hold(caller: &mut Caller, files: &mut [pollfd], timeout: Duration) -> bool {
    !caller.is_interrupted() && sys::poll(files, timeout)
}

/// Repeats `attempt`, the non-blocking form of `call`, until it has an answer.
pub fn retry(
    caller: &mut Caller,
    call: &Call,
    what: &'static str,
    attempt: impl Fn() -> Result<Option<usize>, c_int>,
) -> Reply {
    loop {
        if let Some(result) = attempt()? {
            return Ok(result);
        }
        let id = caller.thread();
        if caller.is_interrupted() {
            return Err(RESTARTABLE);
        } else if caller.world().tasks.len() == 1 && !caller.world().has_company(id) {
            return call.pass();
        }
        if !caller.world().links.forked {
            caller.machine().inexact(&format!("it waited for {what}"));
        }
        caller.wait(Waiting::Retry(what), None);
    }
}

/// Repeats `probe` until it counts a ready file, or the deadline passes.
fn until_ready(
    caller: &mut Caller,
    files: &[pollfd],
    deadline: Option<Time>,
    mask: Pointer,
    probe: impl Fn() -> Reply,
) -> Reply {
    signals::with_mask(caller, mask, |caller| {
        let mut ended = Ended::Woken;
        loop {
            match (probe(), ended) {
                (Ok(0), Ended::Woken) => ended = wait(caller, files.to_vec(), deadline),
                (Ok(0), Ended::Interrupted) | (Err(RESTARTABLE), _) => return Err(libc::EINTR),
                (reply, _) => return reply,
            }
        }
    })
}

fn after_millis(caller: &mut Caller, millis: c_int) -> Option<Time> {
    let span = Duration::from_millis(millis.try_into().ok()?);
    clock::deadline(caller.machine().now(), span)
}

pub fn poll(caller: &mut Caller, call: &Call) -> Reply {
    let (deadline, mask) = match call.number {
        libc::SYS_poll => (after_millis(caller, call.int(2)), Pointer(0)),
        _ => (clock::after(caller, call.pointer(2))?, call.pointer(3)),
    };
    let mut probe = call.with(2, 0);
    probe.number = libc::SYS_poll;
    // The kernel checks the arguments first.
    if let ready @ 1.. = probe.pass()? {
        return Ok(ready);
    }
    let files = call.pointer(0).read_array(call.int(1) as usize)?;
    until_ready(caller, &files, deadline, mask, || probe.pass())
}

pub fn epoll(caller: &mut Caller, call: &Call) -> Reply {
    let deadline = match call.number {
        libc::SYS_epoll_pwait2 => clock::after(caller, call.pointer(3))?,
        _ => after_millis(caller, call.int(3)),
    };
    let mask = match call.number {
        libc::SYS_epoll_wait => Pointer(0),
        _ => call.pointer(4),
    };
    let mut probe = call.with(3, 0);
    probe.number = libc::SYS_epoll_wait;
    let files = [interest(call.int(0), libc::POLLIN)];
    until_ready(caller, &files, deadline, mask, || probe.pass())
}

pub fn select(caller: &mut Caller, call: &Call) -> Reply {
    let count = usize::try_from(call.int(0)).map_err(|_| libc::EINVAL)?;
    let (timeout, now) = (call.pointer(4), caller.machine().now());
    let is_plain = call.number == libc::SYS_select;
    let (deadline, mask) = if is_plain {
        let span = timeout.read_optional()?.map(clock::from_timeval);
        let deadline = span.transpose()?.and_then(|s| clock::deadline(now, s));
        (deadline, Pointer(0))
    } else {
        let mask = call.pointer(5).read_optional()?.unwrap_or(0);
        (clock::after(caller, timeout)?, Pointer(mask))
    };
    let (mut files, mut sets) = (Vec::new(), Vec::new());
    for (index, events) in [(1, libc::POLLIN), (2, libc::POLLOUT), (3, libc::POLLPRI)] {
        let set = call.pointer(index);
        if !set.is_null() {
            let bits = set.read_array::<u8>(count.div_ceil(8))?;
            let members = (0..count).filter(|file| bits[file / 8] >> (file % 8) & 1 != 0);
            files.extend(members.map(|file| interest(file as c_int, events)));
            sets.push((set, bits));
        }
    }
    let reply = until_ready(caller, &files, deadline, mask, || {
        // Each probe overwrites the sets with its result.
        for (set, bits) in &sets {
            set.write_array(bits)?;
        }
        let mut at_once = AT_ONCE;
        call.with(4, &raw mut at_once as usize).with(5, 0).pass()
    });
    match deadline.map(|deadline| deadline - caller.machine().now()) {
        Some(left) if is_plain => timeout.write(clock::to_timeval(left)).and(reply),
        Some(left) => timeout.write(sys::timespec(left)).and(reply),
        None => reply,
    }
}

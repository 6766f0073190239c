//! Reads and writes. One that can go ahead is no scheduling point and takes no virtual time.

use std::{ffi::c_int, time::Duration};

use libc::{iovec, msghdr};

use super::{Call, RESTARTABLE, clock, descriptors, readiness, system};
use crate::{
    Pause, Time,
    host::{
        caller::{Caller, Ended},
        sys::{self, Pointer, Reply, syscall},
    },
};

/// The device numbers of `/dev/random` and `/dev/urandom`.
const RANDOM_DEVICES: [libc::dev_t; 2] = [libc::makedev(1, 8), libc::makedev(1, 9)];

/// The buffers of a read or a write.
fn buffers(call: &Call) -> Result<Vec<iovec>, c_int> {
    let (table, count) = match call.number {
        libc::SYS_readv | libc::SYS_writev => (call.pointer(1), call.arguments[2]),
        libc::SYS_sendmsg => {
            let message = call.pointer(1).read::<msghdr>()?;
            (Pointer(message.msg_iov as usize), message.msg_iovlen)
        }
        _ => {
            return Ok(vec![iovec {
                iov_base: call.arguments[1] as *mut _,
                iov_len: call.arguments[2],
            }]);
        }
    };
    match count > libc::UIO_MAXIOV as usize {
        true => Err(libc::EINVAL),
        false => table.read_array(count),
    }
}

/// The part of `buffers` that begins after `skip` bytes, and holds at most `limit`.
fn slice(buffers: &[iovec], mut skip: usize, mut limit: usize) -> Vec<iovec> {
    let part = |buffer: &iovec| {
        let skipped = skip.min(buffer.iov_len);
        let iov_len = (buffer.iov_len - skipped).min(limit);
        (skip, limit) = (skip - skipped, limit - iov_len);
        let iov_base = buffer.iov_base.wrapping_byte_add(skipped);
        iovec { iov_base, iov_len }
    };
    buffers.iter().map(part).collect()
}

fn socket_flags(call: &Call) -> c_int {
    match call.number {
        libc::SYS_recvfrom | libc::SYS_sendto | libc::SYS_recvmmsg => call.int(3),
        libc::SYS_recvmsg | libc::SYS_sendmsg => call.int(2),
        _ => 0,
    }
}

fn may_block(call: &Call) -> bool {
    // SAFETY: no pointers.
    let flags = unsafe { syscall!(SYS_fcntl, call.int(0), libc::F_GETFL) };
    flags.is_ok_and(|flags| flags as c_int & libc::O_NONBLOCK == 0)
        && socket_flags(call) & libc::MSG_DONTWAIT == 0
}

fn is_ready(file: c_int, events: i16) -> bool {
    sys::poll(&mut [readiness::interest(file, events)], Duration::ZERO)
}

/// The deadline that a socket's timeout option sets.
fn socket_deadline(caller: &mut Caller, file: c_int, option: c_int) -> Option<Time> {
    let mut timeout = clock::to_timeval(Duration::ZERO);
    let mut size = size_of_val(&timeout) as libc::socklen_t;
    let (level, result, size) = (libc::SOL_SOCKET, &raw mut timeout, &raw mut size);
    // SAFETY: both pointers are live.
    unsafe { syscall!(SYS_getsockopt, file, level, option, result, size) }.ok()?;
    let span = clock::from_timeval(timeout).ok().filter(|s| !s.is_zero())?;
    clock::deadline(caller.machine().now(), span)
}

/// Parks until `file` is ready.
fn await_file(caller: &mut Caller, file: c_int, events: i16) -> Result<(), c_int> {
    let option = match events {
        libc::POLLIN => libc::SO_RCVTIMEO,
        _ => libc::SO_SNDTIMEO,
    };
    let deadline = socket_deadline(caller, file, option);
    loop {
        match readiness::wait(caller, vec![readiness::interest(file, events)], deadline) {
            _ if is_ready(file, events) => return Ok(()),
            Ended::Woken => {}
            Ended::TimedOut => return Err(libc::EAGAIN),
            Ended::Interrupted => return Err(RESTARTABLE),
        }
    }
}

/// Has the kernel make a call that does not block. One that finds nothing to do is a poll.
fn attempt(caller: &mut Caller, call: &Call) -> Reply {
    let reply = call.pass();
    match reply {
        Err(libc::EAGAIN) => _ = caller.pause(Pause::Poll),
        _ => descriptors::wake_ready(caller),
    }
    reply
}

pub fn receive(caller: &mut Caller, call: &Call) -> Reply {
    let file = call.int(0);
    let status = sys::status(file)?;
    let kind = status.st_mode & libc::S_IFMT;
    if kind == libc::S_IFCHR && RANDOM_DEVICES.contains(&status.st_rdev) {
        let fill = |b: &iovec| system::random(caller, Pointer(b.iov_base as usize), b.iov_len);
        return buffers(call)?.iter().map(fill).sum();
    }
    let world = caller.world();
    if !world.links.files.contains_key(&file) {
        world.restart.reading(file);
    }
    if kind == libc::S_IFREG || call.number == libc::SYS_pread64 {
        return call.pass();
    }
    let is_empty = call.number == libc::SYS_read && call.arguments[2] == 0;
    if is_empty || !may_block(call) {
        return attempt(caller, call);
    }
    let flags = socket_flags(call);
    let wants_all = call.number == libc::SYS_recvfrom
        && flags & (libc::MSG_WAITALL | libc::MSG_PEEK) == libc::MSG_WAITALL;
    let mut once = |call: &Call| {
        if !is_ready(file, libc::POLLIN) {
            await_file(caller, file, libc::POLLIN)?;
        }
        attempt(caller, call)
    };
    if !wants_all {
        return once(call);
    }
    let [_, buffer, length, ..] = call.arguments;
    let call = call.with(3, (flags & !libc::MSG_WAITALL) as usize);
    in_parts(length, |done| {
        once(&call.with(1, buffer + done).with(2, length - done))
    })
}

/// Repeats `part`, which is told how many bytes are done, until all are or it moves none.
fn in_parts(length: usize, mut part: impl FnMut(usize) -> Reply) -> Reply {
    let mut done = 0;
    loop {
        match part(done) {
            Err(errno) if done == 0 => return Err(errno),
            Ok(count) if count > 0 && done + count < length => done += count,
            last => return Ok(done + last.unwrap_or(0)),
        }
    }
}

pub fn send(caller: &mut Caller, call: &Call) -> Reply {
    let file = call.int(0);
    if !caller.world().links.files.contains_key(&file) {
        return send_inherited(caller, call);
    }
    let kind = sys::status(file)?.st_mode & libc::S_IFMT;
    if !matches!(kind, libc::S_IFIFO | libc::S_IFSOCK) || !may_block(call) {
        return attempt(caller, call);
    }
    let buffers = buffers(call)?;
    let length = buffers.iter().fold(0, |n, b| b.iov_len.saturating_add(n));
    in_parts(length, |done| {
        loop {
            let reply = match kind {
                libc::S_IFSOCK => send_to_socket(call, slice(&buffers, done, usize::MAX), done),
                // A pipe that is ready has room for this much.
                _ if length == 0 || is_ready(file, libc::POLLOUT) => {
                    write(file, &slice(&buffers, done, libc::PIPE_BUF))
                }
                _ => Err(libc::EAGAIN),
            };
            descriptors::wake_ready(caller);
            match reply {
                Err(libc::EAGAIN) => await_file(caller, file, libc::POLLOUT)?,
                reply => return reply,
            }
        }
    })
}

/// The reader is another process, so the whole machine can wait for it.
fn send_inherited(caller: &mut Caller, call: &Call) -> Reply {
    let file = call.int(0);
    let restart = &mut caller.world().restart;
    let reply = match restart.repeated(file) {
        0 => call.pass(),
        skip => {
            let buffers = buffers(call)?;
            let skip = skip.min(buffers.iter().map(|buffer| buffer.iov_len).sum());
            write(file, &slice(&buffers, skip, usize::MAX)).map(|count| skip + count)
        }
    };
    reply.inspect(|&count| restart.wrote(file, count))
}

fn write(file: c_int, buffers: &[iovec]) -> Reply {
    let arguments = [
        file as usize,
        buffers.as_ptr() as usize,
        buffers.len(),
        0,
        0,
        0,
    ];
    let number = libc::SYS_writev;
    Call { number, arguments }.pass()
}

/// Sends what the socket has room for.
fn send_to_socket(call: &Call, mut buffers: Vec<iovec>, done: usize) -> Reply {
    // SAFETY: all zeros is a `msghdr`.
    let mut message: msghdr = unsafe { std::mem::zeroed() };
    match call.number {
        libc::SYS_sendmsg if done == 0 => message = call.pointer(1).read()?,
        libc::SYS_sendto => {
            message.msg_name = call.arguments[4] as *mut _;
            message.msg_namelen = call.int(5) as u32;
        }
        _ => {}
    }
    (message.msg_iov, message.msg_iovlen) = (buffers.as_mut_ptr(), buffers.len());
    let flags = socket_flags(call) | libc::MSG_DONTWAIT;
    // SAFETY: the message is live, and the program vouches for what it points to.
    unsafe { syscall!(SYS_sendmsg, call.int(0), &raw const message, flags) }
}

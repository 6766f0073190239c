//! Calls that make, close, lock and describe file descriptors.

use std::ffi::c_int;

use super::{Call, readiness, system};
use crate::host::{
    caller::Caller,
    sys::{self, PAGE, Pointer, Reply, syscall},
    world::{Links, Peer, Waiting},
};

/// Whether the program may make more or fewer of these calls as its standard streams are a
/// terminal, a pipe or a file.
pub fn depends_on_streams(links: &Links, call: &Call) -> bool {
    use libc::{SYS_fstat, SYS_ioctl, SYS_lseek, SYS_read, SYS_readv, SYS_write, SYS_writev};
    let is_inherited = || !links.files.contains_key(&call.int(0));
    [SYS_write, SYS_writev, SYS_ioctl].contains(&call.number)
        || [SYS_read, SYS_readv, SYS_fstat, SYS_lseek].contains(&call.number) && is_inherited()
}

/// libc sizes a stream's buffer by `st_blksize`, which must not move the heap from run to run.
pub fn status(call: &Call) -> Reply {
    call.pass()?;
    let result = call.arguments[if call.number == libc::SYS_fstat { 1 } else { 2 }];
    Pointer(result + std::mem::offset_of!(libc::stat, st_blksize)).write(PAGE)
}

pub fn open(caller: &mut Caller, call: &Call) -> Reply {
    let (folder, at) = match call.number {
        libc::SYS_openat => (call.int(0), 1),
        _ => (libc::AT_FDCWD, 0),
    };
    let path = call.pointer(at).string()?;
    let is_pipe = |status: libc::stat| status.st_mode & libc::S_IFMT == libc::S_IFIFO;
    let may_wait = caller.world().tasks.len() > 1
        && call.int(at + 1) & (libc::O_NONBLOCK | libc::O_PATH) == 0
        && sys::status_at(folder, path, 0).is_ok_and(is_pipe);
    let reply = match system::cpu_list(caller, path.to_bytes()) {
        // SAFETY: the name is a C string, and the descriptor is new.
        Some(text) => unsafe {
            let file = syscall!(SYS_memfd_create, c"cpus".as_ptr(), libc::MFD_CLOEXEC)?;
            sys::write_all(file as c_int, text.as_bytes());
            syscall!(SYS_lseek, file, 0, libc::SEEK_SET).and(Ok(file))
        },
        None if may_wait => open_pipe(caller, call, at + 1),
        None => call.pass(),
    };
    note(caller, call, reply)
}

/// Opening a named pipe waits for its other end, which another thread may be about to open.
/// `at` is the position of the call's flags.
fn open_pipe(caller: &mut Caller, call: &Call, at: usize) -> Reply {
    let flags = call.arguments[at];
    // A reader gets through at once, and waits for the writer at its first read.
    let probe = call.with(at, flags | libc::O_NONBLOCK as usize);
    let file = readiness::retry(caller, call, "a named pipe's reader", || {
        match probe.pass() {
            Err(libc::ENXIO) => Ok(None),
            reply => reply.map(Some),
        }
    })?;
    // SAFETY: no pointers.
    unsafe { syscall!(SYS_fcntl, file, libc::F_SETFL, flags) }.and(Ok(file))
}

/// `flock` and `fcntl`, which may wait for a lock.
pub fn control(caller: &mut Caller, call: &Call) -> Reply {
    let without_waiting = match (call.number, call.int(1)) {
        (libc::SYS_flock, how @ (libc::LOCK_SH | libc::LOCK_EX)) => how | libc::LOCK_NB,
        (libc::SYS_fcntl, libc::F_SETLKW) => libc::F_SETLK,
        (libc::SYS_fcntl, libc::F_OFD_SETLKW) => libc::F_OFD_SETLK,
        _ => return note(caller, call, call.pass()),
    };
    let probe = call.with(1, without_waiting as usize);
    readiness::retry(caller, call, "a file lock", || match probe.pass() {
        Err(libc::EAGAIN | libc::EACCES) => Ok(None),
        reply => reply.map(Some),
    })
}

/// Notes what a finished call did to the process's descriptors, and hands its reply on.
#[allow(non_upper_case_globals, reason = "these are libc's names")]
pub fn note(caller: &mut Caller, call: &Call, reply: Reply) -> Reply {
    use libc::*;
    if call.number == SYS_connect && matches!(reply, Ok(_) | Err(EINPROGRESS)) {
        caller.machine().inexact("it used a socket");
    }
    let (result, first) = (reply? as c_int, call.int(0));
    let links = &mut caller.world().links;
    match call.number {
        SYS_pipe | SYS_pipe2 | SYS_socketpair => {
            let ends = call.pointer(if call.number == SYS_socketpair { 3 } else { 0 });
            let ends = ends.read::<[c_int; 2]>()?;
            links.files.extend(ends.map(|end| (end, Peer::Ourselves)));
        }
        SYS_eventfd | SYS_eventfd2 | SYS_epoll_create | SYS_epoll_create1 | SYS_signalfd4 => {
            links.files.insert(result, Peer::Ourselves);
        }
        SYS_open | SYS_openat | SYS_socket | SYS_timerfd_create | SYS_pidfd_open => {
            links.files.insert(result, Peer::Unknown);
        }
        SYS_accept | SYS_accept4 => {
            links.files.insert(result, Peer::Unknown);
            caller.machine().inexact("it used a socket");
        }
        SYS_fcntl if !matches!(call.int(1), F_DUPFD | F_DUPFD_CLOEXEC) => return reply,
        SYS_dup | SYS_dup2 | SYS_dup3 | SYS_fcntl => {
            match links.files.get(&first) {
                Some(&peer) => links.files.insert(result, peer),
                None => links.files.remove(&result),
            };
        }
        SYS_epoll_ctl if !links.is_private(call.int(2)) => {
            links.files.insert(first, Peer::Unknown);
        }
        SYS_close => _ = links.files.remove(&first),
        SYS_close_range if call.int(2) as u32 & CLOSE_RANGE_CLOEXEC == 0 => {
            let closed = first as u32..=call.int(1) as u32;
            links
                .files
                .retain(|&file, _| !closed.contains(&(file as u32)));
        }
        SYS_epoll_ctl | SYS_shutdown | SYS_connect | SYS_splice | SYS_sendfile | SYS_sendmmsg => {}
        _ => return reply,
    }
    wake_ready(caller);
    reply
}

/// Wakes the threads whose files this one has made ready.
pub fn wake_ready(caller: &mut Caller) {
    let by = Some(caller.thread());
    let is_ready = |_: &_, waiting: &mut Waiting| waiting.has_ready_file();
    caller.world().wake_probing(by, is_ready);
}

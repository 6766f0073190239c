//! The program's system calls: each is modelled, or passed to the kernel.

pub mod clock;
mod descriptors;
mod futex;
mod process;
mod readiness;
mod signals;
pub mod system;
mod transfer;

use std::ffi::{c_int, c_long};

use super::{
    caller::Caller,
    signal::context::Context,
    sys::{self, Pointer, Reply},
};
use crate::Pause;

/// The error of a call that a signal cut short, and that `SA_RESTART` makes again.
const RESTARTABLE: c_int = 512;
/// The same, for a call that is made again whatever the handler's flags.
const ALWAYS_RESTART: c_int = 513;
const SYSCALL_LENGTH: usize = 2;
/// A thread gives way after this many calls with no scheduling point, since it may be polling.
const LONGEST_RUN: u32 = 1024;

#[derive(Clone, Copy)]
struct Call {
    number: c_long,
    arguments: [usize; 6],
}

impl Call {
    fn int(&self, index: usize) -> c_int {
        self.arguments[index] as c_int
    }

    fn pointer(&self, index: usize) -> Pointer {
        Pointer(self.arguments[index])
    }

    /// The same call with one argument changed.
    fn with(mut self, index: usize, value: usize) -> Self {
        self.arguments[index] = value;
        self
    }

    /// Has the kernel make the call.
    fn pass(&self) -> Reply {
        // SAFETY: the program asked for this call, and it leaves the simulator's state alone.
        match unsafe { sys::call(self.number, &self.arguments) } {
            Err(libc::EINTR) => Err(RESTARTABLE),
            reply => reply,
        }
    }
}

/// Carries out the system call at which `context` was trapped.
pub fn dispatch(caller: &mut Caller, context: &mut Context) {
    use libc::{REG_R8, REG_R9, REG_R10, REG_RAX, REG_RDI, REG_RDX, REG_RIP, REG_RSI};
    let call = Call {
        number: context.get(REG_RAX) as c_long,
        arguments: [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9].map(|r| context.get(r)),
    };
    if call.number == libc::SYS_rt_sigreturn {
        return signals::return_from_handler(caller, context);
    }
    if !descriptors::depends_on_streams(&caller.world().links, &call) {
        caller.task().calls += 1;
        if caller.task().calls > LONGEST_RUN {
            caller.pause(Pause::Poll);
        }
    }
    caller.world().restart.note(call.number, call.arguments);
    let result = match carry_out(caller, &call, context) {
        Ok(value) => value,
        Err(errno) if errno == ALWAYS_RESTART || errno == RESTARTABLE && restarts(caller) => {
            return context.set(REG_RIP, context.ip() - SYSCALL_LENGTH);
        }
        Err(RESTARTABLE) => -libc::EINTR as usize,
        Err(errno) => -errno as usize,
    };
    context.set(REG_RAX, result);
}

fn restarts(caller: &mut Caller) -> bool {
    let first = caller.interruptions().trailing_zeros() + 1;
    let action = caller.world().actions.get(first as c_int).ok();
    action.is_none_or(|action| action.has(libc::SA_RESTART))
}

#[allow(non_upper_case_globals, reason = "these are libc's names")]
fn carry_out(caller: &mut Caller, call: &Call, context: &mut Context) -> Reply {
    use libc::*;
    match call.number {
        SYS_futex => futex::call(caller, call),
        SYS_sched_yield => {
            caller.pause(Pause::Poll);
            Ok(0)
        }
        // Each of these would block or act out of our sight, and their users fall back on the
        // older calls that we model.
        SYS_clone3 | SYS_futex_waitv | SYS_io_uring_setup => Err(ENOSYS),

        SYS_clone | SYS_fork | SYS_vfork => process::clone(caller, call, context),
        SYS_exit => process::exit_thread(caller, call),
        SYS_exit_group => {
            caller.pause(Pause::Point);
            call.pass()
        }
        SYS_execve | SYS_execveat => process::exec(caller, call),
        SYS_wait4 | SYS_waitid => process::wait(caller, call),
        SYS_set_tid_address => {
            caller.task().clear_tid = call.arguments[0];
            call.pass()
        }

        SYS_rt_sigaction => signals::set_action(caller, call),
        SYS_rt_sigprocmask => signals::set_mask(caller, call),
        SYS_sigaltstack => signals::set_stack(caller, call, context),
        SYS_pause | SYS_rt_sigsuspend => signals::suspend(caller, call),
        SYS_rt_sigtimedwait => signals::accept(caller, call),
        SYS_kill | SYS_tkill | SYS_tgkill | SYS_rt_sigqueueinfo | SYS_rt_tgsigqueueinfo => {
            signals::send(caller, call)
        }

        SYS_clock_gettime => clock::get(caller, call.int(0), call.pointer(1)),
        SYS_gettimeofday => clock::time_of_day(caller, call.pointer(0), call.pointer(1)),
        SYS_time => clock::seconds(caller, call.pointer(0)),
        SYS_nanosleep | SYS_clock_nanosleep => clock::sleep(caller, call),
        SYS_getrusage | SYS_times => clock::usage(caller, call),
        SYS_alarm | SYS_setitimer | SYS_getitimer => clock::alarm(caller, call),
        SYS_timer_settime | SYS_timerfd_settime => clock::real_timer(caller, call),

        SYS_read | SYS_readv | SYS_pread64 | SYS_recvfrom | SYS_recvmsg | SYS_recvmmsg => {
            transfer::receive(caller, call)
        }
        SYS_accept | SYS_accept4 => {
            let reply = transfer::receive(caller, call);
            descriptors::note(caller, call, reply)
        }
        SYS_write | SYS_writev | SYS_sendto | SYS_sendmsg => transfer::send(caller, call),
        SYS_poll | SYS_ppoll => readiness::poll(caller, call),
        SYS_select | SYS_pselect6 => readiness::select(caller, call),
        SYS_epoll_wait | SYS_epoll_pwait | SYS_epoll_pwait2 => readiness::epoll(caller, call),
        SYS_flock | SYS_fcntl => descriptors::control(caller, call),
        SYS_open | SYS_openat => descriptors::open(caller, call),
        SYS_fstat | SYS_newfstatat => descriptors::status(call),

        SYS_getrandom => system::random(caller, call.pointer(0), call.arguments[1]),
        SYS_sched_getaffinity => system::affinity(caller, call),
        SYS_sched_setaffinity => system::set_affinity(caller, call),
        SYS_getcpu => system::cpu(caller, call.pointer(0), call.pointer(1)),
        SYS_prctl => system::control(call),
        SYS_mmap | SYS_munmap | SYS_mprotect | SYS_mremap | SYS_brk | SYS_shmat => {
            system::memory(caller, call)
        }
        _ => descriptors::note(caller, call, call.pass()),
    }
}

//! What the program can learn about its machine: CPUs, random bytes and mappings.

use std::ffi::c_int;

use super::Call;
use crate::host::{
    caller::Caller,
    sys::{Pointer, Reply},
    world::Peer,
};

const PR_SET_SYSCALL_USER_DISPATCH: c_int = 59;
/// The most that one call for random bytes returns, as in Linux.
const MOST_RANDOM: usize = 0x7fff_f000;

/// Fills a buffer from a stream that is the same in every run.
pub fn random(caller: &mut Caller, buffer: Pointer, length: usize) -> Reply {
    let random = &mut caller.world().random;
    let length = length.min(MOST_RANDOM);
    for start in (0..length).step_by(8) {
        let bytes = random.rand_u64().to_le_bytes();
        for (offset, byte) in (start..length).zip(bytes) {
            Pointer(buffer.0 + offset).write(byte)?;
        }
    }
    Ok(length)
}

pub(super) fn affinity(caller: &mut Caller, call: &Call) -> Reply {
    let cpus = caller.machine().config().cpus as usize;
    let size = cpus.div_ceil(64) * 8;
    let room = call.int(1) as u32 as usize;
    if room < size || !room.is_multiple_of(8) {
        return Err(libc::EINVAL);
    }
    for byte in 0..size {
        let present = cpus.saturating_sub(byte * 8).min(8);
        Pointer(call.arguments[2] + byte).write(((1_u32 << present) - 1) as u8)?;
    }
    Ok(size)
}

/// Threads are dealt out to the CPUs in turn, and stay there.
pub fn current_cpu(caller: &mut Caller) -> u32 {
    caller.thread().0 % caller.machine().config().cpus.max(1)
}

pub fn cpu(caller: &mut Caller, cpu: Pointer, node: Pointer) -> Reply {
    cpu.write_optional(current_cpu(caller))?;
    node.write_optional(0_u32)
}

/// The text of a file from which libc counts the CPUs.
pub(super) fn cpu_list(caller: &mut Caller, path: &[u8]) -> Option<String> {
    let name = path.strip_prefix(b"/sys/devices/system/cpu/")?;
    matches!(name, b"online" | b"possible" | b"present").then(|| {
        match caller.machine().config().cpus {
            ..=1 => "0\n".into(),
            cpus => format!("0-{}\n", cpus - 1),
        }
    })
}

pub(super) fn control(call: &Call) -> Reply {
    match call.int(0) {
        PR_SET_SYSCALL_USER_DISPATCH => Err(libc::EINVAL),
        _ => call.pass(),
    }
}

/// Keeps track of memory that another process may write, and of code that comes and goes.
pub(super) fn memory(caller: &mut Caller, call: &Call) -> Reply {
    let result = call.pass()?;
    let [start, length, ..] = call.arguments;
    let world = caller.world();
    let shared = &mut world.links.memory;
    match call.number {
        libc::SYS_mmap if call.int(3) & libc::MAP_SHARED != 0 => {
            let peer = match call.int(3) & libc::MAP_ANONYMOUS {
                0 => Peer::Unknown,
                _ => Peer::Ourselves,
            };
            shared.push((result..result + length, peer));
        }
        libc::SYS_shmat => {
            // SAFETY: all zeros is a `shmid_ds`, which is what `IPC_STAT` fills in.
            let size = unsafe {
                let mut segment: libc::shmid_ds = std::mem::zeroed();
                libc::shmctl(call.int(0), libc::IPC_STAT, &raw mut segment);
                segment.shm_segsz
            };
            shared.push((result..result + size, Peer::Unknown));
        }
        libc::SYS_munmap => {
            shared.retain(|(range, _)| range.start < start || start + length < range.end);
            world.sites.unmapped(start..start + length);
        }
        // This is the loader's last call before it runs a new object's code.
        libc::SYS_mprotect => world.sites.plant_loaded(),
        _ => {}
    }
    Ok(result)
}

//! What the program can learn about its machine: CPUs, random bytes and mappings.

use std::ffi::c_int;

use super::Call;
use crate::ThreadId;
use crate::host::{
    caller::Caller,
    sys::{PAGE, Pointer, Reply},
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
        Pointer(buffer.0 + start).write_array(&bytes[..bytes.len().min(length - start)])?;
    }
    Ok(length)
}

/// The thread that an affinity call names. One of another process stands for the caller.
fn named_thread(caller: &mut Caller, call: &Call) -> ThreadId {
    let named = caller.world().with_tid(call.int(0) as u32);
    named.unwrap_or(caller.thread())
}

pub(super) fn affinity(caller: &mut Caller, call: &Call) -> Reply {
    let (id, count) = (named_thread(caller, call), caller.machine().config().cpus);
    let mut mask = vec![0_u8; count.div_ceil(64) as usize * 8];
    let room = call.int(1) as u32 as usize;
    if room < mask.len() || !room.is_multiple_of(8) {
        return Err(libc::EINVAL);
    }
    let cpus = caller.world().task(id).cpus.clone();
    for cpu in cpus.unwrap_or_else(|| (0..count).collect()) {
        mask[cpu as usize / 8] |= 1 << (cpu % 8);
    }
    call.pointer(2).write_array(&mask).and(Ok(mask.len()))
}

/// The CPUs are simulated, so the kernel is not told.
pub(super) fn set_affinity(caller: &mut Caller, call: &Call) -> Reply {
    let (id, count) = (named_thread(caller, call), caller.machine().config().cpus);
    let size = (call.int(1) as u32).min(count.div_ceil(8));
    let mask = call.pointer(2).read_array::<u8>(size as usize)?;
    let is_set = |&cpu: &u32| mask[cpu as usize / 8] >> (cpu % 8) & 1 != 0;
    let cpus: Vec<_> = (0..count.min(size * 8)).filter(is_set).collect();
    if cpus.is_empty() {
        return Err(libc::EINVAL);
    }
    caller.world().task(id).cpus = Some(cpus);
    Ok(0)
}

/// Threads are dealt out in turn to the CPUs that they may run on.
pub fn current_cpu(caller: &mut Caller) -> u32 {
    let (number, count) = (caller.thread().0, caller.machine().config().cpus);
    match &caller.task().cpus {
        Some(cpus) => cpus[number as usize % cpus.len()],
        None => number % count.max(1),
    }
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
    let [start, length, ..] = call.arguments;
    let changed = match call.number {
        libc::SYS_brk if start != 0 => start..call.with(0, 0).pass()?,
        libc::SYS_munmap | libc::SYS_mprotect | libc::SYS_mremap => {
            start..start.saturating_add(length)
        }
        libc::SYS_mmap if call.int(3) & libc::MAP_FIXED != 0 => start..start.saturating_add(length),
        _ => 0..0,
    };
    let result = call.pass()?;
    let world = caller.world();
    if !changed.is_empty() {
        let pages = changed.start as u64..changed.end.next_multiple_of(PAGE) as u64;
        world.machine.gpu.memory.remapped(pages);
    }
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

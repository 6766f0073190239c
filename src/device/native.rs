//! The host as it is: the kernel schedules the threads, and nothing is chosen or traced.

use std::{
    cell::Cell,
    fs, hint, mem, ptr,
    sync::{
        OnceLock,
        atomic::{
            AtomicU32,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
    time::Duration,
};

use super::{
    Host, Parker, Waiting,
    host::{ASLEEP, IDLE, WOKEN},
};

/// How often a waiting thread looks before it sleeps.
static LOOKS: AtomicU32 = AtomicU32::new(FEW_LOOKS);
/// About a millisecond, which spans the serial code between most parallel regions.
const USUAL_LOOKS: u32 = 3000;
/// For when the thread that is waited for may need this one's CPU.
const FEW_LOOKS: u32 = 8;

const ENDLESS: u32 = u32::MAX;
/// After this many misses a thread watches for the full time again, in case the load has gone.
const RETRY_AFTER: u32 = 256;

thread_local! {
    /// How often lately watching was in vain. Each time cuts the next watch to a quarter, because
    /// on a busy machine the thread that is waited for may have no CPU.
    static MISSES: Cell<u32> = const { Cell::new(0) };
}

pub struct Native;

impl Host for Native {
    fn park(&self, parker: &Parker, _: Waiting<'_>) {
        let state = &parker.state;
        if state.compare_exchange(IDLE, ASLEEP, Relaxed, Relaxed) == Ok(IDLE) {
            while state.load(Relaxed) == ASLEEP {
                futex(state, libc::FUTEX_WAIT, ASLEEP);
            }
        }
        state.swap(IDLE, Acquire);
    }

    fn linger(&self, ready: &dyn Fn() -> bool) -> bool {
        if ready() {
            return true;
        }
        let (most, misses) = (LOOKS.load(Relaxed), MISSES.get());
        let looks = match misses % RETRY_AFTER {
            _ if most == ENDLESS => most,
            misses => most.checked_shr(2 * misses).unwrap_or(0).max(FEW_LOOKS),
        };
        let found = (0..looks).any(|look| {
            // Each look takes a cache line from a thread that is at work, so they grow rarer.
            (0..=look.min(15)).for_each(|_| hint::spin_loop());
            ready()
        });
        MISSES.set(match found {
            true => (misses % RETRY_AFTER).min(5).saturating_sub(1),
            false => misses.wrapping_add(1),
        });
        found
    }

    fn wake(&self, parker: &Parker) {
        if parker.state.swap(WOKEN, Release) == ASLEEP {
            futex(&parker.state, libc::FUTEX_WAKE, 1);
        }
    }

    fn breach(&self, message: String) -> ! {
        eprintln!("dejawarp: tool-protocol: {message}");
        // SAFETY: `_exit` has no preconditions.
        unsafe { libc::_exit(sim_device::EXIT_FINDING) }
    }

    fn now(&self) -> Duration {
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: `time` is writable.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }

    fn cpus(&self) -> &[u32] {
        static CPUS: OnceLock<Vec<u32>> = OnceLock::new();
        CPUS.get_or_init(|| {
            let mut mask = [0u64; 128];
            // SAFETY: the size is that of `mask`.
            unsafe {
                libc::sched_getaffinity(0, mem::size_of_val(&mask), mask.as_mut_ptr().cast())
            };
            let allowed = |cpu: &u32| mask[*cpu as usize / 64] >> (cpu % 64) & 1 == 1;
            let cpus: Vec<u32> = (0..64 * mask.len() as u32).filter(allowed).collect();
            if cpus.is_empty() { vec![0] } else { cpus }
        })
    }

    fn neighbours(&self, cpu: u32, unit: &str) -> Option<Vec<u32>> {
        let folder = format!("/sys/devices/system/cpu/cpu{cpu}");
        let read = |file: &str| fs::read_to_string(format!("{folder}/{file}")).ok();
        let list = match unit {
            "cores" => read("topology/thread_siblings_list"),
            "sockets" => read("topology/core_siblings_list"),
            "ll_caches" => (0..)
                .map_while(|index| read(&format!("cache/index{index}/shared_cpu_list")))
                .last(),
            _ => fs::read_dir(&folder).ok()?.flatten().find_map(|entry| {
                let name = entry.file_name().into_string().ok()?;
                read(&format!("node{}/cpulist", name.strip_prefix("node")?))
            }),
        }?;
        let mut cpus = Vec::new();
        for range in list.trim().split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            cpus.extend(first.parse::<u32>().ok()?..=last.parse().ok()?);
        }
        Some(cpus)
    }

    fn bind(&self, cpus: &[u32]) {
        let words = cpus.iter().max().map_or(0, |&cpu| cpu as usize / 64) + 1;
        let mut mask = vec![0u64; words];
        for cpu in cpus {
            mask[*cpu as usize / 64] |= 1 << (cpu % 64);
        }
        // SAFETY: the size is that of `mask`.
        unsafe { libc::sched_setaffinity(0, words * 8, mask.as_ptr().cast()) };
    }

    fn expect_load(&self, threads: usize, active_wait: Option<bool>) {
        let looks = match active_wait {
            _ if threads > self.cpus().len() => FEW_LOOKS,
            Some(true) => ENDLESS,
            Some(false) => FEW_LOOKS,
            None => USUAL_LOOKS,
        };
        if LOOKS.load(Relaxed) != looks {
            LOOKS.store(looks, Relaxed);
        }
    }
}

fn futex(word: &AtomicU32, operation: i32, value: u32) {
    let operation = operation | libc::FUTEX_PRIVATE_FLAG;
    let no_timeout = ptr::null::<libc::timespec>();
    // SAFETY: the word is live, and neither operation writes to it.
    unsafe { libc::syscall(libc::SYS_futex, word, operation, value, no_timeout) };
}

//! The runtime's record of each thread that it has met or made.

use std::{cell::Cell, ffi::c_void, ptr, sync::Mutex};

use super::sync::locked;
use crate::device::{Parker, Waiting, host};

/// Records are reused but never freed, so waking a thread that has ended is harmless.
pub struct Thread {
    /// Names the thread in lock words. It is not zero.
    pub key: u32,
    pub parker: Parker,
}

struct Registry {
    all: Vec<&'static Thread>,
    unused: Vec<&'static Thread>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    all: Vec::new(),
    unused: Vec::new(),
});

thread_local! {
    static CURRENT: Cell<Option<&'static Thread>> = const { Cell::new(None) };
}

impl Thread {
    /// A record for a thread that will [`adopt`](Self::adopt) it.
    pub fn reserve() -> &'static Self {
        let mut registry = locked(&REGISTRY);
        registry.unused.pop().unwrap_or_else(|| {
            let thread = Box::leak(Box::new(Self {
                key: registry.all.len() as u32 + 1,
                parker: Parker::default(),
            }));
            registry.all.push(thread);
            thread
        })
    }

    /// Makes this the calling thread's record until that thread ends.
    pub fn adopt(&'static self) {
        // Unlike a thread-local's destructor, a key's does not run in `exit`, ahead of handlers
        // that may still use OpenMP.
        static KEY: std::sync::OnceLock<libc::pthread_key_t> = std::sync::OnceLock::new();
        let key = KEY.get_or_init(|| {
            let mut key = 0;
            // SAFETY: `key` is writable, and the handlers last as long as the process.
            unsafe {
                libc::pthread_key_create(&mut key, Some(thread_ends));
                libc::pthread_atfork(None, None, Some(forked));
            }
            key
        });
        // SAFETY: the key exists.
        unsafe { libc::pthread_setspecific(*key, ptr::from_ref(self).cast()) };
        host().adopt(&self.parker);
        CURRENT.set(Some(self));
    }

    #[inline]
    pub fn current() -> &'static Self {
        CURRENT.get().unwrap_or_else(|| {
            let thread = Self::reserve();
            thread.adopt();
            thread
        })
    }

    pub fn with_key(key: u32) -> Option<&'static Self> {
        let index = key.checked_sub(1)? as usize;
        locked(&REGISTRY).all.get(index).copied()
    }

    /// Blocks this thread, which is the caller, until `ready`. Whoever makes that true wakes it.
    pub fn wait(&self, waiting: Waiting<'_>, ready: impl Fn() -> bool) {
        host().linger(&ready);
        while !ready() {
            host().park(&self.parker, waiting);
        }
    }

    pub fn wake(&self) {
        host().wake(&self.parker);
    }
}

extern "C" fn thread_ends(_: *mut c_void) {
    super::task::leave_helpers();
    super::team::retire();
    if let Some(thread) = CURRENT.take() {
        locked(&REGISTRY).unused.push(thread);
    }
}

/// The child of a `fork` has none of the threads that the runtime made.
extern "C" fn forked() {
    super::team::forget_crews();
    super::task::forget_helpers();
}

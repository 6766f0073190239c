//! The host's threads, clock and trace, as the runtime sees them.

use std::{
    ffi::c_void, io, mem::MaybeUninit, num::NonZeroU64, sync::atomic::AtomicU32, time::Duration,
};

pub use sim_device::trace::{Phase, Span};

/// The value of a span's field.
pub type Value<'a> = sim_device::trace::Value<&'a str>;

/// The machine that runs the program's threads.
///
/// Other threads may run during `park`, `point` and `poll`, so a caller holds no lock of its own
/// across them.
pub trait Host: Sync {
    /// Makes `parker` the calling thread's.
    fn adopt(&self, _parker: &Parker) {}

    /// Blocks the owner of `parker`, which calls this, until it is woken. A wake that came first
    /// is not lost, so this can return for an old one: callers test their condition in a loop.
    fn park(&self, parker: &Parker, waiting: Waiting<'_>);

    /// Watches `ready` for as long as that is likely to be cheaper than parking, and returns its
    /// last answer.
    fn linger(&self, ready: &dyn Fn() -> bool) -> bool {
        ready()
    }

    /// Makes the current or next `park` on `parker` return.
    fn wake(&self, parker: &Parker);

    /// Lets any other thread or queue go first.
    fn point(&self) {}

    /// As `point`, for a thread that has looked for something that has not happened yet.
    fn poll(&self) {}

    /// Picks a number below `options`. Zero is the plain, fast behaviour. `question` names the
    /// freedom in schedule files.
    fn choose(&self, _question: &'static str, _options: usize) -> usize {
        0
    }

    /// Publishes an event, which the program has asked to come after those of `after`.
    fn emit(&self, _span: Span<'_>, _after: &[Mark]) -> Option<Mark> {
        None
    }

    /// Ends the run with a `tool-protocol` finding at the calling thread's place.
    fn breach(&self, message: String) -> !;

    /// The time since a fixed moment.
    fn now(&self) -> Duration;

    /// The numbers of the CPUs that the process may use, in order. There is at least one.
    fn cpus(&self) -> &[u32];

    /// The CPUs that share a `unit` with `cpu`, itself included, if that is known. A unit is
    /// `cores`, `ll_caches`, `numa_domains` or `sockets`.
    fn neighbours(&self, cpu: u32, unit: &str) -> Option<Vec<u32>>;

    /// Keeps the calling thread on these CPUs.
    fn bind(&self, _cpus: &[u32]) {}

    /// Says how many threads compete for the CPUs, and whether waiting ones should keep theirs.
    /// `None` leaves that to the host.
    fn expect_load(&self, _threads: usize, _active_wait: Option<bool>) {}
}

/// The states of a parker.
pub(super) const IDLE: u32 = 0;
pub(super) const WOKEN: u32 = 1;
pub(super) const ASLEEP: u32 = 2;

/// Where one thread blocks.
#[derive(Debug, Default)]
pub struct Parker {
    pub(super) state: AtomicU32,
    /// The thread's number on a host that numbers them.
    pub(super) thread: AtomicU32,
}

/// What a parked thread waits for, in the words of a deadlock report.
#[derive(Clone, Copy)]
pub enum Waiting<'a> {
    /// Nothing that the program asked for: it is idle in a pool.
    Work,
    /// Completes "thread 1 waits ...", as in `at a barrier`.
    Until(&'static str),
    /// A lock, as in `a critical section`, and how to find its holder when the report is made.
    Lock(&'static str, &'a dyn Fn() -> Option<&'static Parker>),
}

/// A published event, as the source of edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark(pub(super) NonZeroU64);

/// A thread made by [`spawn`].
#[derive(Debug)]
pub struct Thread(libc::pthread_t);

/// Starts a thread that can run the program's code, with the C library's default stack unless
/// `stack` gives a size. The simulator schedules it like any other of the program's.
pub fn spawn(stack: Option<usize>, body: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    type Body = Box<dyn FnOnce() + Send>;
    extern "C" fn start(body: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` gave up this box.
        (unsafe { Box::from_raw(body.cast::<Body>()) })();
        std::ptr::null_mut()
    }

    let body = Box::into_raw(Box::new(Box::new(body) as Body));
    let (mut attributes, mut thread) = (MaybeUninit::uninit(), 0);
    // SAFETY: the attributes are initialised before use, and `body` goes to exactly one owner.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        if let Some(size) = stack {
            let size = size.max(libc::PTHREAD_STACK_MIN);
            libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), size);
        }
        let error = libc::pthread_create(&mut thread, attributes.as_ptr(), start, body.cast());
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        if error != 0 {
            drop(Box::from_raw(body));
            return Err(io::Error::from_raw_os_error(error));
        }
    }
    Ok(Thread(thread))
}

impl Thread {
    /// Waits for the thread to end.
    pub fn join(self) {
        // SAFETY: the thread is joinable, and this consumes its only handle.
        unsafe { libc::pthread_join(self.0, std::ptr::null_mut()) };
    }
}

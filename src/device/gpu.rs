//! What the runtime needs of an accelerator.

use std::fmt;

/// Why a device could not do what it was asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeviceError {
    OutOfMemory,
    /// In the driver's own words.
    Other(String),
}

impl fmt::Display for DeviceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OutOfMemory => "out of device memory",
            Self::Other(text) => text,
        })
    }
}

pub type DeviceResult<T> = Result<T, DeviceError>;

/// Host code that a queue runs. It must not call the device.
pub type Callback = Box<dyn FnOnce() + Send>;

/// A queue of work that runs in order. The number is its `CUstream`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Queue(pub u64);

impl Queue {
    /// The legacy default stream, which is where a program's own CUDA calls go unless it says
    /// otherwise. It has no order with the queues of [`Device::create_queue`].
    pub const DEFAULT: Self = Self(0);
}

/// A loaded module.
#[derive(Clone, Copy, Debug)]
pub struct Module(pub u64);

/// A kernel of a loaded module.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub handle: u64,
    /// The most threads in one of its blocks.
    pub max_threads: u32,
}

/// A range of host or device addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub start: u64,
    pub len: u64,
}

impl Extent {
    pub fn new(start: u64, len: u64) -> Self {
        Self { start, len }
    }

    pub fn end(self) -> u64 {
        self.start.saturating_add(self.len)
    }

    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end() <= self.end()
    }

    /// The part that is also in `other`.
    pub fn within(self, other: Self) -> Self {
        let start = self.start.max(other.start);
        Self::new(start, self.end().min(other.end()).saturating_sub(start))
    }
}

/// One copy.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub to: u64,
    pub from: u64,
    pub len: u64,
    /// Whether the caller is about to wait for it anyway, so that the call may as well block.
    pub awaited: bool,
}

/// The fixed facts about a device.
#[derive(Clone, Debug)]
pub struct Properties {
    pub name: String,
    /// As in 12090 for CUDA 12.9.
    pub driver_version: u32,
    pub memory: u64,
    pub clock_khz: u32,
    /// The `CUcontext`.
    pub context: u64,
}

/// An open accelerator, which any thread may use. Dropping it closes it.
pub trait Device: Send + Sync {
    fn properties(&self) -> &Properties;

    /// Makes this the device that the calling thread's own CUDA calls go to.
    fn bind_thread(&self) -> DeviceResult<()>;

    fn free_memory(&self) -> DeviceResult<u64>;

    /// Returns memory that is aligned to 256 bytes. `len` is not zero.
    fn allocate(&self, len: u64) -> DeviceResult<u64>;

    /// Does not wait: no queued work may still use the memory.
    fn free(&self, address: u64) -> DeviceResult<()>;

    /// The allocation or variable that holds `address`.
    fn extent(&self, address: u64) -> Option<Extent>;

    /// Links PTX modules into one.
    fn load(&self, texts: &[&[u8]]) -> DeviceResult<Module>;

    fn unload(&self, module: Module) -> DeviceResult<()>;

    fn variable(&self, module: Module, name: &str) -> DeviceResult<Option<Extent>>;

    fn kernel(&self, module: Module, name: &str) -> DeviceResult<Kernel>;

    /// How many blocks of this many threads the whole device runs at once.
    fn resident_blocks(&self, kernel: Kernel, threads: u32) -> DeviceResult<u32>;

    fn create_queue(&self) -> DeviceResult<Queue>;

    fn destroy_queue(&self, queue: Queue) -> DeviceResult<()>;

    /// Queues a copy. The addresses tell host from device memory. Returns true if the queue is
    /// known to be idle again.
    ///
    /// # Safety
    ///
    /// A host range must stay valid until the queue has been waited for.
    unsafe fn copy(&self, queue: Queue, transfer: Transfer) -> DeviceResult<bool>;

    /// Queues a kernel whose parameters are all 64 bits wide.
    fn launch(
        &self,
        queue: Queue,
        kernel: Kernel,
        blocks: u32,
        threads: [u32; 2],
        params: &[u64],
    ) -> DeviceResult<()>;

    /// Queues a call on another thread, which later work waits for.
    fn call(&self, queue: Queue, callback: Callback) -> DeviceResult<()>;

    /// Makes later work in `queue` wait for the work now in `other`.
    fn order(&self, queue: Queue, other: Queue) -> DeviceResult<()>;

    fn is_idle(&self, queue: Queue) -> DeviceResult<bool>;

    /// Waits until the queue is idle. A kernel's fault shows here.
    fn synchronise(&self, queue: Queue) -> DeviceResult<()>;
}

/// A family of devices.
pub trait Platform: Sync {
    fn count(&self) -> DeviceResult<u32>;

    /// Opens a device. It shares the calling thread's CUDA context if that is on this device, and
    /// otherwise the primary one, which is the one that CUDA's libraries use.
    fn open(&self, number: u32) -> DeviceResult<Box<dyn Device>>;
}

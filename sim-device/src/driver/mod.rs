//! The calls that a host thread makes on the GPUs, with CUDA's rules on who waits for what.
//!
//! Every C face, and any runtime that uses the simulator as its device, goes through [`call`].

mod contexts;
mod copies;
mod markers;
mod memory;
mod modules;
mod queues;

pub use copies::Blocking;
pub use modules::{Image, KernelInfo, LaunchShape};
pub use queues::{Stream, add_callback};

use crate::{
    Config, ContextId, GpuError, Pause, ThreadId,
    gpu::{Client, Context, Gpu, Power},
    host::{self, Caller},
    run::Run,
};

/// The version of CUDA that the driver says it is: 12.9.
pub const VERSION: u32 = 12090;

/// A host thread inside a driver call.
pub struct Driver<'a> {
    caller: &'a mut Caller,
    /// Whether the call is one at which CUDA writes out what kernels have printed.
    flushes: bool,
}

/// Initialises the driver, as `cuInit` does.
pub fn initialise() -> Result<(), GpuError> {
    host::enter(|caller| match &mut caller.machine().gpu.power {
        Power::Lost => Err(GpuError::NotInitialised),
        power => {
            *power = Power::On;
            Ok(())
        }
    })
}

/// Makes one driver call from the program's code. Its end is a scheduling point.
pub fn call<R>(body: impl FnOnce(&mut Driver) -> Result<R, GpuError>) -> Result<R, GpuError> {
    enter(|driver| {
        let result = driver.admit().and_then(|()| body(driver));
        driver.give_way(&result);
        result
    })
}

/// As [`call`], but a scheduling point only where it blocks. It is for the calls inside a runtime
/// that no other actor can tell the time of.
pub fn call_quietly<R>(
    body: impl FnOnce(&mut Driver) -> Result<R, GpuError>,
) -> Result<R, GpuError> {
    enter(|driver| driver.admit().and_then(|()| body(driver)))
}

/// Ends the run because the program needs something that is not supported.
pub fn refuse(message: String) -> ! {
    host::enter(|caller| caller.machine().refuse(message))
}

fn enter<R>(body: impl FnOnce(&mut Driver) -> R) -> R {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    let (result, output) = host::enter(|caller| {
        let flushes = false;
        let mut driver = Driver { caller, flushes };
        let result = body(&mut driver);
        let output = driver
            .flushes
            .then(|| std::mem::take(&mut driver.gpu().output));
        (result, output.unwrap_or_default())
    });
    if !output.is_empty() {
        // Through the program's own buffer, so that host and device text keep their order,
        // and out of it, so that a kernel's last words survive the abort that may follow.
        // SAFETY: this is the program's code again, where libc may be called.
        unsafe {
            libc::fwrite(output.as_ptr().cast(), 1, output.len(), stdout);
            libc::fflush(stdout);
        }
    }
    result
}

impl Driver<'_> {
    /// The machine's shape.
    pub fn config(&mut self) -> &Config {
        self.caller.machine().config()
    }

    /// Ends the run because the program needs something that is not supported.
    pub fn refuse(&mut self, message: String) -> ! {
        self.caller.machine().refuse(message)
    }

    fn admit(&mut self) -> Result<(), GpuError> {
        let thread = self.thread();
        match self.gpu() {
            gpu if gpu.power != Power::On => Err(GpuError::NotInitialised),
            gpu if gpu.lanes.parked(thread).is_some() => Err(GpuError::NotPermitted),
            _ => Ok(()),
        }
    }

    /// The scheduling point at the end of a call with this result.
    pub fn give_way<R>(&mut self, result: &Result<R, GpuError>) {
        self.caller.pause(match result {
            Err(GpuError::NotReady) => Pause::Poll,
            _ => Pause::Point,
        });
    }

    fn thread(&self) -> ThreadId {
        self.caller.thread()
    }

    fn gpu(&mut self) -> &mut Gpu {
        &mut self.caller.machine().gpu
    }

    fn parts(&mut self) -> (&mut Gpu, &mut Run) {
        let machine = self.caller.machine();
        (&mut machine.gpu, &mut machine.run)
    }

    fn client(&mut self) -> &mut Client {
        let thread = self.thread();
        self.gpu().clients.entry(thread).or_default()
    }

    fn any_context(&mut self, id: ContextId) -> Result<&mut Context, GpuError> {
        self.gpu().contexts.get(id).ok_or(GpuError::InvalidContext)
    }

    fn check_health(&mut self, gpu: u32) -> Result<(), GpuError> {
        self.gpu()
            .faults
            .get(&gpu)
            .map_or(Ok(()), |&fault| Err(fault))
    }

    /// An active context, on a GPU that has not reported a fault.
    fn context(&mut self, id: ContextId) -> Result<&mut Context, GpuError> {
        let Gpu {
            contexts, faults, ..
        } = self.gpu();
        let context = contexts.get(id).ok_or(GpuError::InvalidContext)?;
        match faults.get(&context.owner.gpu) {
            _ if !context.active => Err(GpuError::ContextDestroyed),
            Some(&fault) => Err(fault),
            None => Ok(context),
        }
    }
}

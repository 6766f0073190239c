//! One side of a comparison, in a process of its own.
//!
//! A program's clocks are virtual under dejawarp, so launches are timed from outside. The worker
//! launches once to warm up and writes its process id. Then for each byte that it reads it
//! launches, waits, and writes a byte back. At the end of its input it writes the output buffer.

use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// One kernel, compiled and with its arguments in place.
pub trait Device {
    /// Runs the kernel and waits for it.
    fn launch(&self) -> Result<()>;
    fn read_output(&self, bytes: &mut [u8]) -> Result<()>;
}

/// The worker's end.
pub fn serve(device: &dyn Device, output_size: usize) -> Result<()> {
    let reply = |bytes: &[u8]| {
        io::stdout()
            .write_all(bytes)
            .and_then(|()| io::stdout().flush())
    };
    device.launch()?;
    // This is the real id, whatever `getpid` is made to say.
    let pid: libc::pid_t = std::fs::read_link("/proc/self")?
        .to_string_lossy()
        .parse()?;
    reply(&pid.to_ne_bytes())?;
    while io::stdin().read(&mut [0])? == 1 {
        device.launch()?;
        reply(&[0])?;
    }
    let mut output = vec![0; output_size];
    device.read_output(&mut output)?;
    Ok(reply(&output)?)
}

/// The benchmark's end.
pub struct Worker {
    child: Child,
    clock: libc::clockid_t,
}

impl Worker {
    /// Starts `command`, and waits until it has compiled its kernel and warmed up.
    pub fn start(command: &mut Command) -> Result<Self> {
        let child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut worker = Self { child, clock: 0 };
        let pid = libc::pid_t::from_ne_bytes(worker.receive()?);
        // SAFETY: the pointer is to a live `clockid_t`.
        let error = unsafe { libc::clock_getcpuclockid(pid, &mut worker.clock) };
        ensure!(error == 0, "no CPU clock for process {pid}");
        Ok(worker)
    }

    /// The CPU time, over all of the worker's threads, that one launch takes.
    pub fn time_launch(&mut self) -> Result<Duration> {
        let before = self.cpu_time()?;
        self.child
            .stdin
            .as_mut()
            .context("no pipe")?
            .write_all(&[0])?;
        self.receive::<1>()?;
        Ok(self.cpu_time()? - before)
    }

    /// Ends the worker, and gives its output buffer.
    pub fn finish(self) -> Result<Vec<u8>> {
        let output = self.child.wait_with_output()?;
        ensure!(
            output.status.success(),
            "the worker ended with {}",
            output.status
        );
        Ok(output.stdout)
    }

    fn receive<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        let pipe = self.child.stdout.as_mut().context("no pipe")?;
        pipe.read_exact(&mut bytes).context("the worker stopped")?;
        Ok(bytes)
    }

    fn cpu_time(&self) -> Result<Duration> {
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: the pointer is to a live `timespec`.
        let result = unsafe { libc::clock_gettime(self.clock, &mut time) };
        ensure!(result == 0, io::Error::last_os_error());
        Ok(Duration::new(
            time.tv_sec.try_into()?,
            time.tv_nsec.try_into()?,
        ))
    }
}

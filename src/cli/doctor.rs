//! `dejawarp doctor`: what is installed, what the system allows, and whether a program can run.

use std::{
    env,
    ffi::{OsStr, OsString},
    io::{self, Write},
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use sim_device::journal::Source;

use super::{demo, driver};
use crate::{
    report::terminal,
    search::{
        faces::Faces,
        launch, library,
        program::{self, INSTALL_PLUGIN, PLUGIN, Program},
    },
};

const COMPILERS: [&str; 3] = ["gcc", "g++", "gfortran"];

#[derive(clap::Args)]
pub struct Doctor {
    /// A program to check as well. It is not run
    program: Option<OsString>,
}

impl Doctor {
    /// Exits 1 if no program, or not this one, can run. Everything else is only advice.
    pub fn execute(self) -> Result<i32> {
        let directory = library::unpack(Faces::Driver)?;
        show("library", "", Ok(directory.display().to_string()))?;
        let mut healthy = show("simulator", "fault", simulator())?;
        show("addresses", "warning", addresses())?;
        for compiler in COMPILERS {
            show(compiler, "missing", offload_compiler(compiler))?;
        }
        show("libgomp plugin", "missing", plugin(&directory))?;
        show("real GPU", "none", real_gpu())?;
        if let Some(name) = &self.program {
            healthy &= show("program", "fault", program(name, &directory))?;
        }
        Ok((!healthy).into())
    }
}

/// Prints one check, and returns whether it passed.
fn show(subject: &str, severity: &str, result: Result<String>) -> Result<bool> {
    let (verdict, text) = match &result {
        Ok(text) => ("ok", text.clone()),
        Err(fault) => (severity, format!("{fault:#}")),
    };
    let text = terminal::printable(&text).replace('\n', &format!("\n{:24}", ""));
    writeln!(io::stdout(), "{verdict:8}{subject:16}{text}")?;
    Ok(result.is_ok())
}

/// A real run asks the kernel for everything that any run needs.
fn simulator() -> Result<String> {
    let output = tempfile::tempfile().context("cannot make a temporary file")?;
    let running = demo::launcher(true)?.start(Source::Default, Stdio::null(), Some(&output))?;
    let run = running.finish()?;
    if let Some(refusal) = run.outcome.refusal {
        bail!(refusal.message);
    }
    ensure!(run.status == 0, "a test failed: {}", terminal::ending(&run));
    let kernels = terminal::count(run.outcome.launches, "kernel");
    Ok(format!("a test program ran {kernels} under the scheduler"))
}

fn addresses() -> Result<String> {
    launch::fix_addresses().map_err(|cause| {
        anyhow!(
            "randomisation cannot be turned off ({cause}), so a replay may not be exact\n\
             In a container, allow the `personality` system call with ADDR_NO_RANDOMIZE."
        )
    })?;
    Ok("randomisation can be turned off".into())
}

fn offload_compiler(name: &str) -> Result<String> {
    let ask = |question| -> io::Result<String> {
        let answer = Command::new(name).arg(question).output()?.stdout;
        Ok(String::from_utf8_lossy(&answer).trim().to_owned())
    };
    let version = ask("-dumpversion").map_err(|_| {
        anyhow!("it is not on PATH\nInstall it (Debian and Ubuntu: apt install {name}).")
    })?;
    // GCC gives the name back unchanged if it has no such program.
    let helper = ask("-print-prog-name=accel/nvptx-none/mkoffload")?;
    let major = version.split('.').next().unwrap_or_default();
    ensure!(
        Path::new(&helper).is_absolute(),
        "version {version} cannot compile for nvptx\n\
         Install that part (Debian and Ubuntu: apt install gcc-{major}-offload-nvptx)."
    );
    Ok(format!("version {version}, with nvptx offloading"))
}

fn plugin(library: &Path) -> Result<String> {
    let path = program::find_plugin(&env::current_exe()?, library).with_context(|| {
        format!("without {PLUGIN}, `--runtime system` cannot reach a GPU\n{INSTALL_PLUGIN}")
    })?;
    Ok(path.display().to_string())
}

fn real_gpu() -> Result<String> {
    let count = driver::real_gpus();
    let count = count.map_err(|why| anyhow!("{why:#}; only `--device cuda` needs one"))?;
    Ok(terminal::count(count, "GPU"))
}

fn program(name: &OsStr, library: &Path) -> Result<String> {
    let program = Program::find(name, library)?;
    let path = program.path.display();
    Ok(match program.has_kernels {
        true => format!("{path} can run, and has PTX for its offloaded regions"),
        false => format!("{path} can run; it has no regions offloaded by GCC"),
    })
}

//! `dejawarp cc`: the user's own compiler command, with the flags that offloading needs.

use std::{
    ffi::{OsStr, OsString},
    fs,
    io::{self, Write},
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result, bail};

use crate::{
    report::terminal,
    search::{
        faces::{DRIVER, Faces},
        library,
        program::{CannotRun, locate},
    },
};

/// GCC's nvptx back end cannot compile a recursive function as position-independent code.
const FIXED_ADDRESS: [&str; 2] = ["-fno-pie", "-no-pie"];
/// A build that names any of these has made its own choice of code model.
const CODE_MODELS: [&str; 7] = [
    "-shared",
    "-fPIC",
    "-fpic",
    "-fPIE",
    "-fpie",
    "-pie",
    "-static-pie",
];
const OFFLOAD: [&str; 6] = [
    // Distributions turn these on by default, and nvptx has neither.
    "-fcf-protection=none",
    "-fno-stack-protector",
    "-foffload=nvptx-none",
    "-foffload-options=-lm",
    "-foffload-options=nvptx-none=-latomic",
    // A CUDA 12 `ptxas` on PATH would reject the sm_30 of GCC's libraries.
    "-foffload-options=nvptx-none=-Wa,--no-verify",
];
const FORTRAN: &str = "-foffload-options=-lgfortran";
const STOPS_BEFORE_LINKING: [&str; 6] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];
/// Programs that run the compiler which is their first argument.
const LAUNCHERS: [&str; 3] = ["ccache", "sccache", "distcc"];

#[derive(clap::Args)]
pub struct Cc {
    /// Print the final command instead of running it
    #[arg(long)]
    dry_run: bool,
    /// The compiler (gcc, g++ or gfortran) and its arguments
    #[arg(value_name = "COMPILER", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Cc {
    pub fn execute(self) -> Result<i32> {
        let command = complete(self.command)?;
        if self.dry_run {
            writeln!(io::stdout(), "{}", terminal::quote(command))?;
            return Ok(0);
        }
        let cause = Command::new(&command[0]).args(&command[1..]).exec();
        let name = command[0].clone();
        Err(CannotRun { name, cause }.into())
    }
}

/// `command` with the flags that it lacks.
fn complete(mut command: Vec<OsString>) -> Result<Vec<OsString>> {
    let is_launcher = |word: &&OsString| LAUNCHERS.contains(&&*file_name(word));
    let position = command.iter().take_while(is_launcher).count();
    let compiler = command.get(position).context("no compiler is named")?;
    let words = expand(&command[position + 1..]);
    let has = |flags: &[&str]| words.iter().any(|word| flags.contains(&word.as_str()));
    let is_on = |model: &str| {
        let mut flags = words.iter().rev().filter_map(|w| w.strip_prefix("-f"));
        let last = flags.find(|flag| flag.trim_start_matches("no-") == model);
        last == Some(model)
    };

    let links = !has(&STOPS_BEFORE_LINKING);
    let is_asked = is_on("openmp") || is_on("openacc");
    // CMake compiles with -fopenmp, but links with the path of libgomp in its place.
    let is_implied = !is_asked && links && words.iter().any(|w| w.ends_with("/libgomp.so"));
    let offloads = is_asked || is_implied || words.iter().any(|w| asks_another_compiler(w));

    if offloads {
        let mut flags = Vec::from_iter(is_implied.then_some("-fopenmp"));
        if !has(&CODE_MODELS) {
            flags.extend(FIXED_ADDRESS);
        }
        flags.extend(OFFLOAD);
        if is_gfortran(compiler)? || has(&["-lgfortran"]) {
            flags.push(FORTRAN);
        }
        // The user's flags come later, so they win.
        let after = position + 1;
        command.splice(after..after, flags.into_iter().map(OsString::from));
    }

    if has(&["-lcuda"]) && links {
        command.retain(|word| word != "-lcuda");
        let mut directory = OsString::from("-L");
        directory.push(library::unpack(Faces::Both)?);
        // The program must record the driver's own name, and take from libgomp and libc the
        // functions that our library also defines. Then it runs on a real driver too.
        command.extend(offloads.then(|| "-lgomp".into()));
        command.extend([directory, "-lc".into(), format!("-l:{DRIVER}").into()]);
    }
    Ok(command)
}

/// The arguments as the compiler will see them, with the contents of each `@FILE`.
fn expand(arguments: &[OsString]) -> Vec<String> {
    let expand = |word: &OsString| {
        let path = word.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes);
        // Reading a pipe would take its contents from the compiler.
        let path = path.filter(|path| Path::new(path).is_file());
        let words = path.and_then(|path| shlex::split(&fs::read_to_string(path).ok()?));
        words.unwrap_or_else(|| vec![word.display().to_string()])
    };
    arguments.iter().flat_map(expand).collect()
}

/// Whether `word` is how Clang, NVIDIA's or Intel's compilers are asked to offload.
fn asks_another_compiler(word: &str) -> bool {
    let flags = ["-fopenmp-targets", "--offload-arch", "-acc", "-mp=gpu"];
    let mut rests = flags.iter().filter_map(|flag| word.strip_prefix(flag));
    rests.any(|rest| rest.is_empty() || rest.starts_with('='))
}

fn file_name(path: &OsStr) -> String {
    let name = Path::new(path).file_name().unwrap_or_default();
    name.display().to_string()
}

/// Tells gfortran from gcc and g++, and refuses any other compiler.
fn is_gfortran(compiler: &OsStr) -> Result<bool> {
    let path = locate(compiler).map_err(|cause| CannotRun {
        name: compiler.to_owned(),
        cause,
    })?;
    // `cc` and `f95` are links, and `x86_64-linux-gnu-gcc-12` has the name in the middle.
    for name in [compiler, path.canonicalize()?.as_os_str()].map(file_name) {
        for part in name.split('-') {
            match part.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
                "gcc" | "g++" => return Ok(false),
                "gfortran" => return Ok(true),
                _ => {}
            }
        }
    }
    // A wrapper such as `mpicc` passes the question on.
    let banner = Command::new(&path).arg("--version").output()?.stdout;
    let banner = String::from_utf8_lossy(&banner);
    if !banner.contains("Free Software Foundation") {
        bail!(
            "{} is not GCC, and `dejawarp cc` builds offloading programs with GCC only\n\
             Use gcc, g++ or gfortran.",
            compiler.display()
        );
    }
    Ok(banner.starts_with("GNU Fortran"))
}

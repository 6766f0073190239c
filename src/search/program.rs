//! Finds a program, and checks that its kernels would really reach the simulator.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::File,
    io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Result, bail, ensure};
use object::{
    Architecture, LittleEndian, Object, ObjectSymbol,
    read::elf::{ElfFile64, ProgramHeader},
};

use super::files::Fingerprint;

/// libgomp opens this to reach the driver, and runs everything on the host if it cannot.
pub const PLUGIN: &str = "libgomp-plugin-nvptx.so.1";
pub const INSTALL_PLUGIN: &str =
    "Install it (Debian and Ubuntu: apt install libgomp-plugin-nvptx1).";
const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";
/// What GCC calls to start an offloaded region.
const LAUNCHERS: [&str; 4] = [
    "GOMP_target",
    "GOMP_target_ext",
    "GOACC_parallel",
    "GOACC_parallel_keyed",
];
/// These hold no offloaded code, so a program that needs no others is judged without the loader.
const PLAIN_LIBRARIES: &str =
    "libc libm libdl libpthread libgcc_s libstdc++ libgfortran libquadmath libgomp libcuda";

/// The program does not exist or cannot be executed, which have exit statuses of their own.
#[derive(Debug, thiserror::Error)]
#[error("cannot run {}: {cause}", name.display())]
pub struct CannotRun {
    pub name: OsString,
    pub cause: io::Error,
}

impl CannotRun {
    pub fn status(&self) -> i32 {
        match self.cause.kind() {
            io::ErrorKind::NotFound => 127,
            _ => 126,
        }
    }
}

/// An executable that can run under the simulator.
#[derive(Debug)]
pub struct Program {
    pub path: PathBuf,
    /// Whether it, or a library that it needs, has offloaded regions compiled by GCC.
    pub has_kernels: bool,
}

impl Program {
    /// Looks `name` up as a shell would. `library` is the shared object's directory.
    pub fn find(name: &OsStr, library: &Path) -> Result<Self> {
        let path = locate(name).map_err(|cause| CannotRun {
            name: name.to_owned(),
            cause,
        })?;
        check_privileges(&path)?;
        let Some(image) = Image::read(&path)? else {
            let has_kernels = false;
            return Ok(Self { path, has_kernels });
        };
        ensure!(
            image.is_dynamic,
            "{} is statically linked, so the simulator cannot be loaded into it\n\
             Link it without -static.",
            path.display()
        );

        let mut has_kernels = image.has_kernels(&path)?;
        if image.needs_other_libraries {
            for (wanted, needed) in loaded(&path, library) {
                let Some(needed) = needed else {
                    let why = format!(
                        "it needs {wanted}, which is not found\n\
                         Install that, or add its directory to LD_LIBRARY_PATH."
                    );
                    let cause = io::Error::new(io::ErrorKind::NotFound, why);
                    bail!(CannotRun {
                        name: name.to_owned(),
                        cause
                    });
                };
                if let Some(image) = Image::read(&needed)? {
                    has_kernels |= image.has_kernels(&needed)?;
                }
            }
        }
        Ok(Self { path, has_kernels })
    }

    /// Checks that the system's libgomp could reach a GPU.
    pub fn check_plugin(&self, library: &Path) -> Result<()> {
        ensure!(
            !self.has_kernels || find_plugin(&self.path, library).is_some(),
            "{} would run on the host, because libgomp's {PLUGIN} is missing\n{INSTALL_PLUGIN}",
            self.path.display()
        );
        Ok(())
    }

    pub fn fingerprint(&self) -> io::Result<Fingerprint> {
        Fingerprint::of(&File::open(&self.path)?, 0)
    }
}

/// The path that executing `name` would use.
pub fn locate(name: &OsStr) -> io::Result<PathBuf> {
    let executable = |path: PathBuf| {
        if path.metadata()?.is_dir() {
            return Err(io::Error::from_raw_os_error(libc::EISDIR));
        }
        rustix::fs::access(&path, rustix::fs::Access::EXEC_OK)?;
        Ok(path)
    };
    if name.as_bytes().contains(&b'/') {
        return executable(name.into());
    }
    let search = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    let mut paths = env::split_paths(&search).map(|entry| Path::new(".").join(entry).join(name));
    let found = paths.find_map(|path| executable(path).ok());
    found.ok_or_else(|| {
        let mut why = "it is not on PATH".to_owned();
        if Path::new(name).is_file() {
            why += &format!(
                "\nFor the one in this directory, write ./{}",
                name.display()
            );
        }
        io::Error::new(io::ErrorKind::NotFound, why)
    })
}

fn check_privileges(path: &Path) -> Result<()> {
    let status = path.metadata()?;
    let user = status.mode() & libc::S_ISUID != 0;
    let group = status.mode() & libc::S_ISGID != 0;
    if user && status.uid() != rustix::process::getuid().as_raw()
        || group && status.gid() != rustix::process::getgid().as_raw()
    {
        bail!(
            "{} is setuid or setgid, so the loader will not put the simulator into it\n\
             Run a copy without those bits.",
            path.display()
        );
    }
    Ok(())
}

/// Where libgomp would find its plugin when it runs in `program`.
pub fn find_plugin(program: &Path, library: &Path) -> Option<PathBuf> {
    let usual = ["/usr/lib/x86_64-linux-gnu", "/usr/lib64"].map(|d| Path::new(d).join(PLUGIN));
    usual.into_iter().find(|path| path.exists()).or_else(|| {
        let mut loaded = loaded(program, library).into_iter();
        loaded.find_map(|(name, path)| path.filter(|_| name == PLUGIN))
    })
}

/// Asks the loader for the names and paths of the libraries that `program` gets, and the plugin's
/// if there is one. None of their code runs.
fn loaded(program: &Path, library: &Path) -> Vec<(String, Option<PathBuf>)> {
    let listing = Command::new(LOADER)
        .arg(program)
        .envs(super::environment::preloading(library, &Default::default()))
        .env("LD_PRELOAD", PLUGIN)
        .env("LD_TRACE_LOADED_OBJECTS", "1")
        .stderr(Stdio::null())
        .output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    let entry = |line: &str| {
        if let Some(name) = line.trim_start().strip_suffix(" => not found") {
            return Some((name.to_owned(), None));
        }
        let (entry, _address) = line.trim_start().rsplit_once(" (")?;
        let (name, path) = entry.split_once(" => ").unwrap_or((entry, entry));
        Some((name.to_owned(), Some(path.into())))
    };
    let listing = String::from_utf8_lossy(&listing);
    listing.lines().filter_map(entry).collect()
}

/// What an ELF file says about itself.
struct Image {
    is_dynamic: bool,
    needs_other_libraries: bool,
    launches: bool,
    has_ptx: bool,
}

impl Image {
    /// `None` is a script, or a file that only the kernel can judge.
    fn read(path: &Path) -> Result<Option<Self>> {
        // SAFETY: the mapping is only read, and only here. A file that is cut short meanwhile
        // could not have been run either.
        let Ok(bytes) = File::open(path).and_then(|file| unsafe { memmap2::Mmap::map(&file) })
        else {
            return Ok(None);
        };
        let foreign = || format!("{} is not a program for x86-64", path.display());
        ensure!(!bytes.starts_with(b"\x7fELF\x01"), foreign());
        let Ok(elf) = ElfFile64::<LittleEndian>::parse(&*bytes) else {
            return Ok(None);
        };
        ensure!(elf.architecture() == Architecture::X86_64, foreign());

        let imports = || elf.dynamic_symbols().filter(|s| s.is_undefined());
        let launches = imports().any(|s| s.name().is_ok_and(|name| LAUNCHERS.contains(&name)));
        let is_plain = |name: &[u8]| {
            let stem = name.split(|&byte| byte == b'.').next();
            let mut plain = PLAIN_LIBRARIES.split(' ');
            plain.any(|plain| stem == Some(plain.as_bytes()))
        };
        let mut needed = elf.import_libraries().into_iter().flatten().flatten();
        let mut segments = elf.elf_program_headers().iter();
        Ok(Some(Self {
            is_dynamic: segments.any(|s| s.p_type(LittleEndian) == object::elf::PT_INTERP),
            needs_other_libraries: needed.any(|library| !is_plain(library.name())),
            launches,
            has_ptx: launches && memchr::memmem::find(&bytes, b".target sm_").is_some(),
        }))
    }

    fn has_kernels(&self, path: &Path) -> Result<bool> {
        ensure!(
            self.has_ptx || !self.launches,
            "{} has offloaded regions but no PTX for them, so they would run on the host\n\
             Install GCC's nvptx compiler (Debian and Ubuntu: apt install gcc-offload-nvptx), \
             and put `dejawarp cc` before each command that compiles or links it.",
            path.display()
        );
        Ok(self.has_ptx)
    }
}

//! The shared object that the command carries, and the private directory that it is unpacked in.

use std::{
    env,
    fs::{self, DirBuilder},
    io::{self, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, MetadataExt, symlink},
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use object::{Object, read::elf::ElfFile64};
use rustix::fs::StatVfsMountFlags;

use super::faces::Faces;

/// The file's own name, by which it is preloaded.
pub const NAME: &str = "libdejawarp.so";

/// The finished shared object, which `build.rs` gives to the command's link.
fn embedded() -> &'static [u8] {
    unsafe extern "C" {
        #[link_name = concat!(env!("DEJAWARP_EMBEDDED"), "_start")]
        static START: u8;
        #[link_name = concat!(env!("DEJAWARP_EMBEDDED"), "_end")]
        static END: u8;
    }
    let (start, end) = (&raw const START, &raw const END);
    // SAFETY: the linker puts the two symbols around the file's bytes, and nothing writes to them.
    unsafe { std::slice::from_raw_parts(start, end.addr() - start.addr()) }
}

/// Returns the directory that holds the shared object with these faces, under all their names.
pub fn unpack(faces: Faces) -> Result<PathBuf> {
    let elf = ElfFile64::<object::LittleEndian>::parse(embedded())?;
    let id = elf.build_id()?.context("the library has no build id")?;
    let key: String = id.iter().map(|byte| format!("{byte:02x}")).collect();

    let mut faults = String::new();
    for root in roots() {
        match unpack_in(&root, &key, faces) {
            Ok(directory) => return Ok(directory),
            Err(fault) => faults += &format!("\n{}: {fault:#}", root.display()),
        }
    }
    bail!(
        "there is nowhere to unpack the simulator's library{faults}\n\
         Set XDG_CACHE_HOME to a directory of your own that allows programs to run."
    )
}

fn roots() -> impl Iterator<Item = PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let home = variable("HOME").map(|home| home.join(".cache"));
    let cache = variable("XDG_CACHE_HOME").filter(|path| path.is_absolute());
    let cache = cache.or(home).map(|cache| cache.join("dejawarp"));
    let name = format!("dejawarp-{}", rustix::process::geteuid().as_raw());
    let temporary = [env::temp_dir(), "/var/tmp".into(), "/dev/shm".into()];
    let roots = cache.into_iter().chain(temporary.map(|t| t.join(&name)));
    roots.filter(|root| root.is_absolute())
}

fn unpack_in(root: &Path, key: &str, faces: Faces) -> Result<PathBuf> {
    if let Some(existing) = root.ancestors().find_map(|path| path.canonicalize().ok()) {
        check_ancestors(&existing)?;
    }
    let mut private = DirBuilder::new();
    private.recursive(true).mode(0o700).create(root)?;
    let root = root.canonicalize()?;
    check_usable(&root)?;

    let directory = root.join(key).join(faces.name());
    if is_whole(&directory, faces) {
        return Ok(directory);
    }
    private.create(&directory)?;
    let path = directory.join(NAME);
    if fs::metadata(&path).is_ok_and(|file| file.len() != embedded().len() as u64) {
        fs::remove_file(&path)?;
    }
    let mut staging = tempfile::NamedTempFile::new_in(&directory)?;
    staging.write_all(&faces.show_only(embedded())?)?;
    staging.as_file().sync_all()?;
    // The first to arrive wins. A file that is in use must not be replaced, or a program that has
    // it under one name would load a second instance under another.
    let unless_present = |result: io::Result<()>| match result {
        Err(fault) if fault.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        result => result,
    };
    unless_present(
        staging
            .persist_noclobber(path)
            .map(drop)
            .map_err(|f| f.error),
    )?;
    for alias in faces.aliases() {
        unless_present(symlink(NAME, directory.join(alias)))?;
    }
    Ok(directory)
}

fn is_whole(directory: &Path, faces: Faces) -> bool {
    faces.aliases().iter().all(|alias| {
        fs::metadata(directory.join(alias)).is_ok_and(|file| file.len() == embedded().len() as u64)
    })
}

fn check_usable(root: &Path) -> Result<()> {
    let special = |byte: &u8| b":;$".contains(byte);
    ensure!(
        !root.as_os_str().as_bytes().iter().any(special),
        "LD_LIBRARY_PATH cannot hold a path with `:`, `;` or `$`"
    );
    let status = fs::metadata(root)?;
    ensure!(
        status.uid() == rustix::process::geteuid().as_raw() && status.mode() & 0o077 == 0,
        "it is not private to this user"
    );
    let flags = rustix::fs::statvfs(root)?.f_flag;
    ensure!(
        !flags.contains(StatVfsMountFlags::NOEXEC),
        "its file system is mounted noexec"
    );
    check_ancestors(root)
}

/// Whoever may rename a directory on the path could put a library of their own in place of ours.
fn check_ancestors(path: &Path) -> Result<()> {
    // In a user namespace the real root appears under another id.
    let trusted = [
        0,
        fs::metadata("/")?.uid(),
        rustix::process::geteuid().as_raw(),
    ];
    for ancestor in path.ancestors() {
        let status = fs::metadata(ancestor)?;
        let closed = status.mode() & 0o022 == 0 || status.mode() & libc::S_ISVTX != 0;
        ensure!(
            closed && trusted.contains(&status.uid()),
            "other users can change {}",
            ancestor.display()
        );
    }
    Ok(())
}

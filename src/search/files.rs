//! Writing results to files, and telling whether a file has changed.

use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::{FileExt, PermissionsExt},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sim_device::trace::Digest;
use xxhash_rust::xxh3::Xxh3;

/// Tells one file's contents from another's, and gives none of them away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fingerprint {
    pub bytes: u64,
    pub xxh3: Digest,
}

impl Fingerprint {
    pub fn empty() -> Self {
        Self {
            bytes: 0,
            xxh3: Digest(Xxh3::new().digest()),
        }
    }

    /// Covers `file` from `start` to its end, and leaves its position alone.
    pub fn of(file: &File, start: u64) -> io::Result<Self> {
        let (mut hash, mut bytes, mut buffer) = (Xxh3::new(), 0, vec![0; 1 << 16]);
        while let count @ 1.. = file.read_at(&mut buffer, start + bytes)? {
            hash.update(&buffer[..count]);
            bytes += count as u64;
        }
        let xxh3 = Digest(hash.digest());
        Ok(Self { bytes, xxh3 })
    }
}

fn parent(path: &Path) -> &Path {
    let parent = path.parent().filter(|p| !p.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Finds a mistaken path before a long run rather than after it.
pub fn check_writable(path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "{}: it is a directory", cannot_write(path));
    let target = if path.exists() { path } else { parent(path) };
    rustix::fs::access(target, rustix::fs::Access::WRITE_OK).with_context(|| cannot_write(path))
}

/// Replaces the file at `path` with what `fill` writes: whole, or not at all.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let fill = |file: &File| {
        let mut buffered = io::BufWriter::new(file);
        fill(&mut buffered)?;
        buffered.flush()
    };
    let attempt = || {
        // A pipe, a device or a name for an open stream cannot be replaced.
        let is_stream = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"]
            .iter()
            .any(|prefix| path.starts_with(prefix));
        if is_stream || fs::metadata(path).is_ok_and(|status| !status.is_file()) {
            return fill(&File::options().append(true).open(path)?);
        }
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let staging = tempfile::Builder::new()
            .prefix(".dejawarp")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(parent(&path))?;
        fill(staging.as_file())?;
        staging.persist(path).map(drop).map_err(|fault| fault.error)
    };
    attempt().with_context(|| cannot_write(path))
}

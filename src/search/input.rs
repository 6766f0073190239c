//! The command's standard input, in a form that can be given to several runs and recognised again.

use std::{
    fs::File,
    io::{self, IsTerminal, Read, Seek, SeekFrom},
    os::{
        fd::{AsFd, AsRawFd},
        unix::fs::MetadataExt,
    },
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, poll};

use super::files::Fingerprint;

/// The most that is kept of a pipe, so that an endless one is refused before it fills the disk.
const LIMIT: u64 = 1 << 30;

/// What a program reads as standard input.
#[derive(Debug)]
pub enum Input {
    /// Nothing.
    Empty,
    /// A file, from this offset.
    File(File, u64),
    /// The command's own stream, which is neither repeatable nor known.
    Live,
}

impl Input {
    /// Waits up to `patience` for standard input to begin, and then takes all of it. A terminal,
    /// or a pipe that stays silent, is [`Input::Live`].
    pub fn capture(patience: Option<Duration>) -> Result<Self> {
        let stdin = io::stdin();
        if stdin.is_terminal() || !is_ready(patience) {
            return Ok(Self::Live);
        }
        let mut stream = File::from(stdin.as_fd().try_clone_to_owned()?);
        let status = stream.metadata()?;
        if status.is_file() {
            let start = stream.stream_position()?;
            return Ok(Self::File(stream, start));
        }
        // `nohup` leaves /dev/null there open for writing only.
        if std::fs::metadata("/dev/null").is_ok_and(|null| null.rdev() == status.rdev()) {
            return Ok(Self::Empty);
        }
        let mut copy = tempfile::tempfile().context("cannot make a temporary file")?;
        let bytes = io::copy(&mut stream.take(LIMIT + 1), &mut copy)
            .context("cannot keep a copy of standard input")?;
        ensure!(
            bytes <= LIMIT,
            "standard input is a stream of more than 1 GiB\nRedirect it from a file."
        );
        Ok(Self::File(copy, 0))
    }

    /// A reader with a position of its own. `None` if there are no bytes to keep.
    pub fn open(&self) -> io::Result<Option<File>> {
        let Self::File(file, start) = self else {
            return Ok(None);
        };
        let mut file = File::open(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
        file.seek(SeekFrom::Start(*start))?;
        Ok((file.metadata()?.len() > *start).then_some(file))
    }

    pub fn stdio(&self) -> io::Result<Stdio> {
        Ok(match self {
            Self::Live => Stdio::inherit(),
            _ => self.open()?.map_or_else(Stdio::null, Stdio::from),
        })
    }

    pub fn fingerprint(&self) -> io::Result<Option<Fingerprint>> {
        Ok(match self {
            Self::Empty => Some(Fingerprint::empty()),
            Self::File(file, start) => Some(Fingerprint::of(file, *start)?),
            Self::Live => None,
        })
    }
}

/// Whether the command's standard input has bytes, or has ended, within `patience`.
pub(super) fn is_ready(patience: Option<Duration>) -> bool {
    let stdin = io::stdin();
    let patience = patience.and_then(|patience| patience.try_into().ok());
    poll(&mut [PollFd::new(&stdin, PollFlags::IN)], patience.as_ref()).is_ok_and(|ready| ready > 0)
}

//! Runs the program again from its start, in the same process.
//!
//! That is only done while nobody could tell: while all that the program has done to the world is
//! to write to standard output and error, and to files that it made or emptied. The new run writes
//! the same bytes again. Those for the standard streams are dropped.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{CStr, CString, c_char, c_int, c_long},
};

use super::{
    signal::{self, Set},
    sys::{self, Pointer, syscall},
};

pub struct Restart {
    /// Copies, because programs edit their arguments in place.
    arguments: Vec<CString>,
    environment: Vec<&'static CStr>,
    mask: Set,
    unseen: bool,
    /// The files that it has opened as it found them.
    read: BTreeSet<Identity>,
    /// The files that did not exist until it opened them.
    made: BTreeSet<CString>,
    /// Where each inherited file stood before it was first read.
    offsets: BTreeMap<c_int, usize>,
    /// Bytes that the program has written to standard output and error.
    written: [u64; 2],
    /// Bytes that an earlier run has already written there.
    earlier: [u64; 2],
}

/// A file's device and inode, which all its names share.
type Identity = (u64, u64);

fn identity(status: libc::stat) -> Identity {
    (status.st_dev, status.st_ino)
}

fn stream(file: c_int) -> Option<usize> {
    matches!(file, 1 | 2).then(|| file as usize - 1)
}

fn table<'a>(strings: impl Iterator<Item = &'a CStr>) -> Vec<*const c_char> {
    let pointers = strings.map(CStr::as_ptr);
    pointers.chain([std::ptr::null()]).collect()
}

impl Restart {
    pub fn new(
        arguments: &[&CStr],
        environment: &[&'static CStr],
        mask: Set,
        earlier: [u64; 2],
    ) -> Self {
        Self {
            arguments: arguments.iter().map(|&text| text.into()).collect(),
            environment: environment.into(),
            mask,
            unseen: true,
            read: BTreeSet::new(),
            made: BTreeSet::new(),
            offsets: BTreeMap::new(),
            written: [0; 2],
            earlier,
        }
    }

    /// Whether a restart would go unnoticed.
    pub fn is_possible(&self) -> bool {
        self.unseen
    }

    /// Notes a system call that the program is about to make.
    #[allow(non_upper_case_globals, reason = "these are libc's names")]
    pub fn note(&mut self, number: c_long, arguments: [usize; 6]) {
        use libc::*;
        let int = |index: usize| arguments[index] as c_int;
        self.unseen = self.unseen
            && match number {
                SYS_open => self.opening(AT_FDCWD, arguments[0], int(1)),
                SYS_openat => self.opening(int(0), arguments[1], int(2)),
                SYS_unlink => Pointer(arguments[0])
                    .string()
                    .is_ok_and(|path| self.made.remove(path)),
                SYS_ftruncate | SYS_pwrite64 | SYS_fsync => int(0) > 2,
                SYS_close => int(0) > 2,
                SYS_lseek => int(0) > 2 || (arguments[1], int(2)) == (0, SEEK_CUR),
                SYS_ioctl => matches!(
                    arguments[1] as Ioctl,
                    TCGETS | TCGETS2 | TIOCGWINSZ | FIONREAD
                ),
                SYS_fcntl => matches!(int(1), F_GETFL | F_GETFD) || int(0) > 2 && int(1) == F_SETFD,
                SYS_prlimit64 => Pointer(arguments[2]).is_null(),
                SYS_prctl => matches!(int(0), PR_SET_NAME | PR_GET_NAME),
                SYS_clone => int(0) & CLONE_THREAD != 0,
                SYS_kill | SYS_tgkill => arguments[0] == sys::pid(),
                // Only descriptors that the calls in this list made can be written without `wrote`.
                SYS_read | SYS_readv | SYS_pread64 | SYS_write | SYS_writev => true,
                SYS_pipe | SYS_pipe2 | SYS_eventfd2 | SYS_socketpair | SYS_epoll_create1 => true,
                SYS_poll | SYS_ppoll | SYS_select | SYS_pselect6 | SYS_epoll_ctl => true,
                SYS_epoll_wait | SYS_epoll_pwait | SYS_getdents64 | SYS_getcwd => true,
                SYS_stat | SYS_lstat | SYS_fstat | SYS_newfstatat | SYS_statx | SYS_statfs => true,
                SYS_access | SYS_faccessat | SYS_faccessat2 | SYS_readlink | SYS_readlinkat => true,
                SYS_brk | SYS_mmap | SYS_munmap | SYS_mremap | SYS_mprotect | SYS_madvise => true,
                SYS_futex | SYS_clone3 | SYS_exit | SYS_set_robust_list | SYS_rseq => true,
                SYS_sched_yield | SYS_sched_getaffinity | SYS_sched_setaffinity | SYS_getcpu => {
                    true
                }
                SYS_rt_sigaction | SYS_rt_sigprocmask | SYS_sigaltstack | SYS_membarrier => true,
                SYS_rt_sigsuspend | SYS_rt_sigtimedwait | SYS_pause | SYS_alarm => true,
                SYS_setitimer => int(0) == ITIMER_REAL,
                SYS_clock_gettime | SYS_clock_getres | SYS_gettimeofday | SYS_time => true,
                SYS_nanosleep | SYS_clock_nanosleep | SYS_getrusage | SYS_times => true,
                SYS_getpid | SYS_gettid | SYS_getppid | SYS_getrandom | SYS_uname | SYS_sysinfo => {
                    true
                }
                SYS_getuid | SYS_geteuid | SYS_getgid | SYS_getegid | SYS_getrlimit => true,
                _ => false,
            };
    }

    /// Whether all that can be done through this descriptor may be done over again.
    fn opening(&mut self, folder: c_int, path: usize, flags: c_int) -> bool {
        let Ok(path) = Pointer(path).string() else {
            return true;
        };
        if flags & (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) == libc::O_RDONLY {
            self.read
                .extend(sys::status_at(folder, path, 0).map(identity));
            return true;
        }
        if flags & libc::O_TMPFILE == libc::O_TMPFILE
            || path == c"/dev/null"
            || self.made.contains(path)
        {
            return true;
        }
        if folder != libc::AT_FDCWD && !path.to_bytes().starts_with(b"/") {
            return false;
        }
        match sys::status_at(folder, path, libc::AT_SYMLINK_NOFOLLOW) {
            Ok(status) => {
                let is_plain = status.st_mode & libc::S_IFMT == libc::S_IFREG;
                is_plain && flags & libc::O_TRUNC != 0 && !self.read.contains(&identity(status))
            }
            Err(libc::ENOENT) if flags & libc::O_CREAT != 0 => self.made.insert(path.into()),
            Err(_) => true,
        }
    }

    /// Notes that the program is about to read an inherited file.
    pub fn reading(&mut self, file: c_int) {
        if self.unseen && !self.offsets.contains_key(&file) {
            self.read.extend(sys::status(file).map(identity));
            // SAFETY: no pointers.
            match unsafe { syscall!(SYS_lseek, file, 0, libc::SEEK_CUR) } {
                Ok(offset) => _ = self.offsets.insert(file, offset),
                Err(_) => self.unseen = false,
            }
        }
    }

    /// How many of the next bytes for an inherited file it has already been given.
    pub fn repeated(&self, file: c_int) -> usize {
        stream(file).map_or(0, |s| {
            self.earlier[s].saturating_sub(self.written[s]) as usize
        })
    }

    /// Notes a write to an inherited file.
    pub fn wrote(&mut self, file: c_int, count: usize) {
        match stream(file) {
            Some(stream) => self.written[stream] += count as u64,
            None => self.unseen = false,
        }
    }

    /// The bytes of standard output and error that the next run must drop.
    pub fn output(&self) -> [u64; 2] {
        [0, 1].map(|stream| self.written[stream].max(self.earlier[stream]))
    }

    /// Closes the files that the program `opened`, removes those that it made, and starts it again.
    /// Returns only an error.
    pub fn exec(&self, opened: impl Iterator<Item = c_int>) -> c_int {
        // SAFETY: the kernel put a C string there.
        let path = unsafe { CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as *const c_char) };
        let file = |path| sys::status_at(libc::AT_FDCWD, path, 0).map(identity);
        // The kernel puts a script's interpreter in front of its arguments, and will again.
        let is_script = file(path) != file(c"/proc/thread-self/exe");
        let arguments = self.arguments.iter().map(CString::as_c_str);
        let arguments = table(arguments.skip_while(|&argument| is_script && argument != path));
        let environment = table(self.environment.iter().copied());
        signal::set_real_mask(libc::SIG_SETMASK, self.mask);
        // SAFETY: the tables end in null pointers, and this run needs its descriptors no more.
        unsafe {
            for file in opened {
                _ = syscall!(SYS_close, file);
            }
            for path in &self.made {
                _ = syscall!(SYS_unlink, path.as_ptr());
            }
            for (&file, &offset) in &self.offsets {
                _ = syscall!(SYS_lseek, file, offset, libc::SEEK_SET);
            }
            let [arguments, environment] = [&arguments, &environment].map(|t| t.as_ptr());
            let failure = syscall!(SYS_execve, path.as_ptr(), arguments, environment);
            failure.err().unwrap_or(0)
        }
    }
}

//! Puts the process, and threads that the simulator asks for, under the scheduler.

use std::{
    collections::BTreeMap,
    ffi::{CStr, OsStr, c_char, c_int, c_void},
    io,
    os::unix::ffi::OsStrExt,
    path::Path,
};

use super::{
    caller::{Caller, enter},
    calls::system,
    interpose,
    restart::Restart,
    signal::{self, RESERVED},
    spin::Sites,
    sys::{self, Pointer, syscall},
    thread::Thread,
    trap, vdso,
    world::{Links, Task, World},
};
use crate::{Machine, ThreadId, journal};

/// Where glibc keeps a thread's kernel number, from the thread pointer.
const GLIBC_TID: usize = 0x2d0;
/// The same for the stack canary, which the pointer guard follows.
const GLIBC_GUARDS: usize = 0x28;

unsafe extern "C" {
    /// libc's initialiser sets this.
    static environ: *const *const c_char;
}

/// The strings of a table that ends in a null pointer.
///
/// # Safety
/// It is such a table, and the strings last.
unsafe fn strings(table: *const *const c_char) -> Vec<&'static CStr> {
    // SAFETY: the caller's promise.
    unsafe {
        let entries = (0..).map(|index| *table.add(index));
        let entries = entries.take_while(|entry| !entry.is_null());
        entries.map(|entry| CStr::from_ptr(entry)).collect()
    }
}

/// Joins the run that the environment names, with the calling thread as its main thread. Returns
/// false, having done nothing, if it names none.
///
/// # Safety
/// It is called once, with the arguments of an ELF initialiser, while the process has one thread.
/// libc's own initialisers need not have run.
pub unsafe fn start(_argc: c_int, argv: *const *const c_char, envp: *const *const c_char) -> bool {
    // SAFETY: these are the tables that the kernel made.
    let (arguments, environment) = unsafe { (strings(argv), strings(envp)) };
    let Some(path) = environment.iter().find_map(|entry| {
        let rest = entry.to_bytes().strip_prefix(journal::VARIABLE.as_bytes());
        rest?.strip_prefix(b"=")
    }) else {
        return false;
    };
    let path = Path::new(OsStr::from_bytes(path));
    let Some(thread) = Thread::new(ThreadId::MAIN) else {
        sys::die("there is no memory for the simulator's stack");
    };
    // SAFETY: there is one thread, whose storage the loader has set up, and the stack is new.
    unsafe {
        // What start-up left on the program's stack would differ between a run and its replay.
        sys::on_stack(thread.stack().end, || {
            Caller::create(make_world(thread, path, &arguments, &environment));
            thread.bind(sys::thread_pointer());
            Caller::with(thread, take_over);
        });
    }
    // The loader has left real random numbers and times there, for uninitialised variables to find.
    sys::wipe_stack();
    true
}

fn make_world(
    thread: &'static Thread,
    journal: &Path,
    arguments: &[&CStr],
    environment: &[&'static CStr],
) -> World {
    let machine = Machine::attach(journal).unwrap_or_else(|error| {
        let journal = journal.display();
        sys::die(&format!("cannot open the run's journal {journal}: {error}"))
    });
    let actions = trap::install().unwrap_or_else(|errno| {
        let cause = io::Error::from_raw_os_error(errno);
        machine.refuse(format!("cannot install a signal handler: {cause}"))
    });
    let mask = signal::set_real_mask(libc::SIG_UNBLOCK, RESERVED);
    let mut clear_tid = sys::thread_pointer() + GLIBC_TID;
    // SAFETY: the result is one pointer. Kernels built without the call leave it alone.
    _ = unsafe { syscall!(SYS_prctl, libc::PR_GET_TID_ADDRESS, &raw mut clear_tid) };
    let rerun = machine.run.rerun();
    World {
        tasks: BTreeMap::from([(thread.id, Task::new(thread, sys::tid(), clear_tid, mask))]),
        futexes: BTreeMap::new(),
        probing: Default::default(),
        ended: None,
        reporter: None,
        newest: thread.id,
        actions,
        alarm: None,
        links: Links {
            is_child: machine.run.is_child(),
            ..Links::default()
        },
        random: oorandom::Rand64::new(rerun.process.into()),
        restart: Restart::new(arguments, environment, mask, rerun.output),
        interrupts: false,
        sites: Sites::new(rerun.yields),
        machine,
    }
}

fn take_over(caller: &mut Caller) {
    sys::detect_registers();
    interpose::find_originals();
    // SAFETY: `getauxval` has no preconditions.
    let seed = unsafe { libc::getauxval(libc::AT_RANDOM) };
    _ = system::random(caller, Pointer(seed as usize), 16);
    // The loader has already made two secrets from the real bytes, and programs leave both on their
    // stacks. They can be replaced only while no initialiser has stored anything under them.
    // SAFETY: there is one thread.
    if unsafe { environ }.is_null() {
        let guards = sys::thread_pointer() + GLIBC_GUARDS;
        // The canary's first byte stays zero, to stop string functions.
        _ = system::random(caller, Pointer(guards + 1), 15);
    }
    // SAFETY: the process has one thread.
    if !unsafe { vdso::redirect() } {
        caller.machine().refuse(
            "the kernel will not let dejawarp redirect its clock functions (the vDSO); \
             it may have been built with CONFIG_MSEAL_SYSTEM_MAPPINGS, or a security policy \
             forbids changing code",
        );
    }
    caller.world().sites.plant_loaded();
    caller.arm();
}

/// Starts a detached thread that runs `f` as program code, under the scheduler. Reports call it
/// `name`. Call this from outside [`enter`].
pub fn spawn(name: String, f: impl FnOnce() + Send + 'static) -> io::Result<ThreadId> {
    extern "C" fn run<F: FnOnce()>(f: *mut c_void) -> *mut c_void {
        // SAFETY: this is the box made below, and only this thread has it.
        let f = unsafe { Box::from_raw(f.cast::<F>()) };
        f();
        std::ptr::null_mut()
    }
    fn create<F: FnOnce()>(f: F) -> c_int {
        let (f, mut handle) = (Box::into_raw(Box::new(f)), 0);
        // SAFETY: the new thread takes the box, and if there is none it is still ours.
        unsafe {
            let error = libc::pthread_create(&raw mut handle, std::ptr::null(), run::<F>, f.cast());
            match error {
                0 => _ = libc::pthread_detach(handle),
                _ => drop(Box::from_raw(f)),
            }
            error
        }
    }
    enter(|caller| caller.task().child_name = Some(name));
    let error = create(f);
    let child = enter(|caller| {
        caller.task().child_name = None;
        caller.task().child
    });
    let child = child.filter(|_| error == 0);
    child.ok_or_else(|| io::Error::from_raw_os_error(error))
}

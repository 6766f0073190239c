//! OpenMP's device constructs.

mod routines;

use std::{
    ffi::{c_int, c_uint},
    sync::Arc,
};

use super::{depend, maps::Maps, outcome::sure};
use crate::runtime::{
    as_initial_thread,
    icv::{self, TargetOffload},
    offload::{
        self, Accelerator, Clause, Data, Error, LoadedKernel, Model, Presence, Result, Session,
        When,
    },
    task::{self, Dependence},
};

type Body = unsafe extern "C" fn(*mut u64);

const DEFAULT_DEVICE: c_int = -1;
/// What a false `if` clause passes.
const HOST_FALLBACK: c_int = -2;
const NOWAIT: c_uint = 1;
const EXIT_DATA: c_uint = 2;

/// Each OpenMP thread is a warp, with a stack of this many bytes in global memory.
const WARP_STACK: u64 = 128 << 10;
const USUAL_THREADS: u32 = 8;

/// How many devices OpenMP has. That is also the host's device number.
fn device_count() -> c_int {
    match icv::target_offload() {
        TargetOffload::Disabled => 0,
        _ => sure(offload::device_count()) as c_int,
    }
}

/// The accelerator with this number. `None` is the host.
fn numbered(number: c_int) -> Result<Option<Arc<Accelerator>>> {
    match device_count() {
        count if number == count => Ok(None),
        count if (0..count).contains(&number) => offload::accelerator(number as u32).map(Some),
        _ => Err(Error::NoDevice(number.into())),
    }
}

/// The accelerator that a construct's device argument names.
fn resolve(device: c_int) -> Option<Arc<Accelerator>> {
    match device {
        _ if icv::target_offload() == TargetOffload::Disabled => None,
        HOST_FALLBACK => None,
        DEFAULT_DEVICE => sure(numbered(icv::default_device())),
        _ => sure(numbered(device)),
    }
}

/// What a `target` construct's clauses ask for. Zero leaves one open.
#[derive(Clone, Copy, Default)]
struct Limits {
    teams: u32,
    threads: u32,
}

impl Limits {
    /// # Safety
    ///
    /// `list` must be GCC's: words that each hold a device type, an id and a value or a flag for a
    /// value in the next word, and then a zero.
    unsafe fn decode(mut list: *const i64) -> Self {
        let mut limits = Self::default();
        // SAFETY: reading stops at the zero.
        let mut next = || unsafe {
            list = list.add(1);
            list.sub(1).read()
        };
        while let Some(word) = Some(next()).filter(|&word| word != 0) {
            let value = if word & 0x80 != 0 { next() } else { word >> 16 };
            let value = value.clamp(0, i32::MAX.into()) as u32;
            match word & 0xff7f {
                0x100 => limits.teams = value,
                0x200 => limits.threads = value,
                _ => {}
            }
        }
        limits
    }
}

/// Runs `work` as a target task.
///
/// # Safety
///
/// `dependences` must be null or GCC's list.
unsafe fn as_task(flags: c_uint, dependences: *const usize, work: impl FnOnce() + Send + 'static) {
    // SAFETY: our caller's promise.
    unsafe {
        depend::with(dependences, |list| {
            if flags & NOWAIT != 0 {
                return task::spawn_offload(list, Box::new(work));
            }
            task::await_dependences(list);
            work();
        })
    }
}

fn launch(
    session: &mut Session,
    on: &Accelerator,
    loaded: LoadedKernel,
    limits: Limits,
    words: &[u64],
) -> Result<()> {
    let kernel = loaded.kernel;
    let threads = if limits.threads == 0 {
        USUAL_THREADS
    } else {
        limits.threads
    };
    let warps = threads.min(kernel.max_threads / 32).max(1);
    // Each block takes as many teams as it must, one after the other.
    let capacity = on.capacity(kernel, warps * 32)?;
    let blocks = if limits.teams == 0 {
        capacity
    } else {
        limits.teams.min(capacity)
    };
    let stacks = session.scratch(u64::from(blocks * warps) * WARP_STACK)?;
    let arguments = session.arguments(words)?;
    session.launch(
        loaded,
        blocks,
        [32, warps],
        &[arguments, stacks, WARP_STACK],
    )
}

fn run_on_host(body: Body, mut addresses: Vec<u64>, clauses: &[Clause], limits: Limits) {
    let mut copies = vec![];
    for (address, clause) in addresses.iter_mut().zip(clauses) {
        if let Clause::Private { bytes, align }
        | Clause::Data(Data {
            presence: Presence::Private,
            bytes: Some(bytes),
            align,
            ..
        }) = clause
        {
            let mut copy = vec![0u8; bytes.len() + *align as usize];
            let padding = copy.as_ptr().align_offset(*align as usize);
            copy[padding..][..bytes.len()].copy_from_slice(bytes);
            *address = copy[padding..].as_mut_ptr() as u64;
            copies.push(copy);
        }
    }
    let limit = Some(limits.threads).filter(|&threads| threads > 0);
    // SAFETY: the outlined region takes its construct's addresses.
    as_initial_thread(limit, || unsafe { body(addresses.as_mut_ptr()) });
}

/// The work of a `target` construct, with all that it needs from the caller's frame. `deferred` holds
/// its dependences, if it has `nowait`.
fn target(
    device: c_int,
    body: Body,
    maps: Maps,
    limits: Limits,
    deferred: Option<&[Dependence]>,
) -> impl FnOnce() + Send + use<> {
    let on = resolve(device);
    let clauses = match deferred {
        None => maps.clauses(),
        Some(dependences) => maps.deferred_clauses(|host| {
            let is_awaited = dependences.iter().any(|d| d.address as u64 == host.start);
            is_awaited || on.iter().any(|on| on.device_address(host).is_some())
        }),
    };
    move || {
        let Some(on) = on else {
            let addresses = maps.0.iter().map(|item| item.host.start);
            return run_on_host(body, addresses.collect(), &clauses, limits);
        };
        let kernel = super::image::kernel(&on, body as usize as u64);
        sure(on.session("target", When::Now, |session| {
            let region = session.enter(Model::OpenMp, &clauses)?;
            launch(session, &on, kernel, limits, &region.words[..maps.0.len()])?;
            session.exit(region)
        }));
    }
}

/// The work of a directive that only moves data.
fn data_work(
    device: c_int,
    kind: &'static str,
    body: impl FnOnce(&mut Session) -> Result<()> + Send,
) -> impl FnOnce() + Send {
    let on = resolve(device);
    move || {
        if let Some(on) = on.filter(|_| !task::is_cancelled()) {
            sure(on.session(kind, When::Now, body));
        }
    }
}

fn update(device: c_int, maps: Maps) -> impl FnOnce() + Send {
    let items = maps.updates();
    data_work(device, "update", move |session| {
        session.update(Model::OpenMp, &items)
    })
}

/// # Safety
///
/// `addresses` must be the array that `maps` was made from.
unsafe fn begin_data(device: c_int, maps: Maps, addresses: *mut u64) {
    let words = sure(offload::begin_data(
        resolve(device),
        Model::OpenMp,
        &maps.clauses(),
    ));
    // SAFETY: our caller's promise.
    unsafe { maps.answer(addresses, &words) };
}

entry_points! {
    fn GOMP_target_ext(
        device: c_int,
        body: Body,
        count: usize,
        addresses: *mut u64,
        sizes: *const u64,
        kinds: *const u16,
        flags: c_uint,
        dependences: *const usize,
        limits: *const i64,
    ) {
        let maps = Maps::new(count, addresses, sizes, kinds);
        let work = depend::with(dependences, |list| {
            target(device, body, maps, Limits::decode(limits), (flags & NOWAIT != 0).then_some(list))
        });
        as_task(flags, dependences, work);
    }

    fn GOMP_target(device: c_int, body: Body, _: usize, count: usize, addresses: *mut u64, sizes: *const u64, kinds: *const u8) {
        target(device, body, Maps::narrow(count, addresses, sizes, kinds), Limits::default(), None)();
    }

    fn GOMP_target_data_ext(device: c_int, count: usize, addresses: *mut u64, sizes: *const u64, kinds: *const u16) {
        begin_data(device, Maps::new(count, addresses, sizes, kinds), addresses);
    }

    fn GOMP_target_data(device: c_int, _: usize, count: usize, addresses: *mut u64, sizes: *const u64, kinds: *const u8) {
        begin_data(device, Maps::narrow(count, addresses, sizes, kinds), addresses);
    }

    fn GOMP_target_end_data() {
        sure(offload::end_data());
    }

    fn GOMP_target_update_ext(
        device: c_int,
        count: usize,
        addresses: *mut u64,
        sizes: *const u64,
        kinds: *const u16,
        flags: c_uint,
        dependences: *const usize,
    ) {
        as_task(flags, dependences, update(device, Maps::new(count, addresses, sizes, kinds)));
    }

    fn GOMP_target_update(device: c_int, _: usize, count: usize, addresses: *mut u64, sizes: *const u64, kinds: *const u8) {
        update(device, Maps::narrow(count, addresses, sizes, kinds))();
    }

    fn GOMP_target_enter_exit_data(
        device: c_int,
        count: usize,
        addresses: *mut u64,
        sizes: *const u64,
        kinds: *const u16,
        flags: c_uint,
        dependences: *const usize,
    ) {
        let maps = Maps::new(count, addresses, sizes, kinds);
        if flags & EXIT_DATA != 0 {
            let items = maps.releases();
            let work = move |session: &mut Session| session.release(Model::OpenMp, &items);
            as_task(flags, dependences, data_work(device, "exit data", work));
        } else {
            let clauses = maps.lasting_clauses();
            let work = move |session: &mut Session| session.acquire(Model::OpenMp, &clauses).map(drop);
            as_task(flags, dependences, data_work(device, "enter data", work));
        }
    }
}

//! Worksharing constructs.
//!
//! GCC has an entry point for each combination of schedule, `ordered` clause and variable type.
//! Those that take the next chunk all do the same, and are other names for one of them.

use std::slice;

use super::{
    Bool,
    parallel::{self, Data, Function},
    reduction::Reductions,
};
use crate::runtime::{
    icv::{
        self, Schedule,
        ScheduleKind::{self, Dynamic, Guided, Static},
    },
    team,
    work::{self, Iterations, Order, Request},
};

/// Where a chunk's bound goes. The variable is a `long` or an `unsigned long long`.
type Bound = *mut u64;

fn run_schedule(monotonic: bool) -> Schedule {
    let mut schedule = icv::current().schedule;
    schedule.monotonic |= monotonic;
    schedule
}

/// The schedule of the entry points that take it as a number. Any other than a kind with a chunk
/// size is `runtime`. They serve scans and conditional `lastprivate`, which need chunks in order.
fn numbered(number: i64, chunk: u64) -> Schedule {
    match ScheduleKind::numbered(number as u32 & i32::MAX as u32) {
        Some(kind @ (Static | Dynamic | Guided)) => Schedule::new(kind, chunk, true),
        _ => run_schedule(true),
    }
}

fn a_loop(iterations: Iterations, schedule: Schedule, order: Order<'_>) -> Request<'_> {
    Request {
        kind: "loop",
        iterations,
        schedule,
        order,
    }
}

/// Sections are numbered from 1.
fn sections(kind: &'static str, count: u32, monotonic: bool) -> Request<'static> {
    let schedule = Schedule::new(Dynamic, 1, monotonic);
    let iterations = Iterations::of(1..u64::from(count) + 1);
    Request {
        kind,
        ..a_loop(iterations, schedule, Order::Free)
    }
}

unsafe fn nest<'a>(depth: u32, counts: *const u64, schedule: Schedule) -> Request<'a> {
    // SAFETY: GCC passes the iteration count of each loop of the nest.
    let counts = unsafe { slice::from_raw_parts(counts, depth as usize) };
    let inner = &counts[1..];
    a_loop(
        Iterations::of(0..counts[0]),
        schedule,
        Order::Doacross(inner),
    )
}

/// Begins a construct that may have task reductions, and may want as much shared memory as
/// `scratch` says.
unsafe fn begin_with(request: Request<'_>, reductions: Reductions, scratch: *mut usize) {
    work::begin(request);
    if reductions.is_present() {
        reductions.open_in_work();
    }
    // SAFETY: it is null, or the caller's variable.
    if let Some(scratch) = unsafe { scratch.as_mut() } {
        *scratch = work::scratch(*scratch);
    }
}

/// A null `first` means that GCC schedules the loop itself.
#[inline]
unsafe fn next(first: Bound, end: Bound) -> bool {
    first.is_null() || {
        let chunk = work::next_chunk();
        // SAFETY: these are the caller's variables.
        chunk
            .map(|chunk| unsafe { (*first, *end) = chunk })
            .is_some()
    }
}

fn next_section() -> u32 {
    work::next_chunk().map_or(0, |(section, _)| section as u32)
}

/// Defines the entry points that begin a loop with one schedule. Each row has the parameters that
/// the schedule takes and its value, and then names: for a `long` and an `unsigned long long`
/// variable, and where they exist for a combined `parallel` loop and its older form.
macro_rules! loops {
    ($(($($chunk:ident)?) $schedule:expr, $order:expr =>
       $long:ident $unsigned:ident $(/ $combined:ident $($older:ident)?)?;)*) => {$(
        entry_points! {
            fn $long(start: i64, stop: i64, step: i64, $($chunk: u64,)? first: Bound, end: Bound) -> bool {
                work::begin(a_loop(Iterations::signed(start, stop, step), $schedule, $order));
                next(first, end)
            }

            fn $unsigned(
                up: Bool, start: u64, stop: u64, step: u64, $($chunk: u64,)? first: Bound, end: Bound,
            ) -> bool {
                work::begin(a_loop(Iterations::unsigned(up.get(), start, stop, step), $schedule, $order));
                next(first, end)
            }
        }
        combined! { ($($chunk)?) $schedule => $($combined $($older)?)? }
    )*};
}

macro_rules! combined {
    ($chunk:tt $schedule:expr =>) => {};
    (($($chunk:ident)?) $schedule:expr => $name:ident) => {
        entry_points! {
            fn $name(
                function: Function, data: Data, threads: u32,
                start: i64, stop: i64, step: i64, $($chunk: u64,)? flags: u32,
            ) {
                let request = a_loop(Iterations::signed(start, stop, step), $schedule, Order::Free);
                parallel::fork(threads, flags).run(&|| {
                    work::begin(request);
                    data.pass_to(function);
                });
            }
        }
    };
    (($($chunk:ident)?) $schedule:expr => $name:ident $older:ident) => {
        combined! { ($($chunk)?) $schedule => $name }
        entry_points! {
            fn $older(
                function: Function, data: Data, threads: u32,
                start: i64, stop: i64, step: i64, $($chunk: u64)?
            ) {
                let request = a_loop(Iterations::signed(start, stop, step), $schedule, Order::Free);
                parallel::start(function, data, threads, move || work::begin(request));
            }
        }
    };
}

loops! {
    (chunk) Schedule::new(Static, chunk, true), Order::Free =>
        GOMP_loop_static_start GOMP_loop_ull_static_start
        / GOMP_parallel_loop_static GOMP_parallel_loop_static_start;
    (chunk) Schedule::new(Dynamic, chunk, true), Order::Free =>
        GOMP_loop_dynamic_start GOMP_loop_ull_dynamic_start
        / GOMP_parallel_loop_dynamic GOMP_parallel_loop_dynamic_start;
    (chunk) Schedule::new(Guided, chunk, true), Order::Free =>
        GOMP_loop_guided_start GOMP_loop_ull_guided_start
        / GOMP_parallel_loop_guided GOMP_parallel_loop_guided_start;
    () run_schedule(true), Order::Free =>
        GOMP_loop_runtime_start GOMP_loop_ull_runtime_start
        / GOMP_parallel_loop_runtime GOMP_parallel_loop_runtime_start;
    (chunk) Schedule::new(Dynamic, chunk, false), Order::Free =>
        GOMP_loop_nonmonotonic_dynamic_start GOMP_loop_ull_nonmonotonic_dynamic_start
        / GOMP_parallel_loop_nonmonotonic_dynamic;
    () run_schedule(false), Order::Free =>
        GOMP_loop_nonmonotonic_runtime_start GOMP_loop_ull_nonmonotonic_runtime_start
        / GOMP_parallel_loop_nonmonotonic_runtime;
    (chunk) Schedule::new(Static, chunk, true), Order::Ordered =>
        GOMP_loop_ordered_static_start GOMP_loop_ull_ordered_static_start;
    (chunk) Schedule::new(Dynamic, chunk, true), Order::Ordered =>
        GOMP_loop_ordered_dynamic_start GOMP_loop_ull_ordered_dynamic_start;
    (chunk) Schedule::new(Guided, chunk, true), Order::Ordered =>
        GOMP_loop_ordered_guided_start GOMP_loop_ull_ordered_guided_start;
    () run_schedule(true), Order::Ordered =>
        GOMP_loop_ordered_runtime_start GOMP_loop_ull_ordered_runtime_start;
}

/// Defines the entry points that begin a doacross nest, whichever the variable's type.
macro_rules! nests {
    ($(($($chunk:ident)?) $schedule:expr => $name:ident;)*) => {
        entry_points! {$(
            fn $name(depth: u32, counts: *const u64, $($chunk: u64,)? first: Bound, end: Bound) -> bool {
                work::begin(nest(depth, counts, $schedule));
                next(first, end)
            }
        )*}
    };
}

nests! {
    (chunk) Schedule::new(Static, chunk, true) => GOMP_loop_doacross_static_start;
    (chunk) Schedule::new(Dynamic, chunk, true) => GOMP_loop_doacross_dynamic_start;
    (chunk) Schedule::new(Guided, chunk, true) => GOMP_loop_doacross_guided_start;
    () run_schedule(true) => GOMP_loop_doacross_runtime_start;
}

/// Defines the entry points that take a numbered schedule, task reductions and scratch memory.
macro_rules! general {
    ($($name:ident($($parameter:ident: $type:ty),*) |$schedule:ident| $request:expr;)*) => {
        entry_points! {$(
            fn $name(
                $($parameter: $type,)* number: i64, chunk: u64, first: Bound, end: Bound,
                reductions: Reductions, scratch: *mut usize,
            ) -> bool {
                let $schedule = numbered(number, chunk);
                begin_with($request, reductions, scratch);
                next(first, end)
            }
        )*}
    };
}

general! {
    GOMP_loop_start(start: i64, stop: i64, step: i64)
        |schedule| a_loop(Iterations::signed(start, stop, step), schedule, Order::Free);
    GOMP_loop_ordered_start(start: i64, stop: i64, step: i64)
        |schedule| a_loop(Iterations::signed(start, stop, step), schedule, Order::Ordered);
    GOMP_loop_ull_start(up: Bool, start: u64, stop: u64, step: u64)
        |schedule| a_loop(Iterations::unsigned(up.get(), start, stop, step), schedule, Order::Free);
    GOMP_loop_ull_ordered_start(up: Bool, start: u64, stop: u64, step: u64)
        |schedule| a_loop(Iterations::unsigned(up.get(), start, stop, step), schedule, Order::Ordered);
    GOMP_loop_doacross_start(depth: u32, counts: *const u64)
        |schedule| nest(depth, counts, schedule);
}

entry_points! {
    fn GOMP_loop_runtime_next(first: Bound, end: Bound) -> bool {
        next(first, end)
    }

    fn GOMP_loop_end_cancel() -> bool {
        work::end();
        team::barrier()
    }

    fn GOMP_loop_end_nowait() {
        work::end();
    }

    fn GOMP_ordered_start() {
        work::enter_ordered();
    }

    fn GOMP_ordered_end() {
        work::leave_ordered();
    }

    fn GOMP_doacross_post(indices: *const u64) {
        let mut loops = 0..;
        work::post_iteration(|| *indices.add(loops.next().unwrap_or_default()));
    }

    fn GOMP_sections_start(count: u32) -> u32 {
        work::begin(sections("sections", count, false));
        next_section()
    }

    fn GOMP_sections2_start(count: u32, reductions: Reductions, scratch: *mut usize) -> u32 {
        begin_with(sections("sections", count, true), reductions, scratch);
        next_section()
    }

    fn GOMP_sections_next() -> u32 {
        next_section()
    }

    fn GOMP_parallel_sections(function: Function, data: Data, threads: u32, count: u32, flags: u32) {
        parallel::fork(threads, flags).run(&|| {
            work::begin(sections("sections", count, false));
            data.pass_to(function);
        });
    }

    fn GOMP_parallel_sections_start(function: Function, data: Data, threads: u32, count: u32) {
        let request = sections("sections", count, false);
        parallel::start(function, data, threads, move || work::begin(request));
    }

    /// GCC calls this only for a `scope` that has task reductions.
    fn GOMP_scope_start(reductions: Reductions) {
        work::begin(sections("scope", 0, true));
        reductions.open_in_work();
    }

    fn GOMP_single_start() -> bool {
        work::single()
    }

    /// Gives null to the thread that is to run the region.
    fn GOMP_single_copy_start() -> *mut u8 {
        if work::single() { std::ptr::null_mut() } else { work::receive() }
    }

    fn GOMP_single_copy_end(data: *mut u8) {
        work::broadcast(data);
    }
}

variadic_entry_points! {
    fn GOMP_doacross_wait(indices) {
        work::await_iteration(|| indices.next() as u64);
    }
}

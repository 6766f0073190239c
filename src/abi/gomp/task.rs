//! Tasks, taskloops and the waits for them.

use std::ptr;

use super::{Bool, depend, parallel::Function, reduction::Reductions};
use crate::runtime::{
    task::{self, Grain, Request},
    work::Iterations,
};

const FINAL: u32 = 1 << 1;
const DEPEND: u32 = 1 << 3;
const PRIORITY: u32 = 1 << 4;
const UP: u32 = 1 << 8;
const GRAINSIZE: u32 = 1 << 9;
const IF: u32 = 1 << 10;
const NOGROUP: u32 = 1 << 11;
const REDUCTION: u32 = 1 << 12;
const DETACH: u32 = 1 << 13;
const STRICT: u32 = 1 << 14;

/// Makes a task's data, given its address, from what the creator has. Without one that is a copy.
type Constructor = Option<unsafe extern "C" fn(*mut u8, *mut u8)>;

/// The arguments that `GOMP_task` and `GOMP_taskloop` share.
#[derive(Clone, Copy)]
struct Outline {
    function: Function,
    source: *mut u8,
    constructor: Constructor,
    size: usize,
    align: usize,
    flags: u32,
}

impl Outline {
    fn has(self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    fn request(self, deferrable: bool, priority: i32) -> Request<'static> {
        Request {
            function: self.function,
            in_place: None,
            size: self.size,
            align: self.align,
            cleans_up: self.constructor.is_some(),
            deferrable,
            is_final: self.has(FINAL),
            priority: priority.max(0) as u32,
            detach: self.has(DETACH),
            dependences: &[],
        }
    }

    #[inline]
    unsafe fn fill(self, data: *mut u8) {
        // SAFETY: the task has `size` bytes, and so has a source that no constructor reads.
        unsafe {
            match self.constructor {
                Some(constructor) => constructor(data, self.source),
                None if self.size > 0 => data.copy_from_nonoverlapping(self.source, self.size),
                None => {}
            }
        }
    }

    /// The data of a taskloop begins with a task's two bounds, and then the address of the
    /// descriptor of its reductions.
    unsafe fn taskloop(self, amount: u64, priority: i32, iterations: Iterations) {
        let grain = match amount {
            _ if self.has(GRAINSIZE) && self.has(STRICT) => Grain::Exactly(amount),
            _ if self.has(GRAINSIZE) => Grain::AtLeast(amount),
            0 => Grain::Default,
            _ => Grain::Tasks(amount),
        };
        // SAFETY: the data is as described, and the function is GCC's for it.
        unsafe {
            if !self.has(NOGROUP) {
                task::begin_group();
                if self.has(REDUCTION) {
                    (*self.source.add(16).cast::<Reductions>()).open_in_group();
                }
            }
            for chunk in task::split(iterations.count(), grain) {
                task::spawn(self.request(self.has(IF), priority), |data, _| {
                    self.fill(data);
                    data.cast::<[u64; 2]>()
                        .write(iterations.values(chunk).into());
                });
            }
        }
        if !self.has(NOGROUP) {
            task::end_group();
        }
    }
}

entry_points! {
    /// Older GCCs pass fewer arguments, so `flags` says which of the last three are there.
    fn GOMP_task(
        function: Function, source: *mut u8, constructor: Constructor, size: usize, align: usize,
        deferrable: Bool, flags: u32, dependences: *const usize, priority: i32, event: *mut u64,
    ) {
        let outline = Outline { function, source, constructor, size, align, flags };
        let priority = if outline.has(PRIORITY) { priority } else { 0 };
        let request = outline.request(deferrable.get(), priority);
        let dependences = if outline.has(DEPEND) { dependences } else { ptr::null() };
        depend::with(dependences, |dependences| {
            let in_place = constructor.is_none().then_some(source);
            task::spawn(Request { in_place, dependences, ..request }, |data, handle| {
                if request.detach {
                    *event = handle;
                    // The task's own copy of the handle comes first in its data.
                    if !source.is_null() {
                        source.cast::<u64>().write(handle);
                    }
                }
                outline.fill(data);
            });
        });
    }

    fn GOMP_taskloop(
        function: Function, source: *mut u8, constructor: Constructor, size: usize, align: usize,
        flags: u32, amount: u64, priority: i32, start: i64, stop: i64, step: i64,
    ) {
        let outline = Outline { function, source, constructor, size, align, flags };
        outline.taskloop(amount, priority, Iterations::signed(start, stop, step));
    }

    fn GOMP_taskloop_ull(
        function: Function, source: *mut u8, constructor: Constructor, size: usize, align: usize,
        flags: u32, amount: u64, priority: i32, start: u64, stop: u64, step: u64,
    ) {
        let outline = Outline { function, source, constructor, size, align, flags };
        outline.taskloop(amount, priority, Iterations::unsigned(outline.has(UP), start, stop, step));
    }

    fn GOMP_taskwait() {
        task::await_children();
    }

    fn GOMP_taskwait_depend(dependences: *const usize) {
        depend::with(dependences, task::await_dependences);
    }

    fn GOMP_taskyield() {
        task::give_way();
    }

    fn GOMP_taskgroup_start() {
        task::begin_group();
    }

    fn GOMP_taskgroup_end() {
        task::end_group();
    }

    fn omp_fulfill_event(handle: u64) {
        task::fulfil(handle);
    }
}

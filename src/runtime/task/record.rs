//! What the runtime knows of one task.

use std::{
    cell::{Cell, RefCell},
    ffi::c_void,
    num::NonZeroU64,
    ops::Deref,
    ptr::{self, NonNull},
    sync::{
        Arc, Mutex,
        atomic::{
            AtomicBool, AtomicU8, AtomicU32, AtomicU64,
            Ordering::{AcqRel, Acquire, Relaxed},
        },
    },
};

use super::{
    depend::{Successors, Table},
    group::Group,
    reduction::Scope,
};
use crate::{
    device::is_simulated,
    runtime::{
        event::Marks,
        icv::Icvs,
        memory,
        team::{Here, Interest, Team},
    },
};

/// Names a task, implicit or explicit. It is not zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskId(pub u64);

impl TaskId {
    fn fresh() -> Self {
        static TAKEN: AtomicU64 = AtomicU64::new(1);
        thread_local! {
            static SPARE: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
        }
        let (mut next, mut end) = SPARE.get();
        if next == end {
            // Batches spare real threads a shared counter. A trace reads better without gaps.
            let batch = if is_simulated() { 1 } else { 4096 };
            next = TAKEN.fetch_add(batch, Relaxed);
            end = next + batch;
        }
        SPARE.set((next + 1, end));
        Self(next)
    }
}

/// The ancestors that may run a task while they wait. Its parent and the owner of its taskgroup
/// have to; two more generations keep threads busy in recursive programs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Kin {
    generations: [Option<NonZeroU64>; 3],
    group_owner: Option<NonZeroU64>,
}

impl Kin {
    fn of_child(parent: &Task) -> Self {
        let id = |id: TaskId| NonZeroU64::new(id.0);
        let [grandparent, great_grandparent, _] = parent.kin.generations;
        Self {
            generations: [id(parent.id), grandparent, great_grandparent],
            group_owner: parent.group().and_then(|group| id(group.owner)),
        }
    }

    /// Whether a thread that waits with `interest` may run the task.
    pub fn suits(&self, interest: Interest) -> bool {
        match interest {
            Interest::Anything => true,
            Interest::Below(task) => {
                let mut ancestors = self.generations.iter().chain([&self.group_owner]);
                ancestors.any(|id| id.is_some_and(|id| id.get() == task.0))
            }
            Interest::Turn(_) => false,
        }
    }
}

/// The code of a task, which gets the address of the task's data.
pub type Function = unsafe extern "C" fn(*mut c_void);

/// What a task does.
#[derive(Clone, Copy)]
pub enum Body {
    /// It runs the program's code.
    Code {
        function: Function,
        /// Whether that happens even if the task is cancelled.
        must_run: bool,
    },
    /// A helper thread runs the closure that is its data.
    Offload,
    /// Nothing: it is an implicit task, or a wait for dependences.
    Empty,
    /// Nothing, and it completes as soon as it is ready. It stands for a set of predecessors.
    Join,
}

/// A task's record, which its data follows in one block.
///
/// The cells belong to one thread at a time: the creator, then whoever holds the queue that the
/// task is in, then the thread that runs it.
pub struct Task {
    references: AtomicU32,
    /// Its name.
    pub id: TaskId,
    /// Its data environment's ICVs.
    pub icvs: Cell<Icvs>,
    /// Whether it is a final task.
    pub is_final: bool,
    pub(super) body: Body,
    pub(super) data: *mut u8,
    pub(super) priority: u32,
    pub(super) kin: Kin,
    team: NonNull<Team>,
    parent: *const Task,
    /// The innermost taskgroup, which before and after the body is the one that the task is in.
    pub(super) group: Cell<*const Group>,
    pub(super) reductions: RefCell<Option<Arc<Scope>>>,

    pub(super) is_detached: bool,
    /// Whether its creator waits to run it.
    pub(super) is_undeferred: AtomicBool,
    /// Its incomplete predecessors, and one more while it is being made.
    pub(super) blockers: AtomicU32,
    /// Its body and its completion event, as far as they are outstanding.
    pub(super) unfinished: AtomicU8,
    /// Unused unless it `has_dependences`.
    pub(super) successors: Mutex<Successors>,
    pub(super) has_dependences: Cell<bool>,
    /// The addresses of its `mutexinoutset` dependences.
    pub(super) exclusive: RefCell<Vec<usize>>,
    /// The next task in its queue.
    pub(super) next: Cell<Option<TaskRef>>,
    /// The events that its start, and then its completion, come after.
    pub(super) after: Marks,

    /// The dependences among its children.
    pub(super) table: RefCell<Option<Box<Table>>>,
    /// The ends of its children.
    pub(super) ended: Marks,
    /// Its incomplete children that may outlast their creation. Together they hold one reference
    /// to it, and hold the team's barrier back.
    pub(super) children: AtomicU32,
}

impl Task {
    /// A task that nothing links to yet, and that has no parent.
    #[inline]
    fn new(team: &Team, icvs: Icvs, body: Body) -> Self {
        Self {
            references: AtomicU32::new(1),
            id: TaskId::fresh(),
            icvs: Cell::new(icvs),
            is_final: false,
            body,
            data: ptr::null_mut(),
            priority: 0,
            kin: Kin::default(),
            team: team.into(),
            parent: ptr::null(),
            group: Cell::new(ptr::null()),
            reductions: RefCell::default(),
            is_detached: false,
            is_undeferred: AtomicBool::new(false),
            blockers: AtomicU32::new(1),
            unfinished: AtomicU8::new(1),
            successors: Mutex::default(),
            has_dependences: Cell::new(false),
            exclusive: RefCell::default(),
            next: Cell::new(None),
            after: Marks::default(),
            table: RefCell::default(),
            ended: Marks::default(),
            children: AtomicU32::new(0),
        }
    }

    #[inline]
    fn descend_from(&mut self, parent: &Self) {
        self.is_final = parent.is_final;
        self.kin = Kin::of_child(parent);
        self.parent = parent;
        self.group = parent.group.clone();
        self.reductions = parent.reductions.clone();
    }

    // A team, a parent and a taskgroup each wait for, or are kept by, their incomplete tasks.
    // Nobody asks a complete task for them.

    pub(super) fn team(&self) -> &Team {
        // SAFETY: see above.
        unsafe { self.team.as_ref() }
    }

    /// The task that made this explicit task.
    pub(super) fn parent(&self) -> &Task {
        // SAFETY: see above.
        unsafe { self.parent.as_ref() }.expect("an explicit task has a parent")
    }

    pub(in crate::runtime) fn group(&self) -> Option<&Group> {
        // SAFETY: see above.
        unsafe { self.group.get().as_ref() }
    }

    pub(super) fn is_exclusive(&self) -> bool {
        !self.exclusive.borrow().is_empty()
    }

    /// Lets go of its children, on which no later one can depend.
    pub(in crate::runtime) fn forget_children(&self) {
        self.table.take();
    }

    /// Adds a reference that [`TaskRef::reclaim`] takes back.
    pub(super) fn retain(&self) {
        self.references.fetch_add(1, Relaxed);
    }
}

/// A counted reference to a task.
pub struct TaskRef(NonNull<Task>);

// SAFETY: see `Task` for who may touch what.
unsafe impl Send for TaskRef {}

impl TaskRef {
    pub fn implicit(team: &Team, icvs: Icvs) -> Self {
        Self(memory::place(Task::new(team, icvs, Body::Empty)))
    }

    /// Makes a child of the current task, with room for `size` bytes of data.
    #[inline]
    pub(super) fn child(
        here: Here,
        body: Body,
        size: usize,
        align: usize,
        adjust: impl FnOnce(&mut Task),
    ) -> Self {
        let (parent, align) = (here.task, align.max(align_of::<Task>()));
        let offset = size_of::<Task>().next_multiple_of(align);
        let block = memory::allocate(offset.saturating_add(size), align);
        let mut record = block.cast::<Task>();
        // SAFETY: the block is new, aligned for both parts and large enough for them.
        let task = unsafe {
            record.write(Task::new(here.team, parent.icvs.get(), body));
            record.as_mut()
        };
        task.data = block.as_ptr().wrapping_add(offset);
        task.descend_from(parent);
        adjust(task);
        Self(record)
    }

    /// Makes a child of the current task that has no data and that nothing will link to, if
    /// possible in the record of an earlier one.
    #[inline]
    pub(super) fn included(here: Here, is_final: bool) -> Self {
        let Some(mut spare) = here.seat.own.spare.take() else {
            return Self::child(here, Body::Empty, 0, 1, |task| task.is_final |= is_final);
        };
        // SAFETY: `recycle` saw that there is no other reference.
        let task = unsafe { spare.0.as_mut() };
        here.seat.own.spare.set(task.next.take());
        (task.id, task.icvs) = (TaskId::fresh(), here.task.icvs.clone());
        task.descend_from(here.task);
        task.is_final |= is_final;
        spare
    }

    /// Keeps the record of such a task for the next, unless its children still need it.
    #[inline]
    pub(super) fn recycle(self, here: Here) {
        if self.references.load(Acquire) == 1 {
            self.reductions.take();
            self.next.set(here.seat.own.spare.take());
            here.seat.own.spare.set(Some(self));
        }
    }

    /// Takes over a reference that [`Task::retain`] added.
    ///
    /// # Safety
    /// There is one, and nobody else takes it.
    pub(super) unsafe fn reclaim(task: &Task) -> Self {
        Self(task.into())
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Deref for TaskRef {
    type Target = Task;

    fn deref(&self) -> &Task {
        // SAFETY: this reference keeps the task.
        unsafe { self.0.as_ref() }
    }
}

impl Clone for TaskRef {
    fn clone(&self) -> Self {
        self.retain();
        Self(self.0)
    }
}

impl Drop for TaskRef {
    fn drop(&mut self) {
        if self.references.load(Acquire) == 1 || self.references.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: that was the last reference.
            unsafe {
                self.0.drop_in_place();
                memory::free(self.0);
            }
        }
    }
}

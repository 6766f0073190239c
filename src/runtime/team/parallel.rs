//! The `parallel` construct.

use std::{
    mem,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use super::{
    Here, Seat, Team,
    barrier::MOST_THREADS,
    crew::{self, Worker},
    here,
    region::Region,
};
use crate::{
    device::{Mark, Phase, host},
    runtime::{
        affinity,
        event::{Event, emit},
        icv::{Bind, Icvs, settings},
    },
};

type Body<'a> = &'a (dyn Fn() + Sync);

/// How many workers are in teams, in the whole process.
static ENGAGED: AtomicU32 = AtomicU32::new(0);

/// A parallel region whose size is settled, and which has yet to start.
pub struct Fork {
    here: Here,
    size: u32,
    bind: Option<Bind>,
}

/// A parallel region in which the thread that met it is thread 0.
pub struct Running {
    region: Region,
    crew: Vec<Worker>,
}

/// One thread's share of a parallel region.
pub(super) struct Assignment {
    team: Arc<Team>,
    number: u32,
    icvs: Icvs,
    body: Body<'static>,
    fork: Option<Mark>,
}

impl Fork {
    /// Settles the size of a region with these `num_threads` and `proc_bind` clauses.
    pub fn new(threads: Option<u32>, bind: Option<Bind>) -> Self {
        let here = here();
        let icvs = here.task.icvs.get();
        let mut size = threads.unwrap_or(icvs.threads).min(MOST_THREADS);
        if here.team.active_level >= u32::from(icvs.max_active_levels) {
            size = 1;
        }
        if icvs.dynamic {
            let spare = (host().cpus().len() as u32).saturating_sub(ENGAGED.load(Relaxed));
            size = size.min(spare).max(1);
            size -= host().choose("fewer threads", size as usize) as u32;
        }
        if size > 1 {
            let wanted = size - 1;
            _ = here
                .team
                .contention
                .busy
                .fetch_update(Relaxed, Relaxed, |busy| {
                    size = 1 + wanted.min(icvs.thread_limit.saturating_sub(busy));
                    Some(busy + size - 1)
                });
        }
        Self { here, size, bind }
    }

    /// How many threads the team will have.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// Runs `body` on each thread of the team, and waits for them and their tasks.
    pub fn run(self, body: Body<'_>) {
        // SAFETY: the region is joined right here.
        let running = unsafe { self.start(body) };
        body();
        running.join();
    }

    /// Starts `body` on every thread but the caller, which runs its own share next.
    ///
    /// # Safety
    /// The caller joins the region before `body` or the current task ends.
    pub unsafe fn start(self, body: Body<'_>) -> Running {
        // SAFETY: no thread uses the body once it has reached the region's last barrier.
        let body = unsafe { mem::transmute::<Body<'_>, Body<'static>>(body) };
        let Self { here, size, bind } = self;
        let workers = size as usize - 1;
        let mut crew = Vec::new();
        if workers > 0 {
            let engaged = ENGAGED.fetch_add(size - 1, Relaxed) + size;
            host().expect_load(engaged as usize, settings().active_wait);
            crew = crew::borrow(workers);
        }

        let policy = settings().bind_at(here.team.level).overridden_by(bind);
        let seat = |number: u32| {
            let worker = number.checked_sub(1).map(|index| &crew[index as usize]);
            let thread = worker.map_or(here.seat.thread, |worker| worker.thread);
            Seat::new(
                number,
                thread,
                here.seat.placement.of_member(policy, number, size),
            )
        };
        let team = Arc::new(Team::new((0..size).map(seat).collect(), Some(here)));
        let mut icvs = here.task.icvs.get();
        icvs.threads = settings().threads_at(team.level).unwrap_or(icvs.threads);

        let fork = emit(Phase::Begin, Event::Parallel { threads: size }, &[]);
        let assignment = |number| Assignment {
            team: team.clone(),
            number,
            icvs,
            body,
            fork,
        };
        for (worker, number) in crew[..workers].iter().zip(1..) {
            worker.post(Some(assignment(number)));
        }
        let region = assignment(0).begin();
        host().point();
        Running { region, crew }
    }
}

impl Running {
    /// Waits for the team's threads and tasks, and leaves the team.
    pub fn join(self) {
        let threads = self.region.here.team.size();
        end(self.region);
        if threads > 1 {
            crew::give_back(self.crew);
            here().team.contention.busy.fetch_sub(threads - 1, Relaxed);
            ENGAGED.fetch_sub(threads - 1, Relaxed);
        }
        emit(Phase::End, Event::Parallel { threads }, &[]);
    }
}

impl Assignment {
    /// Runs a worker's share.
    pub fn carry_out(self) {
        let body = self.body;
        let region = self.begin();
        body();
        end(region);
    }

    fn begin(self) -> Region {
        let thread = self.number;
        let region = Region::enter(self.team, thread, self.icvs);
        emit(
            Phase::Begin,
            Event::ImplicitTask { thread },
            self.fork.as_slice(),
        );
        affinity::settle(region.here);
        region
    }
}

fn end(region: Region) {
    let thread = region.here.seat.number;
    region.leave();
    emit(Phase::End, Event::ImplicitTask { thread }, &[]);
}

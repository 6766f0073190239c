//! The whole simulated machine, as one deterministic value.
//!
//! Whoever holds it ends the current thread's step with [`Machine::pause`], and then asks
//! [`Machine::next_thread`] which thread to resume.

use std::{collections::BTreeSet, io, path::Path};

use crate::{
    Actor, Config, Pause, Stall, ThreadId, Time, Wait,
    gpu::{Gpu, Power},
    journal::Record,
    run::Run,
    schedule::Kind,
    stall::Waits,
    trace::{Edge, What},
};

/// The state of a run.
pub struct Machine {
    pub(crate) run: Run,
    pub(crate) gpu: Gpu,
    live: BTreeSet<ThreadId>,
    spawned: u32,
    inexact: BTreeSet<String>,
}

impl Machine {
    /// Joins the run whose journal is at `path`, which is the value of
    /// [`journal::VARIABLE`](crate::journal::VARIABLE). The caller is [`ThreadId::MAIN`], in the
    /// middle of its first step.
    pub fn attach(path: &Path) -> io::Result<Self> {
        let run = Run::attach(path)?;
        Ok(Self {
            gpu: Gpu::new(run.config()),
            run,
            live: BTreeSet::from([ThreadId::MAIN]),
            spawned: 1,
            inexact: BTreeSet::new(),
        })
    }

    /// The machine's shape.
    pub fn config(&self) -> &Config {
        self.run.config()
    }

    /// The time at which the current step began.
    pub fn now(&self) -> Time {
        self.run.now()
    }

    /// Asks the chooser for a number below `options`. Zero is the default.
    pub fn choose(&mut self, thread: ThreadId, kind: Kind, options: u64) -> u64 {
        self.run.choose(thread.into(), kind, options)
    }

    /// Adds a runnable thread.
    pub fn spawn(&mut self, parent: ThreadId) -> ThreadId {
        let child = ThreadId(self.spawned);
        self.spawned += 1;
        self.live.insert(child);
        let spawn = self.run.emit(parent, What::Spawns(child), &[]);
        self.run
            .emit(child, What::Begins, &[Edge::Guaranteed(spawn)]);
        self.resume(child);
        child
    }

    /// Makes a blocked or spinning thread runnable, on behalf of the running one.
    pub fn wake(&mut self, by: ThreadId, thread: ThreadId) {
        let wake = self.run.emit(by, What::Wakes(thread), &[]);
        self.run
            .emit(thread, What::Woken, &[Edge::Incidental(wake)]);
        self.resume(thread);
    }

    /// Makes a blocked or spinning thread runnable, and publishes no event.
    pub fn resume(&mut self, thread: ThreadId) {
        self.run.scheduler.ready(thread.into(), self.run.now());
    }

    /// Ends the running thread's step. A thread that blocks with a deadline may be picked without
    /// having been woken: the deadline has then passed.
    pub fn pause(&mut self, thread: ThreadId, pause: Pause) {
        if pause == Pause::Exit {
            self.live.remove(&thread);
            self.gpu.clients.remove(&thread);
            self.run.emit(thread, What::Exits, &[]);
        }
        self.run.scheduler.pause(thread.into(), pause);
    }

    /// Runs GPU queues until the chooser picks a host thread, and begins that thread's step.
    pub fn next_thread(&mut self) -> Result<ThreadId, Stall> {
        loop {
            if self
                .config()
                .max_steps
                .is_some_and(|max| self.run.steps() >= max)
            {
                return Err(Stall::OutOfSteps);
            }
            match self.run.begin_step().ok_or(Stall::Stuck)? {
                Actor::Thread(thread) => return Ok(thread),
                Actor::Queue(queue) => self.gpu.step(&mut self.run, queue),
            }
        }
    }

    /// Called in the child of a `fork`, where only `thread` goes on.
    pub fn forked(&mut self, thread: ThreadId) {
        self.live = BTreeSet::from([thread]);
        self.run.scheduler.keep_only(thread.into());
        self.run.begin_process();
        if self.gpu.power == Power::On {
            self.gpu.power = Power::Lost;
        }
    }

    /// Notes that something outside the model got in, such as `it started a child process`.
    pub fn inexact(&mut self, why: &str) {
        if self.inexact.insert(why.to_owned()) {
            self.run.record(&Record::Inexact(why.to_owned()));
        }
    }

    /// Ends the process because dejawarp cannot do its job.
    pub fn refuse(&self, message: impl Into<String>) -> ! {
        self.run.refuse(message.into(), None)
    }

    /// Ends the process with a finding that something above the machine has made.
    pub fn fail(&mut self, finding: crate::Finding) -> ! {
        self.run.fail(finding)
    }

    /// Ends the process with a deadlock or hang finding. `describe` is asked about each live thread.
    pub fn report_stall(&mut self, stall: Stall, mut describe: impl FnMut(ThreadId) -> Wait) -> ! {
        let threads = self.live.iter().map(|&thread| (thread, describe(thread)));
        let limit = (stall == Stall::OutOfSteps).then(|| self.run.steps());
        let waits = Waits::gather(&self.gpu, threads);
        self.run
            .fail(waits.finding(limit, self.run.scheduler.has_spinners()))
    }
}

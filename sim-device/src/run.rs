//! One process's run: asks the chooser, publishes events, and journals both.

use std::{collections::BTreeMap, io, path::Path, sync::atomic::Ordering::Relaxed};

use crate::{
    Actor, Config, Finding, Frame, Location, ThreadId, Time,
    actor::PerActor,
    journal::{Mark, Plan, Record, Refusal, Rerun, Shared, Source, Yield},
    schedule::{Answer, Choice, Chooser, Key, Kind, Plain, Replay, Scheduler, seeded},
    trace::{Checkpoint, Digest, Edge, Event, EventId, Span, Trace, What},
};

/// The exit status of a run that a finding ends.
pub const EXIT_FINDING: i32 = 1;
/// The exit status when dejawarp cannot do its job.
pub const EXIT_REFUSED: i32 = 125;

pub(crate) struct Run {
    pub scheduler: Scheduler,
    plan: Plan,
    journal: Shared,
    /// The journal as this process found it.
    start: Mark,
    process: u32,
    chooser: Box<dyn Chooser>,
    /// The checkpoints of the recording that this process replays.
    expected: BTreeMap<EventId, Checkpoint>,
    asked: PerActor<Vec<(Kind, u64)>>,
    trace: Trace,
    steps: u64,
    /// Who took the latest step.
    last: Actor,
}

impl Run {
    pub fn attach(path: &Path) -> io::Result<Self> {
        let journal = Shared::open(path)?;
        let mut run = Self {
            scheduler: Scheduler::default(),
            plan: serde_json::from_slice(journal.plan())?,
            start: journal.mark(),
            journal,
            process: 0,
            chooser: Box::new(Plain),
            expected: BTreeMap::new(),
            asked: PerActor::default(),
            trace: Trace::default(),
            steps: 0,
            last: ThreadId::MAIN.into(),
        };
        run.begin_process();
        Ok(run)
    }

    /// Takes the next process number, and that process's part of the plan.
    pub fn begin_process(&mut self) {
        let process = self.journal.totals().processes.fetch_add(1, Relaxed);
        self.process = process;
        self.trace = Trace::default();
        match &self.plan.source {
            Source::Default => {}
            Source::Seed(seed) => self.chooser = seeded(*seed),
            Source::Replay {
                choices,
                checkpoints,
                ..
            } => {
                let choices = choices.iter().filter(|c| c.process == process);
                self.chooser = Box::new(Replay::new(choices));
                let checkpoints = checkpoints.iter().filter(|c| c.process == process);
                self.expected = checkpoints.map(|c| (c.event, c.clone())).collect();
            }
        }
    }

    /// Whether this process was started by another of the run, and not by the command.
    pub fn is_child(&self) -> bool {
        let (leader, own) = (&self.journal.totals().leader, std::process::id());
        let first = leader.compare_exchange(0, own, Relaxed, Relaxed);
        first.is_err_and(|leader| leader != own)
    }

    /// What this process must know of earlier attempts, and of the recording that it replays.
    pub fn rerun(&self) -> Rerun {
        let mut rerun = match self.journal.rerun().map(serde_json::from_slice) {
            Some(Ok(Record::Rerun(rerun))) => rerun,
            _ => Rerun::default(),
        };
        if std::mem::replace(&mut rerun.process, self.process) != self.process {
            rerun.output = [0; 2];
        }
        if let (Source::Replay { yields, .. }, []) = (&self.plan.source, &rerun.yields[..]) {
            rerun.yields.clone_from(yields);
        }
        rerun
    }

    /// Takes back all that this process has journalled, so that it can start again with one more
    /// yield. Returns false if the run is inexact anyway, in which case it may have other processes.
    pub fn rewind(&mut self, site: Yield, output: [u64; 2]) -> bool {
        let mut rerun = self.rerun();
        let mut records = self.journal.lines().map(serde_json::from_slice);
        if rerun.yields.contains(&site) || records.any(|r| matches!(r, Ok(Record::Inexact(_)))) {
            return false;
        }
        rerun.yields.push(site);
        rerun.output = output;
        self.journal.rewind(&self.start);
        self.record(&Record::Rerun(rerun));
        true
    }

    pub fn config(&self) -> &Config {
        &self.plan.config
    }

    pub fn now(&self) -> Time {
        self.scheduler.now()
    }

    pub fn steps(&self) -> u64 {
        self.steps
    }

    pub fn keeps_events(&self) -> bool {
        self.plan.keep_events
    }

    pub fn latest_event(&self) -> EventId {
        self.trace.latest()
    }

    /// Counts a launch, and returns how many came before it.
    pub fn count_launch(&mut self) -> u64 {
        self.journal.totals().launches.fetch_add(1, Relaxed)
    }

    fn key(&mut self, actor: Actor, kind: Kind) -> Key {
        let asked = self.asked.get(actor);
        let index = asked.iter().position(|(k, _)| *k == kind);
        let index = index.unwrap_or_else(|| {
            asked.push((kind.clone(), 0));
            asked.len() - 1
        });
        let nth = asked[index].1;
        asked[index].1 += 1;
        Key { actor, kind, nth }
    }

    /// Picks the actor of the next step and begins it. `None` means that nobody can run.
    pub fn begin_step(&mut self) -> Option<Actor> {
        let key = self.key(self.last, Kind::NEXT);
        let (candidates, default) = self.scheduler.candidates()?;
        let pick = match candidates.len() {
            1 => Ok(default),
            _ => self.chooser.next(&key, candidates, default),
        };
        let (actor, is_default) = match pick {
            Ok(pick) => (candidates[pick].actor, pick == default),
            Err(why) => self.diverge(&why),
        };
        if !is_default {
            self.record_choice(key, Answer::Actor(actor));
        }
        self.scheduler.begin_step(actor);
        self.last = actor;
        self.steps += 1;
        self.journal.totals().steps.fetch_add(1, Relaxed);
        Some(actor)
    }

    pub fn choose(&mut self, actor: Actor, kind: Kind, options: u64) -> u64 {
        let key = self.key(actor, kind);
        if options < 2 {
            return 0;
        }
        let answer = self.chooser.answer(&key, options);
        let answer = answer.unwrap_or_else(|why| self.diverge(&why));
        if answer != 0 {
            self.record_choice(key, Answer::Number(answer));
        }
        answer
    }

    fn record_choice(&self, key: Key, answer: Answer) {
        self.record(&Record::Choice(Choice {
            process: self.process,
            key,
            answer,
        }));
    }

    pub fn emit(&mut self, actor: impl Into<Actor>, what: What, after: &[Edge]) -> EventId {
        let actor = actor.into();
        let before = self.trace.digest;
        let id = self.trace.push(actor, &what);
        self.count_event(before);
        self.keep(id, actor, what, after);
        id
    }

    /// As `emit`, but makes no copy of the span, and takes no stack, unless one is kept.
    pub fn emit_span(
        &mut self,
        thread: ThreadId,
        span: Span<'_>,
        after: impl Iterator<Item = EventId>,
        stack: impl FnOnce() -> Vec<Frame>,
    ) -> EventId {
        let before = self.trace.digest;
        let id = self.trace.push_span(thread, span);
        self.count_event(before);
        if id.is_checkpoint() || self.plan.keep_events {
            let frames = self.plan.keep_events.then(stack).unwrap_or_default();
            let what = What::Runtime(Box::new(span.keep(frames)));
            let after: Vec<_> = after.map(Edge::Guaranteed).collect();
            self.keep(id, thread.into(), what, &after);
        }
        id
    }

    fn count_event(&mut self, before: Digest) {
        let change = self.trace.digest.0.wrapping_sub(before.0);
        self.journal.totals().digest.fetch_add(change, Relaxed);
        self.scheduler.progressed();
    }

    fn keep(&mut self, id: EventId, actor: Actor, what: What, after: &[Edge]) {
        if id.is_checkpoint() {
            self.checkpoint(id, format!("{actor} {what}"));
        }
        if self.plan.keep_events {
            self.record(&Record::Event(Event {
                id,
                actor,
                time: self.now(),
                what,
                after: after.to_vec(),
            }));
        }
    }

    fn checkpoint(&self, event: EventId, text: String) {
        let digest = self.trace.digest;
        if let Some(expected) = self.expected.get(&event).filter(|c| c.digest != digest) {
            self.diverge(&if expected.text == text {
                format!("an event shortly before \"{text}\" differs from the recording")
            } else {
                format!(
                    "the recording has \"{}\", this run \"{text}\"",
                    expected.text
                )
            });
        }
        self.record(&Record::Checkpoint(Checkpoint {
            process: self.process,
            event,
            step: self.steps,
            text,
            digest,
        }));
    }

    fn diverge(&self, why: &str) -> ! {
        let message = format!("the replay diverged at step {}: {why}", self.steps);
        self.refuse(message, None)
    }

    pub fn record(&self, record: &Record) {
        if !self.write(record) {
            self.refuse("the run's schedule has grown past 2 GiB".into(), None);
        }
    }

    fn write(&self, record: &Record) -> bool {
        let mut line = serde_json::to_vec(record).expect("records hold only plain data");
        line.push(b'\n');
        self.journal.append(&line)
    }

    pub fn refuse(&self, message: String, location: Option<Location>) -> ! {
        self.write(&Record::Refusal(Refusal { message, location }));
        end(EXIT_REFUSED)
    }

    /// Ends the run with a finding that the program cannot get past.
    pub fn fail(&self, finding: Finding) -> ! {
        self.write(&Record::Finding(finding));
        end(EXIT_FINDING)
    }
}

/// Ends the process. Its exit handlers are not run, because they could wait on any lock.
fn end(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

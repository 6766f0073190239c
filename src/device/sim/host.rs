//! The host as the simulator schedules it: one thread runs at a time, and the chooser says which.

use std::{
    num::NonZeroU64,
    sync::{OnceLock, atomic::Ordering::Relaxed},
    time::Duration,
};

use sim_device::{
    Finding, FindingKind, Location, Pause, ThreadId,
    host::{Parked, enter},
    schedule::Kind,
    trace::EventId,
};

use crate::device::{
    Host, Mark, Parker, Span, Waiting,
    host::{ASLEEP, IDLE, WOKEN},
};

pub struct Simulated;

fn owner(parker: &Parker) -> ThreadId {
    ThreadId(parker.thread.load(Relaxed))
}

impl Host for Simulated {
    fn adopt(&self, parker: &Parker) {
        parker
            .thread
            .store(enter(|caller| caller.thread()).0, Relaxed);
    }

    fn park(&self, parker: &Parker, waiting: Waiting<'_>) {
        enter(|caller| {
            if parker.state.swap(ASLEEP, Relaxed) != WOKEN {
                match waiting {
                    Waiting::Work => caller.park(Parked::Idle),
                    Waiting::Until(text) => caller.park(Parked::Until(text)),
                    Waiting::Lock(text, holder) => {
                        caller.park(Parked::Lock(text, &|| holder().map(owner)));
                    }
                }
            }
            parker.state.store(IDLE, Relaxed);
        });
    }

    fn wake(&self, parker: &Parker) {
        if parker.state.swap(WOKEN, Relaxed) == ASLEEP {
            enter(|caller| caller.unpark(owner(parker)));
        }
    }

    fn point(&self) {
        enter(|caller| caller.pause(Pause::Brief));
    }

    fn poll(&self) {
        enter(|caller| caller.pause(Pause::Poll));
    }

    fn choose(&self, question: &'static str, options: usize) -> usize {
        if options < 2 {
            return 0;
        }
        enter(|caller| {
            let thread = caller.thread();
            caller
                .machine()
                .choose(thread, Kind::new(question), options as u64) as usize
        })
    }

    fn emit(&self, span: Span<'_>, after: &[Mark]) -> Option<Mark> {
        let after = after.iter().map(|mark| EventId(mark.0.get() - 1));
        let event = enter(|caller| caller.publish(span, after));
        NonZeroU64::new(event.0 + 1).map(Mark)
    }

    fn breach(&self, message: String) -> ! {
        enter(|caller| {
            let location = Location {
                label: format!("{} has the event", caller.thread()),
                frames: caller.frames(),
                ..Location::default()
            };
            caller.machine().fail(Finding {
                kind: FindingKind::ToolProtocol,
                message,
                locations: vec![location],
            })
        })
    }

    /// A loop that waits for the clock has to let it advance.
    fn now(&self) -> Duration {
        enter(|caller| {
            caller.pause(Pause::Poll);
            Duration::from_nanos(caller.machine().now().0)
        })
    }

    fn cpus(&self) -> &[u32] {
        static CPUS: OnceLock<Vec<u32>> = OnceLock::new();
        CPUS.get_or_init(|| (0..enter(|caller| caller.machine().config().cpus)).collect())
    }

    /// The machine has one socket, and one CPU in each core.
    fn neighbours(&self, cpu: u32, unit: &str) -> Option<Vec<u32>> {
        Some(if unit == "cores" {
            vec![cpu]
        } else {
            self.cpus().to_vec()
        })
    }
}

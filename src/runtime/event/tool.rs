//! Subscribers to the event stream. Unlike the trace, they are part of the program: they run at
//! once, on the thread that has the event, and may call the runtime.

use std::{
    cell::Cell,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::LocalKey,
};

use super::Event;
use crate::device::Phase;

/// There is room for each interface once.
const MOST_TOOLS: usize = 4;

/// A tool interface.
pub trait Tool: Sync {
    /// Takes one end of an event. `word` is zero at a beginning, and at the end of a
    /// [`span`](super::span) it is what this tool left there.
    ///
    /// The thread may hold a device's present table. Questions about mapped data are answered all
    /// the same, but a directive that changes mappings would wait for ever.
    fn notify(&self, phase: Phase, event: &Event<'_>, word: &mut u64);
}

static TOOLS: [OnceLock<&dyn Tool>; MOST_TOOLS] = [const { OnceLock::new() }; MOST_TOOLS];
static WATCHED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IN_TOOL: Cell<bool> = const { Cell::new(false) };
    static UNWATCHED: Cell<bool> = const { Cell::new(false) };
}

/// Gives `tool` every later event, for the rest of the process. Each tool subscribes once.
pub fn subscribe(tool: &'static dyn Tool) {
    let has_room = TOOLS.iter().any(|slot| slot.set(tool).is_ok());
    assert!(has_room, "there are more tool interfaces than places");
    WATCHED.store(true, Relaxed);
}

/// Whether any tool has subscribed.
#[inline]
pub fn is_watched() -> bool {
    WATCHED.load(Relaxed)
}

fn flagged<R>(flag: &'static LocalKey<Cell<bool>>, body: impl FnOnce() -> R) -> R {
    let outer = flag.replace(true);
    let result = body();
    flag.set(outer);
    result
}

/// Runs a tool's code at some other time than in [`Tool::notify`].
pub fn as_tool<R>(body: impl FnOnce() -> R) -> R {
    flagged(&IN_TOOL, body)
}

/// Whether the thread is running a tool's code.
pub fn in_tool() -> bool {
    IN_TOOL.get()
}

/// Keeps the events of `body` from tools, because it holds a lock that their questions need.
pub fn unwatched<R>(body: impl FnOnce() -> R) -> R {
    flagged(&UNWATCHED, body)
}

/// The tools of one moment, which are the first `count`, and their words.
pub(super) struct Audience {
    count: usize,
    words: [u64; MOST_TOOLS],
}

impl Audience {
    #[inline]
    pub fn now() -> Self {
        let is_told = is_watched() && !UNWATCHED.get();
        let tools = || TOOLS.iter().take_while(|slot| slot.get().is_some()).count();
        Self {
            count: if is_told { tools() } else { 0 },
            words: [0; MOST_TOOLS],
        }
    }

    #[inline]
    pub fn tell(&mut self, phase: Phase, event: &Event<'_>) {
        for (tool, word) in TOOLS.iter().zip(&mut self.words).take(self.count) {
            as_tool(|| tool.wait().notify(phase, event, word));
        }
    }
}

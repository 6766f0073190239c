//! The OpenACC Profiling Interface, as in chapter 5 of OpenACC 2.6.
//!
//! The runtime's events say what happens. What a callback must also know, such as the construct
//! and its async argument, comes from the spans that are open around them on the same thread.

mod libraries;
mod notice;
mod registry;
mod source;
mod types;

use std::{cell::RefCell, ffi::CString, mem::ManuallyDrop, sync::Once};

pub use libraries::{next_entry, start};
use notice::{Notice, Particulars};
pub use registry::{lookup, register, unregister};
use source::Position;
pub use types::{Callback, Lookup, Registrar};
use types::{Parent, What};

use crate::{
    device::{Phase, Transfer},
    runtime::{
        event::{self, Event, Tool},
        is_dying,
        offload::{self, Construct, Direction, When, acc},
    },
};

/// A directive or routine that a thread is in.
#[derive(Clone, Copy)]
struct Directive {
    construct: Construct,
    parent: Parent,
    position: Position,
    when: When,
}

/// What a thread has open, innermost last. A callback or a region on the host may hold directives.
struct Open {
    directives: Vec<Directive>,
    /// Its `data` and `host_data` regions, whose ends do not say which they are.
    regions: Vec<Parent>,
}

thread_local! {
    // Never dropped, because exit handlers run after destructors and may still hold directives.
    static OPEN: ManuallyDrop<RefCell<Open>> = const {
        ManuallyDrop::new(RefCell::new(Open { directives: vec![], regions: vec![] }))
    };
}

fn open<R>(body: impl FnOnce(&mut Open) -> R) -> R {
    OPEN.with(|open| body(&mut open.borrow_mut()))
}

impl Directive {
    fn meet(construct: Construct) -> Self {
        let parent = match construct {
            Construct::Compute => Parent::Parallel,
            Construct::Data => Parent::Data,
            Construct::HostData => Parent::HostData,
            Construct::EndData => open(|open| open.regions.pop()).unwrap_or(Parent::Data),
            Construct::EnterData => Parent::EnterData,
            Construct::ExitData => Parent::ExitData,
            Construct::Declare => Parent::Declare,
            Construct::Update => Parent::Update,
            Construct::Wait => Parent::Wait,
            Construct::DeviceRoutine | Construct::Routine => Parent::RuntimeApi,
        };
        if matches!(construct, Construct::Data | Construct::HostData) {
            open(|open| open.regions.push(parent));
        }
        Self {
            construct,
            parent,
            position: Position::of_caller(),
            when: When::Now,
        }
    }

    fn notice(self, what: What, device: Option<u32>, implicit: bool) -> Notice {
        Notice {
            what,
            parent: self.parent,
            implicit,
            device,
            when: self.when,
            position: self.position,
            particulars: Particulars::None,
            enabled: registry::is_thread_enabled(),
        }
    }

    /// The notice of an event inside this directive, if the interface has one.
    fn translate(self, event: &Event<'_>) -> Option<Notice> {
        let data = |what, number, implicit, bytes, host, device| Notice {
            particulars: Particulars::Data {
                bytes,
                host,
                device,
            },
            ..self.notice(what, Some(number), implicit)
        };
        let is_compute = self.construct == Construct::Compute;
        let is_lazy = self.construct != Construct::DeviceRoutine;
        Some(match *event {
            Event::DeviceOpen { device } => self.notice(What::DeviceInit, device, is_lazy),
            Event::DeviceClose { device } => self.notice(What::DeviceShutdown, device, is_lazy),
            Event::Offload { kind, device, .. } => self.notice(pair_of(kind)?, Some(device), false),
            Event::OnHost { kind, .. } => self.notice(pair_of(kind)?, None, false),
            Event::Enter { device, .. } if is_compute => {
                self.notice(What::EnterData, Some(device), true)
            }
            Event::Exit { device } if is_compute => self.notice(What::ExitData, Some(device), true),
            Event::Map {
                bytes,
                device,
                host,
                address,
            } => data(What::Create, device, false, bytes, host, address),
            Event::Unmap {
                bytes,
                device,
                host,
                address,
            } => data(What::Delete, device, false, bytes, host, address),
            Event::Allocate {
                device,
                block,
                implicit,
            } => data(What::Alloc, device, implicit, block.len, 0, block.start),
            Event::Free {
                device,
                block,
                implicit,
            } => data(What::Free, device, implicit, block.len, 0, block.start),
            Event::Copy {
                device,
                direction,
                transfer: Transfer { to, from, len, .. },
                implicit,
            } => match direction {
                Direction::ToDevice => data(What::Upload, device, implicit, len, from, to),
                Direction::FromDevice => data(What::Download, device, implicit, len, to, from),
                Direction::WithinDevice => return None,
            },
            Event::Launch {
                device,
                name,
                blocks,
                threads: [lanes, workers],
            } => Notice {
                particulars: Particulars::Launch {
                    name: CString::new(name).unwrap_or_default(),
                    shape: [blocks, workers, lanes],
                },
                ..self.notice(What::Launch, Some(device), true)
            },
            Event::Synchronise {
                device,
                queue,
                implicit,
            } => Notice {
                when: queue,
                ..self.notice(What::Wait, Some(device), implicit)
            },
            _ => return None,
        })
    }
}

/// The pair of events around an offload of this kind.
fn pair_of(kind: &str) -> Option<What> {
    match kind {
        "compute" => Some(What::Compute),
        "data" | "enter data" | "attach" => Some(What::EnterData),
        "end data" | "exit data" | "detach" => Some(What::ExitData),
        "update" => Some(What::Update),
        _ => None,
    }
}

struct Interface;

impl Tool for Interface {
    fn notify(&self, phase: Phase, event: &Event<'_>, word: &mut u64) {
        match (*event, phase) {
            (Event::Directive { construct }, Phase::Begin) => {
                let directive = Directive::meet(construct);
                return open(|open| open.directives.push(directive));
            }
            (Event::Directive { .. }, _) => return open(|open| _ = open.directives.pop()),
            (Event::Offload { when, .. } | Event::OnHost { when, .. }, _) => {
                open(|open| open.directives.last_mut().map(|inner| inner.when = when));
            }
            _ => {}
        }
        let directive = match open(|open| open.directives.last().copied()) {
            Some(directive) => directive,
            // A question or an OpenMP construct opens the device that OpenACC goes on to use.
            None if matches!(event, Event::DeviceOpen { .. }) => {
                Directive::meet(Construct::Routine)
            }
            None => return,
        };
        if let Some(notice) = directive.translate(event) {
            notice.send(phase, word);
        }
    }
}

/// Subscribes to the runtime's events, unless that is done.
fn attach() {
    static ATTACHED: Once = Once::new();
    ATTACHED.call_once(|| {
        event::subscribe(&Interface);
        // SAFETY: the handler lasts as long as the process.
        unsafe { libc::atexit(shut_down) };
    });
}

extern "C" fn shut_down() {
    if !is_dying() {
        // Queued callbacks come first. A fault that nothing has waited for changes no exit status.
        _ = offload::drain_all();
    }
    let device = acc::chosen().filter(|&(kind, _)| kind == acc::Kind::Gpu);
    let directive = Directive {
        construct: Construct::Routine,
        parent: Parent::RuntimeApi,
        position: Position::default(),
        when: When::Now,
    };
    let notice = directive.notice(
        What::RuntimeShutdown,
        device.map(|(_, number)| number),
        true,
    );
    event::as_tool(|| notice.send_last());
}

//! Giving one event to the callbacks: at once, or in the order of an async queue.

use std::{
    env,
    ffi::{CStr, CString, c_int},
    mem::offset_of,
    ptr,
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::{
    registry,
    source::Position,
    types::{
        ASYNC_SYNC, ApiInfo, DeviceApi, DeviceType, EventInfo, Parent, ProfInfo, UNKNOWN, VERSION,
        What,
    },
};
use crate::{
    device::Phase,
    runtime::{
        event::as_tool,
        fatal,
        offload::{self, When, acc},
        sync::locked,
    },
    tools::monitor::{Monitor, Step, Track, thread_number},
};

static MONITOR: Monitor = Monitor::new("acc_prof");
/// Set once the runtime's shutdown is announced. Destructors and other threads may use OpenACC
/// after that, and tools hear nothing of it.
static FINISHED: Mutex<bool> = Mutex::new(false);
/// `--acc-prof queued`.
static QUEUED: LazyLock<bool> =
    LazyLock::new(|| env::var_os("DEJAWARP_ACC_PROF").is_some_and(|mode| mode == "queued"));

/// What only some events have.
#[derive(Clone)]
pub enum Particulars {
    None,
    Data { bytes: u64, host: u64, device: u64 },
    Launch { name: CString, shape: [u32; 3] },
}

/// All that a callback is told. It owns its data, so that it can wait in a queue.
#[derive(Clone)]
pub struct Notice {
    pub what: What,
    pub parent: Parent,
    pub implicit: bool,
    /// `None` is the host.
    pub device: Option<u32>,
    pub when: When,
    pub position: Position,
    pub particulars: Particulars,
    /// Whether the thread that met the directive had callbacks switched on.
    pub enabled: bool,
}

/// Tells the monitor of a step. Returns whether its event may still be delivered.
fn admit(step: Step) -> bool {
    let mut finished = locked(&FINISHED);
    if *finished {
        return false;
    }
    MONITOR.report(step);
    *finished = matches!(step, Step::Finalise);
    true
}

impl Notice {
    /// Delivers it, or queues that. `word` lasts from a start to its end.
    pub fn send(self, phase: Phase, word: &mut u64) {
        let brackets_work = matches!(
            self.what,
            What::Compute | What::EnterData | What::ExitData | What::Update
        );
        match (self.device, self.when) {
            (Some(device), When::Queued(queue)) if brackets_work && *QUEUED => {
                self.enqueue(device, queue, phase, word);
            }
            _ => *word = self.deliver(Track::here(), phase, *word),
        }
    }

    /// Delivers it as the last event of all.
    pub fn send_last(self) {
        if admit(Step::Finalise) {
            self.call(Phase::Instant, 0);
        }
    }

    /// The pair's `tool_info` lives in a record that each of its two callbacks owns a share of.
    /// `word` holds the end's share until the end is queued.
    fn enqueue(self, device: u32, queue: i32, phase: Phase, word: &mut u64) {
        let record = if phase == Phase::Begin {
            let record = Arc::new(AtomicU64::new(0));
            *word = Arc::into_raw(record.clone()) as u64;
            record
        } else {
            // SAFETY: the start of this span left the pointer, and a span ends once.
            unsafe { Arc::from_raw(*word as *const AtomicU64) }
        };
        // Several threads may feed one queue, and only each one's own events nest.
        let track = Track::Queue(thread_number(), device, queue);
        let deliver =
            move || record.store(self.deliver(track, phase, record.load(Relaxed)), Relaxed);
        let callback = move || acc::on_device(acc::Kind::Gpu, device, || as_tool(deliver));
        let queued =
            offload::accelerator(device).and_then(|on| on.call_in_order(queue, Box::new(callback)));
        queued.unwrap_or_else(|error| {
            fatal(format_args!("cannot queue a profiling callback: {error}"))
        });
    }

    /// Returns the `tool_info` that the callbacks leave.
    fn deliver(&self, track: Track, phase: Phase, tool_info: u64) -> u64 {
        let name = self.what.name();
        let step = match phase {
            Phase::Begin => Step::Start(track, name),
            Phase::End => Step::End(track, name, tool_info),
            Phase::Instant => Step::Moment(name),
        };
        if !admit(step) {
            return 0;
        }
        let left = self.call(phase, tool_info);
        if phase == Phase::Begin {
            admit(Step::Word(track, left));
        }
        left
    }

    fn call(&self, phase: Phase, tool_info: u64) -> u64 {
        let event = self.what as usize + usize::from(phase == Phase::End);
        let mut callbacks = registry::callbacks(event);
        if callbacks.is_empty() || !self.enabled {
            return tool_info;
        }
        if phase == Phase::End {
            callbacks.reverse();
        }
        let (mut prof, mut api) = (self.prof_info(event as c_int), self.api_info());
        let mut info = self.event_info(event as c_int, tool_info);
        for callback in callbacks {
            // SAFETY: the program registered it as a callback, and the three are laid out for one.
            unsafe { callback(&mut prof, &mut info, &mut api) };
        }
        info.tool_info
    }

    fn device_type(&self) -> DeviceType {
        self.device.map_or(DeviceType::Host, |_| DeviceType::Nvidia)
    }

    fn prof_info(&self, event_type: c_int) -> ProfInfo {
        let text = |text: Option<&CStr>| text.map_or(ptr::null(), CStr::as_ptr);
        let queue = match self.when {
            When::Now => ASYNC_SYNC,
            When::Queued(number) => number.into(),
        };
        ProfInfo {
            event_type,
            valid_bytes: size_of::<ProfInfo>() as c_int,
            version: VERSION,
            device_type: self.device_type(),
            device_number: self.device.unwrap_or(0) as c_int,
            thread_id: thread_number() as c_int,
            r#async: queue,
            async_queue: queue,
            src_file: text(self.position.file),
            func_name: text(self.position.function),
            line_no: self.position.line.map_or(UNKNOWN, |line| line as c_int),
            end_line_no: UNKNOWN,
            func_line_no: UNKNOWN,
            func_end_line_no: UNKNOWN,
        }
    }

    fn event_info(&self, event_type: c_int, tool_info: u64) -> EventInfo {
        let particulars = match self.particulars {
            Particulars::None => None,
            // GCC passes no variable's name.
            Particulars::Data {
                bytes,
                host,
                device,
            } => Some([0, bytes, host, device]),
            Particulars::Launch { ref name, shape } => {
                let [gangs, workers, lanes] = shape.map(u64::from);
                Some([name.as_ptr() as u64, gangs, workers, lanes])
            }
        };
        let valid = particulars.map_or(offset_of!(EventInfo, particulars), |_| {
            size_of::<EventInfo>()
        });
        EventInfo {
            event_type,
            valid_bytes: valid as c_int,
            parent_construct: self.parent,
            implicit: self.implicit.into(),
            tool_info,
            particulars: particulars.unwrap_or_default(),
        }
    }

    fn api_info(&self) -> ApiInfo {
        ApiInfo {
            device_api: self.device.map_or(DeviceApi::None, |_| DeviceApi::Cuda),
            valid_bytes: size_of::<ApiInfo>() as c_int,
            device_type: self.device_type(),
            vendor: UNKNOWN,
            handles: [0; 3],
        }
    }
}

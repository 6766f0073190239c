//! OpenACC's current device.

use std::{
    cell::Cell,
    env,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::{
    Accelerator, Error, Result, accelerator, close_all, device_count,
    devices::{is_any_open, opening},
    locked,
    regions::in_data_region,
};
use crate::runtime::event::{Event, span};

/// What the program has met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Construct {
    Compute,
    Data,
    HostData,
    /// The end of a `data` or `host_data` construct.
    EndData,
    EnterData,
    ExitData,
    Declare,
    Update,
    Wait,
    /// A routine whose purpose is to open or close a device.
    DeviceRoutine,
    /// Any other routine.
    Routine,
}

/// A type of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Host,
    Gpu,
}

/// What a thread's directives act on. `None` is the host.
pub type Current = Option<Arc<Accelerator>>;

/// What a thread uses unless it chooses for itself.
struct Defaults {
    kind: Option<Kind>,
    number: Option<u32>,
    host_is_active: bool,
}

static DEFAULTS: Mutex<Defaults> = Mutex::new(Defaults {
    kind: None,
    number: None,
    host_is_active: false,
});
/// Counts shutdowns, which end every thread's choice.
static EPOCH: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The thread's choice, and the epoch in which it was made. It holds no device open.
    static CHOICE: Cell<Option<(u64, Kind, u32)>> = const { Cell::new(None) };
}

fn choose(kind: Kind, number: u32) -> Option<(u64, Kind, u32)> {
    CHOICE.replace(Some((EPOCH.load(Relaxed), kind, number)))
}

impl Kind {
    /// The type that `ACC_DEVICE_TYPE` names. Without it, a GPU if there is one.
    pub fn preferred() -> Result<Self> {
        let name = env::var("ACC_DEVICE_TYPE").unwrap_or_default();
        match name.trim().to_ascii_lowercase().as_str() {
            "host" => Ok(Self::Host),
            "" | "default" if device_count()? == 0 => Ok(Self::Host),
            "" | "default" | "nvidia" | "not_host" => Ok(Self::Gpu),
            _ => Err(Error::DeviceType(name)),
        }
    }

    pub fn count(self) -> Result<u32> {
        match self {
            Self::Host => Ok(1),
            Self::Gpu => device_count(),
        }
    }

    /// Opens a device of this type.
    pub fn open(self, number: u32) -> Result<Current> {
        match (self, self.count()?) {
            (_, 0) => Err(Error::NoGpu),
            (_, count) if number >= count => Err(Error::NoDevice(number.into())),
            (Self::Gpu, _) => accelerator(number).map(Some),
            (Self::Host, _) => {
                if !std::mem::replace(&mut locked(&DEFAULTS).host_is_active, true) {
                    opening(|| span(Event::DeviceOpen { device: None }, || ()));
                }
                Ok(None)
            }
        }
    }

    fn is_active(self) -> bool {
        match self {
            Self::Host => locked(&DEFAULTS).host_is_active,
            Self::Gpu => is_any_open(),
        }
    }

    fn default_number(self) -> u32 {
        let asked = || env::var("ACC_DEVICE_NUM").ok()?.trim().parse().ok();
        match self {
            Self::Host => 0,
            Self::Gpu => locked(&DEFAULTS).number.or_else(asked).unwrap_or(0),
        }
    }
}

/// The type and number of the calling thread's device, if it has one yet.
pub fn chosen() -> Option<(Kind, u32)> {
    let (epoch, kind, number) = CHOICE.get()?;
    (epoch == EPOCH.load(Relaxed)).then_some((kind, number))
}

/// The type of device that the calling thread has, or would get.
pub fn kind() -> Result<Kind> {
    let known = chosen().map(|(kind, _)| kind).or(locked(&DEFAULTS).kind);
    known.map_or_else(Kind::preferred, Ok)
}

/// The device of this type that the calling thread has, or would get.
pub fn number(kind: Kind) -> u32 {
    let own = chosen().filter(|&(own, _)| own == kind);
    own.map_or_else(|| kind.default_number(), |(_, number)| number)
}

/// The calling thread's device, which is opened if need be.
pub fn current() -> Result<Current> {
    match chosen() {
        Some((Kind::Host, _)) => Ok(None),
        Some((Kind::Gpu, number)) => accelerator(number).map(Some),
        None => select(kind()?, None),
    }
}

/// Makes a device the calling thread's, and the default for threads that have none.
pub fn select(kind: Kind, number: Option<u32>) -> Result<Current> {
    let number = number.unwrap_or_else(|| self::number(kind));
    let current = kind.open(number)?;
    if let Some(accelerator) = &current {
        accelerator.device.bind_thread()?;
        locked(&DEFAULTS).number = Some(number);
    }
    locked(&DEFAULTS).kind = Some(kind);
    choose(kind, number);
    Ok(current)
}

/// `acc_init`.
pub fn initialise(kind: Kind) -> Result<()> {
    if kind.is_active() {
        return Err(Error::AlreadyActive);
    }
    select(kind, None).map(drop)
}

/// `acc_shutdown`.
pub fn shut_down(kind: Kind) -> Result<()> {
    if in_data_region() {
        return Err(Error::InDataRegion);
    }
    if !kind.is_active() {
        return Err(Error::NotActive);
    }
    match kind {
        Kind::Host => span(Event::DeviceClose { device: None }, || {
            locked(&DEFAULTS).host_is_active = false;
        }),
        Kind::Gpu => close_all()?,
    }
    EPOCH.fetch_add(1, Relaxed);
    Ok(())
}

/// Runs `body` with the host as the calling thread's device.
pub fn on_host(body: impl FnOnce()) {
    on_device(Kind::Host, 0, body);
}

/// Runs `body` with an open device as the calling thread's. This makes no call to the device.
pub fn on_device(kind: Kind, number: u32, body: impl FnOnce()) {
    let outer = choose(kind, number);
    body();
    CHOICE.set(outer);
}

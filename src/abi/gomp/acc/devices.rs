//! Choosing devices and asking about them.

use std::{
    ffi::{CStr, CString, c_char, c_int},
    sync::{Arc, Mutex},
};

use super::{current, meet};
use crate::{
    abi::gomp::outcome::sure,
    runtime::{
        fatal,
        offload::{
            self, Accelerator, Construct, Error,
            acc::{self, Kind},
        },
    },
};

const CURRENT: c_int = -1;
const NONE: c_int = 0;
const DEFAULT: c_int = 1;
const HOST: c_int = 2;
const NOT_HOST: c_int = 4;
const NVIDIA: c_int = 5;
const RADEON: c_int = 8;

/// The type that an `acc_device_t` names, if it is one that we have.
fn decode(kind: c_int) -> Option<Kind> {
    match kind {
        CURRENT => Some(sure(acc::kind())),
        DEFAULT => Some(sure(Kind::preferred())),
        HOST => Some(Kind::Host),
        NOT_HOST | NVIDIA => Some(Kind::Gpu),
        NONE..=RADEON => None,
        _ => fatal(format_args!("unknown device type {}", kind as u32)),
    }
}

fn supported(kind: c_int) -> Kind {
    let name = || {
        if kind == RADEON {
            "radeon".into()
        } else {
            kind.to_string()
        }
    };
    sure(decode(kind).ok_or_else(|| Error::DeviceType(name())))
}

/// The calling thread's accelerator, if it has opened one.
pub fn open_accelerator() -> Option<Arc<Accelerator>> {
    acc::chosen().and_then(|_| current())
}

pub fn count(kind: c_int) -> c_int {
    decode(kind).map_or(0, |kind| sure(kind.count()) as c_int)
}

/// A negative number asks for the default one, and no type for the current one.
pub fn select(number: c_int, kind: c_int) {
    let kind = supported(if kind == NONE { CURRENT } else { kind });
    meet(Construct::DeviceRoutine, || {
        sure(acc::select(kind, number.try_into().ok()))
    });
}

pub fn number(kind: c_int) -> c_int {
    acc::number(supported(kind)) as c_int
}

pub fn initialise(kind: c_int) {
    meet(Construct::DeviceRoutine, || {
        sure(acc::initialise(supported(kind)))
    });
}

pub fn shut_down(kind: c_int) {
    meet(Construct::DeviceRoutine, || {
        sure(acc::shut_down(supported(kind)))
    });
}

/// Device code has its own `acc_on_device`, so this one is always asked on the host.
pub fn is_here(kind: c_int) -> c_int {
    matches!(kind, NONE | HOST).into()
}

fn named(number: c_int, kind: c_int) -> Option<Arc<Accelerator>> {
    match kind {
        CURRENT => current(),
        _ => meet(Construct::Routine, || {
            sure(supported(kind).open(number as u32))
        }),
    }
}

pub fn property_text(number: c_int, kind: c_int, property: c_int) -> Option<&'static CStr> {
    let on = named(number, kind);
    let text = match (property, on.as_deref().map(Accelerator::properties)) {
        (0x10001, None) => "host".into(),
        (0x10002, None) => "dejawarp".into(),
        (0x10003, None) => env!("CARGO_PKG_VERSION").into(),
        (0x10001, Some(device)) => device.name.clone(),
        (0x10002, Some(_)) => "Nvidia".into(),
        (0x10003, Some(device)) => format!(
            "CUDA Driver {}.{}",
            device.driver_version / 1000,
            device.driver_version % 1000 / 10
        ),
        _ => return None,
    };
    // The program may keep the pointer for ever, so each distinct text is kept once.
    static KEPT: Mutex<Vec<&CStr>> = Mutex::new(vec![]);
    let (text, mut kept) = (CString::new(text).ok()?, KEPT.lock().ok()?);
    if !kept.contains(&&*text) {
        kept.push(Box::leak(text.as_c_str().into()));
    }
    kept.iter().copied().find(|&kept| kept == &*text)
}

entry_points! {
    fn acc_get_num_devices(kind: c_int) -> c_int {
        count(kind)
    }

    fn acc_set_device_type(kind: c_int) {
        select(-1, kind);
    }

    fn acc_get_device_type() -> c_int {
        match sure(acc::kind()) {
            // A tool asks, from a callback for the initialisation of the thread's first device.
            _ if offload::is_opening() && acc::chosen().is_none() => NONE,
            Kind::Host => HOST,
            Kind::Gpu => NVIDIA,
        }
    }

    fn acc_set_device_num(number: c_int, kind: c_int) {
        select(number, kind);
    }

    fn acc_get_device_num(kind: c_int) -> c_int {
        number(kind)
    }

    fn acc_init(kind: c_int) {
        initialise(kind);
    }

    fn acc_shutdown(kind: c_int) {
        shut_down(kind);
    }

    fn acc_on_device(kind: c_int) -> c_int {
        is_here(kind)
    }

    fn acc_get_property(number: c_int, kind: c_int, property: c_int) -> u64 {
        match (property, named(number, kind)) {
            (1, Some(on)) => on.properties().memory,
            (2, Some(on)) => sure(on.free_memory()),
            _ => 0,
        }
    }

    fn acc_get_property_string(number: c_int, kind: c_int, property: c_int) -> *const c_char {
        property_text(number, kind, property).map_or(std::ptr::null(), CStr::as_ptr)
    }

    /// A pointer to the `CUdevice`, which is the device's number.
    fn acc_get_current_cuda_device() -> *const u32 {
        open_accelerator().map_or(std::ptr::null(), |on| &raw const on.number)
    }

    fn acc_get_current_cuda_context() -> u64 {
        open_accelerator().map_or(0, |on| on.properties().context)
    }
}

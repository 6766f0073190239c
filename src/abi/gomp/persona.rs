//! What makes the runtime libgomp to its user: the name in messages, and the `GOMP_*` variables.

use std::{
    env,
    ffi::{CStr, c_char},
    slice,
};

use crate::runtime::{
    fatal,
    persona::{self, Persona},
    warn,
};

static LIBGOMP: Persona = Persona {
    name: "libgomp",
    version: 201511,
    implied,
};

#[used]
#[unsafe(link_section = ".init_array")]
static ADOPT: extern "C" fn() = {
    extern "C" fn adopt() {
        persona::adopt(&LIBGOMP);
    }
    adopt
};

fn implied(name: &str) -> Option<String> {
    match name {
        "OMP_STACKSIZE" => env::var("GOMP_STACKSIZE").ok(),
        "OMP_PLACES" => env::var("GOMP_CPU_AFFINITY").ok().map(|list| places(&list)),
        "OMP_WAIT_POLICY" => match &*env::var("GOMP_SPINCOUNT").ok()?.to_ascii_lowercase() {
            "0" => Some("passive".into()),
            "infinite" | "infinity" => Some("active".into()),
            _ => None,
        },
        _ => None,
    }
}

/// Respells a list such as `0 3 4-15:2` as places. What it cannot read is left to be refused there.
fn places(list: &str) -> String {
    let interval = |item: &str| {
        let (first, rest) = item.split_once('-')?;
        let (last, stride) = rest.split_once(':').unwrap_or((rest, "1"));
        let distance = last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?;
        let length = u64::from(distance.checked_div(stride.parse().ok()?)?) + 1;
        Some(format!("{first}:{length}:{stride}"))
    };
    let items = list.split([' ', ',']).filter(|item| !item.is_empty());
    let items = items.map(|item| interval(item).unwrap_or(item.into()));
    items.collect::<Vec<_>>().join(",")
}

/// The text of an `error` directive. A length of -1 means that a NUL ends the message.
unsafe fn directive(message: *const c_char, length: isize) -> String {
    const TEXT: &str = "error directive encountered";
    // SAFETY: GCC passes a string as described.
    let message = unsafe {
        match usize::try_from(length) {
            _ if message.is_null() => return TEXT.into(),
            Ok(length) => slice::from_raw_parts(message.cast(), length),
            Err(_) => CStr::from_ptr(message).to_bytes(),
        }
    };
    format!("{TEXT}: {}", String::from_utf8_lossy(message))
}

entry_points! {
    fn GOMP_warning(message: *const c_char, length: isize) {
        warn(directive(message, length));
    }

    fn GOMP_error(message: *const c_char, length: isize) {
        fatal(format_args!("fatal error: {}", directive(message, length)));
    }
}

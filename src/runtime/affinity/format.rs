//! Affinity formats, such as `thread %0.2n of %{num_threads}`.

use std::{ffi::CStr, sync::Mutex};

use crate::runtime::{
    fatal, here,
    icv::settings,
    print,
    sync::locked,
    team::{ancestor, league},
};

const LONG_NAMES: [(&str, u8); 10] = [
    ("{team_num}", b't'),
    ("{num_teams}", b'T'),
    ("{nesting_level}", b'L'),
    ("{thread_num}", b'n'),
    ("{num_threads}", b'N'),
    ("{ancestor_tnum}", b'a'),
    ("{host}", b'H'),
    ("{process_id}", b'P'),
    ("{native_thread_id}", b'i'),
    ("{thread_affinity}", b'A'),
];

/// No field is wider than this.
const WIDEST: usize = 1 << 24;

static CHOSEN: Mutex<Option<Vec<u8>>> = Mutex::new(None);

/// *affinity-format-var*.
pub fn get() -> Vec<u8> {
    let chosen = locked(&CHOSEN).clone();
    chosen.unwrap_or_else(|| settings().affinity_format.clone().into())
}

/// Sets *affinity-format-var*.
pub fn set(format: &[u8]) {
    *locked(&CHOSEN) = Some(format.to_vec());
}

/// Prints a line about the calling thread.
pub fn display(format: &[u8]) {
    let mut line = capture(format);
    line.push(b'\n');
    print(&line);
}

/// Describes the calling thread. An empty `format` stands for *affinity-format-var*.
pub fn capture(format: &[u8]) -> Vec<u8> {
    let format = if format.is_empty() {
        get()
    } else {
        format.to_vec()
    };
    let (mut rest, mut text) = (format.as_slice(), Vec::new());
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' || eat(&mut rest, "%") {
            text.push(byte);
        } else if let Some(field) = field(&mut rest) {
            text.extend(field.bytes());
        } else {
            fatal(format_args!(
                "the affinity format `{}` has a field that is not %[[[0].]size]type",
                String::from_utf8_lossy(&format)
            ));
        }
    }
    text
}

fn eat(rest: &mut &[u8], prefix: &str) -> bool {
    let after = rest.strip_prefix(prefix.as_bytes());
    after.map(|after| *rest = after).is_some()
}

/// Reads what follows a `%`, and gives the field's text.
fn field(rest: &mut &[u8]) -> Option<String> {
    let zeros = eat(rest, "0.");
    let right = zeros || eat(rest, ".");
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let width = match str::from_utf8(rest.split_off(..digits)?).ok()? {
        "" if !right => 0,
        digits => digits.parse().ok().filter(|&width| width <= WIDEST)?,
    };
    let long = LONG_NAMES.iter().find(|(name, _)| eat(rest, name));
    let kind = long
        .map(|&(_, kind)| kind)
        .or_else(|| rest.split_off_first().copied())?;
    let mut text = value(kind)?;
    let (fill, position) = if zeros && !matches!(kind, b'H' | b'A') {
        let prefix = ["-", "0x"]
            .into_iter()
            .find(|prefix| text.starts_with(prefix));
        ("0", prefix.map_or(0, str::len))
    } else {
        (" ", if right { 0 } else { text.len() })
    };
    text.insert_str(position, &fill.repeat(width.saturating_sub(text.len())));
    Some(text)
}

fn value(kind: u8) -> Option<String> {
    let here = here();
    Some(match kind {
        b't' => league::position().0.to_string(),
        b'T' => league::position().1.to_string(),
        b'L' => here.team.level.to_string(),
        b'n' => here.seat.number.to_string(),
        b'N' => here.team.size().to_string(),
        b'a' => match here.team.level.checked_sub(1).and_then(ancestor) {
            Some((number, _)) => number.to_string(),
            None => "-1".into(),
        },
        b'H' => host_name(),
        b'P' => std::process::id().to_string(),
        // SAFETY: the function has no preconditions.
        b'i' => format!("{:#x}", unsafe { libc::pthread_self() }),
        b'A' => ranges(here.seat.placement.cpus()),
        _ => return None,
    })
}

fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the size is less than that of `name`.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// Spells sorted numbers as in `0-3,8`.
fn ranges(cpus: &[u32]) -> String {
    let spell = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs = cpus.chunk_by(|&cpu, &next| cpu + 1 == next);
    runs.map(spell).collect::<Vec<_>>().join(",")
}

//! The environment that a program starts with.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use super::library;

/// Environment variables, by name.
pub type Variables = BTreeMap<OsString, OsString>;

/// The variables that steer the runtimes. Only these go into a schedule file.
pub const RECORDED_PREFIXES: [&str; 4] = ["OMP_", "ACC_", "GOMP_", "CUDA_"];

const PADDING: &str = "DEJAWARP_PADDING";
const ODD_PADDING: &str = "DEJAWARP_ALIGNMENT";
/// Strings and their pointers fill a multiple of this. Linux allows 128 KiB in one string.
const BLOCK: usize = 64 << 10;

pub fn is_recorded(name: &OsStr) -> bool {
    let starts = |prefix: &&str| name.as_bytes().starts_with(prefix.as_bytes());
    RECORDED_PREFIXES.iter().any(starts)
}

/// The command's own values of the recorded variables.
pub fn recorded() -> Variables {
    let all = env::vars_os();
    all.filter(|(name, _)| is_recorded(name)).collect()
}

/// The command's environment with `recorded` in place of its own such variables, set up to
/// preload the shared object in `directory`.
pub(super) fn preloading(directory: &Path, recorded: &Variables) -> Variables {
    let inherited = env::vars_os().filter(|(name, _)| !is_recorded(name));
    let mut variables: Variables = inherited.chain(recorded.clone()).collect();
    let mut list = |name: &str, before: &OsStr, after: &str| {
        let value = variables.entry(name.into()).or_default();
        // An empty element would stand for the current directory.
        let mut parts = vec![before, value, after.as_ref()];
        parts.retain(|part| !part.is_empty());
        *value = parts.join(OsStr::new(":"));
    };
    // LD_PRELOAD splits at spaces, so it gets the bare name. A sanitizer insists on coming first.
    list("LD_PRELOAD", "".as_ref(), library::NAME);
    list("LD_LIBRARY_PATH", directory.as_os_str(), "");
    // Waiting threads then sleep at once, which the scheduler sees at no cost.
    let spin_count = variables.entry("GOMP_SPINCOUNT".into());
    spin_count.or_insert_with(|| "0".into());
    variables
}

/// Adds variables so that the stack begins at the same address whatever the others hold.
///
/// The kernel puts `path`, the variables and the arguments at the top of the stack, and below
/// them a pointer to each variable and argument. It rounds to 16 bytes after both parts, so the
/// number of pointers is kept even.
pub(super) fn pad(variables: &mut Variables, path: &Path, arguments: &[OsString]) {
    variables.remove(OsStr::new(ODD_PADDING));
    variables.insert(PADDING.into(), OsString::new());
    if !(variables.len() + arguments.len()).is_multiple_of(2) {
        variables.insert(ODD_PADDING.into(), OsString::new());
    }
    let lengths = variables.iter().map(|(k, v)| k.len() + 1 + v.len());
    let lengths = lengths.chain(arguments.iter().map(|argument| argument.len()));
    let strings: usize = lengths.map(|n| n + 1 + size_of::<usize>()).sum();
    let used = strings + path.as_os_str().len() + 1;
    let padding = ".".repeat(used.next_multiple_of(BLOCK) - used);
    variables.insert(PADDING.into(), padding.into());
}

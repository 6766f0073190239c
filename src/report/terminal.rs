//! The command's own messages, on standard error.
//!
//! Names, paths and source lines come from the program, so control characters in them are shown
//! and never obeyed.

use std::{
    env,
    ffi::{CStr, OsStr, OsString},
    fs::{self, File},
    io::{self, IsTerminal, Read, Seek, SeekFrom, Write},
    ops::Range,
    os::unix::ffi::OsStrExt,
    path::Path,
};

use annotate_snippets::{AnnotationKind, Element, Group, Level, Renderer, Snippet};
use sim_device::{Location, journal::Outcome};

use crate::search::launch::Run;

/// A stall with a thousand threads is no clearer for listing them all.
const MOST_LOCATIONS: usize = 12;
/// How much of the end of a failing run's output is shown. Its replay shows all of it.
const MOST_OUTPUT: u64 = 64 << 10;
const LARGEST_SOURCE: u64 = 64 << 20;

/// Writes a line. A closed stream is no reason to lose the exit status.
pub fn say(text: &str) {
    _ = writeln!(io::stderr(), "{}", printable(text));
}

pub fn error(text: &str) {
    render(Level::ERROR, None, text, &[], None);
}

pub fn warning(text: &str) {
    render(Level::WARNING, None, text, &[], None);
}

pub fn note(text: &str) {
    render(Level::NOTE, None, text, &[], None);
}

/// Shows the traps, findings and refusal of a run of `program`.
pub fn outcome(outcome: &Outcome, program: &Path) {
    let near = program.parent();
    for trap in outcome.traps.chunks(1).take(MOST_LOCATIONS) {
        render(Level::NOTE, None, "a kernel trapped", trap, near);
    }
    for finding in &outcome.findings {
        let kind = Some(finding.kind.to_string());
        let (message, locations) = (&finding.message, &finding.locations);
        render(Level::ERROR, kind, message, locations, near);
    }
    if let Some(refusal) = &outcome.refusal {
        let place = refusal.location.as_slice();
        render(Level::ERROR, None, &refusal.message, place, near);
    }
}

/// How a run ended, in a few words.
pub fn ending(run: &Run) -> String {
    if let Some(finding) = run.outcome.findings.first() {
        return finding.kind.to_string();
    }
    let Some(signal) = run.signal else {
        return format!("the program exited with status {}", run.status);
    };
    // SAFETY: `strsignal` gives a C string for any number, which lasts until this thread's next call.
    let name = unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy();
    format!("the program was killed by signal {signal} ({name})")
}

/// Says why runs may not repeat, if there is any reason.
pub fn inexact(reasons: &[String]) {
    if !reasons.is_empty() {
        let reasons = reasons.join("; ");
        warning(&format!("a replay may not be exact: {reasons}"));
    }
}

pub fn no_launches(program: &Path) {
    let program = program.display();
    warning(&format!("{program} has GPU kernels, but launched none"));
}

/// Shows the end of what a run wrote.
pub fn output(mut file: &File) -> io::Result<()> {
    let skipped = file.metadata()?.len().saturating_sub(MOST_OUTPUT);
    file.seek(SeekFrom::Start(skipped))?;
    let mut bytes = Vec::new();
    file.take(MOST_OUTPUT).read_to_end(&mut bytes)?;
    if skipped > 0 {
        say(&format!("  | ({skipped} bytes left out)"));
    }
    for line in String::from_utf8_lossy(&bytes).lines() {
        say(&format!("  | {line}"));
    }
    Ok(())
}

/// `words` as a shell would read them back.
pub fn quote(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    let quote = |word: &OsStr| match word.to_str().filter(|w| !w.contains(is_control)) {
        Some(word) => shlex::try_quote(word).unwrap_or_default().into_owned(),
        None => format!("$'{}'", word.as_bytes().escape_ascii()),
    };
    let words: Vec<_> = words.into_iter().map(|w| quote(w.as_ref())).collect();
    words.join(" ")
}

/// The command as the user called it, which need not be on PATH.
pub fn own_name() -> OsString {
    env::args_os().next().unwrap_or_else(|| "dejawarp".into())
}

/// `1 run`, `2 runs`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The marks that turn the direction of text count too.
fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with its control characters spelled out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match is_control(c) && c != '\n' && c != '\t' {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}

fn render(level: Level, id: Option<String>, text: &str, places: &[Location], near: Option<&Path>) {
    let mut title = level.primary_title(printable(text));
    if let Some(id) = id {
        title = title.id(id);
    }
    let shown = places.iter().take(MOST_LOCATIONS).enumerate();
    let mut elements: Vec<_> = shown.map(|(i, p)| element(p, i == 0, near)).collect();
    if let more @ 1.. = places.len() - elements.len() {
        let text = format!("and {more} more, which --report lists");
        elements.push(Level::NOTE.message(text).into());
    }
    elements.sort_by_key(|element| matches!(element, Element::Message(_)));

    let colour = io::stderr().is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && env::var_os("TERM").is_none_or(|name| name != "dumb");
    let renderer = match colour {
        true => Renderer::styled(),
        false => Renderer::plain(),
    };
    let text = renderer.render(&[Group::with_title(title).elements(elements)]);
    _ = writeln!(io::stderr(), "{text}");
}

fn element(place: &Location, is_first: bool, near: Option<&Path>) -> Element<'static> {
    let label = printable(&label(place));
    let Some(file) = &place.file else {
        return Level::NOTE.message(label).into();
    };
    let here = env::current_dir().unwrap_or_default();
    let short = Path::new(file).strip_prefix(here).unwrap_or(file.as_ref());
    let path = printable(&short.to_string_lossy());
    let Some(line) = place.line else {
        return Level::NOTE.message(format!("{path}: {label}")).into();
    };
    let source = place.text.clone().or_else(|| read_line(file, line, near));
    let Some(source) = source.map(|source| printable(source.trim_end())) else {
        let text = format!("{path}:{line}: {label}");
        return Level::NOTE.message(text).into();
    };
    let kind = match is_first {
        true => AnnotationKind::Primary,
        false => AnnotationKind::Context,
    };
    let annotation = kind.span(span(&source, place.column)).label(label);
    let snippet = Snippet::source(source).line_start(line as usize);
    snippet.path(path).annotation(annotation).into()
}

/// Who did what at `place`.
fn label(place: &Location) -> String {
    let index = |name, [x, y, z]: [u32; 3]| format!("{name} ({x}, {y}, {z})");
    let function = place.function.as_ref();
    let function = function.filter(|&name| Some(name) != place.kernel.as_ref());
    let is_named = |name: &&String| place.label.contains(&format!("`{name}`"));
    let kernel = place.kernel.as_ref().filter(|name| !is_named(name));
    let who = [
        function.map(|name| format!("in {name}")),
        kernel.map(|name| format!("kernel {name}")),
        place.block.map(|block| index("block", block)),
        place.thread.map(|thread| index("thread", thread)),
    ];
    let what = Some(place.label.clone()).filter(|label| !label.is_empty());
    let parts: Vec<_> = what.into_iter().chain(who.into_iter().flatten()).collect();
    parts.join(", ")
}

/// From `column`, or else from the first word, to the end of the line.
fn span(source: &str, column: Option<u32>) -> Range<usize> {
    let indent = source.len() - source.trim_start().len();
    let start = column.map(|column| (column as usize).saturating_sub(1));
    let start = start.filter(|&start| start < source.len() && source.is_char_boundary(start));
    start.unwrap_or(0).max(indent)..source.len()
}

/// PTX names a source file as the compiler was given it, so it is also sought beside the program.
fn read_line(file: &str, line: u32, near: Option<&Path>) -> Option<String> {
    let mut paths = [Some(file.into()), near.map(|near| near.join(file))].into_iter();
    let is_source = |status: fs::Metadata| status.is_file() && status.len() <= LARGEST_SOURCE;
    let path = paths.find_map(|path| path.filter(|path| path.metadata().is_ok_and(is_source)))?;
    let bytes = fs::read(path).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let mut lines = text.trim_start_matches('\u{feff}').lines();
    Some(lines.nth((line as usize).checked_sub(1)?)?.to_owned())
}

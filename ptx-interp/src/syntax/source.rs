//! A module's text, and places in it.

use std::sync::OnceLock;

use crate::error::Error;

/// A byte offset in a module's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Position(pub u32);

/// A range of a module's text.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub start: Position,
    pub end: Position,
}

/// The most bytes of a line that are quoted.
const QUOTED: usize = 400;

pub(crate) struct Source {
    pub name: String,
    pub text: Box<[u8]>,
    newlines: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(name: &str, text: &[u8]) -> Source {
        let text = text.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(text);
        Source {
            name: name.to_owned(),
            text: text.into(),
            newlines: OnceLock::new(),
        }
    }

    pub fn bytes(&self, span: Span) -> &[u8] {
        &self.text[span.start.0 as usize..span.end.0 as usize]
    }

    /// The text of a name, which the lexer has found to be ASCII.
    pub fn word(&self, span: Span) -> &str {
        str::from_utf8(self.bytes(span)).unwrap_or_default()
    }

    /// The line, the column and the line's text.
    pub fn place(&self, at: Position) -> (u32, u32, String) {
        let newlines = self
            .newlines
            .get_or_init(|| memchr::memchr_iter(b'\n', &self.text).collect());
        let at = at.0 as usize;
        let line = newlines.partition_point(|&newline| newline < at);
        let start = line
            .checked_sub(1)
            .map_or(0, |previous| newlines[previous] + 1);
        let end = newlines.get(line).copied().unwrap_or(self.text.len());
        let text = String::from_utf8_lossy(&self.text[start..end.min(start + QUOTED)]);
        let text = text.trim_end_matches(['\r', '\0']).to_owned();
        (line as u32 + 1, (at - start) as u32 + 1, text)
    }

    #[cold]
    pub fn error(&self, at: Position, message: impl Into<String>) -> Error {
        let (line, column, text) = self.place(at);
        Error {
            file: self.name.clone(),
            line,
            column,
            message: message.into(),
            text,
        }
    }
}

//! As much of Tcl's quoting as `dg-` directives use.

use std::iter::Peekable;
use std::str::Chars;

use anyhow::{Result, bail};
use regex_lite::Regex;

/// Splits a Tcl list or command into words, removing one level of braces or quotes.
pub fn words(text: &str) -> Result<Vec<String>> {
    let mut chars = text.chars().peekable();
    let mut words = Vec::new();
    loop {
        while chars.next_if(|c| c.is_whitespace()).is_some() {}
        words.push(match chars.next_if(|c| matches!(c, '{' | '"')) {
            Some('{') => braced(&mut chars)?,
            Some(_) => substituted(&mut chars, |c| c == '"'),
            None if chars.peek().is_some() => substituted(&mut chars, char::is_whitespace),
            None => return Ok(words),
        });
    }
}

/// The text up to the matching closing brace, unchanged.
fn braced(chars: &mut Peekable<Chars>) -> Result<String> {
    let mut word = String::new();
    let mut depth = 0;
    for c in chars {
        match c {
            '}' if depth == 0 => return Ok(word),
            '}' => depth -= 1,
            '{' => depth += 1,
            _ => {}
        }
        word.push(c);
    }
    bail!("missing closing brace after `{word}`")
}

/// The text up to an unescaped terminator, with backslash sequences replaced.
fn substituted(chars: &mut Peekable<Chars>, is_end: impl Fn(char) -> bool) -> String {
    let mut word = String::new();
    while let Some(c) = chars.next().filter(|&c| !is_end(c)) {
        word.push(match c {
            '\\' => match chars.next() {
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                other => other.unwrap_or('\\'),
            },
            c => c,
        });
    }
    word
}

/// Tcl's `string match`, for patterns with `*` and `?`.
pub fn glob(pattern: &str, text: &str) -> bool {
    fn matches(pattern: &[u8], text: &[u8]) -> bool {
        match (pattern, text) {
            ([], _) => text.is_empty(),
            ([b'*', rest @ ..], _) => (0..=text.len()).any(|skip| matches(rest, &text[skip..])),
            ([p, rest @ ..], [t, tail @ ..]) => (*p == b'?' || p == t) && matches(rest, tail),
            (_, []) => false,
        }
    }
    matches(pattern.as_bytes(), text.as_bytes())
}

/// Compiles one of Tcl's regular expressions, where a dot matches a newline and classes do not nest.
pub fn regex(pattern: &str) -> Result<Regex> {
    let mut translated = String::from("(?s)");
    let (mut in_class, mut escaped) = (false, false);
    for c in pattern.chars() {
        match c {
            _ if escaped => {}
            '[' if in_class => translated.push('\\'),
            '[' => in_class = true,
            ']' => in_class = false,
            _ => {}
        }
        escaped = c == '\\' && !escaped;
        translated.push(c);
    }
    Ok(Regex::new(&translated)?)
}

//! Bytes to tokens.

use memchr::{memchr, memchr3, memmem};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    /// A directive, modifier or component, without its dot.
    Dot(&'a str),
    Integer(u64),
    /// The bits of a `0f` literal.
    Single(u32),
    /// The bits of any other floating-point literal.
    Double(u64),
    /// A string, without its quotes and with its escapes as written.
    Text(&'a [u8]),
    Punct(u8),
    /// Text that is no token, and why.
    Bad(&'static str),
    End,
}

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    text: &'a [u8],
    pub offset: usize,
}

static IN_NAME: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
        byte += 1;
    }
    table
};

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], offset: usize) -> Self {
        Lexer { text, offset }
    }

    fn peek(&self, ahead: usize) -> u8 {
        self.text.get(self.offset + ahead).copied().unwrap_or(0)
    }

    fn name_at(&self, ahead: usize) -> bool {
        IN_NAME[usize::from(self.peek(ahead))]
    }

    fn skip_name(&mut self) {
        let rest = &self.text[self.offset..];
        self.offset += rest
            .iter()
            .position(|&byte| !IN_NAME[usize::from(byte)])
            .unwrap_or(rest.len());
    }

    fn ascii_since(&self, start: usize) -> &'a str {
        let bytes = &self.text[start..self.offset];
        debug_assert!(bytes.is_ascii());
        // SAFETY: callers have stepped over ASCII characters only.
        unsafe { str::from_utf8_unchecked(bytes) }
    }

    /// Steps over the comment that starts here. Returns false if there is none, or it never ends.
    fn skip_comment(&mut self) -> bool {
        let rest = self.text.get(self.offset + 2..).unwrap_or_default();
        let length = match self.peek(1) {
            b'/' => Some(memchr(b'\n', rest).unwrap_or(rest.len())),
            b'*' => memmem::find(rest, b"*/").map(|end| end + 2),
            _ => None,
        };
        self.offset += length.map_or(0, |length| length + 2);
        length.is_some()
    }

    /// The next token and its offset.
    pub fn next(&mut self) -> (Token<'a>, usize) {
        loop {
            let start = self.offset;
            let Some(&byte) = self.text.get(start) else {
                return (Token::End, start);
            };
            let token = match byte {
                b' ' | b'\t'..=b'\r' | 0 => {
                    self.offset += 1;
                    continue;
                }
                b'/' if self.skip_comment() => continue,
                b'/' if self.peek(1) == b'*' => self.give_up("this comment never ends"),
                b'"' => self.string(),
                b'0'..=b'9' => self.number(),
                b'.' if self.name_at(1) => self.modifier(),
                _ if self.name_at(0) || (byte == b'%' && self.name_at(1)) => {
                    self.offset += 1;
                    self.skip_name();
                    Token::Name(self.ascii_since(start))
                }
                b'!'..=b'~' => {
                    self.offset += 1;
                    Token::Punct(byte)
                }
                _ => self.give_up("this byte is not PTX text"),
            };
            return (token, start);
        }
    }

    fn give_up(&mut self, why: &'static str) -> Token<'a> {
        self.offset = self.text.len();
        Token::Bad(why)
    }

    fn modifier(&mut self) -> Token<'a> {
        self.offset += 1;
        let start = self.offset;
        self.skip_name();
        while self.peek(0) == b':' && self.peek(1) == b':' {
            self.offset += 2;
            self.skip_name();
        }
        Token::Dot(self.ascii_since(start))
    }

    fn string(&mut self) -> Token<'a> {
        let start = self.offset + 1;
        let mut end = start;
        loop {
            match self.text.get(end) {
                Some(b'"') => break,
                Some(b'\\') => end += 2,
                Some(b'\n') | None => return self.give_up("this string never ends"),
                Some(_) => end += 1,
            }
        }
        self.offset = end + 1;
        Token::Text(&self.text[start..end])
    }

    fn number(&mut self) -> Token<'a> {
        let start = self.offset;
        self.skip_name();
        let word = self.ascii_since(start);
        let integer = |digits: &str, radix| {
            u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok()
        };
        let token = match word.as_bytes() {
            [b'0', b'x' | b'X', ..] => integer(&word[2..], 16).map(Token::Integer),
            [b'0', b'b' | b'B', ..] => integer(&word[2..], 2).map(Token::Integer),
            [b'0', b'f' | b'F', digits @ ..] if digits.len() == 8 => {
                integer(&word[2..], 16).map(|bits| Token::Single(bits as u32))
            }
            [b'0', b'd' | b'D', digits @ ..] if digits.len() == 16 => {
                integer(&word[2..], 16).map(Token::Double)
            }
            bytes if self.peek(0) == b'.' || bytes.iter().any(|b| matches!(b, b'e' | b'E')) => {
                self.decimal_fraction(start)
            }
            [b'0', ..] => integer(word, 8).map(Token::Integer),
            _ => integer(word, 10).map(Token::Integer),
        };
        token.unwrap_or_else(|| self.give_up("this number is malformed or needs more than 64 bits"))
    }

    fn decimal_fraction(&mut self, start: usize) -> Option<Token<'a>> {
        if self.peek(0) == b'.' {
            self.offset += 1;
            self.skip_name();
        }
        if matches!(
            (self.text[self.offset - 1], self.peek(0)),
            (b'e' | b'E', b'+' | b'-')
        ) {
            self.offset += 1;
            self.skip_name();
        }
        let value: f64 = self.ascii_since(start).parse().ok()?;
        Some(Token::Double(value.to_bits()))
    }

    /// Steps past the `}` that matches the `{` just read, without making tokens. Returns false if
    /// there is none.
    pub fn skip_block(&mut self) -> bool {
        let mut depth = 1usize;
        let mut found = 0;
        loop {
            // `found` stays valid while strings before it are skipped, which keeps this linear.
            if found < self.offset {
                let Some(distance) = memchr3(b'{', b'}', b'/', &self.text[self.offset..]) else {
                    return false;
                };
                found = self.offset + distance;
            }
            if let Some(quote) = memchr(b'"', &self.text[self.offset..found]) {
                self.offset += quote;
                self.string();
                continue;
            }
            self.offset = found;
            let byte = self.text[found];
            match byte {
                b'{' => depth += 1,
                b'}' => depth -= 1,
                _ if self.skip_comment() => continue,
                _ if self.peek(1) == b'*' => return false,
                _ => {}
            }
            self.offset += 1;
            if depth == 0 {
                return true;
            }
        }
    }
}

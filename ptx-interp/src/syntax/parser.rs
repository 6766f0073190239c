//! A cursor over tokens.

use super::lexer::{Lexer, Token};
use super::source::{Position, Source, Span};
use crate::error::{Error, Result};

/// How deep parentheses, braces and scopes may nest.
pub(super) const MAX_NESTING: usize = 200;

#[derive(Clone)]
pub(super) struct Parser<'a> {
    pub source: &'a Source,
    lexer: Lexer<'a>,
    pub token: Token<'a>,
    pub at: Position,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a Source, start: Position) -> Self {
        let lexer = Lexer::new(&source.text, start.0 as usize);
        let mut parser = Parser {
            source,
            lexer,
            token: Token::End,
            at: start,
        };
        parser.advance();
        parser
    }

    pub fn advance(&mut self) {
        let (token, at) = self.lexer.next();
        (self.token, self.at) = (token, Position(at as u32));
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        self.source.error(self.at, message)
    }

    /// The error for a token that is not the `wanted` one.
    pub fn expected(&self, wanted: &str) -> Error {
        let found = match self.token {
            Token::Bad(why) => return self.error(why),
            Token::End => "the end of the text".to_owned(),
            _ => format!(
                "`{}`",
                String::from_utf8_lossy(self.source.bytes(self.span()))
            ),
        };
        self.error(format!("expected {wanted}, found {found}"))
    }

    pub fn span(&self) -> Span {
        Span {
            start: self.at,
            end: Position(self.lexer.offset as u32),
        }
    }

    pub fn eat(&mut self, punct: u8) -> bool {
        let found = matches!(self.token, Token::Punct(next) if next == punct);
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, punct: u8) -> Result<()> {
        if self.eat(punct) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{}`", char::from(punct))))
        }
    }

    pub fn eat_dot(&mut self) -> Option<&'a str> {
        let Token::Dot(word) = self.token else {
            return None;
        };
        self.advance();
        Some(word)
    }

    pub fn name(&mut self) -> Result<&'a str> {
        let Token::Name(name) = self.token else {
            return Err(self.expected("a name"));
        };
        self.advance();
        Ok(name)
    }

    pub fn name_span(&mut self) -> Result<Span> {
        let span = self.span();
        self.name().map(|_| span)
    }

    /// A plain number that fits 32 bits.
    pub fn count(&mut self) -> Result<u32> {
        match self.token {
            Token::Integer(value) if value <= u32::MAX.into() => {
                self.advance();
                Ok(value as u32)
            }
            _ => Err(self.expected("a number below 2^32")),
        }
    }

    /// Items separated by commas, up to and including `close`.
    pub fn list<T>(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(b',') {
                return Err(self.expected(&format!("`,` or `{}`", char::from(close))));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Steps past the next `punct`.
    pub fn skip_past(&mut self, punct: u8) -> Result<()> {
        while !self.eat(punct) {
            if matches!(self.token, Token::End | Token::Bad(_)) {
                return self.expect(punct);
            }
            self.advance();
        }
        Ok(())
    }

    /// Steps over a block in braces, and returns its span.
    pub fn skip_block(&mut self) -> Result<Span> {
        if self.token != Token::Punct(b'{') {
            return Err(self.expected("`{`"));
        }
        if !self.lexer.skip_block() {
            return Err(self.error("this `{` is never closed; is the text cut short?"));
        }
        let span = self.span();
        self.advance();
        Ok(span)
    }

    /// Steps over what follows `.file`, which has no terminator.
    pub fn skip_file(&mut self) {
        while matches!(
            self.token,
            Token::Integer(_) | Token::Text(_) | Token::Punct(b',')
        ) {
            self.advance();
        }
    }
}

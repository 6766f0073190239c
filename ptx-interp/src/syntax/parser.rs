//! A cursor over tokens, and constant expressions.

use super::lexer::{Lexer, Token};
use super::source::{Position, Source, Span};
use crate::error::{Error, Result};
use crate::types::Type;

/// How deep parentheses, braces and scopes may nest.
pub(super) const MAX_NESTING: usize = 200;

/// The value of a constant expression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Literal {
    Integer(u64),
    Single(u32),
    Double(u64),
}

impl Literal {
    /// The bits of this value as an operand of type `ty`, if it can be one.
    pub fn bits(self, ty: Type) -> Option<u64> {
        Some(match (self, ty) {
            (Literal::Integer(value), Type::Pred) => u64::from(value != 0),
            (Literal::Integer(value), Type::F32) => (value as i64 as f32).to_bits().into(),
            (Literal::Integer(value), Type::F64) => (value as i64 as f64).to_bits(),
            (Literal::Integer(value), _) => value,
            (Literal::Single(bits), Type::F32 | Type::U32) => bits.into(),
            (Literal::Single(bits), Type::F64) => f64::from(f32::from_bits(bits)).to_bits(),
            (Literal::Double(bits), Type::F32) => (f64::from_bits(bits) as f32).to_bits().into(),
            (Literal::Double(bits), Type::F64 | Type::U64) => bits,
            _ => return None,
        })
    }
}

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

    fn span(&self) -> Span {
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

    /// The `+ 8`, `+ -8` or `- 8` that may follow a name.
    pub fn offset(&mut self) -> Result<u64> {
        if matches!(self.token, Token::Punct(b'+' | b'-')) {
            self.integer()
        } else {
            Ok(0)
        }
    }

    pub fn integer(&mut self) -> Result<u64> {
        let at = self.at;
        match self.literal()? {
            Literal::Integer(value) => Ok(value),
            _ => Err(self.source.error(at, "expected an integer")),
        }
    }

    pub fn literal(&mut self) -> Result<Literal> {
        self.binary(0, 0)
    }

    fn binary(&mut self, weakest: u8, depth: usize) -> Result<Literal> {
        let mut left = self.unary(depth)?;
        while let Token::Punct(operator) = self.token {
            let strength = match operator {
                b'|' => 1,
                b'^' => 2,
                b'&' => 3,
                b'<' | b'>' => 4,
                b'+' | b'-' => 5,
                b'*' | b'/' | b'%' => 6,
                _ => 0,
            };
            if strength <= weakest {
                break;
            }
            let at = self.at;
            self.advance();
            if matches!(operator, b'<' | b'>') {
                self.expect(operator)?;
            }
            let right = self.binary(strength, depth + 1)?;
            left = combine(operator, left, right).ok_or_else(|| {
                self.source
                    .error(at, "this constant expression has no integer value")
            })?;
        }
        Ok(left)
    }

    fn unary(&mut self, depth: usize) -> Result<Literal> {
        if depth > MAX_NESTING {
            return Err(self.error(format!("expressions may nest at most {MAX_NESTING} deep")));
        }
        let value = match self.token {
            Token::Integer(value) => Literal::Integer(value),
            Token::Single(bits) => Literal::Single(bits),
            Token::Double(bits) => Literal::Double(bits),
            Token::Name("WARP_SZ") => Literal::Integer(32),
            Token::Punct(b'(') => {
                self.advance();
                let value = self.binary(0, depth + 1)?;
                return self.expect(b')').map(|()| value);
            }
            Token::Punct(operator @ (b'+' | b'-' | b'~' | b'!')) => {
                self.advance();
                return Ok(match (operator, self.unary(depth + 1)?) {
                    (b'+', value) => value,
                    (b'-', Literal::Integer(value)) => Literal::Integer(value.wrapping_neg()),
                    (b'-', Literal::Single(bits)) => Literal::Single(bits ^ (1 << 31)),
                    (b'-', Literal::Double(bits)) => Literal::Double(bits ^ (1 << 63)),
                    (b'~', Literal::Integer(value)) => Literal::Integer(!value),
                    (_, Literal::Integer(value)) => Literal::Integer(u64::from(value == 0)),
                    _ => return Err(self.error("`~` and `!` need an integer")),
                });
            }
            _ => return Err(self.expected("a value")),
        };
        self.advance();
        Ok(value)
    }
}

fn combine(operator: u8, left: Literal, right: Literal) -> Option<Literal> {
    let (Literal::Integer(a), Literal::Integer(b)) = (left, right) else {
        return None;
    };
    Some(Literal::Integer(match operator {
        b'|' => a | b,
        b'^' => a ^ b,
        b'&' => a & b,
        b'<' => a.checked_shl(b.try_into().ok()?)?,
        b'>' => (a as i64).checked_shr(b.try_into().ok()?)? as u64,
        b'+' => a.wrapping_add(b),
        b'-' => a.wrapping_sub(b),
        b'*' => a.wrapping_mul(b),
        b'/' => (a as i64).checked_div(b as i64)? as u64,
        _ => a.checked_rem(b)?,
    }))
}

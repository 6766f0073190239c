//! The initial values of variables.

use super::declaration::Declaration;
use super::expression::Literal;
use super::lexer::Token;
use super::parser::Parser;
use super::source::{Position, Source};
use crate::error::Result;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Element<'a> {
    Literal(Literal),
    /// The address of `name`, plus `offset`, shifted right by `shift` bits.
    Address {
        name: &'a str,
        offset: u64,
        shift: u32,
    },
}

type Visitor<'v, 'a> = &'v mut dyn FnMut(u64, Element<'a>, Position) -> Result<()>;

/// Visits each element that a variable's initialiser gives, with its index among the scalars.
pub(crate) fn elements<'a>(
    source: &'a Source,
    declared: &Declaration,
    visit: Visitor<'_, 'a>,
) -> Result<()> {
    let Some(start) = declared.initialiser else {
        return Ok(());
    };
    Parser::new(source, start)
        .aggregate(&shape(declared), 0, visit)
        .map(drop)
}

fn shape(declared: &Declaration) -> Vec<u64> {
    let vector = (declared.vector > 1).then_some(declared.vector.into());
    declared.dimensions.iter().copied().chain(vector).collect()
}

fn scalars(shape: &[u64]) -> u64 {
    shape
        .iter()
        .fold(1, |count, &length| count.saturating_mul(length))
}

impl<'a> Parser<'a> {
    /// Reads an initialiser to find the dimension that its declaration leaves open.
    pub fn outer_length(&mut self, declared: &Declaration) -> Result<u64> {
        let mut shape = shape(declared);
        shape[0] = u64::MAX;
        let given = self.aggregate(&shape, 0, &mut |_, _, _| Ok(()))?;
        Ok(given.div_ceil(scalars(&shape[1..]).max(1)))
    }

    /// Reads the value of an object of this shape, and returns how many scalars it reaches over.
    fn aggregate(&mut self, shape: &[u64], first: u64, visit: Visitor<'_, 'a>) -> Result<u64> {
        if !self.eat(b'{') {
            let at = self.at;
            if scalars(shape) == 0 {
                return Err(self.error("an empty array has no values"));
            }
            return visit(first, self.element()?, at).map(|()| 1);
        }
        let inner = shape.get(1..).unwrap_or_default();
        let mut given = 0u64;
        self.list(b'}', |parser| {
            let nested = parser.token == Token::Punct(b'{');
            let part = if nested { inner } else { &[] };
            let end = given.saturating_add(scalars(part));
            if end > scalars(shape) || (nested && shape.is_empty()) {
                return Err(parser.error("this initialiser has more values than its variable"));
            }
            parser.aggregate(part, first.saturating_add(given), visit)?;
            given = end;
            Ok(())
        })?;
        Ok(given)
    }

    pub fn element(&mut self) -> Result<Element<'a>> {
        if matches!(self.token, Token::Name(name) if name != "WARP_SZ") {
            return self.address(0);
        }
        let literal = self.literal()?;
        // `0xFF00(x)` is one byte of `x`: how a pointer is spread over a packed structure.
        let (Literal::Integer(mask), Token::Punct(b'(')) = (literal, self.token) else {
            return Ok(Element::Literal(literal));
        };
        let shift = mask.trailing_zeros();
        if mask.checked_shr(shift) != Some(0xFF) {
            return Err(self.error("a mask in an initialiser must select one byte"));
        }
        self.advance();
        let element = match self.token {
            Token::Name(_) => self.address(shift)?,
            _ => Element::Literal(Literal::Integer((self.integer()? & mask) >> shift)),
        };
        self.expect(b')').map(|()| element)
    }

    fn address(&mut self, shift: u32) -> Result<Element<'a>> {
        let (mut name, mut offset) = (self.name()?, 0);
        if name == "generic" && self.eat(b'(') {
            (name, offset) = (self.name()?, self.offset()?);
            self.expect(b')')?;
        }
        Ok(Element::Address {
            name,
            offset: offset.wrapping_add(self.offset()?),
            shift,
        })
    }
}

//! Constant expressions, which have the operators of C.

use super::lexer::Token;
use super::parser::{MAX_NESTING, Parser};
use crate::error::Result;
use crate::types::Type;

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

#[derive(Clone, Copy)]
struct Value {
    literal: Literal,
    unsigned: bool,
}

impl Value {
    fn integer(bits: u64, unsigned: bool) -> Value {
        Value {
            literal: Literal::Integer(bits),
            unsigned,
        }
    }

    fn truth(holds: bool) -> Value {
        Value::integer(holds.into(), false)
    }
}

impl From<Literal> for Value {
    fn from(literal: Literal) -> Value {
        Value {
            literal,
            unsigned: false,
        }
    }
}

/// The binary operators with their strengths. None comes after one that it starts with.
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1),
    ("&&", 2),
    ("|", 3),
    ("^", 4),
    ("&", 5),
    ("==", 6),
    ("!=", 6),
    ("<<", 8),
    (">>", 8),
    ("<=", 7),
    (">=", 7),
    ("<", 7),
    (">", 7),
    ("+", 9),
    ("-", 9),
    ("*", 10),
    ("/", 10),
    ("%", 10),
];

impl Parser<'_> {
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
        self.conditional(0).map(|value| value.literal)
    }

    fn conditional(&mut self, depth: usize) -> Result<Value> {
        let condition = self.binary(0, depth)?;
        if !self.eat(b'?') {
            return Ok(condition);
        }
        let yes = self.conditional(depth + 1)?;
        self.expect(b':')?;
        let no = self.conditional(depth + 1)?;
        let chosen = if condition.literal == Literal::Integer(0) {
            no
        } else {
            yes
        };
        Ok(Value {
            unsigned: yes.unsigned || no.unsigned,
            ..chosen
        })
    }

    fn operator(&self) -> Option<(&'static str, u8)> {
        if matches!(self.token, Token::Punct(b',' | b';' | b']')) {
            return None;
        }
        let rest = &self.source.text[self.at.0 as usize..];
        let found = OPERATORS
            .into_iter()
            .find(|(operator, _)| rest.starts_with(operator.as_bytes()));
        found.filter(|_| matches!(self.token, Token::Punct(_)))
    }

    fn binary(&mut self, weakest: u8, depth: usize) -> Result<Value> {
        let mut left = self.unary(depth)?;
        while let Some((operator, strength)) =
            self.operator().filter(|&(_, strength)| strength > weakest)
        {
            let at = self.at;
            operator.bytes().for_each(|_| self.advance());
            let right = self.binary(strength, depth + 1)?;
            left = combine(operator, left, right).ok_or_else(|| {
                self.source
                    .error(at, "this constant expression has no value")
            })?;
        }
        Ok(left)
    }

    fn unary(&mut self, depth: usize) -> Result<Value> {
        if depth > MAX_NESTING {
            return Err(self.error(format!("expressions may nest at most {MAX_NESTING} deep")));
        }
        let value = match self.token {
            Token::Integer(bits) => Value::integer(
                bits,
                bits > i64::MAX as u64 || self.source.bytes(self.span()).ends_with(b"U"),
            ),
            Token::Single(bits) => Literal::Single(bits).into(),
            Token::Double(bits) => Literal::Double(bits).into(),
            Token::Name("WARP_SZ") => Value::integer(32, false),
            Token::Punct(b'(') => {
                self.advance();
                if let Token::Dot(cast @ ("s64" | "u64")) = self.token {
                    self.advance();
                    self.expect(b')')?;
                    return Ok(Value {
                        unsigned: cast == "u64",
                        ..self.unary(depth + 1)?
                    });
                }
                let value = self.conditional(depth + 1)?;
                return self.expect(b')').map(|()| value);
            }
            Token::Punct(operator @ (b'+' | b'-' | b'~' | b'!')) => {
                self.advance();
                let value = self.unary(depth + 1)?;
                return Ok(match (operator, value.literal) {
                    (b'+', _) => value,
                    (b'-', Literal::Integer(bits)) => {
                        Value::integer(bits.wrapping_neg(), value.unsigned)
                    }
                    (b'-', Literal::Single(bits)) => Literal::Single(bits ^ (1 << 31)).into(),
                    (b'-', Literal::Double(bits)) => Literal::Double(bits ^ (1 << 63)).into(),
                    (b'~', Literal::Integer(bits)) => Value::integer(!bits, true),
                    (_, Literal::Integer(bits)) => Value::truth(bits == 0),
                    _ => return Err(self.error("`~` and `!` need an integer")),
                });
            }
            _ => return Err(self.expected("a value")),
        };
        self.advance();
        Ok(value)
    }
}

fn compare<T: PartialOrd>(operator: &str, a: T, b: T) -> Option<Value> {
    Some(Value::truth(match operator {
        "==" => a == b,
        "!=" => a != b,
        "<" => a < b,
        ">" => a > b,
        "<=" => a <= b,
        ">=" => a >= b,
        _ => return None,
    }))
}

fn combine(operator: &str, left: Value, right: Value) -> Option<Value> {
    let (a, b) = match (left.literal, right.literal) {
        (Literal::Integer(a), Literal::Integer(b)) => (a, b),
        (Literal::Double(a), Literal::Double(b)) => {
            return combine_doubles(operator, f64::from_bits(a), f64::from_bits(b));
        }
        _ => return None,
    };
    let widen = |bits, unsigned| if unsigned { Type::U64 } else { Type::S64 }.integer(bits);
    let unsigned = left.unsigned || right.unsigned;
    let (x, y) = (widen(a, unsigned), widen(b, unsigned));
    let (bits, unsigned) = match operator {
        "||" => return Some(Value::truth(a != 0 || b != 0)),
        "&&" => return Some(Value::truth(a != 0 && b != 0)),
        "|" => (a | b, true),
        "^" => (a ^ b, true),
        "&" => (a & b, true),
        "<<" => (a.unbounded_shl(b as u32), left.unsigned),
        ">>" => (
            widen(a, left.unsigned).unbounded_shr(b as u32) as u64,
            left.unsigned,
        ),
        "+" => (a.wrapping_add(b), unsigned),
        "-" => (a.wrapping_sub(b), unsigned),
        "*" => (a.wrapping_mul(b), unsigned),
        "/" => (x.checked_div(y)? as u64, unsigned),
        "%" => (a.checked_rem(b)?, false),
        _ => return compare(operator, x, y),
    };
    Some(Value::integer(bits, unsigned))
}

/// A NaN is refused, because its bits would depend on the host.
fn combine_doubles(operator: &str, a: f64, b: f64) -> Option<Value> {
    let value = match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        _ => return compare(operator, a, b),
    };
    (!value.is_nan()).then(|| Literal::Double(value.to_bits()).into())
}

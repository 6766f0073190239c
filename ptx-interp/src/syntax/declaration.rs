//! Declarations of registers, parameters and variables.

use smallvec::SmallVec;

use super::lexer::Token;
use super::parser::Parser;
use super::source::{Position, Source, Span};
use crate::error::Result;
use crate::types::{Space, Type};

const MAX_SIZE: u64 = 1 << 40;
const MAX_ALIGN: u32 = 1 << 20;
const MAX_DIMENSIONS: usize = 32;

#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    pub name: Span,
    /// `None` for a register.
    pub space: Option<Space>,
    pub ty: Type,
    /// The elements of a vector type, or 1.
    pub vector: u32,
    pub align: u32,
    /// An outermost dimension that is left open is 0.
    pub dimensions: SmallVec<[u64; 1]>,
    /// The `N` of `%r<N>`.
    pub numbered: Option<u32>,
    pub managed: bool,
    pub initialiser: Option<Position>,
}

impl Declaration {
    pub fn size(&self) -> u64 {
        let element = u64::from(self.ty.bytes() * self.vector);
        self.dimensions
            .iter()
            .fold(element, |size, &length| size.saturating_mul(length))
    }
}

/// The parameter list whose `(` is at `start`.
pub(crate) fn parameters(source: &Source, start: Option<Position>) -> Result<Vec<Declaration>> {
    let Some(start) = start else {
        return Ok(Vec::new());
    };
    let mut parser = Parser::new(source, start);
    parser.expect(b'(')?;
    parser.list(b')', |parser| {
        if !matches!(parser.token, Token::Dot("param" | "reg")) {
            return Err(parser.expected("`.param` or `.reg`"));
        }
        let common = parser.qualifiers()?;
        parser.declarator(common)
    })
}

impl Parser<'_> {
    /// A statement that declares one name or several, starting at its state space.
    pub fn declarations(&mut self, mut each: impl FnMut(Declaration)) -> Result<()> {
        let common = self.qualifiers()?;
        loop {
            each(self.declarator(common.clone())?);
            if !self.eat(b',') {
                return self.expect(b';');
            }
        }
    }

    /// Everything before the name.
    fn qualifiers(&mut self) -> Result<Declaration> {
        let start = self.at;
        let space = self.eat_dot().and_then(Space::named);
        let (mut ty, mut vector, mut align) = (None, 1, 1);
        let (mut managed, mut pointer) = (false, false);
        loop {
            let at = self.at;
            let Some(word) = self.eat_dot() else { break };
            match word {
                "align" => {
                    let value = self.count()?;
                    if !value.is_power_of_two() || value > MAX_ALIGN {
                        let message =
                            format!("an alignment must be a power of two up to {MAX_ALIGN}");
                        return Err(self.source.error(at, message));
                    }
                    // After `.ptr` it describes what the parameter points to.
                    if !pointer {
                        align = value;
                    }
                }
                "v2" => vector = 2,
                "v4" => vector = 4,
                "ptr" => pointer = true,
                "attribute" => {
                    self.expect(b'(')?;
                    managed = self.token == Token::Dot("managed");
                    self.skip_past(b')')?;
                }
                _ if pointer && Space::named(word).is_some() => {}
                _ => {
                    let unknown = || {
                        self.source
                            .error(at, format!("the type `.{word}` is not supported"))
                    };
                    ty = Some(Type::named(word).ok_or_else(unknown)?);
                }
            }
        }
        let ty = ty.ok_or_else(|| self.expected("a type"))?;
        if ty == Type::Pred && (space.is_some() || vector > 1) {
            return Err(self
                .source
                .error(start, "only a scalar register can be a predicate"));
        }
        Ok(Declaration {
            name: Span { start, end: start },
            space,
            ty,
            vector,
            align: align.max(ty.bytes() * vector),
            dimensions: SmallVec::new(),
            numbered: None,
            managed,
            initialiser: None,
        })
    }

    /// The name and everything after it.
    fn declarator(&mut self, mut declared: Declaration) -> Result<Declaration> {
        declared.name = self.name_span()?;
        let refuse =
            |source: &Source, message: &str| Err(source.error(declared.name.start, message));
        if matches!(declared.space, None | Some(Space::Param)) && self.eat(b'<') {
            declared.numbered = Some(self.count()?);
            self.expect(b'>')?;
        }
        while declared.space.is_some() && self.eat(b'[') {
            let open = declared.dimensions.is_empty() && self.token == Token::Punct(b']');
            declared
                .dimensions
                .push(if open { 0 } else { self.integer()? });
            self.expect(b']')?;
            if declared.dimensions.len() > MAX_DIMENSIONS {
                return refuse(self.source, "an array may have at most 32 dimensions");
            }
        }
        if self.eat(b'=') {
            if !matches!(declared.space, Some(Space::Global | Space::Const)) {
                return refuse(
                    self.source,
                    "only `.global` and `.const` variables have initialisers",
                );
            }
            declared.initialiser = Some(self.at);
            if declared.dimensions.first() == Some(&0) {
                declared.dimensions[0] = self.outer_length(&declared)?;
            } else if self.token == Token::Punct(b'{') {
                self.skip_block()?;
            } else {
                self.element()?;
            }
        }
        if declared.size() > MAX_SIZE {
            return refuse(self.source, "a variable may have at most 2^40 bytes");
        }
        Ok(declared)
    }
}

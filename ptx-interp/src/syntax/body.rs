//! The statements of a function.

use smallvec::SmallVec;

use super::declaration::Declaration;
use super::expression::Literal;
use super::lexer::Token;
use super::parser::{MAX_NESTING, Parser};
use super::source::{Position, Source, Span};
use crate::error::Result;

/// A place in the program's own source, from `.loc`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Loc {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug)]
pub(crate) enum Operand<'a> {
    /// `name`, `name.x` or `name + 8`.
    Name {
        name: &'a str,
        component: Option<&'a str>,
        offset: u64,
    },
    Literal(Literal),
    /// `[name + 8]` or `[8]`.
    Address {
        base: Option<&'a str>,
        offset: u64,
    },
    /// `!p`.
    Not(&'a str),
    /// `d|p`.
    Pair(Box<[Operand<'a>; 2]>),
    /// `{a, b}`.
    Vector(Vec<Operand<'a>>),
    /// `(a, b)`, in a call.
    List(Vec<Operand<'a>>),
    /// `_`.
    Sink,
}

#[derive(Debug)]
pub(crate) struct Instruction<'a> {
    pub at: Position,
    /// The predicate, and whether it is negated.
    pub guard: Option<(&'a str, bool)>,
    pub mnemonic: &'a str,
    pub modifiers: SmallVec<[&'a str; 6]>,
    pub operands: SmallVec<[Operand<'a>; 4]>,
}

pub(crate) enum Statement<'s, 'a> {
    Open,
    Close,
    Label(&'a str, Position),
    /// A label and the `.branchtargets` that it names.
    Targets(&'a str, Vec<&'a str>),
    Declare(Declaration),
    Loc(Loc),
    Instruction(&'s Instruction<'a>),
}

/// Visits each statement of a body, its outermost braces included.
pub(crate) fn statements<'a>(
    source: &'a Source,
    body: Span,
    mut visit: impl FnMut(Statement<'_, 'a>) -> Result<()>,
) -> Result<()> {
    let mut parser = Parser::new(source, body.start);
    let mut depth = 0;
    loop {
        match parser.token {
            Token::Punct(b'{') if depth == MAX_NESTING => {
                return Err(parser.error(format!("scopes may nest at most {MAX_NESTING} deep")));
            }
            Token::Punct(b'{') => {
                depth += 1;
                parser.advance();
                visit(Statement::Open)?;
            }
            Token::Punct(b'}') => {
                depth -= 1;
                visit(Statement::Close)?;
                if depth == 0 {
                    return Ok(());
                }
                parser.advance();
            }
            Token::Punct(b';') => parser.advance(),
            Token::Dot("reg" | "param" | "local" | "shared") => {
                let mut outcome = Ok(());
                parser.declarations(|declared| {
                    if outcome.is_ok() {
                        outcome = visit(Statement::Declare(declared));
                    }
                })?;
                outcome?;
            }
            Token::Dot("loc") => visit(Statement::Loc(parser.loc()?))?,
            Token::Dot("file") => {
                parser.advance();
                parser.skip_file();
            }
            Token::Dot("pragma") => parser.skip_past(b';')?,
            Token::Dot(word) => {
                return Err(parser.error(format!("`.{word}` is not supported inside a function")));
            }
            _ => parser.labelled(&mut visit)?,
        }
    }
}

impl<'a> Parser<'a> {
    /// An instruction or a label.
    fn labelled(&mut self, visit: &mut impl FnMut(Statement<'_, 'a>) -> Result<()>) -> Result<()> {
        let at = self.at;
        let mut guard = None;
        if self.eat(b'@') {
            let negated = self.eat(b'!');
            guard = Some((self.name()?, negated));
        }
        let Token::Name(name) = self.token else {
            return Err(self.expected("an instruction"));
        };
        self.advance();
        if guard.is_some() || !self.eat(b':') {
            return visit(Statement::Instruction(&self.instruction(at, guard, name)?));
        }
        match self.token {
            Token::Dot("callprototype" | "calltargets") => self.skip_past(b';'),
            Token::Dot("branchtargets") => {
                self.advance();
                visit(Statement::Targets(name, self.list(b';', Parser::name)?))
            }
            _ => visit(Statement::Label(name, at)),
        }
    }

    fn loc(&mut self) -> Result<Loc> {
        self.advance();
        let loc = self.place()?;
        while self.eat(b',') {
            if self.name()? == "inlined_at" {
                self.place()?;
            } else {
                self.advance();
                self.offset()?;
            }
        }
        Ok(loc)
    }

    fn place(&mut self) -> Result<Loc> {
        let (file, line) = (self.count()?, self.count()?);
        let column = if matches!(self.token, Token::Integer(_)) {
            self.count()?
        } else {
            0
        };
        Ok(Loc { file, line, column })
    }

    fn instruction(
        &mut self,
        at: Position,
        guard: Option<(&'a str, bool)>,
        mnemonic: &'a str,
    ) -> Result<Instruction<'a>> {
        let modifiers = std::iter::from_fn(|| self.eat_dot()).collect();
        let mut operands = SmallVec::new();
        while !self.eat(b';') {
            if !operands.is_empty() && !self.eat(b',') {
                return Err(self.expected("`,` or `;`"));
            }
            operands.push(self.operand(mnemonic == "call")?);
        }
        Ok(Instruction {
            at,
            guard,
            mnemonic,
            modifiers,
            operands,
        })
    }

    fn operand(&mut self, in_call: bool) -> Result<Operand<'a>> {
        if in_call && self.eat(b'(') {
            return self.list(b')', Parser::scalar).map(Operand::List);
        }
        if self.eat(b'[') {
            let operand = match self.token {
                Token::Name(_) => Operand::Address {
                    base: Some(self.name()?),
                    offset: self.offset()?,
                },
                _ => Operand::Address {
                    base: None,
                    offset: self.integer()?,
                },
            };
            // Textures and tensors have coordinates here; they are refused later, by mnemonic.
            if self.token == Token::Punct(b',') {
                return self.skip_past(b']').map(|()| Operand::List(Vec::new()));
            }
            return self.expect(b']').map(|()| operand);
        }
        let first = if self.eat(b'{') {
            Operand::Vector(self.list(b'}', Parser::scalar)?)
        } else {
            self.scalar()?
        };
        if self.eat(b'|') {
            return Ok(Operand::Pair(Box::new([first, self.scalar()?])));
        }
        Ok(first)
    }

    fn scalar(&mut self) -> Result<Operand<'a>> {
        match self.token {
            Token::Name("_") => {
                self.advance();
                Ok(Operand::Sink)
            }
            Token::Name(name) if name != "WARP_SZ" => {
                self.advance();
                Ok(Operand::Name {
                    name,
                    component: self.eat_dot(),
                    offset: self.offset()?,
                })
            }
            Token::Punct(b'!') => {
                self.advance();
                self.name().map(Operand::Not)
            }
            _ => self.literal().map(Operand::Literal),
        }
    }
}

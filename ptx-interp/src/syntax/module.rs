//! The top level of a module.

use std::sync::{Arc, OnceLock};

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::declaration::Declaration;
use super::lexer::Token;
use super::parser::Parser;
use super::source::{Position, Source, Span};
use crate::error::{Error, Result};

const MAX_TEXT: usize = 1 << 30;
/// What a later minor version adds is refused where it is used.
const VERSIONS: std::ops::Range<f64> = 1.0..10.0;
/// This special register is the address of the kilobyte of shared memory that CUDA reserves in each
/// block, and that cooperative groups use. A shared variable of the same name does as much.
const RESERVED_SHARED: &str = "%reserved_smem_offset_1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Linkage {
    Internal,
    Extern,
    Visible,
    Weak,
    Common,
}

/// A function's header. The positions are those of the opening brackets.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub name: Span,
    pub linkage: Linkage,
    pub entry: bool,
    pub results: Option<Position>,
    pub params: Option<Position>,
    pub body: Option<Span>,
    pub max_threads: Option<[u32; 3]>,
    pub required_threads: Option<[u32; 3]>,
}

#[derive(Default)]
pub(crate) struct Items {
    pub functions: Vec<Function>,
    pub variables: Vec<(Linkage, Declaration)>,
    /// Each alias, and the function that it stands for.
    pub aliases: Vec<(Span, Span)>,
}

struct Parsed {
    source: Source,
    items: Items,
    files: OnceLock<FxHashMap<u32, String>>,
}

/// One PTX text with its declarations read. Cloning it is cheap.
#[derive(Clone)]
pub struct Module(Arc<Parsed>);

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Module").field(&self.source().name).finish()
    }
}

impl Module {
    /// Reads everything but the function bodies. `name` stands for the text in errors.
    pub fn parse(name: &str, text: &[u8]) -> std::result::Result<Module, Error> {
        if text.len() > MAX_TEXT {
            return Err(Source::new(name, b"")
                .error(Position(0), "a module may have at most 1 GiB of text"));
        }
        let mut source = Source::new(name, text);
        let mut items = Parser::new(&source, Position(0)).items()?;
        if memmem::find(text, RESERVED_SHARED.as_bytes()).is_some() {
            let declaration = format!("\n.shared .align 16 .b8 {RESERVED_SHARED}[1024];");
            source = Source::new(name, &[text, declaration.as_bytes()].concat());
            items = Parser::new(&source, Position(0)).items()?;
        }
        Ok(Module(Arc::new(Parsed {
            source,
            items,
            files: OnceLock::new(),
        })))
    }

    pub(crate) fn source(&self) -> &Source {
        &self.0.source
    }

    pub(crate) fn items(&self) -> &Items {
        &self.0.items
    }

    /// The path that a `.file` directive gives to `index`.
    pub(crate) fn file(&self, index: u32) -> Option<&str> {
        self.0
            .files
            .get_or_init(|| files(self.source()))
            .get(&index)
            .map(String::as_str)
    }

    /// Whether a body may declare shared memory, judged without parsing it.
    pub(crate) fn may_declare_shared(&self, body: Span) -> bool {
        let text = self.source().bytes(body);
        memmem::find_iter(text, b".shared").any(|at| !text[at - 1].is_ascii_alphanumeric())
    }
}

/// Every `.file`, whether it is inside a body or not.
fn files(source: &Source) -> FxHashMap<u32, String> {
    let mut files = FxHashMap::default();
    let mut parser = Parser::new(source, Position(0));
    while parser.token != Token::End {
        let directive = parser.token;
        parser.advance();
        if let (Token::Dot("file"), Token::Integer(index)) = (directive, parser.token) {
            let mut path = String::new();
            parser.advance();
            while let Token::Text(part) = parser.token {
                let part = unescape(part);
                path = if path.is_empty() || part.starts_with('/') {
                    part
                } else {
                    format!("{path}/{part}")
                };
                parser.advance();
            }
            files.insert(index as u32, path);
        }
    }
    files
}

fn unescape(mut text: &[u8]) -> String {
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match text {
            [
                b'\\',
                a @ b'0'..=b'3',
                b @ b'0'..=b'7',
                c @ b'0'..=b'7',
                rest @ ..,
            ] => ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), rest),
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
        text = rest;
    }
}

impl Parser<'_> {
    fn items(mut self) -> Result<Items> {
        if self.token != Token::Dot("version") {
            return Err(self.expected("`.version`, with which PTX starts"));
        }
        let mut items = Items::default();
        while self.token != Token::End {
            let linkage = match self.token {
                Token::Dot("extern") => Linkage::Extern,
                Token::Dot("visible") => Linkage::Visible,
                Token::Dot("weak") => Linkage::Weak,
                Token::Dot("common") => Linkage::Common,
                _ => Linkage::Internal,
            };
            if linkage != Linkage::Internal {
                self.advance();
            }
            match self.token {
                Token::Dot("entry" | "func") => items.functions.push(self.function(linkage)?),
                Token::Dot("global" | "const" | "shared") => {
                    self.declarations(|declared| items.variables.push((linkage, declared)))?;
                }
                _ => self.directive(&mut items)?,
            }
        }
        Ok(items)
    }

    fn directive(&mut self, items: &mut Items) -> Result<()> {
        let at = self.at;
        match self.eat_dot().ok_or_else(|| self.expected("a directive"))? {
            "version" => match self.token {
                Token::Double(bits) if VERSIONS.contains(&f64::from_bits(bits)) => self.advance(),
                Token::Double(_) => {
                    let message = "this version of PTX is not supported; 1.0 to 9.x are";
                    return Err(self.source.error(self.at, message));
                }
                _ => return Err(self.expected("a version such as `6.0`")),
            },
            "target" => {
                self.name()?;
                while self.eat(b',') {
                    self.name()?;
                }
            }
            "address_size" => {
                if self.count()? != 64 {
                    return Err(self.source.error(at, "only 64-bit addresses are supported"));
                }
            }
            "file" => self.skip_file(),
            "pragma" => self.skip_past(b';')?,
            "section" => {
                self.advance();
                self.skip_block()?;
            }
            "alias" => {
                let alias = self.name_span()?;
                self.expect(b',')?;
                items.aliases.push((alias, self.name_span()?));
                self.expect(b';')?;
            }
            word => {
                return Err(self
                    .source
                    .error(at, format!("`.{word}` is not supported outside a function")));
            }
        }
        Ok(())
    }

    fn function(&mut self, linkage: Linkage) -> Result<Function> {
        let entry = self.eat_dot() == Some("entry");
        let results = if entry { None } else { self.skip_parameters()? };
        let (name, params) = (self.name_span()?, self.skip_parameters()?);
        let (mut max_threads, mut required_threads) = (None, None);
        loop {
            let at = self.at;
            match self.eat_dot() {
                None => break,
                Some("maxntid") => max_threads = Some(self.extent()?),
                Some("reqntid") => required_threads = Some(self.extent()?),
                Some(
                    "minnctapersm"
                    | "maxnctapersm"
                    | "maxnreg"
                    | "abi_preserve"
                    | "abi_preserve_control",
                ) => {
                    self.count()?;
                }
                Some("noreturn") => {}
                Some("pragma") => self.skip_past(b';')?,
                Some(word) => {
                    return Err(self.source.error(at, format!("`.{word}` is not supported")));
                }
            }
        }
        let body = if self.eat(b';') {
            None
        } else {
            Some(self.skip_block()?)
        };
        Ok(Function {
            name,
            linkage,
            entry,
            results,
            params,
            body,
            max_threads,
            required_threads,
        })
    }

    fn skip_parameters(&mut self) -> Result<Option<Position>> {
        let at = self.at;
        if !self.eat(b'(') {
            return Ok(None);
        }
        self.skip_past(b')').map(|()| Some(at))
    }

    fn extent(&mut self) -> Result<[u32; 3]> {
        let mut extent = [self.count()?, 1, 1];
        for length in &mut extent[1..] {
            if self.eat(b',') {
                *length = self.count()?;
            }
        }
        Ok(extent)
    }
}

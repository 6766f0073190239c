//! Text to a tree with positions. Function bodies and initialisers are parsed only on demand.

mod body;
mod declaration;
mod expression;
mod initialiser;
mod lexer;
mod module;
mod parser;
mod source;

pub(crate) use body::{Instruction, Loc, Operand, Statement, statements};
pub(crate) use declaration::{Declaration, parameters};
pub(crate) use expression::Literal;
pub(crate) use initialiser::{Element, elements};
pub use module::Module;
pub(crate) use module::{Function, Linkage};
pub(crate) use source::{Position, Source, Span};

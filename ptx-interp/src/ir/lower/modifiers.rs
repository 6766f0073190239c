//! The words after a mnemonic, taken one by one so that none goes unnoticed.

use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::syntax::{Instruction, Position, Source};
use crate::types::Type;

pub(super) struct Modifiers<'i> {
    source: &'i Source,
    at: Position,
    mnemonic: &'i str,
    written: &'i [&'i str],
    operands: usize,
    left: SmallVec<[&'i str; 6]>,
}

impl<'i> Modifiers<'i> {
    pub fn new(source: &'i Source, instruction: &'i Instruction<'_>) -> Self {
        let &Instruction { at, mnemonic, .. } = instruction;
        let written = &instruction.modifiers[..];
        Modifiers {
            source,
            at,
            mnemonic,
            written,
            operands: instruction.operands.len(),
            left: written.into(),
        }
    }

    pub fn mnemonic(&self) -> &'i str {
        self.mnemonic
    }

    /// Takes the first word that `meaning` knows.
    pub fn find<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (index, found) = self
            .left
            .iter()
            .enumerate()
            .find_map(|(index, word)| Some((index, meaning(word)?)))?;
        self.left.remove(index);
        Some(found)
    }

    pub fn require<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Result<T> {
        self.find(meaning).ok_or_else(|| self.unsupported())
    }

    /// Takes one of these words, if there is one.
    pub fn take(&mut self, words: &[&str]) -> bool {
        self.find(|word| words.contains(&word).then_some(()))
            .is_some()
    }

    /// Takes a type, which must be one of these.
    pub fn ty(&mut self, allowed: &[Type]) -> Result<Type> {
        self.require(|word| Type::named(word).filter(|ty| allowed.contains(ty)))
    }

    /// Takes `.v2` or `.v4`, and returns the number of elements.
    pub fn vector(&mut self) -> u32 {
        let length = |word: &str| match word {
            "v2" => Some(2),
            "v4" => Some(4),
            _ => None,
        };
        self.find(length).unwrap_or(1)
    }

    /// Takes words that only tune caches.
    pub fn ignore(&mut self, is_hint: impl Fn(&str) -> bool) {
        self.left.retain(|word| !is_hint(word));
    }

    /// Checks that every word was taken, and that there are `N` operands.
    pub fn finish<'o, T, const N: usize>(&self, operands: &'o [T]) -> Result<&'o [T; N]> {
        self.all_taken()?;
        operands.try_into().map_err(|_| self.wrong_count())
    }

    pub fn all_taken(&self) -> Result<()> {
        if self.left.is_empty() {
            Ok(())
        } else {
            Err(self.unsupported())
        }
    }

    pub fn wrong_count(&self) -> Error {
        self.complain(&format!("cannot have {} operands", self.operands))
    }

    pub fn unsupported(&self) -> Error {
        self.complain("is not supported")
    }

    fn complain(&self, complaint: &str) -> Error {
        let words = [&[self.mnemonic][..], self.written].concat();
        self.source.error(
            self.at,
            format!("the instruction `{}` {complaint}", words.join(".")),
        )
    }
}

//! The record of one answer that differs from the default.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize};

use crate::Actor;

/// A sort of question. The names are part of the schedule file format.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Kind(Cow<'static, str>);

impl Kind {
    /// Which actor goes after this one's step.
    pub const NEXT: Self = Self::new("next");

    /// Names a sort of question. Each is declared beside the code that asks it.
    pub const fn new(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }

    /// The name in schedule files.
    pub fn name(&self) -> &str {
        &self.0
    }
}

/// Identifies a question without a global step number, so that it survives changes elsewhere.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    /// Who met the question.
    pub actor: Actor,
    /// What was asked.
    pub kind: Kind,
    /// How many questions of this kind the actor had met before.
    pub nth: u64,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { actor, kind, nth } = self;
        write!(f, "`{}` choice {nth} of {actor}", kind.name())
    }
}

/// What a chooser said.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "an answer: a number, `main thread`, `thread N` or `queue N`"
)]
pub enum Answer {
    /// The number of an option.
    Number(u64),
    /// The actor that goes next.
    Actor(Actor),
}

/// An answer that differs from the default. A schedule is a list of these.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    /// The process that asked, numbered in order of starting. The first is 0.
    #[serde(default, skip_serializing_if = "crate::journal::is_first")]
    pub process: u32,
    /// The question.
    #[serde(flatten)]
    pub key: Key,
    /// The answer.
    pub answer: Answer,
}

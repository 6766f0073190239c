//! Events of a runtime above the machine, which knows only their names and fields.

use std::fmt;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Frame;

/// Which end of a span an event is. The spans of one thread nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// The start.
    Begin,
    /// The end.
    End,
    /// Both at once.
    Instant,
}

/// The value of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value<Text> {
    /// A count or an id.
    Number(i64),
    /// A name.
    Text(Text),
}

/// One end of something that takes time, or a moment, as a runtime publishes it.
#[derive(Clone, Copy, Debug)]
pub struct Span<'a> {
    /// What it is, such as `task`. The name settles which fields there are.
    pub name: &'static str,
    /// Which end this is.
    pub phase: Phase,
    /// Its particulars. They enter the digest, so they hold no addresses or times.
    pub fields: &'a [(&'static str, Value<&'a str>)],
}

/// A [`Span`] as a trace keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptSpan {
    /// What it is.
    pub name: String,
    /// Which end this is.
    pub phase: Phase,
    /// Its particulars.
    pub fields: Vec<(String, Value<String>)>,
    /// The program's stack at the time, innermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frames: Vec<Frame>,
}

impl Span<'_> {
    /// Folds the span into a digest, piece by piece: spans are too frequent to copy first.
    #[inline]
    pub(super) fn hash(&self, digest: u64) -> u64 {
        let digest = xxh3_64_with_seed(self.name.as_bytes(), digest ^ self.phase as u64);
        self.fields
            .iter()
            .fold(digest, |digest, (_, value)| match value {
                Value::Number(number) => xxh3_64_with_seed(&number.to_le_bytes(), digest),
                Value::Text(text) => xxh3_64_with_seed(text.as_bytes(), digest),
            })
    }

    pub(crate) fn keep(&self, frames: Vec<Frame>) -> KeptSpan {
        let own = |&(name, value): &(&str, Value<&str>)| match value {
            Value::Number(number) => (name.into(), Value::Number(number)),
            Value::Text(text) => (name.into(), Value::Text(text.into())),
        };
        KeptSpan {
            name: self.name.into(),
            phase: self.phase,
            fields: self.fields.iter().map(own).collect(),
            frames,
        }
    }
}

impl fmt::Display for KeptSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.phase {
            Phase::Begin => write!(f, "begins {}", self.name)?,
            Phase::End => write!(f, "ends {}", self.name)?,
            Phase::Instant => write!(f, "notes {}", self.name)?,
        }
        self.fields
            .iter()
            .try_for_each(|(name, value)| match value {
                Value::Number(number) => write!(f, " {name}={number}"),
                Value::Text(text) => write!(f, " {name}={text}"),
            })
    }
}

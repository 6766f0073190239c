//! Gives the answers of a recorded schedule, and the default to every other question.

use std::collections::BTreeMap;

use super::{Answer, Candidate, Choice, Chooser, Key};

pub(crate) struct Replay {
    answers: BTreeMap<Key, Answer>,
}

impl Replay {
    pub fn new<'a>(choices: impl Iterator<Item = &'a Choice>) -> Self {
        Self {
            answers: choices.map(|c| (c.key.clone(), c.answer)).collect(),
        }
    }
}

impl Chooser for Replay {
    fn next(&mut self, key: &Key, all: &[Candidate], default: usize) -> Result<usize, String> {
        match self.answers.get(key) {
            None => Ok(default),
            Some(&Answer::Actor(actor)) => {
                all.iter().position(|c| c.actor == actor).ok_or_else(|| {
                    let names: Vec<_> = all.iter().map(|c| c.actor.to_string()).collect();
                    let names = names.join(", ");
                    format!("{key} says that {actor} goes next, but only these can: {names}")
                })
            }
            Some(Answer::Number(number)) => Err(format!("{key} is {number}, not an actor")),
        }
    }

    fn answer(&mut self, key: &Key, options: u64) -> Result<u64, String> {
        match self.answers.get(key) {
            None => Ok(0),
            Some(&Answer::Number(number)) if number < options => Ok(number),
            Some(_) => Err(format!("{key} must be a number below {options}")),
        }
    }
}

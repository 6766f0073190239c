//! Tells people and other programs what happened.

pub mod events;
pub mod json;
pub mod symbols;
pub mod terminal;

//! The error for PTX that is bad or not supported.

use std::fmt;

/// What is wrong with some PTX, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The name of the module.
    pub file: String,
    /// The line, counted from 1.
    pub line: u32,
    /// The byte in that line, counted from 1.
    pub column: u32,
    /// The cause.
    pub message: String,
    /// The text of that line.
    pub text: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}:{}:{}: {}",
            self.file, self.line, self.column, self.message
        )
    }
}

impl std::error::Error for Error {}

pub(crate) type Result<T> = std::result::Result<T, Error>;

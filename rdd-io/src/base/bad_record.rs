//! A record that could not be read.

use std::fmt;

use rdd_core::Error;
use serde::{Deserialize, Serialize};

/// A row or a line that does not fit the type it is read as.
///
/// [`try_csv_file`](crate::FileSources::try_csv_file) and
/// [`try_json_file`](crate::FileSources::try_json_file) give these as values.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BadRecord {
    /// The URL of its file.
    pub file: String,
    /// The line on which it starts, from 1; `None` for a partition that starts within the file.
    pub line: Option<u64>,
    /// How many bytes precede it, once the file is decompressed and decoded.
    pub offset: u64,
    /// The column or field at fault, if one is.
    pub column: Option<String>,
    /// The record as it stands in the file.
    pub text: String,
    /// What is wrong with it.
    pub message: String,
}

impl fmt::Display for BadRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        RecordStart { file: &self.file, line: self.line, offset: self.offset }.fmt(f)?;
        if let Some(column) = &self.column {
            write!(f, ", column `{column}`")?;
        }
        write!(f, ": {}", self.message)
    }
}

impl std::error::Error for BadRecord {}

impl From<BadRecord> for Error {
    fn from(record: BadRecord) -> Self {
        Self::invalid_data(record)
    }
}

/// Where a record starts.
pub(crate) struct RecordStart<'a> {
    pub file: &'a str,
    pub line: Option<u64>,
    pub offset: u64,
}

impl fmt::Display for RecordStart<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}, line {line}", self.file),
            None => write!(f, "{}, the line at byte offset {}", self.file, self.offset),
        }
    }
}

/// The start of a text, in quotes, for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

//! How a record falls into fields.
//!
//! CSV libraries do not tell `""` from an empty field, and copy each byte by itself.

use std::ops::Range;

use memchr::memchr2;
use rdd_core::Error;

use super::dialect::{Dialect, FIELD_BYTES};
use crate::BadRecord;
use crate::formats::text::Lines;

/// The fields of the latest record, unquoted.
#[derive(Default)]
pub(super) struct Fields {
    /// The record, and after it the fields that are no plain part of it.
    text: String,
    fields: Vec<Field>,
}

struct Field {
    span: Range<usize>,
    is_quoted: bool,
}

/// What is wrong with the quotes of a record.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flaw {
    Open,
    /// Text follows the closing quote of a field.
    Stray,
}

impl Fields {
    /// Takes apart the record that starts with the current line, and extends the line to its end.
    pub(super) fn read(
        &mut self,
        lines: &mut Lines,
        dialect: Dialect,
    ) -> rdd_core::Result<Result<Option<Flaw>, BadRecord>> {
        let read = self.read_any(lines, dialect)?;
        if self.len() > dialect.max_fields {
            let (place, limit) = (lines.place(), dialect.max_fields);
            return Err(Error::invalid_data(format!(
                "{place}: the record has over {limit} fields"
            ))
            .advice(format_args!(
                "raise the option `max_record_bytes` to {FIELD_BYTES} for each field"
            )));
        }
        Ok(read)
    }

    fn read_any(
        &mut self,
        lines: &mut Lines,
        dialect: Dialect,
    ) -> rdd_core::Result<Result<Option<Flaw>, BadRecord>> {
        match lines.text().map(|line| self.split(line, dialect)) {
            Some(Some(Flaw::Open)) | None => {}
            Some(flaw) => return Ok(Ok(flaw)),
        }
        let mut open = dialect.ends_open(lines.bytes(), false);
        while open {
            let scanned = lines.bytes().len();
            if !lines.extend()? {
                return Ok(Err(lines.bad_record(
                    None,
                    "a quote opens here and is never closed; \
                    if quotes are ordinary characters, set the option `quote` to None",
                )));
            }
            open = dialect.ends_open(&lines.bytes()[scanned..], open);
        }
        Ok(lines
            .text()
            .map(|record| self.split(record, dialect))
            .ok_or_else(|| lines.undecodable()))
    }

    pub(super) fn split(&mut self, record: &str, dialect: Dialect) -> Option<Flaw> {
        self.text.clear();
        self.text.push_str(record);
        self.fields.clear();
        let (bytes, mut start, mut flaw) = (record.as_bytes(), 0, None);
        while start <= bytes.len() && self.fields.len() <= dialect.max_fields {
            let end = match dialect.quote {
                Some(quote) if bytes.get(start) == Some(&quote) => {
                    self.quoted(record, start + 1, quote, dialect, &mut flaw)
                }
                _ => {
                    let end = find(dialect.delimiter, bytes, start);
                    self.fields.push(Field { span: start..end, is_quoted: false });
                    end
                }
            };
            start = end + 1;
        }
        flaw
    }

    /// Adds the field whose opening quote precedes `from`, and returns where it ends.
    fn quoted(
        &mut self,
        record: &str,
        mut from: usize,
        quote: u8,
        dialect: Dialect,
        flaw: &mut Option<Flaw>,
    ) -> usize {
        let (bytes, rewritten) = (record.as_bytes(), self.text.len());
        let (escape, start) = (dialect.escape.unwrap_or(quote), from);
        let mut after = from;
        let close = loop {
            let Some(found) = bytes.get(after..).and_then(|rest| memchr2(quote, escape, rest))
            else {
                *flaw = Some(Flaw::Open);
                return bytes.len();
            };
            let at = after + found;
            if bytes[at] == quote && bytes.get(at + 1) != Some(&quote) {
                break at;
            }
            self.text.push_str(&record[from..at]);
            (from, after) = (at + 1, at + 2);
        };
        let end = find(dialect.delimiter, bytes, close + 1);
        let tail = &record[close + 1..end];
        let span = if from == start && tail.is_empty() {
            start..close
        } else {
            self.text.extend([&record[from..close], tail]);
            rewritten..self.text.len()
        };
        if tail.bytes().any(|byte| byte != b' ') {
            *flaw = Some(Flaw::Stray);
        }
        self.fields.push(Field { span, is_quoted: true });
        end
    }

    /// Adds empty fields up to `width`.
    pub(super) fn pad(&mut self, width: usize) {
        let empty = || Field { span: 0..0, is_quoted: false };
        self.fields.resize_with(width.max(self.len()), empty);
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.fields.len()
    }

    /// A field, and whether it is quoted.
    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<(&str, bool)> {
        let field = self.fields.get(index)?;
        Some((self.text.get(field.span.clone())?, field.is_quoted))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| &self.text[field.span.clone()])
    }

    pub(super) fn are_blank(&self) -> bool {
        self.iter().all(|field| field.trim().is_empty())
    }
}

/// The first `byte` from `start` on, or else the end. Most fields are too short for `memchr` to
/// pay, so this looks at eight bytes at a time. With `memchr`, a read takes 14 to 20% more CPU time.
#[inline]
fn find(byte: u8, bytes: &[u8], mut start: usize) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    while let Some(word) = bytes[start..].first_chunk() {
        let differences = u64::from_le_bytes(*word) ^ (ONES * u64::from(byte));
        let zeros = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        if zeros != 0 {
            return start + zeros.trailing_zeros() as usize / 8;
        }
        start += 8;
    }
    start + bytes[start..].iter().take_while(|&&other| other != byte).count()
}

//! Which characters delimit, quote and escape.

use memchr::memchr2;
use rdd_core::{Error, Result};

use crate::CsvOptions;

/// A field takes memory even if it is empty, so a record may have one for so many bytes of its limit.
pub(super) const FIELD_BYTES: usize = 16;
const LEAST_MAX_FIELDS: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: u8,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    pub max_fields: usize,
}

/// The byte for an option that takes one character, other than the `quote`.
pub(super) fn ascii(option: &str, character: char, quote: Option<char>) -> Result<u8> {
    if character.is_ascii() && !matches!(character, '\r' | '\n') && Some(character) != quote {
        return Ok(character as u8);
    }
    Err(Error::invalid_input(format!(
        "`{option}` is {character:?}, but it must be an ASCII character, and no quote or line end"
    )))
}

impl Dialect {
    pub(super) fn new(options: &CsvOptions) -> Result<Self> {
        let CsvOptions { delimiter, quote, escape, .. } = *options;
        let escape = escape.filter(|&escape| Some(escape) != quote);
        Ok(Self {
            delimiter: ascii("delimiter", delimiter.unwrap_or(','), quote)?,
            quote: quote.map(|quote| ascii("quote", quote, None)).transpose()?,
            escape: escape.map(|escape| ascii("escape", escape, quote)).transpose()?,
            max_fields: (options.max_record_bytes / FIELD_BYTES).max(LEAST_MAX_FIELDS),
        })
    }

    /// Whether a quote is open after one more line. It follows the rules of `Fields`, and splits nothing.
    pub(super) fn ends_open(self, line: &[u8], mut open: bool) -> bool {
        let Some(quote) = self.quote else { return false };
        let escape = self.escape.unwrap_or(quote);
        let mut after = 0;
        while let Some(found) = line.get(after..).and_then(|rest| memchr2(quote, escape, rest)) {
            let at = after + found;
            after = at + 1;
            match (open, line[at] == quote) {
                (false, true) => open = at == 0 || line[at - 1] == self.delimiter,
                (false, false) => {}
                (true, true) if line.get(after) != Some(&quote) => open = false,
                (true, _) => after += 1,
            }
        }
        open
    }

    /// Whether a row is empty, the way that editors or spreadsheets save one.
    #[inline]
    pub(super) fn is_blank(self, record: &[u8]) -> bool {
        record.iter().all(|&byte| byte == self.delimiter || byte.is_ascii_whitespace())
    }
}

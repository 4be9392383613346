//! Which characters delimit, quote and escape, and how a record falls into fields.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};
use memchr::memchr2;
use rdd_core::{Error, Result};

use crate::CsvOptions;

const QUOTE: u8 = b'"';

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    delimiter: u8,
    escape: Option<u8>,
}

/// What the quotes of the lines so far amount to.
#[derive(Clone, Copy, Default)]
pub(super) struct Quotes {
    /// A quoted field is open, so the record goes on with the next line.
    pub open: bool,
    /// Text follows the closing quote of a field.
    pub stray: bool,
}

/// The byte for an option that takes one character.
pub(super) fn ascii(option: &str, character: char) -> Result<u8> {
    if character.is_ascii() && !matches!(character, '"' | '\r' | '\n') {
        return Ok(character as u8);
    }
    Err(Error::invalid_input(format!(
        "`{option}` is {character:?}, but it must be an ASCII character, and no quote or line end"
    )))
}

impl Dialect {
    pub(super) fn new(options: &CsvOptions) -> Result<Self> {
        let delimiter = ascii("delimiter", options.delimiter.unwrap_or(','))?;
        let escape = options.escape.filter(|&escape| escape != '"');
        Ok(Self { delimiter, escape: escape.map(|escape| ascii("escape", escape)).transpose()? })
    }

    /// Follows the quotes through one more line, by the rules of [`Fields`] but much faster.
    pub(super) fn scan(self, line: &[u8], mut quotes: Quotes) -> Quotes {
        let escape = self.escape.unwrap_or(QUOTE);
        let mut after = 0;
        while let Some(found) = line.get(after..).and_then(|rest| memchr2(QUOTE, escape, rest)) {
            let at = after + found;
            after = at + 1;
            match (quotes.open, line[at], line.get(after)) {
                (false, QUOTE, _) => quotes.open = at == 0 || line[at - 1] == self.delimiter,
                (false, _, _) => {}
                (true, QUOTE, next) if next != Some(&QUOTE) => {
                    quotes.open = false;
                    let mut tail = line[after..].iter().take_while(|&&byte| byte != self.delimiter);
                    quotes.stray |= tail.any(|&byte| byte != b' ');
                }
                (true, _, _) => after += 1,
            }
        }
        quotes
    }

    /// Whether a row is empty, the way that editors or spreadsheets save one.
    pub(super) fn is_blank(self, record: &[u8]) -> bool {
        record.iter().all(|&byte| byte == self.delimiter || byte.is_ascii_whitespace())
    }
}

/// The fields of the latest record, unquoted.
pub(super) struct Fields {
    parser: Reader,
    output: Vec<u8>,
    text: String,
    ends: Vec<usize>,
    count: usize,
}

impl Fields {
    pub(super) fn new(dialect: Dialect) -> Self {
        let parser =
            ReaderBuilder::new().delimiter(dialect.delimiter).escape(dialect.escape).build();
        Self { parser, output: Vec::new(), text: String::new(), ends: vec![0; 16], count: 0 }
    }

    /// Takes apart a record that is not empty and leaves no quote open.
    pub(super) fn parse(&mut self, record: &str) {
        self.output.resize(self.output.len().max(record.len() + 1), 0);
        let mut written = 0;
        self.count = 0;
        for mut input in [record.as_bytes(), b"\n"] {
            while !input.is_empty() {
                let (output, ends) = (&mut self.output[written..], &mut self.ends[self.count..]);
                let (result, read, bytes, fields) = self.parser.read_record(input, output, ends);
                input = &input[read..];
                written += bytes;
                self.count += fields;
                if result == ReadRecordResult::OutputEndsFull {
                    self.ends.resize(self.ends.len() * 2, 0);
                }
            }
        }
        // Only ASCII was taken out, so this is still UTF-8.
        self.text.clear();
        self.text.push_str(str::from_utf8(&self.output[..written]).unwrap_or_default());
    }

    pub(super) fn len(&self) -> usize {
        self.count
    }

    pub(super) fn get(&self, index: usize) -> Option<&str> {
        let end = *self.ends[..self.count].get(index)?;
        self.text.get(index.checked_sub(1).map_or(0, |previous| self.ends[previous])..end)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.count).filter_map(|index| self.get(index))
    }

    pub(super) fn are_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

//! Reads the lines of one split, in place.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;

use encoding_rs::UTF_8;
use memchr::{memchr2, memrchr2};
use rdd_core::{Error, Result};

use super::decode::{by_start, decode, undecodable};
use crate::base::bad_record::RecordStart;
use crate::base::compression::SIGNATURE_BYTES;
use crate::input::RangedReader;
use crate::{BadRecord, TextOptions};

/// A chunk and its checked copy stay in the L2 cache.
const CHUNK_BYTES: usize = 128 << 10;

/// A longer line is not copied to be checked, and not held before its end is known to be in reach.
const LONG_LINE_BYTES: usize = 2 << 20;
const MOST_RESERVED_BYTES: usize = 64 << 20;

/// A cursor over lines that end in `\n`, `\r\n` or `\r`.
///
/// A line belongs to the split in which its first byte lies.
pub(crate) struct Lines {
    source: Box<dyn Read + Send>,
    /// If the text is its own bytes.
    file: Option<RangedReader>,
    is_exhausted: bool,
    buffer: Vec<u8>,
    filled: usize,
    /// The offset of the buffer in the text.
    base: u64,
    /// The current line in the buffer, without its line end.
    line: Range<usize>,
    /// Where the next line starts in the buffer.
    next: usize,
    /// The buffer from `checked_start` on, as far as it is known to be UTF-8.
    checked: String,
    checked_start: usize,
    /// The current line, if it needed replacement characters.
    repaired: String,
    /// Lines that start at this offset or later belong to another split.
    end: u64,
    /// How many lines precede the current one, and the next one.
    lines_before: u64,
    lines_read: u64,
    starts_at_top: bool,
    url: String,
    lossy: bool,
    max_bytes: usize,
}

impl Lines {
    pub(crate) fn open(
        file: &RangedReader,
        range: Range<u64>,
        options: &TextOptions,
    ) -> Result<Self> {
        let object = file.object();
        if range.start == 0 {
            let text = decode(file, file.open_onwards(range.clone())?, options)?;
            // Text that has to be converted can be read only from its start, so it is all ours.
            if text.is_converted {
                file.own_the_rest();
            }
            let end = if text.is_converted { u64::MAX } else { range.end.max(text.skipped + 1) };
            let lines = Self::new(text.bytes, text.skipped..end, &object.url, options);
            let file = (!text.is_converted).then(|| file.clone());
            return Ok(Self { starts_at_top: true, file, ..lines });
        }
        // The line that holds the byte before the range is the previous split's.
        let range = range.start - 1..range.end;
        let bytes = file.open_onwards(range.clone())?;
        let start = file.read(0..SIGNATURE_BYTES.min(object.size))?;
        if by_start(&start, &object.url, options)?.0 != UTF_8 {
            return Ok(Self::new(Box::new(io::empty()), 0..0, &object.url, options));
        }
        let mut lines = Self::new(bytes, range, &object.url, options);
        lines.pass_line()?;
        Ok(Self { file: Some(file.clone()), ..lines })
    }

    fn new(
        source: Box<dyn Read + Send>,
        range: Range<u64>,
        url: &str,
        options: &TextOptions,
    ) -> Self {
        let capacity = (range.end - range.start).clamp(4 << 10, CHUNK_BYTES as u64);
        Self {
            source,
            file: None,
            is_exhausted: false,
            buffer: vec![0; capacity as usize],
            filled: 0,
            base: range.start,
            line: 0..0,
            next: 0,
            checked: String::new(),
            checked_start: 0,
            repaired: String::new(),
            end: range.end,
            lines_before: 0,
            lines_read: 0,
            starts_at_top: false,
            url: url.to_owned(),
            lossy: options.lossy,
            max_bytes: options.max_record_bytes,
        }
    }

    /// Passes over the rest of a line without keeping it, but not far past the end of the split.
    fn pass_line(&mut self) -> Result<()> {
        let start = self.base;
        while !self.is_exhausted && memchr2(b'\n', b'\r', &self.buffer[..self.filled]).is_none() {
            (self.line, self.next) = (self.filled..self.filled, self.filled);
            if self.next_offset() >= self.end {
                return Ok(());
            } else if self.next_offset() - start > self.max_bytes as u64 {
                return Err(self.too_long());
            }
            self.refill()?;
        }
        self.advance().map(drop)
    }

    /// Whether the current line ends within the limit, as far as the file can be asked.
    #[cold]
    fn ends_in_reach(&self) -> Result<bool> {
        let Some(file) = &self.file else { return Ok(true) };
        let reach = (self.base + self.line.start as u64).saturating_add(self.max_bytes as u64);
        // The last byte that was read may be the first of a line end.
        let from = self.base + self.filled as u64 - 1;
        if reach >= file.object().size || from > reach {
            return Ok(true);
        }
        let mut rest = BufReader::with_capacity(CHUNK_BYTES, file.open(from..reach + 1)?);
        loop {
            match rest.fill_buf()? {
                [] => return Ok(false),
                bytes if memchr2(b'\n', b'\r', bytes).is_some() => return Ok(true),
                _ => rest.consume(CHUNK_BYTES),
            }
        }
    }

    /// Moves to the next line of the split, if there is one.
    #[inline]
    pub(crate) fn advance_within_split(&mut self) -> Result<bool> {
        if self.next_offset() < self.end { self.advance() } else { Ok(false) }
    }

    /// Moves to the next line of the file, if there is one.
    #[inline]
    pub(crate) fn advance(&mut self) -> Result<bool> {
        self.line = self.next..self.next;
        self.lines_before = self.lines_read;
        self.extend()
    }

    /// Adds the next line of the file, if there is one, to the current line.
    #[inline]
    pub(crate) fn extend(&mut self) -> Result<bool> {
        let mut from = self.next;
        (self.line.end, self.next) = loop {
            let unread = &self.buffer[from..self.filled];
            let found = memchr2(b'\n', b'\r', unread).unwrap_or(unread.len());
            from += found;
            match (&unread[found..], self.is_exhausted) {
                ([b'\r', b'\n', ..], _) => break (from, from + 2),
                ([] | [b'\r'], false) => from -= self.refill()?,
                ([], true) if from == self.next => return Ok(false),
                ([], true) => break (from, from),
                _ => break (from, from + 1),
            }
        };
        if self.line.len() > self.max_bytes {
            return Err(self.too_long());
        }
        self.lines_read += 1;
        Ok(true)
    }

    /// Drops what precedes the current line and reads on. Returns how many bytes were dropped.
    fn refill(&mut self) -> Result<usize> {
        let dropped = self.line.start;
        if self.filled - dropped > self.max_bytes.saturating_add(2) {
            return Err(self.too_long());
        }
        if dropped > 0 {
            self.buffer.copy_within(dropped..self.filled, 0);
            self.base += dropped as u64;
            self.filled -= dropped;
            self.next -= dropped;
            self.line = 0..self.line.end - dropped;
        }
        self.checked.clear();
        self.checked_start = 0;
        if self.buffer.len() - self.filled < self.filled.min(CHUNK_BYTES) {
            self.buffer.resize(self.filled + CHUNK_BYTES, 0);
        }
        let room = self.filled..self.buffer.len().min(self.filled + CHUNK_BYTES);
        let read = self.source.read(&mut self.buffer[room]);
        let count = read.map_err(|error| Error::from(error).context(self.place()))?;
        let (before, after) = (self.filled, self.filled + count);
        if before < LONG_LINE_BYTES && after >= LONG_LINE_BYTES {
            if !self.ends_in_reach()? {
                return Err(self.too_long());
            }
            // Room that is not used costs nothing, but growing holds the line twice.
            let room = self.max_bytes.min(MOST_RESERVED_BYTES) + 2 * CHUNK_BYTES;
            self.buffer.reserve_exact(room.saturating_sub(self.buffer.len()));
        }
        (self.filled, self.is_exhausted) = (after, count == 0);
        Ok(dropped)
    }

    #[cold]
    fn too_long(&self) -> Error {
        let (place, limit) = (self.place(), self.max_bytes);
        let error =
            Error::invalid_data(format!("{place}: the record is longer than {limit} bytes"));
        match self.lines_read > self.lines_before {
            true => error.advice("close its quote, or raise the option `max_record_bytes`"),
            false => error.advice("raise the option `max_record_bytes` if that is as it should be"),
        }
    }

    /// The current line, undecoded.
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[self.line.clone()]
    }

    /// The current line; `None` if it is not UTF-8.
    #[inline]
    pub(crate) fn text(&mut self) -> Option<&str> {
        if self.line.end > self.checked_start + self.checked.len() {
            return self.check_chunk();
        }
        self.checked.get(self.line.start - self.checked_start..self.line.end - self.checked_start)
    }

    /// Checks the current line and all whole lines after it in the buffer, in one pass. Line by line,
    /// a word count takes 7% more CPU time.
    fn check_chunk(&mut self) -> Option<&str> {
        if self.line.len() > LONG_LINE_BYTES
            && let Ok(line) = simdutf8::basic::from_utf8(&self.buffer[self.line.clone()])
        {
            return Some(line);
        }
        let later = memrchr2(b'\n', b'\r', &self.buffer[self.line.end..self.filled]).unwrap_or(0);
        let chunk = &self.buffer[self.line.start..self.line.end + later];
        let valid = simdutf8::compat::from_utf8(chunk)
            .or_else(|error| simdutf8::compat::from_utf8(&chunk[..error.valid_up_to()]));
        self.checked.clear();
        self.checked.push_str(valid.unwrap_or_default());
        self.checked_start = self.line.start;
        if self.checked.len() < self.line.len() && self.lossy {
            self.repaired = String::from_utf8_lossy(&self.buffer[self.line.clone()]).into_owned();
            return Some(&self.repaired);
        }
        self.checked.get(..self.line.len())
    }

    /// Calls `read` on the next line of the split, if there is one.
    #[inline]
    pub(crate) fn read_next<T>(&mut self, read: impl FnOnce(&str) -> T) -> Result<Option<T>> {
        if !self.advance_within_split()? {
            return Ok(None);
        }
        match self.text() {
            Some(line) => Ok(Some(read(line))),
            None => Err(self.undecodable().into()),
        }
    }

    /// Whether the file ends with the current line, and without a line end.
    pub(crate) fn lacks_line_end(&self) -> bool {
        self.line.end == self.next
    }

    /// The offset of the next line.
    #[inline]
    pub(crate) fn next_offset(&self) -> u64 {
        self.base + self.next as u64
    }

    /// Whether the file cannot be split, so that all its lines are the first split's.
    pub(crate) fn owns_whole_file(&self) -> bool {
        self.end == u64::MAX
    }

    pub(crate) fn set_end(&mut self, end: u64) {
        self.end = end;
    }

    pub(crate) fn place(&self) -> RecordStart<'_> {
        let line = self.starts_at_top.then_some(self.lines_before + 1);
        RecordStart { file: &self.url, line, offset: self.base + self.line.start as u64 }
    }

    /// Describes the current line as one that cannot be read.
    #[cold]
    pub(crate) fn bad_record(&self, column: Option<String>, message: impl ToString) -> BadRecord {
        let RecordStart { file, line, offset } = self.place();
        let text = String::from_utf8_lossy(self.bytes()).into_owned();
        BadRecord {
            file: file.to_owned(),
            line,
            offset,
            column,
            text,
            message: message.to_string(),
        }
    }

    #[cold]
    pub(crate) fn undecodable(&self) -> BadRecord {
        self.bad_record(None, undecodable(UTF_8))
    }
}

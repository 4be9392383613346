//! Leaves out the high bytes in which the 64-bit words of a block's records agree.
//!
//! Counts, ids and times seldom need all eight bytes, yet give LZ4 no long matches. This is several
//! times as fast as LZ4. It sees a block as a table with one row for each record, and stores each
//! column as its first word, a width, and that many low bytes of every word.
//!
//! Pairs of small numbers shrink from 16 bytes to 5, and pass through a local file 15% sooner. With
//! a random key they shrink to 11, which takes a tenth longer there, and pays on a disk or a network
//! of less than 4 GB/s.

use crate::primitives::Input;
use crate::{Error, Result};

const WORD: usize = size_of::<u64>();

/// The work for each column is not worth it for fewer rows.
const MIN_ROWS: usize = 64;
const MAX_COLUMNS: usize = 32;

/// The bytes of a row, if `len` bytes can be a table of `rows` rows.
fn row_bytes(len: usize, rows: usize) -> Option<usize> {
    let bytes = len.checked_div(rows)?;
    let is_table = bytes * rows == len && bytes.is_multiple_of(WORD);
    (is_table && rows >= MIN_ROWS && (1..=MAX_COLUMNS).contains(&(bytes / WORD))).then_some(bytes)
}

#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    bytes[at..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word))
}

/// How to narrow one block.
pub(crate) struct Narrowing<'a> {
    plain: &'a [u8],
    /// At least 1 each, so that a short block cannot claim to be long.
    widths: Vec<usize>,
}

impl<'a> Narrowing<'a> {
    /// `None` unless it saves a quarter of the bytes.
    pub fn of(plain: &'a [u8], rows: usize) -> Option<Self> {
        let row_bytes = row_bytes(plain.len(), rows)?;
        let width = |at| {
            let first = word_at(plain, at);
            let rows = plain.chunks_exact(row_bytes);
            let differing = rows.fold(1, |bits, row| bits | (word_at(row, at) ^ first));
            differing.ilog2() as usize / 8 + 1
        };
        let widths = Vec::from_iter((0..row_bytes).step_by(WORD).map(width));
        (widths.iter().sum::<usize>() * 4 <= row_bytes * 3).then_some(Self { plain, widths })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let rows = self.plain.chunks_exact(self.widths.len() * WORD);
        // Whole words are moved, so each column is followed by room for one.
        let column_bytes = |width| rows.len() * width + WORD;
        out.reserve_exact(self.widths.iter().map(|width| WORD + 1 + column_bytes(width)).sum());
        for (column, width) in self.widths.iter().enumerate() {
            let at = column * WORD;
            out.extend(&self.plain[at..at + WORD]);
            out.push(*width as u8);
            let start = out.len();
            out.resize(start + column_bytes(width), 0);
            let narrow = &mut out[start..];
            for (index, row) in rows.clone().enumerate() {
                narrow[index * width..][..WORD].copy_from_slice(&row[at..at + WORD]);
            }
        }
    }
}

pub(crate) fn widen(stored: &[u8], plain_len: usize, rows: usize) -> Result<Vec<u8>> {
    let malformed = || Error::malformed("their columns do not fit together");
    let row_bytes = row_bytes(plain_len, rows).filter(|_| plain_len / WORD <= stored.len());
    let row_bytes = row_bytes.ok_or_else(malformed)?;
    let mut input = Input(stored);
    let mut plain = vec![0; plain_len];
    for at in (0..row_bytes).step_by(WORD) {
        let (first, width) = (u64::from_le_bytes(input.array()?), usize::from(input.byte()?));
        if !(1..=WORD).contains(&width) {
            return Err(malformed());
        }
        let narrow = input.0.split_off(..rows * width + WORD).ok_or_else(malformed)?;
        let low = u64::MAX >> (8 * (WORD - width));
        for (index, row) in plain.chunks_exact_mut(row_bytes).enumerate() {
            let word = (word_at(narrow, index * width) & low) | (first & !low);
            row[at..at + WORD].copy_from_slice(&word.to_le_bytes());
        }
    }
    input.expect_end()?;
    Ok(plain)
}

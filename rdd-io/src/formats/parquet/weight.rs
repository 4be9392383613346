//! Tells from a page how much memory its rows take once they are decoded.
//!
//! Its size does not tell: rows may share one long text of a dictionary or a prefix, and a few
//! bytes may stand for a list of millions.

use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::Page;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::thrift::{varint, zigzag};

/// Up to this size, the rows of a page are taken to be alike, since they can do no harm.
const SMALL_PAGE_BYTES: u64 = 2 << 20;

#[derive(Clone, Copy, Default)]
pub(super) struct Weight {
    /// How many rows start in the page.
    pub rows: u64,
    /// The bytes of its largest row, at most and probably. They differ only for lists.
    pub most: u64,
    pub likely: u64,
}

/// Weighs the pages of one column chunk, in their order.
pub(super) struct Scale {
    column: ColumnDescPtr,
    dictionary: Lengths,
    /// The values so far of a row that may go on in the next page.
    open_row: u64,
}

#[derive(Clone, Copy, Default)]
struct Lengths {
    longest: u64,
    mean: u64,
}

/// The bytes of each value, null or not, without those of a text.
pub(super) fn slot_bytes(column: &ColumnDescriptor) -> u64 {
    let levels = if column.max_rep_level() > 0 { 4 } else { 0 };
    levels
        + match column.physical_type() {
            Physical::BOOLEAN => 1,
            Physical::INT32 | Physical::FLOAT => 4,
            Physical::INT64 | Physical::DOUBLE => 8,
            Physical::INT96 | Physical::BYTE_ARRAY => 16,
            Physical::FIXED_LEN_BYTE_ARRAY => column.type_length().unsigned_abs().into(),
        }
}

impl Scale {
    pub fn new(column: ColumnDescPtr) -> Self {
        Self { column, dictionary: Lengths::default(), open_row: 0 }
    }

    /// `None` for a page that is malformed.
    pub fn weigh(&mut self, page: &Page) -> Option<Weight> {
        let count = u64::from(page.num_values());
        let has_texts = self.column.physical_type() == Physical::BYTE_ARRAY;
        let (repetitions, values) = self.sections(page)?;
        let mean = values.len() as u64 / count.max(1);
        let texts = match page.encoding() {
            _ if page.is_dictionary_page() => {
                let longest = if has_texts { longest_plain(&values) } else { 0 };
                self.dictionary = Lengths { longest, mean: mean.min(longest) };
                // The library makes room for the entries before it reads them.
                return (count <= 8 * values.len() as u64).then(Weight::default);
            }
            _ if !has_texts => Lengths::default(),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => self.dictionary,
            Encoding::DELTA_BYTE_ARRAY => {
                let prefixes = delta_lengths(&values, count)?;
                Lengths { longest: prefixes.longest + mean, mean: prefixes.mean + mean }
            }
            _ if values.len() as u64 <= SMALL_PAGE_BYTES => Lengths { longest: mean, mean },
            Encoding::DELTA_LENGTH_BYTE_ARRAY => delta_lengths(&values, count)?,
            _ => Lengths { longest: longest_plain(&values), mean },
        };
        let (rows, length) = match self.column.max_rep_level() {
            0 => (count, 1),
            most => self.rows(&repetitions, bit_width(most), count)?,
        };
        let slot = slot_bytes(&self.column);
        let is_small = count.saturating_mul(slot + texts.longest) <= SMALL_PAGE_BYTES;
        let is_within_page = length <= count;
        let length = if is_small && is_within_page { count.div_ceil(rows.max(1)) } else { length };
        let most = length.saturating_mul(slot + texts.longest);
        let likely = length.saturating_mul(slot + texts.mean).saturating_add(texts.longest);
        Some(Weight { rows, most, likely: likely.min(most) })
    }

    /// The repetition levels of a page, in the hybrid encoding, and its values.
    fn sections(&self, page: &Page) -> Option<(Bytes, Bytes)> {
        let mut rest = page.buffer().clone();
        let mut take = |length: usize| (length <= rest.len()).then(|| rest.split_to(length));
        let repetitions = match *page {
            Page::DictionaryPage { .. } => Bytes::new(),
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                take(rep_levels_byte_len as usize).zip(take(def_levels_byte_len as usize))?.0
            }
            Page::DataPage { num_values, rep_level_encoding, def_level_encoding, .. } => {
                let mut levels = |most, encoding| match (most, encoding) {
                    (0, _) => Some(Bytes::new()),
                    (_, Encoding::RLE) => {
                        let length = u32::from_le_bytes(*take(4)?.first_chunk()?);
                        take(length as usize)
                    }
                    // No writer has packed repetition levels in the old way.
                    _ => take((num_values as usize * bit_width(most)).div_ceil(8)),
                };
                let repetitions = levels(self.column.max_rep_level(), rep_level_encoding);
                repetitions.zip(levels(self.column.max_def_level(), def_level_encoding))?.0
            }
        };
        Some((repetitions, rest))
    }

    /// How many rows start among so many repetition levels, and the values of the longest, which
    /// may be up to 16 too many.
    fn rows(&mut self, mut levels: &[u8], width: usize, mut left: u64) -> Option<(u64, u64)> {
        let (mut rows, mut longest) = (0, 1);
        let lowest_bits = (0..8).fold(0_u128, |bits, level| bits | 1 << (level * width));
        while left > 0 {
            let header = varint(&mut levels)?;
            if header & 1 == 0 {
                let count = (header >> 1).min(left);
                match levels.split_off(..width.div_ceil(8))?.iter().all(|&byte| byte == 0) {
                    true if count > 0 => (rows, self.open_row) = (rows + count, 1),
                    true => {}
                    false => self.open_row += count,
                }
                (longest, left) = (longest.max(self.open_row), left - count);
                continue;
            }
            for _ in 0..(header >> 1).min(left.div_ceil(8)) {
                let (eight, count) = (levels.split_off(..width.min(levels.len()))?, left.min(8));
                let bits = eight.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte));
                let above_zero = (0..width).fold(0, |any, shift| any | bits >> shift);
                let starts = !above_zero & lowest_bits & ((1 << (count as usize * width)) - 1);
                (longest, left) = (longest.max(self.open_row + count), left - count);
                self.open_row = if starts == 0 { self.open_row + count } else { count };
                rows += u64::from(starts.count_ones());
                if eight.is_empty() {
                    return None;
                }
            }
        }
        Some((rows, longest))
    }
}

fn bit_width(most: i16) -> usize {
    (i16::BITS - most.leading_zeros()) as usize
}

/// The longest of texts that each follow their length.
fn longest_plain(mut texts: &[u8]) -> u64 {
    let mut longest = 0;
    while let Some((length, rest)) = texts.split_first_chunk()
        && let Some((text, rest)) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)
    {
        (longest, texts) = (longest.max(text.len()), rest);
    }
    longest as u64
}

/// Of the lengths with which `bytes` start, in the encoding DELTA_BINARY_PACKED.
fn delta_lengths(mut bytes: &[u8], most_count: u64) -> Option<Lengths> {
    if bytes.is_empty() {
        return Some(Lengths::default());
    }
    let (block, miniblocks, count) =
        (varint(&mut bytes)?, varint(&mut bytes)?, varint(&mut bytes)?);
    let miniblock =
        block.checked_div(miniblocks).filter(|&size| size > 0 && count <= most_count)?;
    let mut length = zigzag(varint(&mut bytes)?);
    let (mut longest, mut sum, mut left) = (length, i64::from(length), count.saturating_sub(1));
    while left > 0 {
        let least_delta = zigzag(varint(&mut bytes)?);
        for &width in bytes.split_off(..miniblocks as usize)? {
            let (width, count) = (usize::from(width), miniblock.min(left));
            if count == 0 {
                break;
            }
            let size = (miniblock as usize / 8).checked_mul(width).filter(|_| width <= 32)?;
            let mut packed = bytes.split_off(..size.min(bytes.len()))?.iter();
            let (mut bits, mut ready) = (0_u64, 0);
            for _ in 0..count {
                while ready < width {
                    (bits, ready) = (bits | u64::from(*packed.next()?) << ready, ready + 8);
                }
                length = length
                    .wrapping_add(least_delta)
                    .wrapping_add((bits & ((1 << width) - 1)) as i32);
                (bits, ready) = (bits >> width, ready - width);
                (longest, sum) = (longest.max(length), sum + i64::from(length));
            }
            left -= count;
        }
    }
    Some(Lengths {
        longest: longest.try_into().ok()?,
        mean: u64::try_from(sum).ok()? / count.max(1),
    })
}

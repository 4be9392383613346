//! Finds the first record of a split that starts within a file.
//!
//! A line end may lie within quotes, and nothing near it need show that. So we go back a little,
//! and read on under both assumptions until they agree, or until one implies a record past the size
//! limit, which an earlier split would refuse. If the doubt remains, we go further back.

use std::ops::Range;

use rdd_core::Result;

use super::dialect::Dialect;
use crate::TextOptions;
use crate::formats::text::Lines;
use crate::input::RangedReader;

const FIRST_LOOK_BACK: u64 = 32 << 10;

/// Lines that stand before the first record of `range`. `top` stands before that of the file.
pub(super) fn first_record(
    file: &RangedReader,
    mut top: Lines,
    range: Range<u64>,
    dialect: Dialect,
    options: &TextOptions,
) -> Result<Lines> {
    let limit = options.max_record_bytes as u64;
    let mut look_back = FIRST_LOOK_BACK;
    while let Some(from) =
        range.start.checked_sub(look_back).filter(|&from| from > top.next_offset())
    {
        let mut lines = Lines::open(file, from..range.end, options)?;
        if let Some(open) = settle(&mut lines, range.start, dialect, limit)? {
            return skip_to(lines, range, dialect, open);
        }
        // Most likely there were no quotes at all, and then this distance settles it.
        let past_any_record = limit.saturating_add(FIRST_LOOK_BACK);
        look_back = if look_back < past_any_record { past_any_record } else { look_back * 4 };
    }
    top.set_end(range.end);
    skip_to(top, range, dialect, false)
}

/// Reads lines until it is certain whether a quote is open, but gives up at `until`.
fn settle(lines: &mut Lines, until: u64, dialect: Dialect, limit: u64) -> Result<Option<bool>> {
    let mut guesses = [false, true].map(|open| (open, lines.next_offset()));
    while lines.next_offset() < until && lines.advance()? {
        let offset = lines.next_offset();
        for (open, record_start) in &mut guesses {
            *open = dialect.ends_open(lines.bytes(), *open);
            if !*open {
                *record_start = offset;
            }
        }
        let [(first, first_start), (second, second_start)] = guesses;
        if first == second || offset - second_start > limit {
            return Ok(Some(first));
        } else if offset - first_start > limit {
            return Ok(Some(second));
        }
    }
    Ok(None)
}

fn skip_to(mut lines: Lines, range: Range<u64>, dialect: Dialect, mut open: bool) -> Result<Lines> {
    while (lines.next_offset() < range.start || open) && lines.advance_within_split()? {
        open = dialect.ends_open(lines.bytes(), open);
    }
    Ok(lines)
}

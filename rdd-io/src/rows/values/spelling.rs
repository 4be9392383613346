//! The ways in which programs and people spell dates and times, as far as each has one meaning.

use std::ops::RangeInclusive;

use chrono::{Month, NaiveDate, NaiveDateTime, NaiveTime};

use super::{KnownKind, Moment};

/// Why a text is no moment.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Doubt {
    Unknown,
    /// As in `01/02/2024`.
    DayOrMonth,
    /// As in `01.02.24`.
    Century,
}

impl Moment {
    /// Reads a time of day if `kind` is that, and else a date with or without a time and an offset.
    #[inline]
    pub fn parse(text: &str, kind: KnownKind) -> Result<Self, Doubt> {
        match iso(text.as_bytes()) {
            Some(moment) if kind != KnownKind::TimeOfDay => Ok(moment),
            _ => Rest(text.trim().as_bytes()).moment(kind),
        }
    }
}

/// The spelling of most programs, which has its digits in fixed places. Without this, CSV with dates
/// takes 6 to 24% more CPU time.
#[inline(always)]
pub(super) fn iso(text: &[u8]) -> Option<Moment> {
    let (date, rest) = text.split_first_chunk()?;
    let date = iso_date(date)?;
    if rest.is_empty() {
        return Some(Moment::of_date(date));
    }
    let &[b'T' | b' ', a, b, b':', c, d, b':', e, f, ref rest @ ..] = rest else { return None };
    let [a, b, c, d, e, f] = digits([a, b, c, d, e, f])?;
    let mut rest = Rest(rest);
    let nanosecond = if rest.skip(b".") { rest.fraction()? } else { 0 };
    let local = date.and_hms_nano_opt(a * 10 + b, c * 10 + d, e * 10 + f, nanosecond)?;
    let offset = match rest.0 {
        b"" => None,
        b"Z" | b"+00" | b"+00:00" => Some(0),
        _ => Some(rest.offset()?),
    };
    Some(Moment { local, offset })
}

#[inline]
fn digits<const N: usize>(text: [u8; N]) -> Option<[u32; N]> {
    let digits = text.map(|byte| u32::from(byte.wrapping_sub(b'0')));
    digits.iter().all(|&digit| digit < 10).then_some(digits)
}

#[inline]
fn iso_date(text: &[u8; 10]) -> Option<NaiveDate> {
    let &[a, b, c, d, b'-', e, f, b'-', g, h] = text else { return None };
    let [a, b, c, d, e, f, g, h] = digits([a, b, c, d, e, f, g, h])?;
    NaiveDate::from_ymd_opt((a * 1000 + b * 100 + c * 10 + d) as i32, e * 10 + f, g * 10 + h)
}

/// One of the three parts of a date.
#[derive(Clone, Copy)]
enum Part {
    /// Four digits or more.
    Year(i32),
    Short(u32),
    Named(u32),
}

/// The text that is still to be read.
struct Rest<'a>(&'a [u8]);

impl<'a> Rest<'a> {
    fn moment(mut self, kind: KnownKind) -> Result<Moment, Doubt> {
        let date = match kind {
            KnownKind::TimeOfDay => NaiveDateTime::default().date(),
            _ => self.date()?,
        };
        if self.0.is_empty() && kind != KnownKind::TimeOfDay {
            return Ok(Moment::of_date(date));
        }
        self.take(|byte| b"Tt ,".contains(byte));
        let local = date.and_time(self.time().ok_or(Doubt::Unknown)?);
        let offset = (!self.0.is_empty()).then(|| self.offset().ok_or(Doubt::Unknown));
        Ok(Moment { local, offset: offset.transpose()? })
    }

    fn date(&mut self) -> Result<NaiveDate, Doubt> {
        use Part::{Named, Short, Year};
        let first = self.part().ok_or(Doubt::Unknown)?;
        let is_dotted = self.0.starts_with(b".");
        let mut next = || {
            self.take(|byte| b"-/., ".contains(byte));
            self.part().ok_or(Doubt::Unknown)
        };
        let (year, month, day) = match first {
            Year(all @ 10_000_000..) => (all / 10_000, all as u32 / 100 % 100, all as u32 % 100),
            _ => match [first, next()?, next()?] {
                [Year(year), Short(month) | Named(month), Short(day)]
                | [Short(day), Named(month), Year(year)]
                | [Named(month), Short(day), Year(year)] => (year, month, day),
                [Short(day), Short(month), Year(year)] if is_dotted || day > 12 => {
                    (year, month, day)
                }
                [Short(month), Short(day), Year(year)] if day > 12 || day == month => {
                    (year, month, day)
                }
                [Short(_), Short(_), Year(_)] => return Err(Doubt::DayOrMonth),
                [Short(_) | Named(_), Short(_) | Named(_), Short(_)] => return Err(Doubt::Century),
                _ => return Err(Doubt::Unknown),
            },
        };
        NaiveDate::from_ymd_opt(year, month, day).ok_or(Doubt::Unknown)
    }

    fn part(&mut self) -> Option<Part> {
        if self.0.first()?.is_ascii_alphabetic() {
            let month: Month =
                str::from_utf8(self.take(u8::is_ascii_alphabetic)).ok()?.parse().ok()?;
            return Some(Part::Named(month.number_from_month()));
        }
        let sign = self.sign();
        let digits = self.take(u8::is_ascii_digit);
        Some(match (sign, digits.len()) {
            (None, 1..=2) => Part::Short(value(digits)),
            (_, 4..=6) | (None, 8) => Part::Year(sign.unwrap_or(1) * value(digits) as i32),
            _ => return None,
        })
    }

    fn time(&mut self) -> Option<NaiveTime> {
        let mut hour = self.number(1..=2)?;
        let minute = self.skip(b":").then(|| self.number(2..=2))??;
        let second = if self.skip(b":") { self.number(2..=2)? } else { 0 };
        let nanosecond = if self.skip(b".") || self.skip(b",") { self.fraction()? } else { 0 };
        self.skip(b" ");
        for (half, start) in [(b"am", 0), (b"pm", 12)] {
            if (1..=12).contains(&hour) && self.skip(half) {
                hour = hour % 12 + start;
                self.skip(b" ");
            }
        }
        NaiveTime::from_hms_nano_opt(hour, minute, second, nanosecond)
    }

    fn fraction(&mut self) -> Option<u32> {
        let digits = self.take(u8::is_ascii_digit);
        let (kept, finer) = digits.split_at(digits.len().min(9));
        let is_exact = !kept.is_empty() && finer.iter().all(|&digit| digit == b'0');
        is_exact.then(|| value(kept) * 10_u32.pow(9 - kept.len() as u32))
    }

    /// Takes all the rest.
    fn offset(&mut self) -> Option<i32> {
        if [&b"Z"[..], b"UTC", b"GMT"].iter().any(|name| self.0.eq_ignore_ascii_case(name)) {
            return Some(0);
        }
        let (sign, mut seconds) = (self.sign()?, 0);
        for (unit, limit) in [(3600, 24), (60, 60), (1, 60)] {
            let count =
                Rest(self.0.split_off(..2)?).number(2..=2).filter(|&count| count < limit)?;
            seconds += count * unit;
            if self.0.is_empty() {
                return Some(sign * seconds as i32);
            }
            self.skip(b":");
        }
        None
    }

    fn sign(&mut self) -> Option<i32> {
        if self.skip(b"-") { Some(-1) } else { self.skip(b"+").then_some(1) }
    }

    fn number(&mut self, lengths: RangeInclusive<usize>) -> Option<u32> {
        let digits = self.take(u8::is_ascii_digit);
        lengths.contains(&digits.len()).then(|| value(digits))
    }

    fn skip(&mut self, word: &[u8]) -> bool {
        let found = self.0.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        self.0 = &self.0[if found { word.len() } else { 0 }..];
        found
    }

    fn take(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| wanted(byte)).count());
        self.0 = rest;
        taken
    }
}

/// Of at most nine digits.
fn value(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'))
}

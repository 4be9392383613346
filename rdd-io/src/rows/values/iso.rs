//! Writes a moment in ISO 8601, as chrono and jiff both read it.

use chrono::{Datelike, NaiveDate, NaiveTime, Timelike};
use rdd_codec::Native;

use super::{KnownKind, Moment};

const LONGEST: usize = "+262142-12-31T23:59:59.999999999+23:59:59".len();

pub(crate) struct Iso {
    pub kind: KnownKind,
    bytes: [u8; LONGEST],
    length: usize,
}

impl Iso {
    /// `None` for a decimal or a UUID.
    #[inline]
    pub fn of(native: Native) -> Option<Self> {
        Moment::of(native).map(|(moment, kind)| Self::new(moment, kind))
    }

    pub fn new(moment: Moment, kind: KnownKind) -> Self {
        let mut iso = Self { kind, bytes: [0; LONGEST], length: 0 };
        match kind {
            KnownKind::Date => iso.date(moment.local.date()),
            KnownKind::TimeOfDay => iso.time(moment.local.time()),
            _ => {
                iso.date(moment.local.date());
                iso.mark(b'T');
                iso.time(moment.local.time());
                moment.offset.into_iter().for_each(|offset| iso.offset(offset));
            }
        }
        iso
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.length]).unwrap_or_default()
    }

    fn date(&mut self, date: NaiveDate) {
        match date.year() {
            year @ 0..=9999 => self.digits::<4>(year as u32),
            year => {
                self.sign(year);
                self.digits::<6>(year.unsigned_abs());
            }
        }
        self.pair(b'-', date.month());
        self.pair(b'-', date.day());
    }

    fn time(&mut self, time: NaiveTime) {
        const SECOND: u32 = 1_000_000_000;
        let (leap_second, nanos) = (time.nanosecond() / SECOND, time.nanosecond() % SECOND);
        self.digits::<2>(time.hour());
        self.pair(b':', time.minute());
        self.pair(b':', time.second() + leap_second);
        if nanos > 0 {
            self.mark(b'.');
            self.digits::<9>(nanos);
            self.length -=
                3 * (usize::from(nanos % 1_000 == 0) + usize::from(nanos % 1_000_000 == 0));
        }
    }

    fn offset(&mut self, east: i32) {
        if east == 0 {
            return self.mark(b'Z');
        }
        let seconds = east.unsigned_abs();
        self.sign(east);
        self.digits::<2>(seconds / 3600);
        self.pair(b':', seconds / 60 % 60);
        if !seconds.is_multiple_of(60) {
            self.pair(b':', seconds % 60);
        }
    }

    fn sign(&mut self, number: i32) {
        self.mark(if number < 0 { b'-' } else { b'+' });
    }

    fn pair(&mut self, mark: u8, number: u32) {
        self.mark(mark);
        self.digits::<2>(number);
    }

    fn mark(&mut self, mark: u8) {
        self.bytes[self.length] = mark;
        self.length += 1;
    }

    fn digits<const COUNT: usize>(&mut self, mut number: u32) {
        for digit in self.bytes[self.length..][..COUNT].iter_mut().rev() {
            (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
        }
        self.length += COUNT;
    }
}

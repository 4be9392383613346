//! A date, a time of day or an instant, in between a file and a crate's type for it.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use rdd_codec::Chrono;

use super::Kind;

/// A date is its midnight, and a time of day lies on the first day of 1970.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub local: NaiveDateTime,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

impl Moment {
    #[inline]
    pub fn of_date(date: NaiveDate) -> Self {
        Self { local: date.and_time(NaiveTime::MIN), offset: None }
    }

    /// Whether a type of this kind takes the moment with nothing lost and nothing made up.
    #[inline]
    pub fn fits(self, kind: Kind) -> bool {
        match kind {
            Kind::Date => self.offset.is_none() && self.local.time() == NaiveTime::MIN,
            Kind::Local | Kind::TimeOfDay => self.offset.is_none(),
            Kind::Instant | Kind::Utc => self.offset.is_some(),
            Kind::Decimal | Kind::Uuid => false,
        }
    }

    /// The moment in UTC, if it has an offset.
    pub fn utc(self) -> Option<NaiveDateTime> {
        self.local.checked_sub_offset(self.zone()?)
    }

    fn zone(self) -> Option<FixedOffset> {
        FixedOffset::east_opt(self.offset.unwrap_or(0))
    }

    /// Makes chrono's types directly, since they deserialize only from text.
    #[inline]
    pub(super) fn into_chrono<T>(self) -> Option<T> {
        let instant = || Some(DateTime::from_naive_utc_and_offset(self.utc()?, self.zone()?));
        (Chrono::Date(self.local.date()).cast())
            .or_else(|| Chrono::Local(self.local).cast())
            .or_else(|| Chrono::Instant(instant()?).cast())
    }

    /// Takes chrono's commonest types directly, since they serialize only as text.
    #[cfg(feature = "parquet")]
    #[inline]
    pub fn from_chrono<T: ?Sized>(value: &T) -> Option<Self> {
        Some(match Chrono::of(value)? {
            Chrono::Date(date) => Self::of_date(date),
            Chrono::Local(local) => Self { local, offset: None },
            Chrono::Instant(at) => Self { local: at.naive_utc(), offset: Some(0) },
        })
    }

    /// The numbers of the tuple that the crate `time` deserializes for this kind.
    pub(super) fn parts(self, kind: Kind) -> Option<impl Iterator<Item = i32>> {
        let at = if kind == Kind::Utc { self.utc()? } else { self.local };
        let [day, hour, minute, second, nanosecond] =
            [at.ordinal(), at.hour(), at.minute(), at.second(), at.nanosecond()].map(|n| n as i32);
        let offset = self.offset.unwrap_or(0);
        let [hours, minutes, seconds] = [offset / 3600, offset / 60 % 60, offset % 60];
        let all = [at.year(), day, hour, minute, second, nanosecond, hours, minutes, seconds];
        Some(all.into_iter().skip(if kind == Kind::TimeOfDay { 2 } else { 0 }))
    }

    /// The reverse of [`parts`](Self::parts).
    pub fn from_parts(kind: Kind, parts: &[i32]) -> Option<Self> {
        let mut all = [1970, 1, 0, 0, 0, 0, 0, 0, 0];
        let first = if kind == Kind::TimeOfDay { 2 } else { 0 };
        all.get_mut(first..first + parts.len())?.copy_from_slice(parts);
        let [year, day, hour, minute, second, nanosecond, hours, minutes, seconds] = all;
        let date = NaiveDate::from_yo_opt(year, day as u32)?;
        let local =
            date.and_hms_nano_opt(hour as u32, minute as u32, second as u32, nanosecond as u32)?;
        let offset = matches!(kind, Kind::Instant | Kind::Utc);
        Some(Self { local, offset: offset.then_some(hours * 3600 + minutes * 60 + seconds) })
    }

    /// In ISO 8601, as chrono and jiff both read it.
    pub fn text(self, kind: Kind) -> String {
        let (year, time) = (self.local.year(), self.local.time());
        let (month, day) = (self.local.month(), self.local.day());
        let date = match year {
            0..=9999 => format!("{year:04}-{month:02}-{day:02}"),
            _ => format!("{year:+07}-{month:02}-{day:02}"),
        };
        match (kind, self.offset.and(self.zone())) {
            (Kind::Date, _) => date,
            (Kind::TimeOfDay, _) => time.to_string(),
            (_, None) => format!("{date}T{time}"),
            _ if self.offset == Some(0) => format!("{date}T{time}Z"),
            (_, Some(zone)) => format!("{date}T{time}{zone}"),
        }
    }
}

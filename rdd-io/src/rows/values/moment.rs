//! A date, a time of day or an instant, in between a file and a crate's type for it.

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime};
use rdd_codec::Native;

use super::{Iso, KnownKind};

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
    pub fn fits(self, kind: KnownKind) -> bool {
        match kind {
            KnownKind::Date => self.offset.is_none() && self.local.time() == NaiveTime::MIN,
            KnownKind::Local | KnownKind::TimeOfDay => self.offset.is_none(),
            KnownKind::Instant | KnownKind::Utc => self.offset.is_some(),
            KnownKind::Decimal | KnownKind::Uuid => false,
        }
    }

    /// The moment in UTC, if it has an offset.
    #[inline]
    pub fn utc(self) -> Option<NaiveDateTime> {
        match self.offset {
            Some(0) => Some(self.local),
            _ => self.local.checked_sub_offset(self.zone()?),
        }
    }

    #[inline]
    fn zone(self) -> Option<FixedOffset> {
        FixedOffset::east_opt(self.offset.unwrap_or(0))
    }

    /// `None` for a decimal or a UUID.
    #[inline]
    pub fn of(native: Native) -> Option<(Self, KnownKind)> {
        let (local, offset, kind) = match native {
            Native::Date(date) => return Some((Self::of_date(date), KnownKind::Date)),
            Native::Time(time) => (NaiveDate::default().and_time(time), None, KnownKind::TimeOfDay),
            Native::Local(local) => (local, None, KnownKind::Local),
            Native::Instant(at) => match at.offset().local_minus_utc() {
                0 => (at.naive_utc(), Some(0), KnownKind::Instant),
                // A leap second can be spelled only at the end of a minute.
                east if east % 60 != 0 && at.timestamp_subsec_millis() >= 1000 => {
                    (at.naive_utc(), Some(0), KnownKind::Instant)
                }
                east => (
                    at.naive_utc().checked_add_offset(*at.offset())?,
                    Some(east),
                    KnownKind::Instant,
                ),
            },
            Native::Decimal { .. } | Native::Uuid(_) => return None,
        };
        Some((Self { local, offset }, kind))
    }

    /// The reverse of [`of`](Self::of), for a moment that [fits](Self::fits).
    #[inline]
    pub fn native(self, kind: KnownKind) -> Option<Native> {
        Some(match kind {
            KnownKind::Date => Native::Date(self.local.date()),
            KnownKind::TimeOfDay => Native::Time(self.local.time()),
            KnownKind::Local => Native::Local(self.local),
            KnownKind::Instant | KnownKind::Utc => {
                Native::Instant(DateTime::from_naive_utc_and_offset(self.utc()?, self.zone()?))
            }
            KnownKind::Decimal | KnownKind::Uuid => return None,
        })
    }

    /// From the numbers of the tuple that the crate `time` serializes for this kind.
    pub fn from_parts(kind: KnownKind, parts: &[i32]) -> Option<Self> {
        let mut all = [1970, 1, 0, 0, 0, 0, 0, 0, 0];
        let first = if kind == KnownKind::TimeOfDay { 2 } else { 0 };
        all.get_mut(first..first + parts.len())?.copy_from_slice(parts);
        let [year, day, hour, minute, second, nanosecond, hours, minutes, seconds] = all;
        let date = NaiveDate::from_yo_opt(year, day as u32)?;
        let local =
            date.and_hms_nano_opt(hour as u32, minute as u32, second as u32, nanosecond as u32)?;
        let offset = matches!(kind, KnownKind::Instant | KnownKind::Utc);
        Some(Self { local, offset: offset.then_some(hours * 3600 + minutes * 60 + seconds) })
    }

    /// In ISO 8601, as chrono and jiff both read it.
    pub fn text(self, kind: KnownKind) -> String {
        Iso::new(self, kind).as_str().to_owned()
    }
}

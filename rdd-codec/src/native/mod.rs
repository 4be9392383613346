//! The dates, times, decimals and UUIDs of other crates.
//!
//! serde presents most of them only as text. That takes many times as long to write and to parse
//! as the rest of a record, and chrono's text drops the seconds of an offset. So generic code
//! recognises them by their type, and converts them to and from one plain form.

mod copies;
mod probes;
mod types;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::{BigInt, Sign};
use chrono::{
    DateTime, Datelike, FixedOffset, Local, NaiveDate, NaiveDateTime, NaiveTime, Timelike,
};
use rust_decimal::Decimal;
use serde::de::Visitor;

pub use self::copies::{as_numbers, made_as, visit_numbers};
pub(crate) use self::types::{ListRef, ListSlot, ListType, NativeRef, NativeSlot};
pub use self::types::{NativeType, is_reversed};

/// The value of a [`NativeType`], whichever crate that is from.
///
/// ```
/// use rdd_codec::Native;
///
/// let date = Native::of(&jiff::civil::date(2024, 2, 29)).unwrap();
/// assert_eq!(date.cast(), chrono::NaiveDate::from_ymd_opt(2024, 2, 29));
/// assert_eq!(date.cast::<String>(), None);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Native {
    /// A date.
    Date(NaiveDate),
    /// A time of day.
    Time(NaiveTime),
    /// A date and a time, in no zone.
    Local(NaiveDateTime),
    /// An instant, and its offset from UTC.
    Instant(DateTime<FixedOffset>),
    /// The number `digits` / 10^`scale`.
    Decimal {
        /// Whether it has a minus sign, which a zero may have.
        negative: bool,
        /// All of its digits.
        digits: u128,
        /// How many of them follow the point.
        scale: i32,
    },
    /// A UUID, with its first byte the highest.
    Uuid(u128),
}

impl Native {
    /// `value`, or what it refers to, if that is of a native type and fits one of the variants.
    #[inline]
    pub fn of<T: ?Sized>(value: &T) -> Option<Self> {
        NativeRef::of(value)?.plain()
    }

    /// [`of`](Self::of) for the argument of `Serializer::collect_str`. That also finds a `DateTime`
    /// in a `Box`, a `transparent` struct or an `untagged` variant.
    #[inline]
    pub fn displayed<T: ?Sized>(shown: &T) -> Option<Self> {
        NativeRef::displayed(shown)?.plain()
    }

    /// The value as a `T`, if that is a native type of its kind and has room for it. A type that has
    /// no offset keeps the instant.
    #[inline]
    pub fn cast<T>(self) -> Option<T> {
        let mut value = None;
        NativeSlot::of(&mut value)?.fill(self);
        value
    }

    /// [`cast`](Self::cast) in place of a visit, if `V` is the type's own visitor.
    #[inline]
    pub fn visit<'de, V: Visitor<'de>>(self) -> Option<V::Value> {
        NativeType::visited_by::<V>().and_then(|_| self.cast())
    }
}

impl NativeRef<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn plain(self) -> Option<Native> {
        Some(match self {
            Self::ChronoDate(date) => Native::Date(*date),
            Self::ChronoTime(time) => Native::Time(*time),
            Self::ChronoLocal(at) => Native::Local(*at),
            Self::ChronoUtc(at) => Native::Instant(at.fixed_offset()),
            Self::ChronoFixed(at) => Native::Instant(*at),
            Self::ChronoSystem(at) => Native::Instant(at.fixed_offset()),
            Self::JiffDate(date) => Native::Date(of_jiff::date(*date)?),
            Self::JiffTime(time) => Native::Time(of_jiff::time(*time)?),
            Self::JiffLocal(at) => {
                Native::Local(of_jiff::date(at.date())?.and_time(of_jiff::time(at.time())?))
            }
            Self::JiffTimestamp(at) => Native::Instant(of_jiff::instant(*at)?),
            Self::TimeDate(date) => Native::Date(of_time::date(*date)?),
            Self::TimeTime(time) => Native::Time(of_time::time(*time)?),
            Self::TimeLocal(at) => Native::Local(of_time::local(at.date(), at.time())?),
            Self::TimeOffset(at) => {
                let offset = FixedOffset::east_opt(at.offset().whole_seconds())?;
                let utc = of_time::local(at.date(), at.time())?.checked_sub_offset(offset)?;
                Native::Instant(DateTime::from_naive_utc_and_offset(utc, offset))
            }
            Self::TimeUtc(at) => {
                Native::Instant(of_time::local(at.date(), at.time())?.and_utc().fixed_offset())
            }
            Self::Decimal(number) => Native::Decimal {
                negative: number.is_sign_negative(),
                digits: number.mantissa().unsigned_abs(),
                scale: number.scale() as i32,
            },
            Self::BigDecimal(number) => {
                let (digits, scale) = number.as_bigint_and_scale();
                Native::Decimal {
                    negative: digits.sign() == Sign::Minus,
                    digits: digits.magnitude().try_into().ok()?,
                    scale: scale.try_into().ok()?,
                }
            }
            Self::Uuid(id) => Native::Uuid(id.as_u128()),
            Self::JiffZoned(_) | Self::Json(_) => return None,
        })
    }
}

impl NativeSlot<'_> {
    /// Leaves the slot empty if the value does not fit.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn fill(self, value: Native) {
        use Native::{Date, Instant, Time};
        match (self, value) {
            (Self::ChronoDate(slot), Date(date)) => *slot = Some(date),
            (Self::ChronoTime(slot), Time(time)) => *slot = Some(time),
            (Self::ChronoLocal(slot), Native::Local(at)) => *slot = Some(at),
            (Self::ChronoUtc(slot), Instant(at)) => *slot = Some(at.to_utc()),
            (Self::ChronoFixed(slot), Instant(at)) => *slot = Some(at),
            (Self::ChronoSystem(slot), Instant(at)) => *slot = Some(at.with_timezone(&Local)),
            (Self::JiffDate(slot), Date(date)) => *slot = to_jiff::date(date),
            (Self::JiffTime(slot), Time(time)) => *slot = to_jiff::time(time),
            (Self::JiffLocal(slot), Native::Local(at)) => *slot = to_jiff::local(at),
            (Self::JiffTimestamp(slot), Instant(at)) => *slot = to_jiff::instant(at),
            (Self::TimeDate(slot), Date(date)) => *slot = to_time::date(date),
            (Self::TimeTime(slot), Time(time)) => *slot = to_time::time(time),
            (Self::TimeLocal(slot), Native::Local(at)) => *slot = to_time::local(at),
            (Self::TimeOffset(slot), Instant(at)) => *slot = to_time::instant(at),
            (Self::TimeUtc(slot), Instant(at)) => {
                *slot = to_time::local(at.naive_utc()).map(|at| at.as_utc());
            }
            (Self::Decimal(slot), Native::Decimal { negative, digits, scale }) => {
                *slot = decimal(negative, digits, scale);
            }
            (Self::BigDecimal(slot), Native::Decimal { negative, digits, scale }) => {
                let sign = if negative { Sign::Minus } else { Sign::Plus };
                let digits = BigInt::from_biguint(sign, digits.into());
                *slot = Some(BigDecimal::new(digits, scale.into()));
            }
            (Self::Uuid(slot), Native::Uuid(id)) => *slot = Some(uuid::Uuid::from_u128(id)),
            _ => {}
        }
    }
}

#[inline]
fn decimal(negative: bool, digits: u128, scale: i32) -> Option<Decimal> {
    let (digits, scale) = (digits.try_into().ok()?, scale.try_into().ok()?);
    let mut number = Decimal::try_from_i128_with_scale(digits, scale).ok()?;
    number.set_sign_negative(negative);
    Some(number)
}

mod of_jiff {
    use super::{DateTime, FixedOffset, NaiveDate, NaiveTime};

    #[inline]
    pub fn date(date: jiff::civil::Date) -> Option<NaiveDate> {
        NaiveDate::from_ymd_opt(date.year().into(), date.month() as u32, date.day() as u32)
    }

    #[inline]
    pub fn time(time: jiff::civil::Time) -> Option<NaiveTime> {
        let [hour, minute, second] = [time.hour(), time.minute(), time.second()].map(|n| n as u32);
        NaiveTime::from_hms_nano_opt(hour, minute, second, time.subsec_nanosecond() as u32)
    }

    /// Before 1970, jiff counts nanoseconds backwards and chrono forwards.
    #[inline]
    pub fn instant(at: jiff::Timestamp) -> Option<DateTime<FixedOffset>> {
        let nanosecond = at.subsec_nanosecond();
        let second = at.as_second() - i64::from(nanosecond < 0);
        let nanosecond = nanosecond.rem_euclid(1_000_000_000) as u32;
        Some(DateTime::from_timestamp(second, nanosecond)?.fixed_offset())
    }
}

mod to_jiff {
    use jiff::civil;

    use super::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

    #[inline]
    pub fn date(date: NaiveDate) -> Option<civil::Date> {
        civil::Date::new(date.year().try_into().ok()?, date.month() as i8, date.day() as i8).ok()
    }

    #[inline]
    pub fn time(time: NaiveTime) -> Option<civil::Time> {
        let [hour, minute, second] = [time.hour(), time.minute(), time.second()].map(|n| n as i8);
        civil::Time::new(hour, minute, second, time.nanosecond() as i32).ok()
    }

    #[inline]
    pub fn local(at: NaiveDateTime) -> Option<civil::DateTime> {
        Some(date(at.date())?.to_datetime(time(at.time())?))
    }

    #[inline]
    pub fn instant(at: DateTime<FixedOffset>) -> Option<jiff::Timestamp> {
        jiff::Timestamp::new(at.timestamp(), at.timestamp_subsec_nanos() as i32).ok()
    }
}

mod of_time {
    use super::{NaiveDate, NaiveDateTime, NaiveTime};

    #[inline]
    pub fn date(date: time::Date) -> Option<NaiveDate> {
        NaiveDate::from_yo_opt(date.year(), date.ordinal().into())
    }

    #[inline]
    pub fn time(time: time::Time) -> Option<NaiveTime> {
        let (hour, minute, second, nanosecond) = time.as_hms_nano();
        NaiveTime::from_hms_nano_opt(hour.into(), minute.into(), second.into(), nanosecond)
    }

    #[inline]
    pub fn local(day: time::Date, time_of_day: time::Time) -> Option<NaiveDateTime> {
        Some(date(day)?.and_time(time(time_of_day)?))
    }
}

mod to_time {
    use super::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

    #[inline]
    pub fn date(date: NaiveDate) -> Option<time::Date> {
        time::Date::from_ordinal_date(date.year(), date.ordinal() as u16).ok()
    }

    #[inline]
    pub fn time(time: NaiveTime) -> Option<time::Time> {
        let [hour, minute, second] = [time.hour(), time.minute(), time.second()].map(|n| n as u8);
        time::Time::from_hms_nano(hour, minute, second, time.nanosecond()).ok()
    }

    #[inline]
    pub fn local(at: NaiveDateTime) -> Option<time::PrimitiveDateTime> {
        Some(date(at.date())?.with_time(time(at.time())?))
    }

    #[inline]
    pub fn instant(at: DateTime<FixedOffset>) -> Option<time::OffsetDateTime> {
        let offset = time::UtcOffset::from_whole_seconds(at.offset().local_minus_utc()).ok()?;
        Some(local(at.naive_utc().checked_add_offset(*at.offset())?)?.assume_offset(offset))
    }
}

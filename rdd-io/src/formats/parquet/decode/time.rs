//! Dates, times of day, timestamps and durations, as integers, as moments and as ISO 8601 text.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::cast::AsArray;
use arrow_array::{Array, FixedSizeBinaryArray};
use arrow_buffer::ScalarBuffer;
use arrow_schema::{DataType, TimeUnit};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use rdd_codec::Native;

use crate::formats::parquet::schema::LeafKind;
use crate::rows::values::{KnownKind, Moment, ValueError};

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;
const JULIAN_DAY_OF_1970: i128 = 2_440_588;

/// From 1582-10-15 on, the dates of Spark's old calendar are the usual ones.
const FIRST_GREGORIAN_DATE: i128 = -141_427 * DAY;
/// Its timestamps are from 1900 on; before, they also depend on the writer's time zone.
const FIRST_GREGORIAN_TIMESTAMP: i128 = -25_567 * DAY;

#[derive(Clone, Copy)]
pub(crate) enum Clock {
    /// Counts days, or else the given unit.
    Date(Option<TimeUnit>),
    TimeOfDay(TimeUnit),
    Timestamp {
        unit: TimeUnit,
        utc: bool,
    },
    Duration(TimeUnit),
}

impl Clock {
    pub fn of(data_type: &DataType, kind: LeafKind) -> Option<Self> {
        Some(match (data_type, kind) {
            // As integers, these count microseconds, as in Spark.
            (_, LeafKind::Int96 { utc }) => Self::Timestamp { unit: TimeUnit::Microsecond, utc },
            (DataType::Date32, _) => Self::Date(None),
            (DataType::Date64, _) => Self::Date(Some(TimeUnit::Millisecond)),
            (DataType::Time32(unit) | DataType::Time64(unit), _) => Self::TimeOfDay(*unit),
            (DataType::Timestamp(unit, zone), _) => {
                Self::Timestamp { unit: *unit, utc: zone.is_some() }
            }
            (DataType::Duration(unit), _) => Self::Duration(*unit),
            _ => return None,
        })
    }

    pub fn unit(self) -> &'static str {
        match self.tick() {
            DAY => "days",
            SECOND => "seconds",
            1_000_000 => "milliseconds",
            1_000 => "microseconds",
            _ => "nanoseconds",
        }
    }

    /// The unit in nanoseconds.
    fn tick(self) -> i128 {
        let (Self::Date(Some(unit))
        | Self::TimeOfDay(unit)
        | Self::Timestamp { unit, .. }
        | Self::Duration(unit)) = self
        else {
            return DAY;
        };
        match unit {
            TimeUnit::Second => SECOND,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        }
    }
}

pub(crate) struct Times {
    clock: Clock,
    values: RawTimes,
    julian_calendar: bool,
    is_counted: Arc<AtomicBool>,
}

enum RawTimes {
    Ticks(ScalarBuffer<i64>),
    Int96(FixedSizeBinaryArray),
}

impl Times {
    pub fn new(
        clock: Clock,
        array: &dyn Array,
        julian_calendar: bool,
        is_counted: Arc<AtomicBool>,
    ) -> Self {
        let values = match array.as_fixed_size_binary_opt() {
            Some(int96) => RawTimes::Int96(int96.clone()),
            None => RawTimes::Ticks(integers(array)),
        };
        Self { clock, values, julian_calendar, is_counted }
    }

    /// A duration has no text.
    pub fn is_duration(&self) -> bool {
        matches!(self.clock, Clock::Duration(_))
    }

    /// Ticks of the column's unit since 1970, or since midnight.
    pub fn integer(&self, row: usize) -> Result<i64, ValueError> {
        self.is_counted.store(true, Ordering::Relaxed);
        let nanoseconds = self.nanoseconds(row)?;
        match &self.values {
            RawTimes::Ticks(ticks) => Ok(ticks[row]),
            RawTimes::Int96(_) if nanoseconds % self.clock.tick() != 0 => Err(ValueError::new(
                "the INT96 timestamp is finer than a microsecond; read it with `parquet_file`, as \
                 a timestamp or a String",
            )),
            RawTimes::Int96(_) => i64::try_from(nanoseconds / self.clock.tick())
                .map_err(|_| ValueError::new("the timestamp is beyond 64 bits of microseconds")),
        }
    }

    /// The value of a plain column of just this kind.
    #[inline(always)]
    pub fn native(&self, row: usize, kind: KnownKind) -> Option<Native> {
        let (RawTimes::Ticks(ticks), false) = (&self.values, self.julian_calendar) else {
            return None;
        };
        Some(match (kind, self.clock) {
            (KnownKind::Date, Clock::Date(None)) => Native::Date(date_of(ticks[row] as i32)?),
            (KnownKind::Local, Clock::Timestamp { unit, utc: false }) => {
                Native::Local(timestamp_of(ticks[row], unit)?)
            }
            (KnownKind::Instant | KnownKind::Utc, Clock::Timestamp { unit, utc: true }) => {
                Native::Instant(timestamp_of(ticks[row], unit)?.and_utc().fixed_offset())
            }
            _ => return None,
        })
    }

    /// A date or a timestamp, unless there is something wrong with it for [`text`](Self::text) to say.
    pub fn moment(&self, row: usize) -> Option<Moment> {
        let local = instant(self.nanoseconds(row).ok()?)?.naive_utc();
        match self.clock {
            Clock::Date(_) => Some(Moment::of_date(local.date())),
            Clock::Timestamp { utc, .. } => Some(Moment { local, offset: utc.then_some(0) }),
            Clock::TimeOfDay(_) | Clock::Duration(_) => None,
        }
    }

    pub fn text(&self, row: usize) -> Result<String, ValueError> {
        let nanoseconds = self.nanoseconds(row)?;
        match (instant(nanoseconds), self.clock) {
            (Some(instant), Clock::Date(_)) => Ok(instant.date_naive().to_string()),
            (Some(instant), Clock::Timestamp { utc: true, .. }) => Ok(format!("{instant:?}")),
            (Some(instant), Clock::Timestamp { .. }) => Ok(format!("{:?}", instant.naive_utc())),
            (Some(instant), _) if (0..DAY).contains(&nanoseconds) => Ok(instant.time().to_string()),
            _ => Err(ValueError::new(format_args!(
                "the date or time {} is out of range; read it as an integer",
                nanoseconds / self.clock.tick()
            ))),
        }
    }

    fn nanoseconds(&self, row: usize) -> Result<i128, ValueError> {
        let nanoseconds = match &self.values {
            RawTimes::Ticks(ticks) => i128::from(ticks[row]) * self.clock.tick(),
            RawTimes::Int96(values) => {
                let mut bytes = [0; 16];
                bytes[..12].copy_from_slice(values.value(row));
                let bits = u128::from_le_bytes(bytes);
                let (day, within_day) = ((bits >> 64) as i32, bits as i64);
                let time = (i128::from(day) - JULIAN_DAY_OF_1970) * DAY + i128::from(within_day);
                // Spark's microseconds overflow on their way to a Julian day after the year 287,000.
                if time < i128::from(i64::MIN) * 1_000 { time + (1_000 << 64) } else { time }
            }
        };
        let earliest = match self.clock {
            Clock::Date(_) => FIRST_GREGORIAN_DATE,
            Clock::Duration(_) => i128::MIN,
            _ => FIRST_GREGORIAN_TIMESTAMP,
        };
        if self.julian_calendar && nanoseconds < earliest {
            return Err(ValueError::new(
                "Spark wrote this early date in its legacy calendar; write the file again with the rebase mode CORRECTED",
            ));
        }
        Ok(nanoseconds)
    }
}

/// The values of any type that Arrow stores as `i32` or `i64`.
pub(super) fn integers(array: &dyn Array) -> ScalarBuffer<i64> {
    let data = array.to_data();
    let (buffer, offset, length) = (data.buffers()[0].clone(), data.offset(), data.len());
    if data.data_type().primitive_width() == Some(size_of::<i64>()) {
        return ScalarBuffer::new(buffer, offset, length);
    }
    ScalarBuffer::<i32>::new(buffer, offset, length).iter().copied().map(i64::from).collect()
}

fn instant(nanoseconds: i128) -> Option<DateTime<chrono::Utc>> {
    // Dividing 128 bits is slow, and needed only outside the years 1678 to 2261.
    if let Ok(nanoseconds) = nanoseconds.try_into() {
        return Some(DateTime::from_timestamp_nanos(nanoseconds));
    }
    let seconds = nanoseconds.div_euclid(SECOND).try_into().ok()?;
    DateTime::from_timestamp(seconds, nanoseconds.rem_euclid(SECOND) as u32)
}

/// With chrono's conversions, a job on timestamps takes up to 11% more CPU time.
#[inline(always)]
fn timestamp_of(ticks: i64, unit: TimeUnit) -> Option<NaiveDateTime> {
    // Dividing by a constant is a multiplication.
    let split = |n: i64| (ticks.div_euclid(n), ticks.rem_euclid(n) * (SECOND as i64 / n));
    let (seconds, nanos) = match unit {
        TimeUnit::Second => split(1),
        TimeUnit::Millisecond => split(1_000),
        TimeUnit::Microsecond => split(1_000_000),
        TimeUnit::Nanosecond => split(1_000_000_000),
    };
    let (days, second) = (seconds.div_euclid(86_400), seconds.rem_euclid(86_400));
    let time = NaiveTime::from_num_seconds_from_midnight_opt(second as u32, nanos as u32)?;
    Some(date_of(days.try_into().ok()?)?.and_time(time))
}

/// chrono's conversion mispredicts a branch on dates in random order. From 1901 to 2099, every
/// fourth year is a leap year, which needs none. With that branch, a query on dates takes 6 to 9%
/// more CPU time.
#[inline]
fn date_of(epoch_days: i32) -> Option<NaiveDate> {
    const DAYS_OF_FOUR_YEARS: u32 = 1461;
    const REGULAR_DAYS: Range<i32> = -25_202..47_482;
    if !REGULAR_DAYS.contains(&epoch_days) {
        return NaiveDate::from_epoch_days(epoch_days);
    }
    let quarters = 4 * epoch_days.abs_diff(REGULAR_DAYS.start) + 3;
    let (years, rest) = (quarters / DAYS_OF_FOUR_YEARS, quarters % DAYS_OF_FOUR_YEARS);
    NaiveDate::from_yo_opt(1901 + years as i32, rest / 4 + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_agree_with_chrono() {
        for days in (-30_000..50_000).chain([i32::MIN, i32::MAX]) {
            assert_eq!(date_of(days), NaiveDate::from_epoch_days(days), "{days}");
        }
    }
}

//! Dates, times of day and timestamps, as integers and as ISO 8601 text.

use arrow_array::FixedSizeBinaryArray;
use arrow_buffer::ScalarBuffer;
use arrow_schema::TimeUnit;
use chrono::DateTime;

use crate::parquet::value_error::ValueError;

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
}

pub(crate) struct Times {
    clock: Clock,
    values: Values,
    julian_calendar: bool,
}

enum Values {
    Ticks(ScalarBuffer<i64>),
    Int96(FixedSizeBinaryArray),
}

impl Times {
    pub fn new(clock: Clock, ticks: ScalarBuffer<i64>, julian_calendar: bool) -> Self {
        Self { clock, values: Values::Ticks(ticks), julian_calendar }
    }

    /// As integers, these count microseconds, as in Spark.
    pub fn int96(values: &FixedSizeBinaryArray, utc: bool, julian_calendar: bool) -> Self {
        let clock = Clock::Timestamp { unit: TimeUnit::Microsecond, utc };
        Self { clock, values: Values::Int96(values.clone()), julian_calendar }
    }

    /// Ticks of the column's unit since 1970, or since midnight.
    pub fn integer(&self, row: usize) -> Result<i64, ValueError> {
        let nanoseconds = self.nanoseconds(row)?;
        match &self.values {
            Values::Ticks(ticks) => Ok(ticks[row]),
            Values::Int96(_) => i64::try_from(nanoseconds.div_euclid(self.tick()))
                .map_err(|_| ValueError::new("the timestamp is beyond 64 bits of microseconds")),
        }
    }

    pub fn text(&self, row: usize) -> Result<String, ValueError> {
        let nanoseconds = self.nanoseconds(row)?;
        let instant = i64::try_from(nanoseconds.div_euclid(SECOND)).ok().and_then(|seconds| {
            DateTime::from_timestamp(seconds, nanoseconds.rem_euclid(SECOND) as u32)
        });
        match (instant, self.clock) {
            (Some(instant), Clock::Date(_)) => Ok(instant.date_naive().to_string()),
            (Some(instant), Clock::Timestamp { utc: true, .. }) => Ok(format!("{instant:?}")),
            (Some(instant), Clock::Timestamp { .. }) => Ok(format!("{:?}", instant.naive_utc())),
            (Some(instant), _) if (0..DAY).contains(&nanoseconds) => Ok(instant.time().to_string()),
            _ => Err(ValueError::new(format_args!(
                "the date or time {} is out of range; read it as an integer",
                nanoseconds / self.tick()
            ))),
        }
    }

    fn nanoseconds(&self, row: usize) -> Result<i128, ValueError> {
        let nanoseconds = match &self.values {
            Values::Ticks(ticks) => i128::from(ticks[row]) * self.tick(),
            Values::Int96(values) => {
                let mut bytes = [0; 16];
                bytes[..12].copy_from_slice(values.value(row));
                let bits = u128::from_le_bytes(bytes);
                let (day, within_day) = ((bits >> 64) as i32, bits as i64);
                (i128::from(day) - JULIAN_DAY_OF_1970) * DAY + i128::from(within_day)
            }
        };
        let earliest = match self.clock {
            Clock::Date(_) => FIRST_GREGORIAN_DATE,
            _ => FIRST_GREGORIAN_TIMESTAMP,
        };
        if self.julian_calendar && nanoseconds < earliest {
            return Err(ValueError::new(
                "Spark wrote this early date in its legacy calendar; write the file again with the rebase mode CORRECTED",
            ));
        }
        Ok(nanoseconds)
    }

    fn tick(&self) -> i128 {
        let (Clock::Date(Some(unit)) | Clock::TimeOfDay(unit) | Clock::Timestamp { unit, .. }) =
            self.clock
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

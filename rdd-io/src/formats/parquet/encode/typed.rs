//! Columns of dates, timestamps, decimals and UUIDs, which serde presents as text or as tuples.

use std::mem::take;
use std::sync::Arc;

use arrow_array::types::{Decimal128Type, DecimalType};
use arrow_array::{
    ArrayRef, Date32Array, Decimal128Array, FixedSizeBinaryArray, StringArray,
    TimestampMicrosecondArray, TimestampMillisecondArray, TimestampNanosecondArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::ArrowError;
use chrono::Timelike;
use rdd_codec::Native;

use crate::TimeUnit;
use crate::rows::values::{Digits, KnownKind, Moment, Result, ValueError};

pub(super) struct Typed {
    pub kind: KnownKind,
    values: TypedValues,
    /// The numbers so far of a value that comes as a tuple.
    pub parts: Option<Vec<i32>>,
}

enum TypedValues {
    Days(Vec<i32>),
    Ticks(Vec<i64>, TimeUnit),
    /// ISO 8601.
    Texts(Vec<String>),
    Decimals {
        units: Vec<i128>,
        precision: u8,
        scale: u8,
    },
    Uuids(Vec<u128>),
}

impl Typed {
    pub fn new(kind: KnownKind, unit: TimeUnit, (precision, scale): (u8, u8)) -> Self {
        let values = match kind {
            KnownKind::Date => TypedValues::Days(Vec::new()),
            KnownKind::Decimal => TypedValues::Decimals { units: Vec::new(), precision, scale },
            KnownKind::Uuid => TypedValues::Uuids(Vec::new()),
            KnownKind::TimeOfDay => TypedValues::Texts(Vec::new()),
            KnownKind::Local | KnownKind::Instant | KnownKind::Utc => {
                TypedValues::Ticks(Vec::new(), unit)
            }
        };
        Self { kind, values, parts: None }
    }

    /// Returns `false` if the value needs a closer look, as text. Taking all decimals as text costs
    /// a save 5 to 10% more CPU time.
    #[inline]
    pub fn push_native(&mut self, native: Native) -> Result<bool> {
        match (&mut self.values, native) {
            (TypedValues::Uuids(uuids), Native::Uuid(uuid)) => uuids.push(uuid.to_be()),
            (
                TypedValues::Decimals { units, precision, scale },
                Native::Decimal { negative, digits, scale: own },
            ) if let Some(size) = rescaled(digits, i64::from(*scale) - i64::from(own))
                && size < POWERS_OF_TEN[usize::from(*precision)] =>
            {
                units.push(if negative { -(size as i128) } else { size as i128 });
            }
            _ if let Some((moment, _)) = Moment::of(native) => self.push_moment(moment)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn push_text(&mut self, text: &str) -> Result {
        match &mut self.values {
            TypedValues::Decimals { units, precision, scale } => {
                let value = Digits::parse(text).and_then(|digits| digits.scaled(*scale));
                let fits =
                    |value: &i128| Decimal128Type::is_valid_decimal_precision(*value, *precision);
                units.push(value.filter(fits).ok_or_else(|| {
                    ValueError::new(format_args!(
                        "{text} does not fit DECIMAL({precision}, {scale}), which has {precision} digits \
                         with {scale} after the point; round it, or give the column \
                         another precision and scale with the option `decimal`"
                    ))
                })?);
            }
            TypedValues::Uuids(uuids) => {
                let digits = text.chars().filter(|&character| character != '-');
                let mut digits = digits.map(|digit| digit.to_digit(16).map(u128::from));
                let uuid = digits.try_fold(0, |uuid: u128, digit| Some(uuid << 4 | digit?));
                uuids.push(uuid.ok_or_else(|| unfit(text, "it is no UUID"))?.to_be());
            }
            _ => {
                let mut moment =
                    Moment::parse(text, self.kind).map_err(|_| unfit(text, NOT_ISO))?;
                if self.kind == KnownKind::Utc {
                    moment.offset.get_or_insert(0);
                }
                self.push_moment(moment)?;
            }
        }
        Ok(())
    }

    pub fn end_parts(&mut self) -> Result {
        let parts = self.parts.take().unwrap_or_default();
        let moment = Moment::from_parts(self.kind, &parts);
        self.push_moment(moment.ok_or_else(|| unfit(&format!("{parts:?}"), "it is out of range"))?)
    }

    #[inline]
    fn push_moment(&mut self, moment: Moment) -> Result {
        let kind = self.kind;
        match &mut self.values {
            TypedValues::Days(days) if moment.fits(kind) => {
                days.push(moment.local.date().to_epoch_days())
            }
            TypedValues::Ticks(ticks, unit) if moment.fits(kind) => {
                ticks.push(count(moment, *unit).map_err(|cause| unfit(&moment.text(kind), cause))?);
            }
            TypedValues::Texts(texts) => texts.push(moment.text(kind)),
            _ => return Err(unfit(&moment.text(KnownKind::Local), "it is of another kind")),
        }
        Ok(())
    }

    pub fn push_filler(&mut self) {
        match &mut self.values {
            TypedValues::Days(days) => days.push(0),
            TypedValues::Ticks(ticks, _) => ticks.push(0),
            TypedValues::Texts(texts) => texts.push(String::new()),
            TypedValues::Decimals { units, .. } => units.push(0),
            TypedValues::Uuids(uuids) => uuids.push(0),
        }
    }

    pub fn finish(
        &mut self,
        nulls: Option<NullBuffer>,
    ) -> std::result::Result<ArrayRef, ArrowError> {
        let zone = (self.kind != KnownKind::Local).then_some("UTC");
        Ok(match &mut self.values {
            TypedValues::Days(days) => Arc::new(Date32Array::new(take(days).into(), nulls)),
            TypedValues::Ticks(ticks, TimeUnit::Millis) => Arc::new(
                TimestampMillisecondArray::new(take(ticks).into(), nulls).with_timezone_opt(zone),
            ),
            TypedValues::Ticks(ticks, TimeUnit::Micros) => Arc::new(
                TimestampMicrosecondArray::new(take(ticks).into(), nulls).with_timezone_opt(zone),
            ),
            TypedValues::Ticks(ticks, TimeUnit::Nanos) => Arc::new(
                TimestampNanosecondArray::new(take(ticks).into(), nulls).with_timezone_opt(zone),
            ),
            TypedValues::Texts(texts) => {
                let ends = OffsetBuffer::from_lengths(texts.iter().map(String::len));
                Arc::new(StringArray::try_new(
                    ends,
                    take(texts).concat().into_bytes().into(),
                    nulls,
                )?)
            }
            TypedValues::Decimals { units, precision, scale } => Arc::new(
                Decimal128Array::new(take(units).into(), nulls)
                    .with_precision_and_scale(*precision, *scale as i8)?,
            ),
            TypedValues::Uuids(uuids) => {
                Arc::new(FixedSizeBinaryArray::try_new(16, take(uuids).into(), nulls)?)
            }
        })
    }
}

const POWERS_OF_TEN: [u128; 39] = {
    let (mut powers, mut at) = ([1; 39], 1);
    while at < powers.len() {
        (powers[at], at) = (powers[at - 1] * 10, at + 1);
    }
    powers
};

/// `digits * 10^shift`, if that is whole.
#[inline]
fn rescaled(digits: u128, shift: i64) -> Option<u128> {
    let power = *POWERS_OF_TEN.get(shift.unsigned_abs() as usize)?;
    match shift {
        0.. => digits.checked_mul(power),
        _ => digits.is_multiple_of(power).then(|| digits / power),
    }
}

const NOT_ISO: &str = "it is a leap second, or not in ISO 8601";

/// How many of `unit` have passed since 1970.
#[inline]
fn count(moment: Moment, unit: TimeUnit) -> std::result::Result<i64, &'static str> {
    const SECOND: u32 = 1_000_000_000;
    let tick = match unit {
        TimeUnit::Millis => 1_000_000,
        TimeUnit::Micros => 1_000,
        TimeUnit::Nanos => 1,
    };
    let nanoseconds = moment.local.nanosecond();
    if nanoseconds >= SECOND {
        return Err("it is a leap second");
    } else if !nanoseconds.is_multiple_of(tick) {
        return Err(match unit {
            TimeUnit::Millis => {
                "it is finer than the `timestamp_unit`; truncate it, or choose a finer unit"
            }
            _ => {
                "it is finer than a microsecond; truncate it to microseconds, or set the option \
                  `timestamp_unit` to `TimeUnit::Nanos`"
            }
        });
    }
    let seconds = moment.local.and_utc().timestamp() - i64::from(moment.offset.unwrap_or(0));
    let ticks = i128::from(seconds) * i128::from(SECOND / tick) + i128::from(nanoseconds / tick);
    ticks
        .try_into()
        .or(Err("it is out of the range of the `timestamp_unit`; choose a coarser unit"))
}

#[cold]
fn unfit(value: &str, cause: &str) -> ValueError {
    ValueError::new(format_args!("{value} does not fit its column: {cause}"))
}

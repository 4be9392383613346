//! Native types and vectors of numbers in the packed encoding. Little of this is generic, so it is
//! compiled once, with the engine.

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};

use super::cursor::{Room, Stop};
use super::{json, mark};
use crate::native::{ListRef, ListSlot, Native, NativeRef, NativeSlot, NativeType};
use crate::primitives::Input;
use crate::{Error, Result};

const ORDINAL_BITS: u32 = 9;
const UNKNOWN_ZONE: &str = "Etc/Unknown";

/// Writes a value at the start of `room`, and gives what is left of that.
pub(super) fn pack<'a>(value: NativeRef, mut room: Room<'a>) -> Result<Room<'a>, Stop> {
    match (value.plain(), value) {
        (Some(plain), _) => pack_plain(plain, &mut room)?,
        (None, NativeRef::Json(value)) => {
            room.put(&mark::of(mark::JSON))?;
            json::pack(value, &mut room)?;
        }
        (None, NativeRef::BigDecimal(number)) => {
            let (digits, scale) = number.as_bigint_and_scale();
            room.put(&mark::of(mark::BIG_DECIMAL))?;
            room.put(&scale.to_le_bytes())?;
            room.put_sized(&digits.to_signed_bytes_le())?;
        }
        (None, NativeRef::JiffZoned(at)) => pack_zoned(at, &mut room)?,
        (None, _) => return Err(Stop::Unfit),
    }
    Ok(room)
}

/// Fills `slot` from the start of `bytes`, and gives the rest of those. If they start with no mark
/// of a native value, it does nothing.
pub(super) fn unpack<'a>(bytes: &'a [u8], slot: NativeSlot) -> Result<&'a [u8]> {
    let Some((kind, rest)) = mark::split(bytes).filter(|(kind, _)| *kind != mark::DESCRIBED) else {
        return Ok(bytes);
    };
    let input = &mut Input(rest);
    match (kind, slot) {
        (mark::JSON, NativeSlot::Json(slot)) => *slot = Some(json::unpack(input)?),
        (mark::BIG_DECIMAL, NativeSlot::BigDecimal(slot)) => {
            let scale = i64::from_le_bytes(input.array()?);
            *slot = Some(BigDecimal::new(BigInt::from_signed_bytes_le(input.bytes()?), scale));
        }
        (mark::ZONED, NativeSlot::JiffZoned(slot)) => *slot = Some(unpack_zoned(input)?),
        (kind, slot) => slot.fill(unpack_plain(kind, input)?),
    }
    Ok(input.0)
}

/// A `T` in its most usual form from the start of `bytes`, and the rest of those. Unlike a slot, it
/// can stay in registers: the CPU stalls when it loads at once what it has just stored in parts.
#[inline(always)]
pub(super) fn unpack_usual<T>(bytes: &[u8]) -> Option<(T, &[u8])> {
    use NativeType::*;
    let (kind, rest) = mark::split(bytes)?;
    let usual = match NativeType::of::<T>()? {
        ChronoUtc | ChronoFixed | JiffTimestamp | TimeOffset | TimeUtc => mark::UTC,
        ChronoLocal | JiffLocal | TimeLocal => mark::LOCAL,
        ChronoDate | JiffDate | TimeDate => mark::DATE,
        Decimal => mark::DECIMAL,
        Uuid => mark::UUID,
        _ => return None,
    };
    let mut input = (kind == usual).then_some(Input(rest))?;
    Some((unpack_plain(usual, &mut input).ok()?.cast()?, input.0))
}

#[inline(always)]
fn pack_plain(value: Native, room: &mut Room) -> Result<(), Stop> {
    let day = |date: NaiveDate| (date.year() << ORDINAL_BITS | date.ordinal() as i32).to_le_bytes();
    let clock = |time: NaiveTime| {
        let second = u64::from(time.num_seconds_from_midnight());
        (second << u32::BITS | u64::from(time.nanosecond())).to_le_bytes()
    };
    let mut put = |kind, parts: &[&[u8]]| {
        room.put(&mark::of(kind))?;
        parts.iter().try_for_each(|part| room.put(part))
    };
    match value {
        Native::Date(date) => put(mark::DATE, &[&day(date)]),
        Native::Time(time) => put(mark::TIME, &[&clock(time)]),
        Native::Local(at) => put(mark::LOCAL, &[&day(at.date()), &clock(at.time())]),
        Native::Instant(at) => {
            let (day, clock) = (day(at.naive_utc().date()), clock(at.naive_utc().time()));
            match at.offset().local_minus_utc() {
                0 => put(mark::UTC, &[&day, &clock]),
                offset => put(mark::INSTANT, &[&day, &clock, &offset.to_le_bytes()]),
            }
        }
        Native::Decimal { negative, digits, scale } => {
            let sign = [u8::from(negative)];
            match (u8::try_from(scale), u64::try_from(digits)) {
                (Ok(scale), Ok(digits)) => {
                    put(mark::DECIMAL, &[&sign, &[scale], &digits.to_le_bytes()])
                }
                _ => put(mark::WIDE_DECIMAL, &[&sign, &scale.to_le_bytes(), &digits.to_le_bytes()]),
            }
        }
        Native::Uuid(id) => put(mark::UUID, &[&id.to_be_bytes()]),
    }
}

#[inline(always)]
fn unpack_plain(kind: u8, input: &mut Input) -> Result<Native> {
    Ok(match kind {
        mark::DATE => Native::Date(unpack_date(input)?),
        mark::TIME => Native::Time(unpack_time(input)?),
        mark::LOCAL => Native::Local(unpack_local(input)?),
        mark::UTC => Native::Instant(unpack_local(input)?.and_utc().fixed_offset()),
        mark::INSTANT => {
            let utc = unpack_local(input)?;
            let offset = FixedOffset::east_opt(i32::from_le_bytes(input.array()?));
            let offset = offset.ok_or(Error::OUT_OF_RANGE)?;
            Native::Instant(DateTime::from_naive_utc_and_offset(utc, offset))
        }
        mark::DECIMAL => Native::Decimal {
            negative: input.byte()? != 0,
            scale: input.byte()?.into(),
            digits: u64::from_le_bytes(input.array()?).into(),
        },
        mark::WIDE_DECIMAL => Native::Decimal {
            negative: input.byte()? != 0,
            scale: i32::from_le_bytes(input.array()?),
            digits: u128::from_le_bytes(input.array()?),
        },
        mark::UUID => Native::Uuid(u128::from_be_bytes(input.array()?)),
        _ => return Err(Error::OUT_OF_RANGE),
    })
}

#[inline(always)]
fn unpack_date(input: &mut Input) -> Result<NaiveDate> {
    let day = i32::from_le_bytes(input.array()?);
    NaiveDate::from_yo_opt(day >> ORDINAL_BITS, day as u32 % (1 << ORDINAL_BITS))
        .ok_or(Error::OUT_OF_RANGE)
}

#[inline(always)]
fn unpack_time(input: &mut Input) -> Result<NaiveTime> {
    let clock = u64::from_le_bytes(input.array()?);
    // Only this way takes a leap second in any second, where an offset may have put it.
    NaiveTime::from_num_seconds_from_midnight_opt((clock >> u32::BITS) as u32, 0)
        .and_then(|time| time.with_nanosecond(clock as u32))
        .ok_or(Error::OUT_OF_RANGE)
}

#[inline(always)]
fn unpack_local(input: &mut Input) -> Result<NaiveDateTime> {
    Ok(unpack_date(input)?.and_time(unpack_time(input)?))
}

/// As in jiff's text, a zone without a name is its offset.
fn pack_zoned(at: &ZonedDateTime, room: &mut Room) -> Result<(), Stop> {
    let zone = at.time_zone();
    let name = if zone.is_unknown() { UNKNOWN_ZONE } else { zone.iana_name().unwrap_or("") };
    room.put(&mark::of(mark::ZONED))?;
    room.put(&at.timestamp().as_second().to_le_bytes())?;
    room.put(&at.timestamp().subsec_nanosecond().to_le_bytes())?;
    room.put(&at.offset().seconds().to_le_bytes())?;
    room.put_sized(name.as_bytes())
}

fn unpack_zoned(input: &mut Input) -> Result<ZonedDateTime> {
    let second = i64::from_le_bytes(input.array()?);
    let [nanosecond, offset] = [input.array()?, input.array()?].map(i32::from_le_bytes);
    let offset = Offset::from_seconds(offset).map_err(Error::new)?;
    let zone = match input.text()? {
        "" => TimeZone::fixed(offset),
        "UTC" => TimeZone::UTC,
        UNKNOWN_ZONE => TimeZone::unknown(),
        name => TimeZone::get(name).map_err(Error::new)?,
    };
    let at = ZonedDateTime::new(Timestamp::new(second, nanosecond).map_err(Error::new)?, zone);
    if at.offset() != offset {
        return Err(Error::new(format_args!(
            "{at} was written with the offset {offset}; give all machines the same time zone data"
        )));
    }
    Ok(at)
}

macro_rules! lists {
    ($($name:ident: $number:ty,)*) => {
        impl ListRef<'_> {
            #[inline]
            pub fn len(self) -> usize {
                match self {
                    $(Self::$name(numbers) => numbers.len(),)*
                }
            }
        }

        /// Writes the numbers as they would be written one by one, and gives what is left of `room`.
        pub(super) fn pack_list<'a>(list: ListRef, mut room: Room<'a>) -> Result<Room<'a>, Stop> {
            match list {$(
                ListRef::$name(numbers) => {
                    let targets = room.take(size_of_val(&numbers[..]))?.as_chunks_mut().0;
                    for (target, number) in targets.iter_mut().zip(numbers) {
                        *target = number.to_le_bytes();
                    }
                }
            )*}
            Ok(room)
        }

        /// Fills `slot` with the first `len` numbers of `bytes`, and gives the rest of those.
        pub(super) fn unpack_list<'a>(
            bytes: &'a [u8],
            len: usize,
            slot: ListSlot,
        ) -> Result<&'a [u8]> {
            match slot {$(
                ListSlot::$name(slot) => {
                    let numbers = bytes.as_chunks().0.get(..len).ok_or(Error::CUT_SHORT)?;
                    *slot = Some(numbers.iter().copied().map(<$number>::from_le_bytes).collect());
                    Ok(&bytes[size_of_val(numbers)..])
                }
            )*}
        }
    };
}

lists! { U8: u8, U32: u32, U64: u64, I32: i32, I64: i64, F32: f32, F64: f64, }

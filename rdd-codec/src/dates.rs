//! chrono's dates and timestamps. serde presents them only as text, which takes many times as long
//! to write and to parse as the rest of a record, so generic code recognises them by their type.
//!
//! Safety: `typeid::of` compares types without their lifetimes, and chrono's types have none. So a
//! type with the id of one of them is that type. All of them are `Copy`.
#![allow(unsafe_code)]

use std::any::TypeId;
use std::mem::{needs_drop, transmute_copy};

use chrono::{
    DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, Timelike,
    Utc,
};

use crate::primitives::Input;
use crate::{Error, Result};

/// In the packed encoding, this stands where the length of the text would. No length is written so.
pub(crate) const MARK: [u8; 2] = [0x80, 0];

const ORDINAL_BITS: u32 = 9;

/// A value of one of chrono's types.
#[derive(Clone, Copy)]
pub enum Chrono {
    /// A date.
    Date(NaiveDate),
    /// A date and a time, in no zone.
    Local(NaiveDateTime),
    /// chrono deserializes every `DateTime` as this one first.
    Instant(DateTime<FixedOffset>),
}

impl Chrono {
    /// `value`, if it is one. Optimised builds decide that as they compile.
    #[inline(always)]
    pub fn of<T: ?Sized>(value: &T) -> Option<Self> {
        if const { needs_drop::<T>() } {
            return None;
        }
        // SAFETY: the id is that of the value.
        unsafe { Self::at(typeid::of::<T>(), std::ptr::from_ref(value).cast()) }
    }

    /// `value` must point to a value of the type `id`.
    #[inline(always)]
    unsafe fn at(id: TypeId, value: *const u8) -> Option<Self> {
        // SAFETY: see the module.
        unsafe {
            if id == TypeId::of::<NaiveDate>() {
                Some(Self::Date(*value.cast()))
            } else if id == TypeId::of::<NaiveDateTime>() {
                Some(Self::Local(*value.cast()))
            } else if id == TypeId::of::<DateTime<Utc>>() {
                Some(Self::Instant((*value.cast::<DateTime<Utc>>()).fixed_offset()))
            } else {
                None
            }
        }
    }

    /// The value, if it is a `T`.
    #[inline(always)]
    pub fn cast<T>(self) -> Option<T> {
        let id = typeid::of::<T>();
        // SAFETY: see the module.
        unsafe {
            match self {
                Self::Date(it) if id == TypeId::of::<NaiveDate>() => Some(transmute_copy(&it)),
                Self::Local(it) if id == TypeId::of::<NaiveDateTime>() => Some(transmute_copy(&it)),
                Self::Instant(it) if id == TypeId::of::<DateTime<FixedOffset>>() => {
                    Some(transmute_copy(&it))
                }
                _ => None,
            }
        }
    }

    /// Numbers that order as the value does: its day, and unless it is a date, its second of that
    /// day and its nanosecond. An instant is taken in UTC.
    #[inline(always)]
    pub fn ranks(self) -> (i32, Option<(u32, u32)>) {
        let day = |date: NaiveDate| date.year() << ORDINAL_BITS | date.ordinal() as i32;
        let at = match self {
            Self::Date(date) => return (day(date), None),
            Self::Local(at) => at,
            Self::Instant(at) => at.naive_utc(),
        };
        (day(at.date()), Some((at.num_seconds_from_midnight(), at.nanosecond())))
    }

    /// Its packed form, and how many of those bytes count. An instant must be in UTC.
    #[inline(always)]
    pub(crate) fn packed(self) -> ([u8; 15], usize) {
        let ((day, time), mut bytes) = (self.ranks(), [0; 15]);
        let (second, nanosecond) = time.unwrap_or_default();
        bytes[..2].copy_from_slice(&MARK);
        bytes[2] = u8::from(time.is_some()) + u8::from(matches!(self, Self::Instant(_)));
        bytes[3..7].copy_from_slice(&day.to_le_bytes());
        bytes[7..11].copy_from_slice(&second.to_le_bytes());
        bytes[11..].copy_from_slice(&nanosecond.to_le_bytes());
        (bytes, if time.is_some() { 15 } else { 7 })
    }

    /// The reverse of [`packed`](Self::packed).
    #[inline(always)]
    pub(crate) fn unpack(input: &mut Input) -> Result<Self> {
        let [_, _, kind, day @ ..] = input.array::<7>()?;
        let day = i32::from_le_bytes(day);
        let date = NaiveDate::from_yo_opt(day >> ORDINAL_BITS, day as u32 % (1 << ORDINAL_BITS));
        let date = date.ok_or(Error::OUT_OF_RANGE)?;
        if kind == 0 {
            return Ok(Self::Date(date));
        }
        let [second, nanosecond] = [input.array()?, input.array()?].map(u32::from_le_bytes);
        let time = NaiveTime::from_num_seconds_from_midnight_opt(second, 0)
            .and_then(|time| time.with_nanosecond(nanosecond));
        let at = date.and_time(time.ok_or(Error::OUT_OF_RANGE)?);
        Ok(if kind == 1 { Self::Local(at) } else { Self::Instant(at.and_utc().fixed_offset()) })
    }

    /// What it serialises as, for a type that parses it in a way of its own.
    #[cold]
    pub(crate) fn unpack_as_text(input: &mut Input) -> Result<String> {
        Ok(match Self::unpack(input)? {
            Self::Date(date) => format!("{date:?}"),
            Self::Local(at) => format!("{at:?}"),
            Self::Instant(at) => at.to_rfc3339_opts(SecondsFormat::AutoSi, true),
        })
    }
}

//! chrono's dates and timestamps. serde presents them only as text, which takes many times as long
//! to write and to parse as the rest of a record, so generic code recognises them by their type.
//!
//! Safety: `typeid::of` compares types without their lifetimes, and chrono's types have none. So a
//! type with the id of one of them is that type. All of them are `Copy`.
#![allow(unsafe_code)]

use std::any::TypeId;
use std::mem::{needs_drop, transmute_copy};

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, Timelike, Utc};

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
}

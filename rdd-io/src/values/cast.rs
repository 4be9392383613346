//! Lets generic code take a shortcut when its type parameter is one particular type.
//!
//! Safety: `typeid::of` compares types without their lifetimes, and [`Plain`] is implemented only
//! for types that have none. So a type with the id of a `Plain` type is that type.
#![allow(unsafe_code)]

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, Utc};

/// A type without lifetimes.
pub(super) trait Plain: Copy + 'static {}

impl Plain for NaiveDate {}
impl Plain for NaiveDateTime {}
impl Plain for DateTime<FixedOffset> {}
impl Plain for DateTime<Utc> {}

/// The value of `make`, if it has one and it is a `T`.
#[inline]
pub(super) fn make<P: Plain, T>(make: impl FnOnce() -> Option<P>) -> Option<T> {
    if typeid::of::<T>() != typeid::of::<P>() {
        return None;
    }
    // SAFETY: `T` is `P`, which is `Copy`.
    make().map(|value| unsafe { std::mem::transmute_copy(&value) })
}

/// `value`, if it is a `P`.
#[cfg(feature = "parquet")]
#[inline]
pub(super) fn take<P: Plain, T: ?Sized>(value: &T) -> Option<P> {
    // SAFETY: `T` is `P`, which is `Copy`.
    (typeid::of::<T>() == typeid::of::<P>()).then(|| unsafe { *std::ptr::from_ref(value).cast() })
}

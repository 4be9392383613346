//! Guesses a key's place in its order from what it serialises.
//!
//! Numbers, strings, dates, and tuples, arrays, structs and enums of them with a derived `Ord` can be
//! spelled as bytes that sort as they do. A prefix is some of those bytes as an integer, and
//! comparing two integers is far cheaper than comparing two such keys. But it is only a guess, as
//! `Ord` may be anything: whoever uses it checks the result.

use std::fmt;

use chrono::{Datelike, NaiveDate, NaiveTime, Timelike};
use rdd_codec::{Native, NativeType, is_reversed};
use serde::ser::{self, Impossible, Serialize};

use crate::Result;

/// The low bits of a prefix are 0, and free for a position.
pub(crate) const SPARE_BITS: u32 = 32;

const PREFIX_BYTES: usize = (u128::BITS - SPARE_BITS) as usize / 8;

/// Which of a key's bytes make its prefix.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stretch {
    /// Those after so many prefixes. They tell apart keys that agree in all before.
    After(usize),
    /// The first, but none after a string. This suits an `Ord` that is derived only so far.
    UpToText,
}

/// Gives `None` if the key ends before the stretch.
#[inline(always)]
pub(crate) fn prefix<K: Serialize>(key: &K, stretch: Stretch) -> Option<u128> {
    let prefix = Prefix::<0>::of(key, stretch);
    (prefix.used > 0).then_some(prefix.bits >> SPARE_BITS << SPARE_BITS)
}

/// Where the first `N` strings of a value lie, as far as they come before any collection. Finding
/// them does not read them.
#[inline]
pub(crate) fn leading_texts<const N: usize>(
    value: &impl Serialize,
) -> impl Iterator<Item = *const [u8]> {
    let Prefix { texts, found, .. } = Prefix::<N>::of(value, Stretch::After(0));
    texts.into_iter().take(found)
}

/// Builds a prefix or, if `TEXTS` is not 0, looks for so many strings.
struct Prefix<const TEXTS: usize> {
    bits: u128,
    used: usize,
    /// The bytes that are still to be passed over.
    skip: usize,
    /// All ones inside a `Reverse`.
    flip: u128,
    ends_with_text: bool,
    texts: [*const [u8]; TEXTS],
    found: usize,
}

/// The prefix is full, or what follows could not be told from what came before.
#[derive(Debug)]
struct Stop;

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the prefix is complete")
    }
}

impl std::error::Error for Stop {}

impl ser::Error for Stop {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }
}

type Taken<T = ()> = Result<T, Stop>;

impl<const TEXTS: usize> Prefix<TEXTS> {
    #[inline(always)]
    fn of<T: Serialize>(value: &T, stretch: Stretch) -> Self {
        let skip = if let Stretch::After(prefixes) = stretch { prefixes * PREFIX_BYTES } else { 0 };
        let (ends_with_text, texts) = (stretch == Stretch::UpToText, [&[][..] as *const _; TEXTS]);
        let mut prefix = Self { bits: 0, used: 0, skip, flip: 0, ends_with_text, texts, found: 0 };
        let (Ok(()) | Err(Stop)) = prefix.put(value);
        prefix
    }

    #[inline(always)]
    fn put<T: Serialize + ?Sized>(&mut self, value: &T) -> Taken {
        let flip = if TEXTS == 0 && is_reversed::<T>() { u128::MAX } else { 0 };
        self.flip ^= flip;
        if NativeType::of::<T>().is_none() {
            value.serialize(&mut *self)?;
        } else if TEXTS == 0 {
            self.put_native(Native::of(value).ok_or(Stop)?)?;
        }
        self.flip ^= flip;
        Ok(())
    }

    /// Without this, a sort by a text and a date takes 22% more CPU time.
    #[inline]
    fn put_native(&mut self, value: Native) -> Taken {
        let (number, bytes) = spelling(value);
        self.push(number, bytes)
    }

    /// Adds the low `bytes` of `number`.
    #[inline(always)]
    fn push(&mut self, number: u128, bytes: usize) -> Taken {
        if TEXTS > 0 {
            return Ok(());
        }
        if self.skip >= bytes {
            self.skip -= bytes;
            return Ok(());
        }
        let bytes = bytes - std::mem::take(&mut self.skip);
        self.bits |= (number ^ self.flip) << (8 * (size_of::<u128>() - bytes)) >> (8 * self.used);
        self.used += bytes;
        if self.used < PREFIX_BYTES { Ok(()) } else { Err(Stop) }
    }

    /// A string ends with a zero, which puts it before those that go on.
    #[inline(always)]
    fn push_text(&mut self, text: &[u8]) -> Taken {
        let (skipped, text) = text.split_at(self.skip.min(text.len()));
        self.skip -= skipped.len();
        let bytes = size_of::<u128>().min(text.len() + 1);
        self.push(first_bytes(text) >> (8 * (size_of::<u128>() - bytes)), bytes)?;
        if self.ends_with_text { Err(Stop) } else { Ok(()) }
    }

    #[inline]
    fn variant(&mut self, index: u32) -> Taken<&mut Self> {
        self.push(index.into(), size_of::<u16>()).map(|()| self)
    }
}

/// A number that orders as the value does, and how many bytes it has.
#[inline]
fn spelling(value: Native) -> (u128, usize) {
    let day =
        |date: NaiveDate| (date.year() << 9 | date.ordinal() as i32).abs_diff(i32::MIN).into();
    let clock = |time: NaiveTime| {
        u128::from(time.num_seconds_from_midnight()) << 31 | u128::from(time.nanosecond())
    };
    let at = match value {
        Native::Date(date) => return (day(date), 4),
        Native::Time(time) => return (clock(time), 6),
        Native::Local(at) => at,
        Native::Instant(at) => at.naive_utc(),
        // Up to 15 digits, equal numbers give the same float whatever their scales.
        Native::Decimal { negative, digits, scale } => {
            let size = digits as f64 / 10_f64.powi(scale);
            return (float_order(if negative && digits > 0 { -size } else { size }).into(), 8);
        }
        Native::Uuid(id) => return (id, 16),
    };
    (day(at.date()) << 48 | clock(at.time()), 10)
}

#[inline]
fn float_order(number: f64) -> u64 {
    if number.is_sign_negative() { !number.to_bits() } else { number.to_bits() | 1 << 63 }
}

/// The first bytes as a number, padded with zeros. Words that overlap are quicker than a copy, by 5%
/// of a sort.
#[inline]
fn first_bytes(bytes: &[u8]) -> u128 {
    let ending_at = |word: u128, end: usize| word << (8 * (size_of::<u128>() - end));
    if let Some(first) = bytes.first_chunk() {
        u128::from_be_bytes(*first)
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let [first, last] = [first, last].map(|word| u64::from_be_bytes(*word).into());
        ending_at(first, 8) | ending_at(last, bytes.len())
    } else {
        (bytes.iter().zip(1..)).fold(0, |bits, (&byte, end)| bits | ending_at(byte.into(), end))
    }
}

macro_rules! integers {
    ($($method:ident: $integer:ty as $unsigned:ty,)*) => {$(
        #[inline]
        fn $method(self, value: $integer) -> Taken {
            let distance: $unsigned = value.abs_diff(<$integer>::MIN);
            self.push(distance.into(), size_of::<$integer>())
        }
    )*};
}

impl<const TEXTS: usize> ser::Serializer for &mut Prefix<TEXTS> {
    type Ok = ();
    type Error = Stop;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Impossible<(), Stop>;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    integers! {
        serialize_i8: i8 as u8,
        serialize_i16: i16 as u16,
        serialize_i32: i32 as u32,
        serialize_i64: i64 as u64,
        serialize_i128: i128 as u128,
        serialize_u8: u8 as u8,
        serialize_u16: u16 as u16,
        serialize_u32: u32 as u32,
        serialize_u64: u64 as u64,
        serialize_u128: u128 as u128,
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn serialize_bool(self, value: bool) -> Taken {
        self.push(value.into(), 1)
    }

    fn serialize_char(self, value: char) -> Taken {
        self.serialize_u32(value.into())
    }

    fn serialize_f32(self, value: f32) -> Taken {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Taken {
        self.serialize_u64(float_order(value))
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Taken {
        self.serialize_bytes(text.as_bytes())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Taken {
        if let Some(text) = self.texts.get_mut(self.found) {
            *text = bytes;
            self.found += 1;
            return if self.found < TEXTS { Ok(()) } else { Err(Stop) };
        }
        self.push_text(bytes)
    }

    fn serialize_none(self) -> Taken {
        self.serialize_bool(false)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Taken {
        self.serialize_bool(true)?;
        self.put(value)
    }

    fn serialize_unit(self) -> Taken {
        Ok(())
    }

    fn serialize_unit_struct(self, _: &str) -> Taken {
        Ok(())
    }

    fn serialize_unit_variant(self, _: &str, index: u32, _: &str) -> Taken {
        self.variant(index).map(drop)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Taken {
        self.put(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        index: u32,
        _: &str,
        value: &T,
    ) -> Taken {
        self.variant(index)?.put(value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Taken<Self> {
        if TEXTS > 0 { Err(Stop) } else { Ok(self) }
    }

    /// The text that this makes is gone before it could be read.
    fn collect_str<T: fmt::Display + ?Sized>(self, value: &T) -> Taken {
        if TEXTS > 0 { Ok(()) } else { self.serialize_str(&value.to_string()) }
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Taken<Self> {
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Taken<Self> {
        Ok(self)
    }

    fn serialize_tuple_variant(self, _: &str, index: u32, _: &str, _: usize) -> Taken<Self> {
        self.variant(index)
    }

    fn serialize_map(self, _: Option<usize>) -> Taken<Self::SerializeMap> {
        Err(Stop)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Taken<Self> {
        Ok(self)
    }

    fn serialize_struct_variant(self, _: &str, index: u32, _: &str, _: usize) -> Taken<Self> {
        self.variant(index)
    }
}

macro_rules! compounds {
    ($($compound:ident::$method:ident($($name:ty)?) ends with $end:expr;)*) => {$(
        impl<const TEXTS: usize> ser::$compound for &mut Prefix<TEXTS> {
            type Ok = ();
            type Error = Stop;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Taken {
                self.put(value)
            }

            #[inline]
            fn end(self) -> Taken {
                $end
            }
        }
    )*};
}

compounds! {
    SerializeSeq::serialize_element() ends with Err(Stop);
    SerializeTuple::serialize_element() ends with Ok(());
    SerializeTupleStruct::serialize_field() ends with Ok(());
    SerializeTupleVariant::serialize_field() ends with Ok(());
    SerializeStruct::serialize_field(&'static str) ends with Ok(());
    SerializeStructVariant::serialize_field(&'static str) ends with Ok(());
}

#[cfg(test)]
mod tests {
    #[test]
    fn short_bytes_are_padded_with_zeros() {
        let bytes = Vec::from_iter(200..220_u8);
        for length in 0..bytes.len() {
            let padded = std::array::from_fn(|at| if at < length { bytes[at] } else { 0 });
            assert_eq!(super::first_bytes(&bytes[..length]), u128::from_be_bytes(padded));
        }
    }
}

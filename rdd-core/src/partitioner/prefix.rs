//! Guesses a key's place in its order from the first bytes that it serialises.
//!
//! Integers, strings, dates, and tuples, arrays, structs and enums of them with a derived `Ord` sort as
//! these prefixes do, and comparing two integers is far cheaper than comparing two such keys. But
//! it is only a guess, as `Ord` may be anything: whoever uses it checks the result.

use std::fmt;

use rdd_codec::Chrono;
use serde::ser::{self, Impossible, Serialize};

use crate::Result;

/// The low bits of a prefix are 0, and free for a position.
pub(crate) const SPARE_BITS: u32 = 32;

#[inline]
pub(crate) fn prefix<K: Serialize>(key: &K) -> u128 {
    Prefix::<0>::of(key).bits >> SPARE_BITS << SPARE_BITS
}

/// Where the first `N` strings of a value lie, as far as they come before any collection. Finding
/// them does not read them.
#[inline]
pub(crate) fn leading_texts<const N: usize>(
    value: &impl Serialize,
) -> impl Iterator<Item = *const [u8]> {
    let Prefix { texts, found, .. } = Prefix::<N>::of(value);
    texts.into_iter().take(found)
}

/// Builds a prefix or, if `TEXTS` is not 0, looks for so many strings.
struct Prefix<const TEXTS: usize> {
    bits: u128,
    free: u32,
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
    fn of<T: Serialize>(value: &T) -> Self {
        let mut prefix = Self { bits: 0, free: u128::BITS, texts: [&[]; TEXTS], found: 0 };
        let (Ok(()) | Err(Stop)) = prefix.put(value);
        prefix
    }

    #[inline(always)]
    fn put<T: Serialize + ?Sized>(&mut self, value: &T) -> Taken {
        match Chrono::of(value) {
            Some(date) => self.put_date(date),
            None => value.serialize(self),
        }
    }

    #[inline]
    fn put_date(&mut self, date: Chrono) -> Taken {
        let (day, time) = date.ranks();
        self.push(day.abs_diff(i32::MIN).into(), i32::BITS)?;
        let Some((second, nanosecond)) = time else { return Ok(()) };
        self.push(u128::from(second) << 31 | u128::from(nanosecond), 48)
    }

    #[inline]
    fn push(&mut self, value: u128, width: u32) -> Taken {
        if TEXTS > 0 {
            return Ok(());
        }
        self.bits |= value << (u128::BITS - width) >> (u128::BITS - self.free);
        self.free = self.free.saturating_sub(width);
        if self.free > SPARE_BITS { Ok(()) } else { Err(Stop) }
    }

    #[inline]
    fn variant(&mut self, index: u32) -> Taken<&mut Self> {
        self.push(index.into(), u16::BITS).map(|()| self)
    }
}

/// The first bytes as a number, padded with zeros. Words that overlap are quicker than a copy.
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
            self.push(distance.into(), <$integer>::BITS)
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
        let bits = value.to_bits();
        self.serialize_u64(if value.is_sign_negative() { !bits } else { bits | 1 << 63 })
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
        self.push(first_bytes(bytes), u128::BITS)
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

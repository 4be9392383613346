//! Guesses a key's place in its order from the first bytes that it serialises.
//!
//! Integers, strings, and tuples, arrays, structs and enums of them with a derived `Ord` sort as
//! these prefixes do, and comparing two integers is far cheaper than comparing two such keys. But
//! it is only a guess, as `Ord` may be anything: whoever uses it checks the result.

use std::fmt;

use serde::ser::{self, Impossible, Serialize};

use crate::Result;

/// The low bits of a prefix are 0, and free for a position.
pub(crate) const SPARE_BITS: u32 = 32;

#[inline]
pub(crate) fn prefix<K: Serialize>(key: &K) -> u128 {
    Prefix::of(key).bits >> SPARE_BITS << SPARE_BITS
}

/// Where the string lies that ends the prefix, if one does. Finding it does not read it.
#[inline]
pub(crate) fn leading_text<T: Serialize>(value: &T) -> *const [u8] {
    Prefix::of(value).text
}

struct Prefix {
    bits: u128,
    free: u32,
    text: *const [u8],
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

type Step<T = ()> = Result<T, Stop>;

impl Prefix {
    #[inline(always)]
    fn of<T: Serialize>(value: &T) -> Self {
        let mut prefix = Self { bits: 0, free: u128::BITS, text: &[] };
        let (Ok(()) | Err(Stop)) = value.serialize(&mut prefix);
        prefix
    }

    #[inline]
    fn push(&mut self, value: u128, width: u32) -> Step {
        self.bits |= value << (u128::BITS - width) >> (u128::BITS - self.free);
        self.free = self.free.saturating_sub(width);
        if self.free > SPARE_BITS { Ok(()) } else { Err(Stop) }
    }

    #[inline]
    fn variant(&mut self, index: u32) -> Step<&mut Self> {
        self.push(index.into(), u16::BITS).map(|()| self)
    }
}

macro_rules! integers {
    ($($method:ident: $integer:ty as $unsigned:ty,)*) => {$(
        #[inline]
        fn $method(self, value: $integer) -> Step {
            let distance: $unsigned = value.abs_diff(<$integer>::MIN);
            self.push(distance.into(), <$integer>::BITS)
        }
    )*};
}

impl ser::Serializer for &mut Prefix {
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

    fn serialize_bool(self, value: bool) -> Step {
        self.push(value.into(), 1)
    }

    fn serialize_char(self, value: char) -> Step {
        self.serialize_u32(value.into())
    }

    fn serialize_f32(self, value: f32) -> Step {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Step {
        let bits = value.to_bits();
        self.serialize_u64(if value.is_sign_negative() { !bits } else { bits | 1 << 63 })
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Step {
        self.serialize_bytes(text.as_bytes())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Step {
        self.text = bytes;
        let first = bytes.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; size_of::<u128>()];
            padded[..bytes.len()].copy_from_slice(bytes);
            padded
        });
        self.push(u128::from_be_bytes(first), u128::BITS)
    }

    fn serialize_none(self) -> Step {
        self.serialize_bool(false)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Step {
        self.serialize_bool(true)?;
        value.serialize(self)
    }

    fn serialize_unit(self) -> Step {
        Ok(())
    }

    fn serialize_unit_struct(self, _: &str) -> Step {
        Ok(())
    }

    fn serialize_unit_variant(self, _: &str, index: u32, _: &str) -> Step {
        self.variant(index).map(drop)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Step {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        index: u32,
        _: &str,
        value: &T,
    ) -> Step {
        value.serialize(self.variant(index)?)
    }

    fn serialize_seq(self, _: Option<usize>) -> Step<Self> {
        Ok(self)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Step<Self> {
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Step<Self> {
        Ok(self)
    }

    fn serialize_tuple_variant(self, _: &str, index: u32, _: &str, _: usize) -> Step<Self> {
        self.variant(index)
    }

    fn serialize_map(self, _: Option<usize>) -> Step<Self::SerializeMap> {
        Err(Stop)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Step<Self> {
        Ok(self)
    }

    fn serialize_struct_variant(self, _: &str, index: u32, _: &str, _: usize) -> Step<Self> {
        self.variant(index)
    }
}

macro_rules! compounds {
    ($($compound:ident::$method:ident($($name:ty)?) ends with $end:expr;)*) => {$(
        impl ser::$compound for &mut Prefix {
            type Ok = ();
            type Error = Stop;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Step {
                value.serialize(&mut **self)
            }

            #[inline]
            fn end(self) -> Step {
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

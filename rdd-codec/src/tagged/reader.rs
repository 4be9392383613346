//! Reads the tagged format.

use chrono::{DateTime, FixedOffset, NaiveDateTime};
use rust_decimal::Decimal;
use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

use super::compare::scale_of_negative_zero;
use super::tag;
use crate::nesting::Depth;
use crate::primitives::Input;
use crate::{Error, Native, NativeType, Result};

pub(crate) struct Reader<'de> {
    pub input: Input<'de>,
    depth: Depth,
}

impl<'de> Reader<'de> {
    pub fn new(bytes: &'de [u8], depth: Depth) -> Self {
        Self { input: Input(bytes), depth }
    }

    fn signed<N: TryFrom<i64>>(&mut self) -> Result<N> {
        let zigzag = self.input.varint()?;
        N::try_from((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)).map_err(|_| Error::OUT_OF_RANGE)
    }

    fn nested<R>(&mut self, read: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        self.depth.descend()?;
        let value = read(self)?;
        self.depth.ascend();
        Ok(value)
    }

    /// Enters a collection, and tells whether it has keys.
    fn open(&mut self) -> Result<bool> {
        let has_keys = match self.skip_somes().input.byte()? {
            tag::SEQ | tag::TUPLE => false,
            tag::MAP | tag::STRUCT => true,
            _ => return Err(Error::malformed("a collection is expected")),
        };
        self.depth.descend().map(|()| has_keys)
    }

    fn close(&mut self) -> Result<()> {
        self.depth.ascend();
        if self.input.eat(tag::END) {
            Ok(())
        } else {
            Err(Error::malformed("a collection has more elements than its type"))
        }
    }

    /// Each tuple and struct of a program has a visitor of its own. This, unlike
    /// [`scalar`](Self::scalar), compiles only two of its methods.
    fn collection<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let value = match self.open() {
            Ok(false) => visitor.visit_seq(Elements(self)),
            Ok(true) => visitor.visit_map(Elements(self)),
            Err(error) => return Err(error),
        };
        if value.is_ok() {
            self.close()?;
        }
        value
    }

    fn scalar<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        match self.next_scalar() {
            Ok(Scalar::Unit) => visitor.visit_unit(),
            Ok(Scalar::None) => visitor.visit_none(),
            Ok(Scalar::Bool(value)) => visitor.visit_bool(value),
            Ok(Scalar::U8(number)) => visitor.visit_u8(number),
            Ok(Scalar::U16(number)) => visitor.visit_u16(number),
            Ok(Scalar::U32(number)) => visitor.visit_u32(number),
            Ok(Scalar::U64(number)) => visitor.visit_u64(number),
            Ok(Scalar::U128(number)) => visitor.visit_u128(number),
            Ok(Scalar::I8(number)) => visitor.visit_i8(number),
            Ok(Scalar::I16(number)) => visitor.visit_i16(number),
            Ok(Scalar::I32(number)) => visitor.visit_i32(number),
            Ok(Scalar::I64(number)) => visitor.visit_i64(number),
            Ok(Scalar::I128(number)) => visitor.visit_i128(number),
            Ok(Scalar::F32(number)) => visitor.visit_f32(number),
            Ok(Scalar::F64(number)) => visitor.visit_f64(number),
            Ok(Scalar::Char(value)) => visitor.visit_char(value),
            Ok(Scalar::Bytes(bytes)) => visitor.visit_borrowed_bytes(bytes),
            Ok(Scalar::Text(text)) => visitor.visit_borrowed_str(text),
            Err(error) => Err(error),
        }
    }

    fn next_scalar(&mut self) -> Result<Scalar<'de>> {
        Ok(match self.input.byte()? {
            tag::UNIT => Scalar::Unit,
            tag::NONE => Scalar::None,
            tag::FALSE => Scalar::Bool(false),
            tag::TRUE => Scalar::Bool(true),
            tag::U8 => Scalar::U8(self.input.narrow()?),
            tag::U16 => Scalar::U16(self.input.narrow()?),
            tag::U32 => Scalar::U32(self.input.narrow()?),
            tag::U64 => Scalar::U64(self.input.varint()?),
            tag::U128 => Scalar::U128(u128::from_le_bytes(self.input.array()?)),
            tag::I8 => Scalar::I8(self.signed()?),
            tag::I16 => Scalar::I16(self.signed()?),
            tag::I32 => Scalar::I32(self.signed()?),
            tag::I64 => Scalar::I64(self.signed()?),
            tag::I128 => Scalar::I128(i128::from_le_bytes(self.input.array()?)),
            tag::F32 => Scalar::F32(f32::from_le_bytes(self.input.array()?)),
            tag::F64 => Scalar::F64(f64::from_le_bytes(self.input.array()?)),
            tag::CHAR => Scalar::Char(self.input.char()?),
            tag::BYTES => Scalar::Bytes(self.input.bytes()?),
            // serde's buffer for `untagged` and `flatten` refuses enums. It takes a variant as
            // JSON has it: a name, or a map from the name to the content.
            tag::STR | tag::UNIT_VARIANT => Scalar::Text(self.input.text()?),
            tag::ODD_INSTANT => return Err(hidden_instant(self.input.text()?)),
            _ => return Err(Error::malformed("a tag is unknown, or not that of a plain value")),
        })
    }

    /// Reads a decimal such as `-0.00`, whose sign `Decimal` would drop, if that comes next.
    fn negative_zero(&mut self) -> Option<Native> {
        let mut input = Input(self.input.0.strip_prefix(&[tag::STR])?);
        let scale = scale_of_negative_zero(input.bytes().ok()?)
            .filter(|scale| *scale <= Decimal::MAX_SCALE as usize)?;
        self.input = input;
        Some(Native::Decimal { negative: true, digits: 0, scale: scale as i32 })
    }

    /// As in JSON, a field written as `Some(x)` may be read as `x`: `deserialize_with` often does.
    fn skip_somes(&mut self) -> &mut Self {
        while self.input.eat(tag::SOME) {}
        self
    }
}

/// Parses a local time and an offset with seconds, which chrono does not.
fn odd_instant(text: &str) -> Option<Native> {
    let (local, offset) = text.split_at_checked(text.len().checked_sub("+00:19:32".len())?)?;
    let seconds = offset
        .get(1..)?
        .split(':')
        .try_fold(0, |seconds, part| Some(seconds * 60 + i32::from(part.parse::<u8>().ok()?)))?;
    let offset = FixedOffset::east_opt(if offset.starts_with('-') { -seconds } else { seconds })?;
    let utc = match local.strip_suffix('Z') {
        Some(utc) => utc.parse().ok()?,
        None => local.parse::<NaiveDateTime>().ok()?.checked_sub_offset(offset)?,
    };
    Some(Native::Instant(DateTime::from_naive_utc_and_offset(utc, offset)))
}

#[cold]
fn hidden_instant(text: &str) -> Error {
    Error::new(format_args!(
        "the instant {text} has an offset with seconds, which cannot be read inside `flatten`, \
         `untagged`, `tag` or `deserialize_with`; convert it to UTC"
    ))
}

/// A value that holds no others.
enum Scalar<'de> {
    Unit,
    None,
    Bool(bool),
    U8(u8),
    U16(u16),
    U32(u32),
    U64(u64),
    U128(u128),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    I128(i128),
    F32(f32),
    F64(f64),
    Char(char),
    Bytes(&'de [u8]),
    Text(&'de str),
}

macro_rules! read_with {
    ($read:ident: $($method:ident($($hint:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $hint,)* visitor: V) -> Result<V::Value> {
            self.skip_somes().$read(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if NativeType::visited_by::<V>() == Some(NativeType::Decimal)
            && let Some(zero) = self.negative_zero().and_then(Native::cast)
        {
            return Ok(zero);
        }
        if self.input.eat(tag::SOME) {
            return self.nested(|reader| visitor.visit_some(reader));
        }
        if self.input.eat(tag::VARIANT) {
            let name = Some(self.input.text()?);
            return self.nested(|reader| visitor.visit_map(VariantEntry { name, reader }));
        }
        match self.input.0.first() {
            Some(&(tag::SEQ | tag::TUPLE | tag::MAP | tag::STRUCT)) => self.collection(visitor),
            _ => self.scalar(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if !self.skip_somes().input.eat(tag::ODD_INSTANT) {
            return self.deserialize_any(visitor);
        }
        let text = self.input.text()?;
        odd_instant(text).and_then(Native::visit::<V>).ok_or_else(|| hidden_instant(text))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.input.eat(tag::NONE) {
            return visitor.visit_none();
        }
        self.input.eat(tag::SOME);
        self.nested(|reader| visitor.visit_some(reader))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.skip_somes().input.byte()? {
            tag::STR | tag::UNIT_VARIANT => {
                visitor.visit_enum(BorrowedStrDeserializer::new(self.input.text()?))
            }
            tag::VARIANT => self.nested(|reader| visitor.visit_enum(reader)),
            _ => Err(Error::malformed("a variant of an enum is expected")),
        }
    }

    read_with! {
        deserialize_any:
        deserialize_bool() deserialize_char() deserialize_f32() deserialize_f64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_string() deserialize_bytes() deserialize_byte_buf()
        deserialize_unit() deserialize_unit_struct(&str) deserialize_ignored_any()
    }

    read_with!(scalar: deserialize_identifier());

    read_with! {
        collection:
        deserialize_seq() deserialize_tuple(usize) deserialize_tuple_struct(&str, usize)
        deserialize_map() deserialize_struct(&str, &[&str])
    }
}

/// The content of a collection, up to its end tag.
struct Elements<'a, 'de>(&'a mut Reader<'de>);

impl<'de> de::SeqAccess<'de> for Elements<'_, 'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.0.input.0.first() == Some(&tag::END) {
            return Ok(None);
        }
        seed.deserialize(&mut *self.0).map(Some)
    }
}

impl<'de> de::MapAccess<'de> for Elements<'_, 'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.0)
    }
}

/// A variant, shown as a map with one entry.
struct VariantEntry<'a, 'de> {
    name: Option<&'de str>,
    reader: &'a mut Reader<'de>,
}

impl<'de> de::MapAccess<'de> for VariantEntry<'_, 'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let name = self.name.take().map(BorrowedStrDeserializer::new);
        name.map(|name| seed.deserialize(name)).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.reader)
    }
}

impl<'de> de::EnumAccess<'de> for &mut Reader<'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        let name = BorrowedStrDeserializer::<Error>::new(self.input.text()?);
        Ok((seed.deserialize(name)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Reader<'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        de::Deserialize::deserialize(self)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.collection(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], visitor: V) -> Result<V::Value> {
        self.collection(visitor)
    }
}

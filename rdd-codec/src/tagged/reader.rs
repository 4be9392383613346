//! Reads the tagged format.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

use super::tag;
use crate::nesting::Depth;
use crate::primitives::Input;
use crate::{Error, Result};

pub(super) struct Reader<'de> {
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

    fn collection<R>(&mut self, visit: impl FnOnce(Elements<'_, 'de>) -> Result<R>) -> Result<R> {
        let value = self.nested(|reader| visit(Elements(reader)))?;
        if self.input.eat(tag::END) {
            Ok(value)
        } else {
            Err(Error::malformed("a collection has more elements than its type"))
        }
    }

    /// As in JSON, a field written as `Some(x)` may be read as `x`: `deserialize_with` often does.
    fn skip_somes(&mut self) -> &mut Self {
        while self.input.eat(tag::SOME) {}
        self
    }
}

macro_rules! read_what_is_there {
    ($($method:ident($($hint:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $hint,)* visitor: V) -> Result<V::Value> {
            self.skip_somes().deserialize_any(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.input.byte()? {
            tag::UNIT => visitor.visit_unit(),
            tag::FALSE => visitor.visit_bool(false),
            tag::TRUE => visitor.visit_bool(true),
            tag::U8 => visitor.visit_u8(self.input.narrow()?),
            tag::U16 => visitor.visit_u16(self.input.narrow()?),
            tag::U32 => visitor.visit_u32(self.input.narrow()?),
            tag::U64 => visitor.visit_u64(self.input.varint()?),
            tag::U128 => visitor.visit_u128(u128::from_le_bytes(self.input.array()?)),
            tag::I8 => visitor.visit_i8(self.signed()?),
            tag::I16 => visitor.visit_i16(self.signed()?),
            tag::I32 => visitor.visit_i32(self.signed()?),
            tag::I64 => visitor.visit_i64(self.signed()?),
            tag::I128 => visitor.visit_i128(i128::from_le_bytes(self.input.array()?)),
            tag::F32 => visitor.visit_f32(f32::from_le_bytes(self.input.array()?)),
            tag::F64 => visitor.visit_f64(f64::from_le_bytes(self.input.array()?)),
            tag::CHAR => visitor.visit_char(self.input.char()?),
            tag::BYTES => visitor.visit_borrowed_bytes(self.input.bytes()?),
            tag::NONE => visitor.visit_none(),
            tag::SOME => self.nested(|reader| visitor.visit_some(reader)),
            tag::SEQ | tag::TUPLE => self.collection(|elements| visitor.visit_seq(elements)),
            tag::MAP | tag::STRUCT => self.collection(|entries| visitor.visit_map(entries)),
            // serde's buffer for `untagged` and `flatten` refuses enums. It takes a variant as
            // JSON has it: a name, or a map from the name to the content.
            tag::STR | tag::UNIT_VARIANT => visitor.visit_borrowed_str(self.input.text()?),
            tag::VARIANT => {
                let name = Some(self.input.text()?);
                self.nested(|reader| visitor.visit_map(VariantEntry { name, reader }))
            }
            _ => Err(Error::malformed("a tag is unknown")),
        }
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

    read_what_is_there! {
        deserialize_bool() deserialize_char() deserialize_f32() deserialize_f64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_str() deserialize_string() deserialize_bytes() deserialize_byte_buf()
        deserialize_unit() deserialize_unit_struct(&str) deserialize_identifier()
        deserialize_seq() deserialize_tuple(usize) deserialize_tuple_struct(&str, usize)
        deserialize_map() deserialize_struct(&str, &[&str]) deserialize_ignored_any()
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
        self.deserialize_any(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], visitor: V) -> Result<V::Value> {
        self.deserialize_any(visitor)
    }
}

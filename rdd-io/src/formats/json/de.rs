//! Stands between serde_json and a record, to read values as CSV and Parquet do: keys in any letter
//! case, `8.0` as an integer, NaN, decimals with all their digits, and dates however spelled.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, Visitor};
use serde_json::value::RawValue;

use super::numbers::{Number, narrow_float};
use super::object::Object;
use super::wrapper::{Lenient, Notes, reread};
use crate::rows::values::Known;

impl<'de, D: Deserializer<'de>> Lenient<'_, D> {
    #[inline]
    fn known<V: Visitor<'de>>(self, known: Known, visitor: V) -> Result<V::Value, D::Error> {
        let value = <&RawValue>::deserialize(self.inner)?;
        let text = value.get();
        let unquoted = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
        if let Some(value) = known.of_usual_text(unquoted.unwrap_or(text)) {
            return Ok(value);
        }
        let read = match text.as_bytes() {
            [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => {
                known.visit_text(&text[1..text.len() - 1], visitor)
            }
            [b'"', ..] => {
                known.visit_text(&reread::<_, D::Error>(value, String::deserialize)?, visitor)
            }
            [b'-' | b'0'..=b'9', ..] => known.visit_text(text, visitor),
            _ => return reread(value, |value| value.deserialize_any(visitor)),
        };
        read.map_err(de::Error::custom)
    }
}

/// Defines methods that pass their arguments on, and their visitor as `$wrap` leaves it.
macro_rules! methods {
    ($this:ident, $visitor:ident => $wrap:expr; $($method:ident($($argument:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* $visitor: V) -> Result<V::Value, D::Error> {
            let $this = self;
            let (inner, visitor) = $wrap;
            inner.$method($($argument,)* visitor)
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Lenient<'_, D> {
    type Error = D::Error;

    methods! { this, visitor => (this.inner, visitor);
        deserialize_bool() deserialize_char() deserialize_string() deserialize_identifier()
        deserialize_i128() deserialize_u128() deserialize_bytes() deserialize_byte_buf()
        deserialize_unit() deserialize_unit_struct(name: &'static str) deserialize_ignored_any()
    }

    methods! { this, visitor => (this.inner, Number::<_, false>(visitor));
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
    }

    methods! { this, visitor => this.pass(visitor);
        deserialize_option() deserialize_seq() deserialize_map()
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    #[inline]
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        visitor.visit_f32(narrow_float::<D::Error>(<&RawValue>::deserialize(self.inner)?.get())?)
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_any(Number::<_, true>(visitor))
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        match Known::visited_by::<V>() {
            Some(known) => self.known(known, visitor),
            None if self.folders.is_empty() => self.inner.deserialize_any(visitor),
            None => self.deserialize_map(visitor),
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        match Known::visited_by::<V>() {
            Some(known) => self.known(known, visitor),
            None => self.inner.deserialize_str(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        if let Some(known) = Known::visited_by::<V>() {
            return self.known(known, visitor);
        }
        let (inner, visitor) = self.pass(visitor);
        inner.deserialize_tuple(length, visitor)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        let (inner, visitor) = self.pass(visitor);
        inner.deserialize_struct(name, fields, Lenient { fields, ..visitor })
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Lenient<'_, S> {
    type Value = S::Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<S::Value, D::Error> {
        let (seed, json) = self.pass(json);
        seed.deserialize(json)
    }
}

/// Only the visitors of containers are wrapped.
impl<'de, V: Visitor<'de>> Visitor<'de> for Lenient<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(f)
    }

    fn visit_none<E: de::Error>(self) -> Result<V::Value, E> {
        self.inner.visit_none()
    }

    #[inline]
    fn visit_some<D: Deserializer<'de>>(self, json: D) -> Result<V::Value, D::Error> {
        let (visitor, json) = self.pass(json);
        visitor.visit_some(json)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, json: D) -> Result<V::Value, D::Error> {
        let (visitor, json) = self.pass(json);
        visitor.visit_newtype_struct(json)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        self.inner.visit_seq(Items { items, notes: self.notes, index: 0 })
    }

    #[inline]
    fn visit_map<A: de::MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        let (visitor, entries) = self.pass(entries);
        visitor.visit_map(Object::new(entries))
    }

    fn visit_enum<A: de::EnumAccess<'de>>(self, variant: A) -> Result<V::Value, A::Error> {
        self.inner.visit_enum(Lenient::new(variant, self.notes))
    }
}

struct Items<'a, A> {
    items: A,
    notes: &'a Notes,
    index: usize,
}

impl<'de, A: de::SeqAccess<'de>> de::SeqAccess<'de> for Items<'_, A> {
    type Error = A::Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.index += 1;
        (self.items.next_element_seed(Lenient::new(seed, self.notes)))
            .inspect_err(|_| self.notes.failed_in(format_args!("[{}]", self.index - 1)))
    }
}

impl<'de, 'a, A: de::EnumAccess<'de>> de::EnumAccess<'de> for Lenient<'a, A> {
    type Error = A::Error;
    type Variant = Lenient<'a, A::Variant>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), A::Error> {
        let (name, data) = self.inner.variant_seed(seed)?;
        Ok((name, Lenient::new(data, self.notes)))
    }
}

impl<'de, A: de::VariantAccess<'de>> de::VariantAccess<'de> for Lenient<'_, A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        self.inner.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.newtype_variant_seed(Lenient::new(seed, self.notes))
    }

    fn tuple_variant<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        self.inner.tuple_variant(length, Lenient::new(visitor, self.notes))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        self.inner.struct_variant(fields, Lenient { fields, ..Lenient::new(visitor, self.notes) })
    }
}

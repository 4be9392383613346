//! One variant of an enum, for a probe to enter or a sample to make up.

use serde::de::value::StrDeserializer;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, EnumAccess, VariantAccess, Visitor};

use super::finding::{Finding, Names};

/// A deserializer that stands for what a variant holds.
pub(super) trait Content<'de>: Deserializer<'de, Error = Finding> {
    fn enter<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Finding> {
        seed.deserialize(self)
    }
}

pub(super) struct Variant<C> {
    name: &'static str,
    content: C,
}

impl<C> Variant<C> {
    pub fn new(names: Names, index: usize, content: C) -> Result<Self, Finding> {
        Ok(Self { name: names.get(index).ok_or(Finding::Any)?, content })
    }
}

impl<'de, C: Content<'de>> EnumAccess<'de> for Variant<C> {
    type Error = Finding;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Finding> {
        Ok((seed.deserialize(StrDeserializer::new(self.name))?, self))
    }
}

impl<'de, C: Content<'de>> VariantAccess<'de> for Variant<C> {
    type Error = Finding;

    fn unit_variant(self) -> Result<(), Finding> {
        <()>::deserialize(self.content)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Finding> {
        self.content.enter(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Finding> {
        self.content.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, keys: Names, visitor: V) -> Result<V::Value, Finding> {
        self.content.deserialize_struct("", keys, visitor)
    }
}

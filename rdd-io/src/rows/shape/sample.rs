//! A deserializer that makes up a small value of any type, for a probe to get past it.

use std::cell::{Cell, RefCell};

use serde::de::value::StrDeserializer;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::finding::Finding;
use super::variant::{Content, Variant};
use crate::rows::values::Known;

/// An enum whose first variant contains the enum has no smallest value.
const MAX_DEPTH: usize = 16;

/// Types that parse a string take one of these, as a rule.
const TEXTS: [&str; 8] = [
    "1",
    "2000-01-01T00:00:00Z",
    "2000-01-01T00:00:00",
    "2000-01-01",
    "00:00:00",
    "00000000-0000-0000-0000-000000000000",
    "0.0.0.0",
    "a://a",
];

/// What the samples for one question share.
pub(super) struct Samples {
    knows_types: bool,
    /// Which of [`TEXTS`] to give for each string that is asked for, in order.
    choices: RefCell<Vec<usize>>,
    given: Cell<usize>,
}

impl Samples {
    pub fn new(knows_types: bool) -> Self {
        Self { knows_types, choices: RefCell::default(), given: Cell::new(0) }
    }

    pub fn known<'de, V: Visitor<'de>>(&self) -> Option<Known> {
        Known::visited_by::<V>().filter(|_| self.knows_types)
    }

    fn next(&self) -> &'static str {
        let index = self.given.replace(self.given.get() + 1);
        let mut choices = self.choices.borrow_mut();
        if choices.len() == index {
            choices.push(0);
        }
        TEXTS[choices[index]]
    }

    /// Starts again with another text in place of the last one given, if there is another.
    pub fn change_last(&self) -> bool {
        let Some(last) = self.given.take().checked_sub(1) else {
            return false;
        };
        let choice = &mut self.choices.borrow_mut()[last];
        *choice += 1;
        *choice < TEXTS.len()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Sample<'a> {
    samples: &'a Samples,
    depth: usize,
}

impl<'a> Sample<'a> {
    pub fn new(samples: &'a Samples) -> Self {
        Self { samples, depth: 0 }
    }

    pub fn by_name<'de, V: Visitor<'de>>(
        self,
        keys: &[&'static str],
        visitor: V,
    ) -> Result<V::Value, Finding> {
        visitor.visit_map(ByName(keys, self.deeper()?))
    }

    /// Also returns how many of the `length` elements were taken.
    pub fn by_position<'de, V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<(V::Value, usize), Finding> {
        let mut left = length;
        let value = visitor.visit_seq(ByPosition(&mut left, self.deeper()?))?;
        Ok((value, length - left))
    }

    fn deeper(self) -> Result<Self, Finding> {
        if self.depth == MAX_DEPTH {
            return Err(Finding::Any);
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

macro_rules! constants {
    ($($($method:ident)* => $visit:ident $arguments:tt,)*) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Finding> {
            visitor.$visit $arguments
        }
    )*)*};
}

impl<'de> Deserializer<'de> for Sample<'_> {
    type Error = Finding;

    constants! {
        deserialize_option => visit_none(),
        deserialize_bool => visit_bool(false),
        deserialize_char => visit_char('1'),
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 => visit_i64(1),
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 => visit_u64(1),
        deserialize_f32 deserialize_f64 => visit_f64(1.0),
        deserialize_bytes deserialize_byte_buf => visit_bytes(&[]),
        deserialize_unit deserialize_identifier deserialize_ignored_any => visit_unit(),
    }

    serde::forward_to_deserialize_any!(unit_struct);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Finding> {
        match self.samples.known::<V>() {
            Some(known) => known.visit_text(known.example(), visitor).or(Err(Finding::Refused)),
            None => visitor.visit_unit(),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Finding> {
        let example = self.samples.known::<V>().map(Known::example);
        visitor.visit_str(example.unwrap_or_else(|| self.samples.next()))
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Finding> {
        self.deserialize_str(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Finding> {
        visitor.visit_newtype_struct(self.deeper()?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Finding> {
        self.deserialize_tuple(0, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Finding> {
        self.by_position(length, visitor).map(|(value, _)| value)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Finding> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Finding> {
        self.by_name(&[], visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Finding> {
        self.deserialize_tuple(keys.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Finding> {
        visitor.visit_enum(Variant::new(variants, 0, self.deeper()?)?)
    }
}

/// A sample for each key. serde's own adapters take several times as long to compile.
struct ByName<'a>(&'a [&'static str], Sample<'a>);

impl<'de> MapAccess<'de> for ByName<'_> {
    type Error = Finding;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Finding> {
        let Some(key) = self.0.split_off_first() else { return Ok(None) };
        seed.deserialize(StrDeserializer::new(key)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Finding> {
        seed.deserialize(self.1)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

/// So many samples.
struct ByPosition<'a>(&'a mut usize, Sample<'a>);

impl<'de> SeqAccess<'de> for ByPosition<'_> {
    type Error = Finding;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Finding> {
        if *self.0 == 0 {
            return Ok(None);
        }
        *self.0 -= 1;
        seed.deserialize(self.1).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(*self.0)
    }
}

impl Content<'_> for Sample<'_> {}

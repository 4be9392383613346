//! A deserializer that walks to one part of a type, asks it one question, and returns the answer
//! as its error. No value is built on the way, but for the earlier elements of a tuple and the key
//! of a map, so types that validate their input do not hide their neighbours.

use std::any::type_name;
use std::cell::Cell;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

use super::finding::{Finding, Names, ShapeKind};
use super::sample::{Sample, Samples};
use super::tree::Scalar;
use super::variant::{Content, Variant};

#[derive(Clone, Copy)]
pub(super) enum Question<'a> {
    Kind,
    /// Can the struct be built from these keys?
    ByName(&'a [&'static str]),
    /// How many elements of a sequence of this length does the struct take?
    ByPosition(usize),
}

/// What the probes that carry one question share.
pub(super) struct Trip<'a> {
    question: Question<'a>,
    samples: Samples,
    last_type: Cell<&'static str>,
}

impl<'a> Trip<'a> {
    pub fn new(question: Question<'a>, knows_types: bool) -> Self {
        Self { question, samples: Samples::new(knows_types), last_type: Cell::new("") }
    }

    pub fn start(&'a self, path: &'a [usize]) -> Probe<'a> {
        Probe { trip: self, path }
    }

    /// Returns whether another attempt could end differently.
    pub fn try_other_samples(&self) -> bool {
        self.samples.change_last()
    }

    pub fn last_type(&self) -> &'static str {
        self.last_type.get()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Probe<'a> {
    trip: &'a Trip<'a>,
    path: &'a [usize],
}

impl<'de> Content<'de> for Probe<'_> {
    fn enter<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Finding> {
        self.trip.last_type.set(type_name::<S::Value>());
        seed.deserialize(self)
    }
}

impl<'a> Probe<'a> {
    /// The next step inside a `T`, or at the end of the path its kind.
    fn step<T>(self, kind: ShapeKind) -> Result<Step<'a>, Finding> {
        let (&index, path) =
            self.path.split_first().ok_or(Finding::Kind(kind, type_name::<T>()))?;
        Ok(Step { index, name: None, probe: Self { path, ..self } })
    }

    fn sample(self) -> Sample<'a> {
        Sample::new(&self.trip.samples)
    }

    fn known<'de, V: Visitor<'de>>(self) -> Result<(), Finding> {
        let known = self.trip.samples.known::<V>();
        known.map_or(Ok(()), |known| Err(Finding::Kind(ShapeKind::Known(known), "")))
    }
}

macro_rules! scalars {
    ($($method:ident => $scalar:ident,)*) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Finding> {
            Err(Finding::Kind(ShapeKind::Scalar(Scalar::$scalar), ""))
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Finding;

    scalars! {
        deserialize_bool => Bool, deserialize_char => Char,
        deserialize_i8 => I8, deserialize_i16 => I16, deserialize_i32 => I32,
        deserialize_i64 => I64, deserialize_i128 => I128,
        deserialize_u8 => U8, deserialize_u16 => U16, deserialize_u32 => U32,
        deserialize_u64 => U64, deserialize_u128 => U128,
        deserialize_f32 => F32, deserialize_f64 => F64,
        deserialize_string => String,
        deserialize_bytes => Bytes, deserialize_byte_buf => Bytes,
    }

    serde::forward_to_deserialize_any!(ignored_any);

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Finding> {
        self.known::<V>().and(Err(Finding::Any))
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Finding> {
        self.known::<V>().and(self.deserialize_string(visitor))
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Finding> {
        Err(Finding::Identifier)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Finding> {
        Err(Finding::Kind(ShapeKind::Unit, ""))
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Finding> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Finding> {
        visitor.visit_some(self.step::<V::Value>(ShapeKind::Option)?.probe)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Finding> {
        visitor.visit_newtype_struct(self.step::<V::Value>(ShapeKind::Newtype(name))?.probe)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Finding> {
        visitor.visit_seq(self.step::<V::Value>(ShapeKind::Sequence)?)
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Finding> {
        self.known::<V>()?;
        visitor.visit_seq(self.step::<V::Value>(ShapeKind::Tuple(length))?)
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
        visitor.visit_map(self.step::<V::Value>(ShapeKind::Map)?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        keys: Names,
        visitor: V,
    ) -> Result<V::Value, Finding> {
        let taken = match (self.path, self.trip.question) {
            ([], Question::ByName(keys)) => {
                self.sample().by_name(keys, visitor).map(|_| keys.len())
            }
            ([], Question::ByPosition(length)) => {
                self.sample().by_position(length, visitor).map(|(_, taken)| taken)
            }
            _ => {
                return visitor
                    .visit_map(self.step::<V::Value>(ShapeKind::Struct(name, keys))?.among(keys));
            }
        };
        Err(Finding::Built(taken?))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Finding> {
        let Step { index, probe, .. } = self.step::<V::Value>(ShapeKind::Enum(name, variants))?;
        visitor.visit_enum(Variant::new(variants, index, probe)?)
    }
}

/// Leads a probe to one child of a container.
struct Step<'a> {
    /// How many values still come before the child.
    index: usize,
    name: Option<&'static str>,
    probe: Probe<'a>,
}

impl Step<'_> {
    fn among(self, names: Names) -> Self {
        Self { index: 0, name: names.get(self.index).copied(), ..self }
    }

    fn next<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Finding> {
        if let Some(name) = self.name.take() {
            return seed.deserialize(StrDeserializer::new(name));
        }
        if self.index > 0 {
            self.index -= 1;
            return seed.deserialize(self.probe.sample());
        }
        // A type that swallows errors would otherwise ask for elements for ever.
        self.probe.enter(seed).and(Err(Finding::Any))
    }
}

impl<'de> de::SeqAccess<'de> for Step<'_> {
    type Error = Finding;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Finding> {
        self.next(seed).map(Some)
    }
}

impl<'de> de::MapAccess<'de> for Step<'_> {
    type Error = Finding;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Finding> {
        self.next(seed).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Finding> {
        self.next(seed)
    }
}

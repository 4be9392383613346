//! Which field of a record a column belongs to.

use serde::de::value::Error;
use serde::de::{DeserializeOwned, Deserializer, Error as _, Visitor};
use serde::forward_to_deserialize_any;

use crate::input::FolderColumn;

/// What a record takes its columns by.
#[derive(Clone, Copy)]
pub(crate) enum Matching {
    /// By these names, aliases included.
    Fields(&'static [&'static str]),
    /// By any names: a map, a struct with a flattened field, or a type that takes what comes.
    AnyNames,
    /// By position: a tuple, a sequence or a single value.
    Positional,
}

impl Matching {
    pub(crate) fn of<T: DeserializeOwned>() -> Self {
        let mut matching = Self::Positional;
        let _ = T::deserialize(Probe(&mut matching));
        matching
    }

    /// The record's name for a column, if it has a place for it.
    pub(crate) fn field_for(self, column: &str) -> Option<String> {
        match self {
            Self::Fields(fields) => find_field(fields, column).map(str::to_owned),
            Self::AnyNames => Some(column.to_owned()),
            Self::Positional => None,
        }
    }

    /// The `key=value` folders that the record has a place for, under its names for them.
    pub(crate) fn folder_columns(self, folders: &[FolderColumn]) -> Vec<FolderColumn> {
        let renamed = |(key, value): &FolderColumn| Some((self.field_for(key)?, value.clone()));
        folders.iter().filter_map(renamed).collect()
    }
}

/// The field that is spelled exactly as the column or, failing that, loosely.
fn find_field<'a>(fields: &[&'a str], column: &str) -> Option<&'a str> {
    let exactly = |name: &str| fields.iter().find(|field| **field == name);
    let loose = loose_spelling(column);
    let loosely = || fields.iter().find(|field| loose_spelling(field) == loose);
    exactly(column).or_else(|| exactly(column.trim())).or_else(loosely).copied()
}

/// A name in lower case, without spaces, hyphens and underscores.
pub(crate) fn loose_spelling(name: &str) -> String {
    let kept = name.chars().filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-'));
    kept.flat_map(char::to_lowercase).collect()
}

struct Probe<'a>(&'a mut Matching);

impl Probe<'_> {
    fn found<T>(self, matching: Matching) -> Result<T, Error> {
        *self.0 = matching;
        Err(Error::custom("a probe has no values"))
    }
}

macro_rules! positional {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $argument,)* _: V) -> Result<V::Value, Error> {
            self.found(Matching::Positional)
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        self.found(Matching::AnyNames)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        _: V,
    ) -> Result<V::Value, Error> {
        self.found(Matching::Fields(fields))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    positional! {
        deserialize_bool() deserialize_char() deserialize_str() deserialize_string()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_f32() deserialize_f64() deserialize_bytes() deserialize_byte_buf()
        deserialize_option() deserialize_unit() deserialize_unit_struct(&'static str)
        deserialize_seq() deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize)
        deserialize_enum(&'static str, &'static [&'static str])
    }

    forward_to_deserialize_any! { map identifier ignored_any }
}

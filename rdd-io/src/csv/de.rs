//! Makes a record out of the fields of a row.

use std::{fmt, slice};

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor,
};
use serde::forward_to_deserialize_any;

use super::dialect::Fields;
use super::layout::{Layout, Origin};
use crate::text_cell::TextCell;

/// Why a row is no record.
#[derive(Debug)]
pub(super) enum RowError {
    /// The fault of this row, and perhaps of one column.
    Row { column: Option<String>, message: String },
    /// The row has too many or too few fields.
    Width,
    /// The fault of the header, so that no row of the file can be read.
    Header(String),
}

impl de::Error for RowError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::Row { column: None, message: message.to_string() }
    }

    fn invalid_length(_: usize, _: &dyn de::Expected) -> Self {
        Self::Width
    }

    fn missing_field(field: &'static str) -> Self {
        Self::Header(format!("has no column for the field `{field}`"))
    }
}

impl fmt::Display for RowError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Row { message, .. } | Self::Header(message) => f.write_str(message),
            Self::Width => f.write_str("the row has too many or too few fields"),
        }
    }
}

impl std::error::Error for RowError {}

pub(super) fn record<T: DeserializeOwned>(fields: &Fields, layout: &Layout) -> Result<T, RowError> {
    if layout.width.is_some_and(|width| width != fields.len()) {
        return Err(RowError::Width);
    }
    let row = Row { fields, layout };
    if let Some(named) = &layout.named {
        return T::deserialize(ByName { row, rest: named.iter() });
    }
    let mut cursor = ByPosition { row, next: 0 };
    let record = T::deserialize(&mut cursor)?;
    match fields.iter().skip(cursor.next).all(str::is_empty) {
        true => Ok(record),
        false => Err(RowError::Width),
    }
}

#[derive(Clone, Copy)]
struct Row<'a> {
    fields: &'a Fields,
    layout: &'a Layout,
}

impl<'a> Row<'a> {
    fn read<T>(
        self,
        index: usize,
        read: impl FnOnce(TextCell<'a>) -> Result<T, de::value::Error>,
    ) -> Result<T, RowError> {
        let text = self.fields.get(index).ok_or(RowError::Width)?;
        let text = if self.layout.trim { text.trim() } else { text };
        read(TextCell::new(Some(text)).with_decimal_comma(self.layout.decimal_comma))
            .map_err(|error| in_column(self.layout.column_name(index), &error))
    }
}

fn in_column(column: String, error: &de::value::Error) -> RowError {
    RowError::Row { column: Some(column), message: error.to_string() }
}

struct ByName<'a> {
    row: Row<'a>,
    rest: slice::Iter<'a, (String, Origin)>,
}

impl<'de> Deserializer<'de> for ByName<'_> {
    type Error = RowError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RowError> {
        visitor.visit_map(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, RowError> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de> MapAccess<'de> for ByName<'_> {
    type Error = RowError;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, RowError> {
        let key = self
            .rest
            .as_slice()
            .first()
            .map(|(name, _)| seed.deserialize(TextCell::new(Some(name))));
        key.transpose().map_err(|error| RowError::Header(format!("does not fit ({error})")))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, RowError> {
        match self.rest.next().ok_or(RowError::Width)? {
            (_, Origin::Column(index)) => self.row.read(*index, |cell| seed.deserialize(cell)),
            (name, Origin::Folder(value)) => (seed.deserialize(TextCell::new(value.as_deref())))
                .map_err(|error| in_column(name.clone(), &error)),
        }
    }
}

/// Gives each value the next field, so that nested tuples and structs lie side by side.
struct ByPosition<'a> {
    row: Row<'a>,
    next: usize,
}

macro_rules! from_next_field {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, RowError> {
            self.next += 1;
            self.row.read(self.next - 1, |cell| cell.$method($($argument,)* visitor))
        }
    )*};
}

macro_rules! from_next_fields {
    ($($method:ident($($type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $type,)* visitor: V) -> Result<V::Value, RowError> {
            visitor.visit_seq(self)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut ByPosition<'_> {
    type Error = RowError;

    from_next_field! {
        deserialize_any() deserialize_bool() deserialize_char() deserialize_str() deserialize_string()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_f32() deserialize_f64() deserialize_bytes() deserialize_byte_buf()
        deserialize_option() deserialize_unit() deserialize_unit_struct(name: &'static str)
        deserialize_identifier() deserialize_ignored_any()
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    from_next_fields! {
        deserialize_seq() deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize)
        deserialize_struct(&'static str, &'static [&'static str])
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, RowError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_map<V: Visitor<'de>>(self, _: V) -> Result<V::Value, RowError> {
        Err(de::Error::custom("a map can only be a whole row, of a file with a header"))
    }
}

impl<'de> SeqAccess<'de> for ByPosition<'_> {
    type Error = RowError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, RowError> {
        (self.next < self.row.fields.len()).then(|| seed.deserialize(self)).transpose()
    }
}

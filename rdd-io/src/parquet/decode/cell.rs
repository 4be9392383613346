//! One row of one column, as a serde deserializer.

use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{Deserializer, Visitor};

use super::Column;
use super::decimal::Decimal;
use super::nested::{Entries, Items, Members, NamedMembers};
use crate::parquet::value_error::ValueError;
use crate::text_cell::TextCell;

type Result<T> = std::result::Result<T, ValueError>;

#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    pub column: &'a Column,
    pub row: usize,
}

/// What a type asked for, as far as that changes what it gets.
#[derive(Clone, Copy, PartialEq)]
enum Want {
    Anything,
    Integer,
    Text,
    Sequence,
    Map,
}

impl<'a> Cell<'a> {
    fn present(self) -> Result<Self> {
        let column = self.column.present(self.row);
        let column =
            column.ok_or_else(|| ValueError::new("the value is null; read it as an Option"))?;
        Ok(Self { column, ..self })
    }

    /// Serde's own visitors check that an integer fits its field.
    fn visit<'de, V: Visitor<'de>>(self, want: Want, visitor: V) -> Result<V::Value> {
        let Self { column, row } = self;
        match column {
            Column::Int(values) => visitor.visit_i64(values[row]),
            Column::UInt(values) => visitor.visit_u64(values[row]),
            Column::F32(values) => visitor.visit_f32(values[row]),
            Column::F64(values) => visitor.visit_f64(values[row]),
            Column::Bool(values) => visitor.visit_bool(values.value(row)),
            Column::Text(values) => visitor.visit_str(values.value(row)),
            Column::Bytes(values) => visit_bytes(values.value(row), want, visitor),
            Column::Uuid(values) if matches!(want, Want::Text | Want::Anything) => {
                visitor.visit_string(uuid_text(values.value(row)))
            }
            Column::FixedBytes(values) | Column::Uuid(values) => {
                visit_bytes(values.value(row), want, visitor)
            }
            Column::Decimal { digits, scale } => {
                visit_decimal(Decimal::new(digits[row], *scale), want, visitor)
            }
            Column::Time(times) if want == Want::Integer => visitor.visit_i64(times.integer(row)?),
            Column::Time(times) => visitor.visit_string(times.text(row)?),
            Column::List { offsets, items, is_map } => {
                let rows = offsets[row] as usize..offsets[row + 1] as usize;
                if want == Want::Map || (*is_map && want != Want::Sequence) {
                    visitor.visit_map(Entries::new(items, rows)?)
                } else {
                    Items::new(items, rows).visit(visitor)
                }
            }
            Column::Group { members, .. } if want == Want::Sequence => {
                visitor.visit_seq(Members::new(members, row))
            }
            Column::Group { members, .. } => visitor.visit_map(NamedMembers::new(members, row)),
            Column::Nullable(nulls, column) if nulls.is_valid(row) => {
                Self { column, row }.visit(want, visitor)
            }
            Column::Nullable(..) | Column::Null => visitor.visit_unit(),
            Column::Folder(text) => folder(text).deserialize_any(visitor).map_err(ValueError::new),
            Column::Unsupported(kind) => Err(ValueError::new(format_args!(
                "the type {kind} cannot be read into a field; use parquet_batches"
            ))),
        }
    }
}

fn visit_bytes<'de, V: Visitor<'de>>(bytes: &[u8], want: Want, visitor: V) -> Result<V::Value> {
    if want == Want::Sequence {
        return SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor);
    }
    visitor.visit_bytes(bytes)
}

fn visit_decimal<'de, V: Visitor<'de>>(
    decimal: Decimal,
    want: Want,
    visitor: V,
) -> Result<V::Value> {
    match want {
        Want::Text => visitor.visit_string(decimal.text()),
        Want::Integer => {
            let integer = decimal.integer()?;
            match i64::try_from(integer) {
                Ok(small) => visitor.visit_i64(small),
                Err(_) => visitor.visit_i128(integer),
            }
        }
        _ => visitor.visit_f64(decimal.float()?),
    }
}

fn uuid_text(bytes: &[u8]) -> String {
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

fn folder(text: &str) -> TextCell<'_> {
    TextCell::new(Some(text))
}

/// Keeps the general case out of the loop over the rows.
#[inline(never)]
fn out_of_line<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Defines methods that go straight to the visitor if the column is of the type that they expect.
macro_rules! methods {
    ($cell:ident, $visitor:ident: $($($method:ident)* => $want:ident, $expected:pat => $direct:expr;)*) => {$($(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $visitor: V) -> Result<V::Value> {
            let $cell = self;
            if let $expected = $cell.column {
                return $direct;
            }
            out_of_line(move || {
                let cell = $cell.present()?;
                match cell.column {
                    Column::Folder(text) => folder(text).$method($visitor).map_err(ValueError::new),
                    _ => cell.visit(Want::$want, $visitor),
                }
            })
        }
    )*)*};
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = ValueError;

    methods! { cell, visitor:
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u128
            => Integer, Column::Int(values) => visitor.visit_i64(values[cell.row]);
        deserialize_u64 => Integer, Column::UInt(values) => visitor.visit_u64(values[cell.row]);
        deserialize_f32 => Anything, Column::F32(values) => visitor.visit_f32(values[cell.row]);
        deserialize_f64 => Anything, Column::F64(values) => visitor.visit_f64(values[cell.row]);
        deserialize_bool => Anything, Column::Bool(values) => visitor.visit_bool(values.value(cell.row));
        deserialize_char deserialize_str deserialize_string deserialize_identifier
            => Text, Column::Text(values) => visitor.visit_str(values.value(cell.row));
    }

    serde::forward_to_deserialize_any!(unit unit_struct);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.visit(Want::Anything, visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let cell = self.present()?;
        match cell.column {
            Column::Uuid(values) => visitor.visit_bytes(values.value(cell.row)),
            _ => cell.visit(Want::Anything, visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.column.present(self.row) {
            Some(column) => visitor.visit_some(Self { column, ..self }),
            None => visitor.visit_none(),
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.present()?.visit(Want::Sequence, visitor)
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value> {
        if let Column::Group { members, .. } = self.column
            && members.len() == length
        {
            return visitor.visit_seq(Members::new(members, self.row));
        }
        out_of_line(move || match self.present()?.column {
            Column::Group { members, .. } if members.len() != length => Err(ValueError::new(
                format_args!("{} columns do not fit a tuple of {length}", members.len()),
            )),
            _ => self.deserialize_seq(visitor),
        })
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.present()?.visit(Want::Map, visitor)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.column.present(self.row) {
            Some(Column::Group { members, positional: true }) => {
                visitor.visit_seq(Members::new(members, self.row))
            }
            _ => out_of_line(move || self.deserialize_map(visitor)),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.present()?.column {
            Column::Text(values) => {
                visitor.visit_enum(StrDeserializer::new(values.value(self.row)))
            }
            Column::Folder(text) => visitor.visit_enum(StrDeserializer::new(text)),
            _ => self.visit(Want::Anything, visitor),
        }
    }
}

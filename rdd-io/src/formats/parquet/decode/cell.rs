//! One row of one column, as a serde deserializer.

use std::borrow::Cow;
use std::iter::successors;

use rdd_codec::{Native, NativeType, made_as, visit_numbers};
use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{
    Deserialize, DeserializeOwned, Deserializer, Error as _, Expected, Unexpected, Visitor,
};

use super::Column;
use super::decimal::without_last_zero;
use super::nested::{Children, Entries, Items};
use super::want::{Want, narrow, plain_decimal, uuid_text};
use crate::rows::values::{
    Fractions, Known, KnownKind, Plain, Result, TextCell, ValueError, whole,
};

#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    pub column: &'a Column,
    pub row: usize,
}

/// What a cell gives to a type.
enum Offer<'a> {
    Plain(Plain<'a>),
    /// Bytes, as a sequence of numbers.
    Bytes(&'a [u8]),
    Items(Items<'a>),
    InOrder(Children<'a>),
    Entries(Entries<'a>),
}

impl<'a> Cell<'a> {
    /// A record that `T::deserialize` alone fails on may yet succeed here.
    pub fn read<T: DeserializeOwned>(self) -> Result<T> {
        let read = || T::deserialize(self);
        match read() {
            Err(_) => Fractions::settle(&self.column.fractions(), &read),
            record => record,
        }
    }

    fn present(self) -> Result<Self> {
        let column = self.column.present(self.row);
        let column =
            column.ok_or_else(|| ValueError::new("the value is null; read it as an Option"))?;
        Ok(Self { column, ..self })
    }

    fn whole(self, want: Want) -> Option<i64> {
        match self.column {
            Column::F32(values) if want == Want::Integer => whole(values[self.row].into())
                .filter(|n| n.unsigned_abs() < 1 << f32::MANTISSA_DIGITS),
            Column::F64(values) if want == Want::Integer => whole(values[self.row]),
            _ => None,
        }
    }

    /// The value as text, if the column has text or what a `known` type would take as such.
    fn text(self, known: Option<Known>) -> Result<Option<Cow<'a, str>>> {
        let (row, kind) = (self.row, known.map(|known| known.kind));
        Ok(match self.column {
            Column::Text(values) => Some(values.value(row).into()),
            Column::Folder(text) => Some(Cow::Borrowed(text)),
            Column::Bytes(values) if kind != Some(KnownKind::Uuid) => {
                str::from_utf8(values.value(row)).ok().map(Cow::from)
            }
            Column::Decimal(decimals) if kind.is_some() => Some(decimals.text(row).into()),
            Column::Time(times) if kind.is_some() && !times.is_duration() => {
                Some(times.text(row)?.into())
            }
            _ => None,
        })
    }

    /// The value of a plain column of just this kind. Without this, jobs on dates, money and UUIDs
    /// take 27 to 37% more CPU time.
    #[inline(always)]
    fn native<T>(self, kind: KnownKind) -> Option<T> {
        match (self.column.present(self.row)?, kind) {
            (Column::Time(times), kind) => times.native(self.row, kind)?.cast(),
            (Column::Decimal(decimals), KnownKind::Decimal) => decimals.native(self.row)?.cast(),
            (Column::Uuid(uuids), KnownKind::Uuid) => {
                Native::Uuid(u128::from_be_bytes(uuids.value(self.row).try_into().ok()?)).cast()
            }
            _ => None,
        }
    }

    /// As `T::deserialize`, but a string, a timestamp, a decimal or a UUID is made inline, so that it
    /// need not pass through the stack. Without this, a scan of such fields takes 5 to 8% more CPU time.
    #[inline(always)]
    pub(super) fn field<'de, T: Deserialize<'de>>(self) -> Result<T> {
        if const { size_of::<T>() == size_of::<String>() }
            && let Column::Text(texts) = self.column
            && let Some(text) = made_as(|| texts.value(self.row).to_owned())
        {
            return Ok(text);
        } else if const { matches!(size_of::<T>(), 9..=16) }
            && let Some(known) = NativeType::of::<T>().and_then(Known::native)
            && let Some(value) = self.native(known.kind)
        {
            return Ok(value);
        }
        T::deserialize(self)
    }

    #[inline(always)]
    fn known<'de, V: Visitor<'de>>(self, known: Known, want: Want, visitor: V) -> Result<V::Value> {
        if let Some(value) = self.native(known.kind) {
            return Ok(value);
        }
        out_of_line(move || {
            let cell = self.present()?;
            if let Column::Decimal(decimals) = cell.column
                // A `Decimal` has no room for all the zeros of a large number at the scale 18.
                && let Some(value) =
                    successors(decimals.native(cell.row), without_last_zero).find_map(Native::cast)
            {
                return Ok(value);
            } else if let Column::Folder(text) = cell.column {
                return folder(text).deserialize_any(visitor);
            } else if let Column::Time(times) = cell.column
                && let Some(moment) = times.moment(cell.row).filter(|it| it.fits(known.kind))
            {
                return known.visit_moment(moment, visitor);
            }
            match cell.text(Some(known))? {
                Some(text) => known.visit_text(&text, visitor),
                None => cell.visit(want, visitor),
            }
        })
    }

    fn visit<'de, V: Visitor<'de>>(self, want: Want, visitor: V) -> Result<V::Value> {
        match self.offer(want)? {
            Offer::Plain(value) => value.visit(visitor),
            Offer::Bytes(bytes) if let Some(copy) = visit_numbers::<V, _>(bytes) => Ok(copy),
            Offer::Bytes(bytes) => {
                SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor)
            }
            Offer::Items(items) => items.visit(visitor),
            Offer::InOrder(members) => visitor.visit_seq(members),
            Offer::Entries(entries) => visitor.visit_map(entries),
        }
    }

    fn offer(self, want: Want) -> Result<Offer<'a>> {
        let Self { column, row } = self;
        let bytes = |bytes| match want {
            Want::Sequence => Offer::Bytes(bytes),
            Want::Anything if let Ok(text) = str::from_utf8(bytes) => {
                Offer::Plain(Plain::Text(text.into()))
            }
            _ => Offer::Plain(Plain::Bytes(bytes)),
        };
        Ok(Offer::Plain(match column {
            Column::Int(values) => Plain::Signed(values[row]),
            Column::UInt(values) => Plain::Unsigned(values[row]),
            Column::F32(_) | Column::F64(_) if let Some(integer) = self.whole(want) => {
                Plain::Signed(integer)
            }
            Column::F32(values) => Plain::NarrowFloat(values[row]),
            Column::F64(values) if want == Want::NarrowFloat => {
                Plain::NarrowFloat(narrow(values[row])?)
            }
            Column::F64(values) => Plain::Float(values[row]),
            Column::Bool(values) => Plain::Truth(values.value(row)),
            Column::Text(values) => Plain::Text(values.value(row).into()),
            Column::Bytes(values) => return Ok(bytes(values.value(row))),
            Column::Uuid(values) if matches!(want, Want::Text | Want::Anything) => {
                Plain::Text(uuid_text(values.value(row)).into())
            }
            Column::FixedBytes(values) | Column::Uuid(values) => {
                return Ok(bytes(values.value(row)));
            }
            Column::Decimal(decimals) => plain_decimal(decimals, row, want)?,
            Column::Time(times) if want == Want::Integer || times.is_duration() => {
                Plain::Signed(times.integer(row)?)
            }
            Column::Time(times) => Plain::Text(times.text(row)?.into()),
            Column::Key(_)
                if want == Want::Text
                    && let Some(key) = column.key_text(row) =>
            {
                Plain::Text(key.into())
            }
            Column::Key(column) => return Self { column, row }.offer(want),
            Column::List { offsets, items, is_map } => {
                let rows = offsets[row] as usize..offsets[row + 1] as usize;
                return match want == Want::Map || (*is_map && want != Want::Sequence) {
                    true => Entries::of_pairs(items, rows).map(Offer::Entries),
                    false => Ok(Offer::Items(Items::new(items, rows))),
                };
            }
            Column::Group { members, .. } if want == Want::Sequence => {
                return Ok(Offer::InOrder(Children::new(members, row)));
            }
            Column::Group { members, .. } => {
                return Ok(Offer::Entries(Entries::Members(members, row)));
            }
            Column::Nullable(nulls, column) if nulls.is_valid(row) => {
                return Self { column, row }.offer(want);
            }
            Column::Nullable(..) | Column::Null => Plain::Null,
            Column::Folder(text) => folder(text).guess()?,
            Column::Unsupported(kind) => {
                return Err(ValueError::new(format_args!(
                    "the type {kind} cannot be read into a field; use parquet_batches"
                )));
            }
        }))
    }

    /// A key, as the name of a field or a variant.
    fn name(self, expected: &dyn Expected) -> Result<Plain<'a>> {
        let cell = self.present()?;
        if let Column::Folder(text) = cell.column {
            return Ok(Plain::Text(Cow::Borrowed(text)));
        }
        match cell.offer(Want::Text)? {
            Offer::Plain(value) => Ok(value),
            Offer::Entries(_) => Err(ValueError::invalid_type(Unexpected::Map, expected)),
            _ => Err(ValueError::invalid_type(Unexpected::Seq, expected)),
        }
    }
}

fn folder(text: &str) -> TextCell<'_> {
    TextCell::new(Some(text))
}

/// Keeps the general case out of the loop over the rows.
#[inline(never)]
fn out_of_line<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Defines methods that go straight to the visitor if the column is of a type that they expect.
/// Without that, a job that mostly reads takes 40 to 60% more CPU time.
macro_rules! methods {
    ($cell:ident, $visitor:ident: $($($method:ident)* => $want:ident $direct:tt)*) => {$($(
        methods!($cell, $visitor, $method, $want, $direct);
    )*)*};
    ($cell:ident, $visitor:ident, $method:ident, $want:ident, { $($expected:pat => $direct:expr),* }) => {
        #[inline]
        fn $method<V: Visitor<'de>>(self, $visitor: V) -> Result<V::Value> {
            let $cell = self;
            match $cell.column {
                $($expected => $direct,)*
                _ => out_of_line(move || {
                    let cell = $cell.present()?;
                    match cell.column {
                        Column::Folder(text) => folder(text).$method($visitor),
                        _ => cell.visit(Want::$want, $visitor),
                    }
                }),
            }
        }
    };
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = ValueError;

    methods! { cell, visitor:
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u128
            => Integer { Column::Int(values) => visitor.visit_i64(values[cell.row]) }
        deserialize_u64 => Integer { Column::UInt(values) => visitor.visit_u64(values[cell.row]) }
        deserialize_f32 => NarrowFloat { Column::F32(values) => visitor.visit_f32(values[cell.row]) }
        deserialize_f64 => Float { Column::F64(values) => visitor.visit_f64(values[cell.row]) }
        deserialize_bool
            => Anything { Column::Bool(values) => visitor.visit_bool(values.value(cell.row)) }
        deserialize_char deserialize_string
            => Text { Column::Text(values) => visitor.visit_str(values.value(cell.row)) }
    }

    serde::forward_to_deserialize_any!(unit unit_struct);

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match Known::visited_by::<V>() {
            Some(known) if known.has_parts() => self.known(known, Want::Sequence, visitor),
            Some(known) => self.known(known, Want::Anything, visitor),
            None => self.visit(Want::Anything, visitor),
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match Known::visited_by::<V>() {
            Some(known) => self.known(known, Want::Bytes, visitor),
            None => self.deserialize_string(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.present()?.visit(Want::Bytes, visitor)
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

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.column.present(self.row) {
            Some(Column::List { offsets, items, .. }) => {
                Items::new(items, offsets[self.row] as usize..offsets[self.row + 1] as usize)
                    .visit(visitor)
            }
            _ => out_of_line(move || self.present()?.visit(Want::Sequence, visitor)),
        }
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value> {
        if let Column::Group { members, .. } = self.column
            && members.len() == length
        {
            return visitor.visit_seq(Children::new(members, self.row));
        } else if let Some(known) = Known::visited_by::<V>() {
            return self.known(known, Want::Sequence, visitor);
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
        match self.present()?.offer(Want::Map)? {
            Offer::Entries(entries) => visitor.visit_map(entries),
            Offer::Plain(value) => value.visit(visitor),
            _ => Err(ValueError::invalid_type(Unexpected::Seq, &visitor)),
        }
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.name(&visitor)?.visit(visitor)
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
                visitor.visit_seq(Children::new(members, self.row))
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
        match self.present()?.text(None)? {
            Some(name) => visitor.visit_enum(StrDeserializer::new(&name)),
            None => self.visit(Want::Anything, visitor),
        }
    }
}

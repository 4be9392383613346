//! Makes a record out of the fields of a row.

use std::marker::PhantomData;

use serde::de::{
    Deserialize, DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor,
};

use super::fields::Fields;
use super::layout::{NamedValue, Origin, RowLayout};
use crate::rows::values::{Fault, Fractions, Known, Result, Style, TextCell, ValueError};

/// As [`record`], but it first settles the [`Fractions`] of the columns.
pub(super) fn settled_record<T: DeserializeOwned>(
    fields: &Fields,
    layout: &RowLayout,
    style: &Style,
) -> Result<T> {
    let members = layout.members.iter().flatten();
    let fractions: Vec<_> = members.filter_map(|member| member.fractions.as_ref()).collect();
    Fractions::settle(&fractions, &|| record(fields, layout, style))
}

#[inline]
pub(super) fn record<T: DeserializeOwned>(
    fields: &Fields,
    layout: &RowLayout,
    style: &Style,
) -> Result<T> {
    if layout.width.is_some_and(|width| width != fields.len()) {
        return Err(wrong_width());
    }
    let mut row = Row { fields, layout, style, next: 0 };
    let record = T::deserialize(&mut row);
    if record.is_ok() && layout.members.is_none() && row.has_more() {
        return Err(wrong_width());
    }
    record
}

#[cold]
fn wrong_width() -> ValueError {
    ValueError::of(Fault::Count, "the row has too many or too few fields")
}

/// Gives each value the next member of the layout or, without members, the next field, so that
/// nested tuples and structs lie side by side.
struct Row<'a> {
    fields: &'a Fields,
    layout: &'a RowLayout,
    style: &'a Style,
    next: usize,
}

impl<'a> Row<'a> {
    fn has_more(&self) -> bool {
        !self.fields.iter().skip(self.next).all(str::is_empty)
    }

    #[inline]
    fn cell(&self, index: usize) -> Result<TextCell<'a>> {
        let (text, is_quoted) = self.fields.get(index).ok_or_else(wrong_width)?;
        let is_literal = is_quoted && (!text.trim_start().is_empty() || self.is_blank_text(index));
        let text = if self.layout.trim { text.trim() } else { text };
        Ok(TextCell::in_csv(text, is_literal, self.style))
    }

    /// Whether a blank field in quotes is text. A tool that quotes even numbers also quotes nulls.
    #[inline(never)]
    fn is_blank_text(&self, index: usize) -> bool {
        let mut fields = (0..self.fields.len()).filter_map(|index| self.fields.get(index));
        let is_number = |(index, text): (usize, &str)| {
            !self.layout.is_text(index) && text.parse::<f64>().is_ok()
        };
        let quotes_nulls = self.style.null_values.is_none()
            && fields.all(|(_, is_quoted)| is_quoted)
            && self.fields.iter().enumerate().any(is_number);
        self.layout.is_text(index) && !quotes_nulls
    }

    fn next_field<T>(&mut self, read: impl FnOnce(TextCell<'a>) -> Result<T>) -> Result<T> {
        self.next += 1;
        read(self.cell(self.next - 1)?).map_err(|error| self.in_column(self.next - 1, error))
    }

    #[inline]
    fn member(&self) -> Option<&'a NamedValue> {
        self.layout.members.as_ref()?.get(self.next)
    }

    #[inline(always)]
    fn read<'de, S: DeserializeSeed<'de>>(
        &mut self,
        member: &'a NamedValue,
        seed: S,
    ) -> Result<S::Value> {
        self.next += 1;
        let cell = match &member.origin {
            Origin::Column(index) => self.cell(*index)?,
            Origin::Folder(value) => TextCell::new(value.as_deref()),
        };
        seed.deserialize(cell.with(member.fractions.as_ref()))
            .map_err(|error| self.in_member(member, error))
    }

    #[cold]
    fn in_member(&self, member: &NamedValue, error: ValueError) -> ValueError {
        match member.origin {
            Origin::Column(index) => self.in_column(index, error),
            Origin::Folder(_) => error.within(&member.name),
        }
    }

    #[cold]
    fn in_column(&self, index: usize, error: ValueError) -> ValueError {
        error.within(&self.layout.column_name(index))
    }
}

macro_rules! from_next_field {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value> {
            self.next_field(|cell| cell.$method($($argument,)* visitor))
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Row<'_> {
    type Error = ValueError;

    from_next_field! {
        deserialize_bool() deserialize_char() deserialize_str() deserialize_string()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_f32() deserialize_f64() deserialize_bytes() deserialize_byte_buf()
        deserialize_option() deserialize_unit() deserialize_unit_struct(name: &'static str)
        deserialize_identifier() deserialize_ignored_any()
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.layout.members {
            Some(_) => visitor.visit_map(self),
            None => self.next_field(|cell| cell.deserialize_any(visitor)),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.layout.members {
            Some(_) => visitor.visit_map(self),
            None => Err(ValueError::new("a map can only be a whole row, of a file with a header")),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.layout.is_in_order || self.layout.members.is_none() {
            true => visitor.visit_seq(self),
            false => visitor.visit_map(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        // The crate `time` has dates that are tuples. They come as one field, or as their numbers.
        let is_number = |(text, _): (&str, _)| text.parse::<i32>().is_ok();
        if Known::visited_by::<V>().is_some() && !self.fields.get(self.next).is_some_and(is_number)
        {
            return self.next_field(|cell| cell.deserialize_any(visitor));
        }
        visitor.visit_seq(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_seq(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }
}

impl<'de> SeqAccess<'de> for Row<'_> {
    type Error = ValueError;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        match self.member() {
            Some(member) => self.read(member, seed).map(Some),
            None if self.layout.members.is_some() || self.next >= self.fields.len() => Ok(None),
            None => seed.deserialize(self).map(Some),
        }
    }

    /// serde's own would be a call for each field.
    #[inline(always)]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        self.next_element_seed(PhantomData)
    }
}

impl<'de> MapAccess<'de> for Row<'_> {
    type Error = ValueError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let key = self.member().map(|member| seed.deserialize(TextCell::new(Some(&member.name))));
        key.transpose().map_err(|error| {
            ValueError::of(Fault::Names, format_args!("a column that does not fit ({error})"))
        })
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.read(self.member().ok_or_else(wrong_width)?, seed)
    }
}

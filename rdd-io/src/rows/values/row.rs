//! Takes a record apart into the cells of a row.

use std::borrow::Cow;
use std::fmt::{Display, Write as _};
use std::ops::Range;

use rdd_codec::Native;
use serde::de::value::Error;
use serde::ser::{self, Error as _, Impossible, Serialize, Serializer};

use super::{Iso, Known, KnownKind, SOME_NULL, float_word};

/// The cells of one record. Nested tuples and structs lie side by side, unless a field holds them.
#[derive(Default)]
pub(crate) struct Row {
    pub cells: Vec<RowCell>,
    pub text: String,
    /// The name of the field whose value comes next.
    pub field: Option<Cow<'static, str>>,
    /// If set, the record must be a struct or a map, and all but these fields are passed over.
    only: Option<Vec<String>>,
    /// That of the value that comes next, if its type is known.
    kind: Option<KnownKind>,
}

pub(crate) struct RowCell {
    pub name: Option<Cow<'static, str>>,
    /// In [`Row::text`].
    pub span: Range<usize>,
    pub content: Content,
    pub kind: Option<KnownKind>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Content {
    Null,
    /// Or a truth value.
    Number,
    Text,
}

impl Row {
    pub(crate) fn of_fields(names: &[String]) -> Self {
        Self { only: Some(names.to_vec()), ..Self::default() }
    }

    pub(crate) fn fill<T: Serialize>(&mut self, record: &T) -> Result<(), Error> {
        self.cells.clear();
        self.text.clear();
        self.put(record)
    }

    fn push(&mut self, value: &str, content: Content) -> Result<(), Error> {
        let start = self.text.len();
        self.text.push_str(value);
        self.end_cell(start, content)
    }

    fn end_cell(&mut self, start: usize, content: Content) -> Result<(), Error> {
        let (name, kind) = (self.field.take(), self.kind.take());
        self.cells.push(RowCell { name, span: start..self.text.len(), content, kind });
        Ok(())
    }

    /// Serializes the value of [`field`](Self::field), if that is wanted.
    #[inline]
    fn put_field<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        if self.only.is_some() && self.skips_field() { Ok(()) } else { self.put(value) }
    }

    fn skips_field(&mut self) -> bool {
        let mut wanted = self.only.iter().flatten();
        self.field.take_if(|field| !wanted.any(|name| name == field)).is_some()
    }

    /// Serializes a value that may be a field's.
    #[inline]
    fn put<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        if let Some(iso) = Native::of(value).and_then(Iso::of) {
            return self.push_iso(&iso);
        }
        self.kind = Known::of::<T>().map(|known| known.kind);
        value.serialize(self)
    }

    fn push_iso(&mut self, iso: &Iso) -> Result<(), Error> {
        self.kind = Some(iso.kind);
        self.push(iso.as_str(), Content::Text)
    }

    fn nest(&mut self, what: &str) -> Result<&mut Self, Error> {
        if self.field.is_some() { Err(self.too_deep(what)) } else { Ok(self) }
    }

    fn nest_unnamed(&mut self, what: &str) -> Result<&mut Self, Error> {
        if self.only.is_some() { Err(self.too_deep(what)) } else { self.nest(what) }
    }

    fn too_deep(&self, what: &str) -> Error {
        let place = self.field.as_ref().map_or("a record".to_owned(), |name| format!("`{name}`"));
        Error::custom(format_args!("{place} holds {what}; flatten it, or save as JSON or Parquet"))
    }
}

macro_rules! integers {
    ($($method:ident($type:ty))*) => {$(
        fn $method(self, value: $type) -> Result<(), Error> {
            self.push(itoa::Buffer::new().format(value), Content::Number)
        }
    )*};
}

macro_rules! containers {
    ($nest:ident: $($method:ident($($type:ty),*) $what:literal)*) => {$(
        fn $method(self, $(_: $type),*) -> Result<Self, Error> {
            self.$nest($what)
        }
    )*};
}

type Ident = &'static str;

impl Serializer for &mut Row {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeTupleVariant = Impossible<(), Error>;
    type SerializeStructVariant = Impossible<(), Error>;

    integers! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
    }
    fn serialize_f32(self, value: f32) -> Result<(), Error> {
        let word = float_word(value.into());
        self.push(word.unwrap_or(zmij::Buffer::new().format(value)), Content::Number)
    }

    fn serialize_f64(self, value: f64) -> Result<(), Error> {
        self.push(float_word(value).unwrap_or(zmij::Buffer::new().format(value)), Content::Number)
    }

    containers! { nest_unnamed:
        serialize_seq(Option<usize>) "a list"
        serialize_tuple(usize) "a tuple"
        serialize_tuple_struct(Ident, usize) "a tuple"
    }
    containers! { nest: serialize_map(Option<usize>) "a map" serialize_struct(Ident, usize) "a struct" }

    fn serialize_bool(self, value: bool) -> Result<(), Error> {
        self.push(if value { "true" } else { "false" }, Content::Number)
    }

    fn serialize_char(self, value: char) -> Result<(), Error> {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(self, value: &str) -> Result<(), Error> {
        self.push(value, Content::Text)
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result<(), Error> {
        if let Some(iso) = Native::displayed(value).and_then(Iso::of) {
            return self.push_iso(&iso);
        }
        let start = self.text.len();
        write!(self.text, "{value}").map_err(Error::custom)?;
        self.end_cell(start, Content::Text)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<(), Error> {
        self.serialize_str(str::from_utf8(bytes).map_err(|_| self.too_deep("bytes"))?)
    }

    fn serialize_none(self) -> Result<(), Error> {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        let first = self.cells.len();
        self.put(value)?;
        match &self.cells[first..] {
            [RowCell { content: Content::Null, name, .. }] => {
                self.field = name.clone();
                Err(Error::custom(SOME_NULL))
            }
            _ => Ok(()),
        }
    }

    fn serialize_unit(self) -> Result<(), Error> {
        self.push("", Content::Null)
    }

    fn serialize_unit_struct(self, _: Ident) -> Result<(), Error> {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: Ident, _: u32, variant: Ident) -> Result<(), Error> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: Ident,
        value: &T,
    ) -> Result<(), Error> {
        self.put(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Ident,
        _: u32,
        _: Ident,
        _: &T,
    ) -> Result<(), Error> {
        Err(self.too_deep("an enum with data"))
    }

    fn serialize_tuple_variant(
        self,
        _: Ident,
        _: u32,
        _: Ident,
        _: usize,
    ) -> Result<Impossible<(), Error>, Error> {
        Err(self.too_deep("an enum with data"))
    }

    fn serialize_struct_variant(
        self,
        _: Ident,
        _: u32,
        _: Ident,
        _: usize,
    ) -> Result<Impossible<(), Error>, Error> {
        Err(self.too_deep("an enum with data"))
    }
}

macro_rules! sequences {
    ($($trait:ident::$method:ident)*) => {$(
        impl ser::$trait for &mut Row {
            type Ok = ();
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
                self.put(value)
            }

            fn end(self) -> Result<(), Error> {
                Ok(())
            }
        }
    )*};
}

sequences! {
    SerializeSeq::serialize_element
    SerializeTuple::serialize_element
    SerializeTupleStruct::serialize_field
}

impl ser::SerializeStruct for &mut Row {
    type Ok = ();
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: Ident,
        value: &T,
    ) -> Result<(), Error> {
        self.field = Some(name.into());
        self.put_field(value)
    }

    fn skip_field(&mut self, name: Ident) -> Result<(), Error> {
        self.serialize_field(name, &())
    }

    fn end(self) -> Result<(), Error> {
        Ok(())
    }
}

impl ser::SerializeMap for &mut Row {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        let mut name = Row::default();
        name.put(key)?;
        if name.cells.len() != 1 {
            return Err(self.too_deep("a map whose keys are not single values"));
        }
        self.field = Some(name.text.into());
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.put_field(value)
    }

    fn end(self) -> Result<(), Error> {
        Ok(())
    }
}

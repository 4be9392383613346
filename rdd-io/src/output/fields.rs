//! Learns the columns of CSV and JSON from a record, since those sinks ask only for `Serialize`.

use serde::de::value::Error;
use serde::ser::{self, Error as _, Impossible, Serialize, Serializer};

use crate::tables::columns::{Column, Columns, Holds};

/// The fields of a struct, with what JSON makes of their values. Empty for any other record, whose
/// fields may differ from those of the next.
pub(crate) fn fields_of<T: Serialize>(record: &T) -> Columns {
    let mut probe = Probe::default();
    let _ = record.serialize(&mut probe);
    probe.fields
}

/// Looks at the top of one value, and stops with an error where it would have to look further.
#[derive(Default)]
struct Probe {
    family: Option<&'static str>,
    is_optional: bool,
    is_field: bool,
    fields: Columns,
}

impl Probe {
    fn finds<T>(&mut self, family: &'static str) -> Result<T, Error> {
        self.family = Some(family);
        Err(Error::custom(""))
    }
}

macro_rules! find {
    ($($family:literal: $($method:ident($($type:ty),*) -> $answer:ty),*;)*) => {$($(
        fn $method(self, $(_: $type),*) -> Result<$answer, Error> {
            self.finds($family)
        }
    )*)*};
}

type Ident = &'static str;
type Never = Impossible<(), Error>;

impl Serializer for &mut Probe {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStruct = Self;
    type SerializeStructVariant = Never;

    find! {
        "truth values": serialize_bool(bool) -> ();
        "numbers": serialize_i8(i8) -> (), serialize_i16(i16) -> (), serialize_i32(i32) -> (),
            serialize_i64(i64) -> (), serialize_i128(i128) -> (), serialize_u8(u8) -> (),
            serialize_u16(u16) -> (), serialize_u32(u32) -> (), serialize_u64(u64) -> (),
            serialize_u128(u128) -> (), serialize_f32(f32) -> (), serialize_f64(f64) -> ();
        "text": serialize_char(char) -> (), serialize_str(&str) -> ();
        "lists": serialize_bytes(&[u8]) -> (), serialize_seq(Option<usize>) -> Never;
        "objects": serialize_map(Option<usize>) -> Never;
        // The variants of an enum are written in different ways, and so are some dates.
        "": serialize_unit_variant(Ident, u32, Ident) -> (), serialize_unit_struct(Ident) -> (),
            serialize_tuple(usize) -> Never, serialize_tuple_struct(Ident, usize) -> Never,
            serialize_tuple_variant(Ident, u32, Ident, usize) -> Never,
            serialize_struct_variant(Ident, u32, Ident, usize) -> Never;
    }

    fn serialize_struct(self, _: Ident, _: usize) -> Result<Self, Error> {
        if self.is_field { self.finds("objects") } else { Ok(self) }
    }

    fn serialize_none(self) -> Result<(), Error> {
        self.is_optional = true;
        Ok(())
    }

    fn serialize_unit(self) -> Result<(), Error> {
        self.serialize_none()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        self.is_optional = true;
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: Ident,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Ident,
        _: u32,
        _: Ident,
        _: &T,
    ) -> Result<(), Error> {
        Ok(())
    }
}

impl ser::SerializeStruct for &mut Probe {
    type Ok = ();
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: Ident,
        value: &T,
    ) -> Result<(), Error> {
        let mut field = Probe { is_field: true, ..Probe::default() };
        let _ = value.serialize(&mut field);
        let holds = field.family.filter(|it| !it.is_empty()).map_or(Holds::Anything, Holds::values);
        self.fields.push(Column { name: name.to_owned(), holds, is_required: !field.is_optional });
        Ok(())
    }

    fn skip_field(&mut self, name: Ident) -> Result<(), Error> {
        self.serialize_field(name, &())
    }

    fn end(self) -> Result<(), Error> {
        Ok(())
    }
}

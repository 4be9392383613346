//! Picks the values of the partition fields out of a record, as text.

use serde::de::value::Error;
use serde::ser::{self, Error as _, Impossible, Serialize, Serializer};

use crate::values::{Content, Row};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Value {
    /// `None` if the record has no such field.
    pub content: Option<Content>,
    pub text: String,
}

pub(super) struct Picker {
    pub keys: Vec<String>,
    /// Those of the last record, one for each key.
    pub values: Vec<Value>,
    /// The position among the keys of the field whose value comes next.
    next: Option<usize>,
    cell: Row,
}

impl Picker {
    pub(super) fn new(keys: &[String]) -> Self {
        let values = vec![Value::default(); keys.len()];
        Self { keys: keys.to_vec(), values, next: None, cell: Row::default() }
    }

    pub(super) fn pick<T: Serialize>(&mut self, record: &T) -> Result<(), Error> {
        self.values.iter_mut().for_each(|value| value.content = None);
        record.serialize(self)
    }

    fn take<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        let Some(at) = self.next else { return Ok(()) };
        let content = self.cell.fill_cell(value).map_err(|_| {
            Error::custom(format_args!(
                "`{}` cannot name a folder; make it text, an integer or a date",
                self.keys[at]
            ))
        })?;
        self.values[at].content = Some(content);
        self.values[at].text.clone_from(&self.cell.text);
        Ok(())
    }
}

fn without_fields<T>() -> Result<T, Error> {
    Err(Error::custom("`partition_by` needs records with named fields"))
}

macro_rules! without_fields {
    ($output:ty: $($method:ident($($type:ty),*))*) => {$(
        fn $method(self, $(_: $type),*) -> Result<$output, Error> {
            without_fields()
        }
    )*};
}

type Name = &'static str;
type Never = Impossible<(), Error>;

impl Serializer for &mut Picker {
    type Ok = ();
    type Error = Error;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeStructVariant = Never;

    without_fields! { ():
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_f32(f32) serialize_f64(f64) serialize_bool(bool) serialize_char(char)
        serialize_str(&str) serialize_bytes(&[u8]) serialize_none() serialize_unit()
        serialize_unit_struct(Name) serialize_unit_variant(Name, u32, Name)
    }
    without_fields! { Never:
        serialize_seq(Option<usize>) serialize_tuple(usize) serialize_tuple_struct(Name, usize)
        serialize_tuple_variant(Name, u32, Name, usize)
        serialize_struct_variant(Name, u32, Name, usize)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: Name,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        _: Name,
        _: &T,
    ) -> Result<(), Error> {
        without_fields()
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_struct(self, _: Name, _: usize) -> Result<Self, Error> {
        Ok(self)
    }
}

impl ser::SerializeStruct for &mut Picker {
    type Ok = ();
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: Name,
        value: &T,
    ) -> Result<(), Error> {
        self.next = self.keys.iter().position(|key| key == name);
        self.take(value)
    }

    fn skip_field(&mut self, name: Name) -> Result<(), Error> {
        self.serialize_field(name, &())
    }

    fn end(self) -> Result<(), Error> {
        Ok(())
    }
}

impl ser::SerializeMap for &mut Picker {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.cell.fill_cell(key).or_else(|_| without_fields())?;
        self.next = self.keys.iter().position(|key| *key == self.cell.text);
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.take(value)
    }

    fn end(self) -> Result<(), Error> {
        Ok(())
    }
}

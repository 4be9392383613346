//! Writes the packed encoding, and notices records of a new shape.

use std::{fmt, mem};

use serde::ser::{self, Serialize};

use super::FieldOrder;
use crate::input::{put_bytes, put_varint};
use crate::nesting::Depth;

/// The value cannot be packed. If it cannot be written at all, the tagged writer will say why.
#[derive(Debug)]
pub(super) struct Unfit;

type Result<T> = std::result::Result<T, Unfit>;

impl fmt::Display for Unfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the value needs the tagged encoding")
    }
}

impl std::error::Error for Unfit {}

impl ser::Error for Unfit {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }
}

/// A hash of the way from a record's root to a value in it. For most types the compiler works
/// it out, so it costs nothing.
#[derive(Clone, Copy, PartialEq)]
struct Path(u64);

impl Path {
    const ROOT: Self = Self(1);

    #[inline]
    fn then(self, step: usize) -> Self {
        Self((self.0.rotate_left(29) ^ step as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }
}

pub(super) struct Writer {
    pub out: Vec<u8>,
    pub fields: FieldOrder,
    depth: Depth,
    /// Branches taken so far. One that is pushed out only costs another check.
    branches: [Path; 256],
    novel: bool,
}

impl Writer {
    #[inline]
    pub fn new(out: Vec<u8>) -> Self {
        let branches = [Path(0); 256];
        Self {
            out,
            fields: FieldOrder::IGNORED,
            depth: Depth::SHALLOW,
            branches,
            novel: true,
        }
    }

    #[inline]
    pub fn write<T: Serialize>(&mut self, record: &T) -> Result<()> {
        record.serialize(Place {
            writer: self,
            path: Path::ROOT,
        })
    }

    /// Whether the last record was the first, or took a new branch.
    #[inline]
    pub fn take_novelty(&mut self) -> bool {
        mem::take(&mut self.novel)
    }
}

/// The writer, at one value of a record.
struct Place<'a> {
    writer: &'a mut Writer,
    path: Path,
}

impl<'a> Place<'a> {
    #[inline]
    fn put(self, bytes: &[u8]) -> Result<()> {
        self.writer.out.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn branch(self, choice: usize) -> Self {
        let path = self.path.then(choice);
        let slot = &mut self.writer.branches[(path.0 >> 56) as usize];
        if *slot != path {
            *slot = path;
            self.writer.novel = true;
        }
        Self { path, ..self }
    }

    /// Writes a choice that a recursive type could make again further down.
    #[inline]
    fn choose(self, choice: u32) -> Result<Parts<'a>> {
        put_varint(&mut self.writer.out, choice.into());
        self.branch(choice as usize).descend()
    }

    #[inline]
    fn descend(self) -> Result<Parts<'a>> {
        self.writer.depth.descend().map_err(|_| Unfit)?;
        Ok(Parts {
            place: self,
            written: 0,
            descended: true,
        })
    }

    #[inline]
    fn parts(self) -> Result<Parts<'a>> {
        Ok(Parts {
            place: self,
            written: 0,
            descended: false,
        })
    }

    #[inline]
    fn collection(self, len: Option<usize>) -> Result<Collection<'a>> {
        let len = len.ok_or(Unfit)?;
        put_varint(&mut self.writer.out, len as u64);
        let start = self.writer.out.len();
        let place = if len > 0 { self.branch(0) } else { self };
        Ok(Collection {
            parts: place.descend()?,
            len,
            start,
        })
    }
}

macro_rules! numbers {
    ($($method:ident($type:ty))*) => {$(
        #[inline]
        fn $method(self, number: $type) -> Result<()> {
            self.put(&number.to_le_bytes())
        }
    )*};
}

impl<'a> ser::Serializer for Place<'a> {
    type Ok = ();
    type Error = Unfit;
    type SerializeSeq = Collection<'a>;
    type SerializeTuple = Parts<'a>;
    type SerializeTupleStruct = Parts<'a>;
    type SerializeTupleVariant = Parts<'a>;
    type SerializeMap = Collection<'a>;
    type SerializeStruct = Parts<'a>;
    type SerializeStructVariant = Parts<'a>;

    numbers! {
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u128(u128) serialize_i128(i128) serialize_f32(f32) serialize_f64(f64)
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result<()> {
        self.put(&[value.into()])
    }

    #[inline]
    fn serialize_char(self, value: char) -> Result<()> {
        put_varint(&mut self.writer.out, value.into());
        Ok(())
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<()> {
        self.serialize_bytes(text.as_bytes())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Result<()> {
        put_bytes(&mut self.writer.out, bytes);
        Ok(())
    }

    #[inline]
    fn serialize_none(self) -> Result<()> {
        self.choose(0)?.close()
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        self.serialize_newtype_variant("", 1, "", value)
    }

    #[inline]
    fn serialize_unit(self) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn serialize_unit_struct(self, _: &str) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn serialize_unit_variant(self, _: &str, index: u32, _: &str) -> Result<()> {
        self.choose(index)?.close()
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<()> {
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        index: u32,
        _: &str,
        value: &T,
    ) -> Result<()> {
        let mut parts = self.choose(index)?;
        value.serialize(parts.next())?;
        parts.close()
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<Collection<'a>> {
        self.collection(len)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Parts<'a>> {
        self.parts()
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &str, len: usize) -> Result<Parts<'a>> {
        self.branch(len).parts()
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &str,
        index: u32,
        _: &str,
        len: usize,
    ) -> Result<Parts<'a>> {
        self.branch(len).choose(index)
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Collection<'a>> {
        self.collection(len)
    }

    #[inline]
    fn serialize_struct(self, _: &str, len: usize) -> Result<Parts<'a>> {
        self.branch(len).parts()
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &str,
        index: u32,
        _: &str,
        len: usize,
    ) -> Result<Parts<'a>> {
        self.branch(len).choose(index)
    }
}

/// The parts of a tuple, struct or variant.
struct Parts<'a> {
    place: Place<'a>,
    written: usize,
    descended: bool,
}

impl Parts<'_> {
    #[inline]
    fn at(&mut self, position: usize) -> Place<'_> {
        Place {
            writer: self.place.writer,
            path: self.place.path.then(position),
        }
    }

    #[inline]
    fn next(&mut self) -> Place<'_> {
        self.written += 1;
        self.at(self.written)
    }

    #[inline]
    fn close(self) -> Result<()> {
        if self.descended {
            self.place.writer.depth.ascend();
        }
        Ok(())
    }
}

macro_rules! parts {
    ($($trait:ident::$method:ident($($field:ident)?))*) => {$(
        impl ser::$trait for Parts<'_> {
            type Ok = ();
            type Error = Unfit;

            #[inline]
            fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($field: &'static str,)?
                value: &T,
            ) -> Result<()> {
                $(self.place.writer.fields.note(self.written, $field);)?
                value.serialize(self.next())
            }

            $(#[inline]
            fn skip_field(&mut self, $field: &'static str) -> Result<()> {
                Err(ser::Error::custom($field))
            })?

            #[inline]
            fn end(self) -> Result<()> {
                self.close()
            }
        }
    )*};
}

parts! {
    SerializeTuple::serialize_element()
    SerializeTupleStruct::serialize_field()
    SerializeTupleVariant::serialize_field()
    SerializeStruct::serialize_field(field)
    SerializeStructVariant::serialize_field(field)
}

/// The elements of a sequence or a map, which all share one path.
struct Collection<'a> {
    parts: Parts<'a>,
    len: usize,
    start: usize,
}

impl Collection<'_> {
    #[inline]
    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.parts.written += 1;
        value.serialize(self.parts.at(0))
    }

    #[inline]
    fn close(self) -> Result<()> {
        // The reader bounds its work by counting on a byte for each element.
        let bytes = self.parts.place.writer.out.len() - self.start;
        if self.parts.written == self.len && bytes >= self.len {
            self.parts.close()
        } else {
            Err(Unfit)
        }
    }
}

impl ser::SerializeSeq for Collection<'_> {
    type Ok = ();
    type Error = Unfit;

    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.element(value)
    }

    #[inline]
    fn end(self) -> Result<()> {
        self.close()
    }
}

impl ser::SerializeMap for Collection<'_> {
    type Ok = ();
    type Error = Unfit;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.element(key)
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        value.serialize(self.parts.at(1))
    }

    #[inline]
    fn end(self) -> Result<()> {
        self.close()
    }
}

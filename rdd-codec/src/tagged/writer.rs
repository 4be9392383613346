//! Writes the tagged format.

use std::any::TypeId;
use std::fmt::Display;

use serde::ser::{self, Serialize};

use super::tag;
use crate::native::{Native, NativeRef};
use crate::nesting::Depth;
use crate::primitives::{hash_name, put_bytes, put_varint};
use crate::unordered::{Sorter, is_unordered};
use crate::{Error, Result};

pub(crate) struct Writer {
    pub out: Vec<u8>,
    /// A digest of the names of the types written, which the format leaves out. It tells apart
    /// `untagged` variants that hold different types of the same shape.
    pub type_names: u64,
    /// Whether a map may have come in an order that differs from run to run. For `flatten` and
    /// `tag`, serde passes a map on entry by entry, which hides its type.
    pub may_be_unordered: bool,
    sorter: Sorter,
    depth: Depth,
}

impl Writer {
    pub fn new(out: Vec<u8>, depth: Depth) -> Self {
        Self { out, type_names: 0, may_be_unordered: false, sorter: Sorter::default(), depth }
    }

    #[inline]
    pub fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        match NativeRef::of(value).is_some_and(|native| self.put_odd_instant(native)) {
            true => Ok(()),
            false => value.serialize(self),
        }
    }

    /// Writes the value if it is an instant that chrono's text would move.
    fn put_odd_instant(&mut self, value: NativeRef) -> bool {
        if let NativeRef::ChronoFixed(_) | NativeRef::ChronoSystem(_) = value
            && let Some(Native::Instant(at)) = value.plain()
            && at.offset().local_minus_utc() % 60 != 0
        {
            let text = match at.timestamp_subsec_nanos() {
                ..1_000_000_000 => format!("{at:?}"),
                // Text can have a leap second only at the end of a minute.
                _ => format!("{:?}{}", at.to_utc(), at.offset()),
            };
            return self.sized(tag::ODD_INSTANT, text.as_bytes()).is_ok();
        }
        false
    }

    /// Writes a collection, with its entries sorted if a `C` keeps no order.
    fn collect<C: IntoIterator>(
        &mut self,
        tag: u8,
        entries: C,
        write: impl Fn(&mut Self, C::Item) -> Result<()>,
    ) -> Result<()> {
        let collection = self.open(tag)?;
        let mut bounds = Vec::from_iter(is_unordered::<C>().then_some(collection.writer.out.len()));
        for entry in entries {
            write(collection.writer, entry)?;
            if is_unordered::<C>() {
                bounds.push(collection.writer.out.len());
            }
        }
        collection.writer.sorter.sort(&mut collection.writer.out, &bounds);
        ser::SerializeSeq::end(collection)
    }

    fn put(&mut self, tag: u8, bytes: &[u8]) -> Result<()> {
        self.out.push(tag);
        self.out.extend_from_slice(bytes);
        Ok(())
    }

    fn unsigned(&mut self, tag: u8, number: u64) -> Result<()> {
        self.out.push(tag);
        put_varint(&mut self.out, number);
        Ok(())
    }

    fn signed(&mut self, tag: u8, number: i64) -> Result<()> {
        self.unsigned(tag, ((number << 1) ^ (number >> 63)) as u64)
    }

    fn sized(&mut self, tag: u8, bytes: &[u8]) -> Result<()> {
        self.out.push(tag);
        put_bytes(&mut self.out, bytes);
        Ok(())
    }

    fn named(&mut self, type_name: &str) -> &mut Self {
        self.type_names = self.type_names.wrapping_add(hash_name(type_name));
        self
    }

    fn nested<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.depth.descend()?;
        self.value(value)?;
        self.depth.ascend();
        Ok(())
    }

    fn open(&mut self, tag: u8) -> Result<Collection<'_>> {
        let outer_depth = self.depth;
        self.depth.descend()?;
        self.out.push(tag);
        Ok(Collection { writer: self, outer_depth })
    }

    fn open_variant(&mut self, variant: &str, tag: u8) -> Result<Collection<'_>> {
        let outer_depth = self.depth;
        self.depth.descend()?;
        self.sized(tag::VARIANT, variant.as_bytes())?;
        Ok(Collection { outer_depth, ..self.open(tag)? })
    }
}

macro_rules! integers {
    ($($method:ident($type:ty) => $put:ident($tag:ident),)*) => {$(
        fn $method(self, number: $type) -> Result<()> {
            self.$put(tag::$tag, number.into())
        }
    )*};
}

impl<'a> ser::Serializer for &'a mut Writer {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Collection<'a>;
    type SerializeTuple = Collection<'a>;
    type SerializeTupleStruct = Collection<'a>;
    type SerializeTupleVariant = Collection<'a>;
    type SerializeMap = Collection<'a>;
    type SerializeStruct = Collection<'a>;
    type SerializeStructVariant = Collection<'a>;

    integers! {
        serialize_u8(u8) => unsigned(U8),
        serialize_u16(u16) => unsigned(U16),
        serialize_u32(u32) => unsigned(U32),
        serialize_u64(u64) => unsigned(U64),
        serialize_char(char) => unsigned(CHAR),
        serialize_i8(i8) => signed(I8),
        serialize_i16(i16) => signed(I16),
        serialize_i32(i32) => signed(I32),
        serialize_i64(i64) => signed(I64),
    }

    fn serialize_bool(self, value: bool) -> Result<()> {
        self.put(if value { tag::TRUE } else { tag::FALSE }, &[])
    }

    fn serialize_u128(self, number: u128) -> Result<()> {
        self.put(tag::U128, &number.to_le_bytes())
    }

    fn serialize_i128(self, number: i128) -> Result<()> {
        self.put(tag::I128, &number.to_le_bytes())
    }

    fn serialize_f32(self, number: f32) -> Result<()> {
        self.put(tag::F32, &number.to_le_bytes())
    }

    fn serialize_f64(self, number: f64) -> Result<()> {
        self.put(tag::F64, &number.to_le_bytes())
    }

    fn serialize_str(self, text: &str) -> Result<()> {
        self.sized(tag::STR, text.as_bytes())
    }

    fn collect_str<T: Display + ?Sized>(self, shown: &T) -> Result<()> {
        match NativeRef::displayed(shown).is_some_and(|native| self.put_odd_instant(native)) {
            true => Ok(()),
            false => self.serialize_str(&shown.to_string()),
        }
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<()> {
        self.sized(tag::BYTES, bytes)
    }

    fn serialize_none(self) -> Result<()> {
        self.put(tag::NONE, &[])
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        self.out.push(tag::SOME);
        self.nested(value)
    }

    fn serialize_unit(self) -> Result<()> {
        self.put(tag::UNIT, &[])
    }

    fn serialize_unit_struct(self, name: &str) -> Result<()> {
        self.named(name).serialize_unit()
    }

    fn serialize_unit_variant(self, name: &str, _: u32, variant: &str) -> Result<()> {
        self.named(name).sized(tag::UNIT_VARIANT, variant.as_bytes())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Result<()> {
        self.named(name).value(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &str,
        _: u32,
        variant: &str,
        value: &T,
    ) -> Result<()> {
        self.named(name).sized(tag::VARIANT, variant.as_bytes())?;
        self.nested(value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Collection<'a>> {
        self.open(tag::SEQ)
    }

    fn collect_seq<C: IntoIterator<Item: Serialize>>(self, elements: C) -> Result<()> {
        self.collect(tag::SEQ, elements, |writer, element| writer.value(&element))
    }

    fn collect_map<K: Serialize, V: Serialize, C: IntoIterator<Item = (K, V)>>(
        self,
        entries: C,
    ) -> Result<()> {
        self.collect(tag::MAP, entries, |writer, (key, value)| {
            writer.value(&key)?;
            writer.value(&value)
        })
    }

    fn serialize_tuple(self, _: usize) -> Result<Collection<'a>> {
        self.open(tag::TUPLE)
    }

    fn serialize_tuple_struct(self, name: &str, _: usize) -> Result<Collection<'a>> {
        self.named(name).open(tag::TUPLE)
    }

    fn serialize_tuple_variant(
        self,
        name: &str,
        _: u32,
        variant: &str,
        _: usize,
    ) -> Result<Collection<'a>> {
        self.named(name).open_variant(variant, tag::TUPLE)
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Collection<'a>> {
        self.may_be_unordered |= len.is_none();
        self.open(tag::MAP)
    }

    fn serialize_struct(self, name: &str, _: usize) -> Result<Collection<'a>> {
        self.named(name).open(tag::STRUCT)
    }

    fn serialize_struct_variant(
        self,
        name: &str,
        _: u32,
        variant: &str,
        _: usize,
    ) -> Result<Collection<'a>> {
        self.named(name).open_variant(variant, tag::STRUCT)
    }
}

pub(crate) struct Collection<'a> {
    writer: &'a mut Writer,
    outer_depth: Depth,
}

impl Collection<'_> {
    fn field(&mut self, name: &str) {
        self.writer.out.push(tag::STR);
        put_bytes(&mut self.writer.out, name.as_bytes());
    }
}

macro_rules! collections {
    ($($trait:ident { $($method:ident($($field:ident)?)),* })*) => {$(
        impl ser::$trait for Collection<'_> {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($field: &'static str,)?
                value: &T,
            ) -> Result<()> {
                $(self.field($field);)?
                self.writer.value(value)
            })*

            fn end(self) -> Result<()> {
                self.writer.depth = self.outer_depth;
                self.writer.put(tag::END, &[])
            }
        }
    )*};
}

collections! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeStruct { serialize_field(field) }
    SerializeStructVariant { serialize_field(field) }
}

impl ser::SerializeMap for Collection<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        // The key that serde adds for `tag` is a `str`, which no real map has.
        self.writer.may_be_unordered |= typeid::of::<T>() == TypeId::of::<str>();
        self.writer.value(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.writer.value(value)
    }

    fn end(self) -> Result<()> {
        ser::SerializeSeq::end(self)
    }
}

//! A column builder as a serde serializer that takes only what the column can give back.

use std::fmt::Display;
use std::io::Write;

use rdd_codec::{Native, as_numbers};
use serde::ser::{Impossible, Serialize, Serializer};

use super::builder::{Builder, Gathered};
use super::containers::{Group, List, Map, Tuple, unexpected};
use super::typed::Typed;
use crate::rows::values::{Iso, KnownKind, Result, SOME_NULL, ValueError};

impl Builder {
    #[inline]
    pub fn push<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.put(value).map_err(|error| error.within(&self.name))
    }

    #[inline]
    pub fn put<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        match Native::of(value) {
            Some(native) if self.push_native(native)? => Ok(()),
            _ if self.push_numbers(value)? => Ok(()),
            _ => value.serialize(self),
        }
    }

    /// Takes an embedding or a blob in one copy. Returns `false` for any other value.
    #[inline]
    fn push_numbers<T: ?Sized>(&mut self, value: &T) -> Result<bool> {
        macro_rules! copy {
            ($($variant:ident)*) => {$(
                if let Some(numbers) = as_numbers(value)
                    && let Gathered::List(ends, items) | Gathered::ByteList(ends, items) = &mut self.values
                    && let Gathered::$variant(values) = &mut items.values
                {
                    values.extend_from_slice(numbers);
                    items.nulls.append_n_non_nulls(numbers.len());
                    self.nulls.append_non_null();
                    return ends.push(values.len()).map(|()| true);
                }
            )*};
        }
        copy!(U8 I64 F32 F64);
        Ok(false)
    }

    /// Returns `false` if the column needs the value as serde presents it.
    #[inline]
    fn push_native(&mut self, native: Native) -> Result<bool> {
        let is_taken = match &mut self.values {
            Gathered::Typed(typed) => typed.push_native(native)?,
            Gathered::Text(ends, bytes) if let Some(iso) = Iso::of(native) => {
                bytes.extend_from_slice(iso.as_str().as_bytes());
                ends.push(bytes.len()).map(|()| true)?
            }
            _ => false,
        };
        if is_taken {
            self.nulls.append_non_null();
        }
        Ok(is_taken)
    }

    /// Takes a number that is a decimal, or a part of a date or time.
    fn other_number(&mut self, number: &dyn Display, what: &str) -> Result {
        match &mut self.values {
            Gathered::Typed(typed) if typed.kind == KnownKind::Decimal => {
                self.serialize_str(&number.to_string())
            }
            Gathered::Typed(Typed { parts: Some(parts), .. }) => {
                parts.push(number.to_string().parse().map_err(|_| unexpected(what))?);
                Ok(())
            }
            _ => Err(unexpected(what)),
        }
    }
}

macro_rules! numbers {
    ($($method:ident($type:ty) => $variant:ident,)*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result {
            let Gathered::$variant(values) = &mut self.values else {
                return self.other_number(&{ value }, stringify!($type));
            };
            values.push(value);
            self.nulls.append_non_null();
            Ok(())
        }
    )*};
}

impl<'a> Serializer for &'a mut Builder {
    type Ok = ();
    type Error = ValueError;
    type SerializeSeq = List<'a>;
    type SerializeTuple = Tuple<'a>;
    type SerializeTupleStruct = Group<'a>;
    type SerializeStruct = Group<'a>;
    type SerializeMap = Map<'a>;
    type SerializeTupleVariant = Impossible<(), ValueError>;
    type SerializeStructVariant = Impossible<(), ValueError>;

    numbers! {
        serialize_bool(bool) => Bool,
        serialize_i8(i8) => I8, serialize_i16(i16) => I16,
        serialize_i32(i32) => I32, serialize_i64(i64) => I64,
        serialize_u8(u8) => U8, serialize_u16(u16) => U16,
        serialize_u32(u32) => U32, serialize_u64(u64) => U64,
        serialize_f32(f32) => F32, serialize_f64(f64) => F64,
    }

    fn serialize_i128(self, value: i128) -> Result {
        self.other_number(&value, "a 128-bit integer")
    }

    fn serialize_u128(self, value: u128) -> Result {
        self.other_number(&value, "a 128-bit integer")
    }

    fn serialize_char(self, value: char) -> Result {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Result {
        self.nulls.append_non_null();
        match &mut self.values {
            Gathered::Text(ends, bytes) => {
                bytes.extend_from_slice(value.as_bytes());
                ends.push(bytes.len())
            }
            Gathered::Typed(typed) => typed.push_text(value),
            _ => Err(unexpected("a string")),
        }
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result {
        if let Some(native) = Native::displayed(value)
            && self.push_native(native)?
        {
            return Ok(());
        }
        let Gathered::Text(ends, bytes) = &mut self.values else {
            return self.serialize_str(&value.to_string());
        };
        write!(bytes, "{value}").map_err(ValueError::new)?;
        self.nulls.append_non_null();
        ends.push(bytes.len())
    }

    fn serialize_bytes(self, value: &[u8]) -> Result {
        let Gathered::Bytes(ends, bytes) = &mut self.values else {
            return Err(unexpected("bytes"));
        };
        bytes.extend_from_slice(value);
        self.nulls.append_non_null();
        ends.push(bytes.len())
    }

    fn serialize_none(self) -> Result {
        if !self.is_option {
            return Err(unexpected("None"));
        }
        self.push_null();
        Ok(())
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        let row = self.nulls.len();
        self.put(value)?;
        if !self.nulls.is_valid(row) {
            return Err(ValueError::new(SOME_NULL));
        }
        Ok(())
    }

    fn serialize_unit(self) -> Result {
        Err(unexpected("()"))
    }

    fn serialize_unit_struct(self, name: &'static str) -> Result {
        Err(unexpected(name))
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result {
        self.serialize_str(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result {
        self.put(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: &T,
    ) -> Result {
        Err(unexpected(variant))
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self::SerializeTupleVariant> {
        Err(unexpected(variant))
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self::SerializeStructVariant> {
        Err(unexpected(variant))
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<List<'a>> {
        let (Gathered::List(ends, items) | Gathered::ByteList(ends, items)) = &mut self.values
        else {
            return Err(unexpected("a sequence"));
        };
        self.nulls.append_non_null();
        Ok(List { ends, items })
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Map<'a>> {
        let Gathered::Map(ends, entry) = &mut self.values else {
            return Err(unexpected("a map"));
        };
        self.nulls.append_non_null();
        Ok(Map { ends, entry })
    }

    #[inline]
    fn serialize_tuple(self, length: usize) -> Result<Tuple<'a>> {
        match &mut self.values {
            Gathered::Typed(typed) => typed.parts = Some(Vec::with_capacity(length)),
            Gathered::List(..) | Gathered::ByteList(..) => {
                return self.serialize_seq(None).map(Tuple::Array);
            }
            _ => return self.serialize_struct("", length).map(Tuple::Group),
        }
        self.nulls.append_non_null();
        Ok(Tuple::Parts(self))
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Group<'a>> {
        let Gathered::Group(children) = &mut self.values else {
            return Err(unexpected("a struct or tuple"));
        };
        self.nulls.append_non_null();
        Ok(Group(children.iter_mut()))
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, length: usize) -> Result<Group<'a>> {
        self.serialize_struct("", length)
    }
}

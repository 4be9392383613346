//! Stands between a record and serde_json, to write what that would lose: NaN and the infinities,
//! and dates with all of their offset. It also leaves out the fields that name the record's folder.

use std::fmt::Display;

use rdd_codec::Native;
use serde::ser::{self, Error as _, Serialize, Serializer};
use serde_json::Value;

use crate::rows::values::{Iso, SOME_NULL, float_word};

/// Wraps each of serde's parties in turn: values, serializers and containers.
pub(super) struct Exact<'a, X> {
    inner: X,
    /// The keys that the outermost object loses.
    left_out: &'a [String],
    is_in_some: bool,
}

impl<'a, X> Exact<'a, X> {
    #[inline]
    pub fn without(left_out: &'a [String], inner: X) -> Self {
        Self { inner, left_out, is_in_some: false }
    }

    #[inline]
    fn new(inner: X) -> Self {
        Self::without(&[], inner)
    }

    #[inline]
    fn pass<Y>(&self, inner: Y) -> Exact<'a, Y> {
        Exact { inner, left_out: self.left_out, is_in_some: self.is_in_some }
    }
}

impl<T: Serialize + ?Sized> Serialize for Exact<'_, &T> {
    #[inline]
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        match Native::of(self.inner).and_then(Iso::of) {
            Some(iso) => json.serialize_str(iso.as_str()),
            None => self.inner.serialize(self.pass(json)),
        }
    }
}

type Ident = &'static str;

/// Defines methods that pass their arguments on.
macro_rules! values {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method(self, $($argument: $type),*) -> Result<S::Ok, S::Error> {
            self.inner.$method($($argument),*)
        }
    )*};
}

macro_rules! floats {
    ($($method:ident($type:ty))*) => {$(
        #[inline]
        fn $method(self, float: $type) -> Result<S::Ok, S::Error> {
            match float_word(float.into()) {
                Some(word) => self.inner.serialize_str(word),
                None => self.inner.$method(float),
            }
        }
    )*};
}

macro_rules! containers {
    ($($method:ident($($argument:ident: $type:ty),*) -> $container:ident)*) => {$(
        type $container = Exact<'a, S::$container>;

        #[inline]
        fn $method(self, $($argument: $type),*) -> Result<Self::$container, S::Error> {
            Ok(Exact::without(self.left_out, self.inner.$method($($argument),*)?))
        }
    )*};
}

impl<'a, S: Serializer> Serializer for Exact<'a, S> {
    type Ok = S::Ok;
    type Error = S::Error;
    type SerializeMap = Entries<'a, S::SerializeMap>;

    values! {
        serialize_i8(n: i8) serialize_i16(n: i16) serialize_i32(n: i32) serialize_i64(n: i64)
        serialize_u8(n: u8) serialize_u16(n: u16) serialize_u32(n: u32) serialize_u64(n: u64)
        serialize_i128(n: i128) serialize_u128(n: u128) serialize_bool(truth: bool)
        serialize_char(text: char) serialize_str(text: &str) serialize_bytes(bytes: &[u8])
        serialize_unit_variant(name: Ident, index: u32, variant: Ident)
    }

    floats! { serialize_f32(f32) serialize_f64(f64) }

    containers! {
        serialize_seq(length: Option<usize>) -> SerializeSeq
        serialize_tuple(length: usize) -> SerializeTuple
        serialize_tuple_struct(name: Ident, length: usize) -> SerializeTupleStruct
        serialize_struct(name: Ident, length: usize) -> SerializeStruct
        serialize_tuple_variant(name: Ident, index: u32, variant: Ident, length: usize)
            -> SerializeTupleVariant
        serialize_struct_variant(name: Ident, index: u32, variant: Ident, length: usize)
            -> SerializeStructVariant
    }

    fn serialize_map(self, length: Option<usize>) -> Result<Self::SerializeMap, S::Error> {
        let json = self.inner.serialize_map(length)?;
        Ok(Entries { json, left_out: self.left_out, skips_value: false })
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        match Native::displayed(value).and_then(Iso::of) {
            Some(iso) => self.inner.serialize_str(iso.as_str()),
            None => self.inner.collect_str(value),
        }
    }

    #[inline]
    fn serialize_none(self) -> Result<S::Ok, S::Error> {
        if self.is_in_some { Err(S::Error::custom(SOME_NULL)) } else { self.inner.serialize_none() }
    }

    fn serialize_unit(self) -> Result<S::Ok, S::Error> {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, _: Ident) -> Result<S::Ok, S::Error> {
        self.serialize_none()
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        Exact { is_in_some: true, ..self.pass(value) }.serialize(self.inner)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: Ident,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        self.pass(value).serialize(self.inner)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: Ident,
        index: u32,
        variant: Ident,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        self.inner.serialize_newtype_variant(name, index, variant, &Exact::new(value))
    }
}

macro_rules! members {
    ($($trait:ident::$method:ident($($key:ident)?))*) => {$(
        impl<S: ser::$trait> ser::$trait for Exact<'_, S> {
            type Ok = S::Ok;
            type Error = S::Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($key: Ident,)?
                value: &T,
            ) -> Result<(), S::Error> {
                $(if self.left_out.iter().any(|name| name == $key) {
                    return Ok(());
                })?
                self.inner.$method($($key,)? &Exact::new(value))
            }

            #[inline]
            fn end(self) -> Result<S::Ok, S::Error> {
                self.inner.end()
            }
        }
    )*};
}

members! {
    SerializeSeq::serialize_element()
    SerializeTuple::serialize_element()
    SerializeTupleStruct::serialize_field()
    SerializeTupleVariant::serialize_field()
    SerializeStruct::serialize_field(key)
    SerializeStructVariant::serialize_field(key)
}

pub(super) struct Entries<'a, M> {
    json: M,
    left_out: &'a [String],
    skips_value: bool,
}

impl<M: ser::SerializeMap> ser::SerializeMap for Entries<'_, M> {
    type Ok = M::Ok;
    type Error = M::Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), M::Error> {
        self.skips_value = !self.left_out.is_empty()
            && serde_json::to_value(key).is_ok_and(|key| match key {
                Value::String(name) => self.left_out.contains(&name),
                number => self.left_out.contains(&number.to_string()),
            });
        if self.skips_value { Ok(()) } else { self.json.serialize_key(&Exact::new(key)) }
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), M::Error> {
        if self.skips_value { Ok(()) } else { self.json.serialize_value(&Exact::new(value)) }
    }

    fn end(self) -> Result<M::Ok, M::Error> {
        self.json.end()
    }
}

//! Finds the private types through which another crate talks to serde.

use std::alloc::Layout;
use std::any::TypeId;
use std::fmt::{self, Display};
use std::ptr;

use serde::de::{self, DeserializeOwned, Deserializer, Visitor};
use serde::ser::{Impossible, Serialize, Serializer};

/// The type of the visitor that `T` hands to a deserializer.
#[inline]
pub(super) fn visitor_of<T: DeserializeOwned>() -> Option<TypeId> {
    T::deserialize(Found(None)).err()?.0
}

/// Both a deserializer and the error with which it reports its visitor.
#[derive(Debug)]
struct Found(Option<TypeId>);

impl Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for Found {}

impl de::Error for Found {
    fn custom<T: Display>(_: T) -> Self {
        Self(None)
    }
}

impl<'de> Deserializer<'de> for Found {
    type Error = Self;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self> {
        Err(Self(Some(typeid::of::<V>())))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// A serializer that calls its closure with the type, the layout and the address of the argument of
/// `collect_str`, and refuses all else.
pub(super) struct OnDisplay<F>(pub F);

macro_rules! refuse {
    ($($method:ident$(<$value:ident>)?($($argument:ty),*) -> $output:ty;)*) => {$(
        fn $method$(<$value: Serialize + ?Sized>)?(
            self,
            $(_: $argument),*
        ) -> Result<$output, fmt::Error> {
            Err(fmt::Error)
        }
    )*};
}

type Never<R> = Impossible<R, fmt::Error>;

impl<R, F: FnOnce(TypeId, Layout, *const ()) -> R> Serializer for OnDisplay<F> {
    type Ok = R;
    type Error = fmt::Error;
    type SerializeSeq = Never<R>;
    type SerializeTuple = Never<R>;
    type SerializeTupleStruct = Never<R>;
    type SerializeTupleVariant = Never<R>;
    type SerializeMap = Never<R>;
    type SerializeStruct = Never<R>;
    type SerializeStructVariant = Never<R>;

    #[inline]
    fn collect_str<T: Display + ?Sized>(self, shown: &T) -> Result<R, fmt::Error> {
        Ok(self.0(typeid::of::<T>(), Layout::for_value(shown), ptr::from_ref(shown).cast()))
    }

    refuse! {
        serialize_bool(bool) -> R; serialize_char(char) -> R;
        serialize_i8(i8) -> R; serialize_i16(i16) -> R;
        serialize_i32(i32) -> R; serialize_i64(i64) -> R;
        serialize_u8(u8) -> R; serialize_u16(u16) -> R;
        serialize_u32(u32) -> R; serialize_u64(u64) -> R;
        serialize_f32(f32) -> R; serialize_f64(f64) -> R;
        serialize_str(&str) -> R; serialize_bytes(&[u8]) -> R;
        serialize_none() -> R; serialize_some<T>(&T) -> R;
        serialize_unit() -> R; serialize_unit_struct(&str) -> R;
        serialize_unit_variant(&str, u32, &str) -> R;
        serialize_newtype_struct<T>(&str, &T) -> R;
        serialize_newtype_variant<T>(&str, u32, &str, &T) -> R;
        serialize_seq(Option<usize>) -> Never<R>; serialize_map(Option<usize>) -> Never<R>;
        serialize_tuple(usize) -> Never<R>; serialize_tuple_struct(&str, usize) -> Never<R>;
        serialize_struct(&str, usize) -> Never<R>;
        serialize_tuple_variant(&str, u32, &str, usize) -> Never<R>;
        serialize_struct_variant(&str, u32, &str, usize) -> Never<R>;
    }
}

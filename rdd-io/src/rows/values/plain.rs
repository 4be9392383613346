//! A value that holds no others. Working out which one a cell has is compiled once, and only
//! handing it to a visitor again for each type in a user's program.

use std::borrow::Cow;

use serde::de::Visitor;

use super::Result;

pub(crate) enum Plain<'a> {
    Null,
    Truth(bool),
    Unsigned(u64),
    Signed(i64),
    Wide(i128),
    NarrowFloat(f32),
    Float(f64),
    Text(Cow<'a, str>),
    Bytes(&'a [u8]),
}

impl Plain<'_> {
    /// Serde's own visitors check that an integer fits its field.
    pub fn visit<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self {
            Self::Null => visitor.visit_unit(),
            Self::Truth(truth) => visitor.visit_bool(truth),
            Self::Unsigned(number) => visitor.visit_u64(number),
            Self::Signed(number) => visitor.visit_i64(number),
            Self::Wide(number) => visitor.visit_i128(number),
            Self::NarrowFloat(number) => visitor.visit_f32(number),
            Self::Float(number) => visitor.visit_f64(number),
            Self::Text(Cow::Borrowed(text)) => visitor.visit_str(text),
            Self::Text(Cow::Owned(text)) => visitor.visit_string(text),
            Self::Bytes(bytes) => visitor.visit_bytes(bytes),
        }
    }
}

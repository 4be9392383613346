//! Reads one piece of text, from a CSV field or a folder's name, as whatever type is asked for.

use std::any::type_name;
use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use serde::de::value::{Error, StrDeserializer};
use serde::de::{Deserializer, Error as _, Visitor};
use serde::forward_to_deserialize_any;

use crate::bad_record::excerpt;

/// A value as text, or a null.
#[derive(Clone, Copy)]
pub(crate) struct TextCell<'a> {
    text: Option<&'a str>,
    decimal_comma: bool,
}

impl<'a> TextCell<'a> {
    pub(crate) fn new(text: Option<&'a str>) -> Self {
        Self { text, decimal_comma: false }
    }

    pub(crate) fn with_decimal_comma(self, decimal_comma: bool) -> Self {
        Self { decimal_comma, ..self }
    }

    fn text(self) -> Result<&'a str, Error> {
        self.text.ok_or_else(|| Error::custom("the value is null; make the field an `Option`"))
    }

    /// The text without the spaces around it, for types that cannot be blank.
    fn word(self) -> Result<&'a str, Error> {
        match self.text()?.trim() {
            "" => Err(Error::custom("the value is empty; make the field an `Option`")),
            word => Ok(word),
        }
    }

    fn integer<N: FromStr<Err: Display>>(self) -> Result<N, Error> {
        let word = self.word()?;
        // pandas writes 7.0 in a column with gaps. Three zeros may mean a thousand.
        let mark = if self.decimal_comma { ',' } else { '.' };
        let whole = || word.split_once(mark).filter(|(_, zeros)| matches!(*zeros, "0" | "00"));
        word.parse().or_else(|cause| {
            whole()
                .and_then(|(whole, _)| whole.parse().ok())
                .ok_or_else(|| unreadable::<N>(word, cause))
        })
    }

    fn float<N: FromStr<Err: Display>>(self) -> Result<N, Error> {
        let word = self.word()?;
        let spelled = match self.decimal_comma {
            false => Cow::Borrowed(word),
            true if !word.contains('.') => Cow::Owned(word.replace(',', ".")),
            // 1.234 may be a thousand or one.
            true => {
                return Err(unreadable::<N>(word, "it has a point, but `decimal_comma` is set"));
            }
        };
        spelled.parse().map_err(|cause| match word.replace(',', ".").parse::<f64>() {
            Ok(_) => unreadable::<N>(word, "if the comma marks decimals, set `decimal_comma`"),
            Err(_) => unreadable::<N>(word, cause),
        })
    }
}

fn unreadable<T>(word: &str, cause: impl Display) -> Error {
    Error::custom(format_args!("cannot read {} as {}: {cause}", excerpt(word), type_name::<T>()))
}

macro_rules! numbers {
    ($($method:ident => $visit:ident($parse:ident),)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.$parse()?)
        }
    )*};
}

macro_rules! texts {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.visit_str(self.text()?)
        }
    )*};
}

impl<'de> Deserializer<'de> for TextCell<'_> {
    type Error = Error;

    /// For types that take whatever comes, a value is a number or a truth value only if it is
    /// spelled as one would print, so that `007` stays text.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Some(text) = self.text else {
            return visitor.visit_unit();
        };
        let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
        if let Ok(truth) = text.parse() {
            visitor.visit_bool(truth)
        } else if !matches!(digits, [b'1'..=b'9', ..] | [b'0'] | [b'0', b'.' | b',', ..]) {
            visitor.visit_str(text)
        } else if let Ok(number) = text.parse() {
            visitor.visit_u64(number)
        } else if let Ok(number) = text.parse() {
            visitor.visit_i64(number)
        } else if let (true, Ok(number)) = (text.contains(['.', ',']), self.float()) {
            visitor.visit_f64(number)
        } else {
            visitor.visit_str(text)
        }
    }

    numbers! {
        deserialize_i8 => visit_i8(integer),
        deserialize_i16 => visit_i16(integer),
        deserialize_i32 => visit_i32(integer),
        deserialize_i64 => visit_i64(integer),
        deserialize_i128 => visit_i128(integer),
        deserialize_u8 => visit_u8(integer),
        deserialize_u16 => visit_u16(integer),
        deserialize_u32 => visit_u32(integer),
        deserialize_u64 => visit_u64(integer),
        deserialize_u128 => visit_u128(integer),
        deserialize_f32 => visit_f32(float),
        deserialize_f64 => visit_f64(float),
    }

    texts! {
        deserialize_char deserialize_str deserialize_string deserialize_identifier
        deserialize_bytes deserialize_byte_buf
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let word = self.word()?;
        let is_among =
            |words: [&str; 3]| words.iter().any(|known| word.eq_ignore_ascii_case(known));
        match (is_among(["true", "yes", "1"]), is_among(["false", "no", "0"])) {
            (false, false) => Err(unreadable::<bool>(word, "it is neither true nor false")),
            (truth, _) => visitor.visit_bool(truth),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.text {
            Some(text) if !text.trim().is_empty() => visitor.visit_some(self),
            _ => visitor.visit_none(),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let word = self.text()?.trim();
        let same_word = |variant: &&&str| variant.eq_ignore_ascii_case(word);
        let respelled = variants.iter().find(same_word).filter(|_| !variants.contains(&word));
        visitor.visit_enum(StrDeserializer::new(respelled.unwrap_or(&word)))
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! { unit_struct seq tuple tuple_struct map struct }
}

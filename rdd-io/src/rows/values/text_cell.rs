//! Reads one piece of text, from a CSV field or a folder's name, as whatever type is asked for.

use std::any::type_name;
use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use serde::de::value::StrDeserializer;
use serde::de::{Deserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::advice::advice;
use super::{Fractions, Known, KnownKind, Moment, Plain, Result, ValueError, exact_float};

/// How the values of a CSV file are spelled.
#[derive(Clone)]
pub(crate) struct Style {
    pub decimal_comma: bool,
    pub null_values: Option<Vec<String>>,
    /// Whether a type that takes whatever comes gets numbers and truth values, and not only text.
    pub guess_types: bool,
    /// Whether quotes tell blank text from a null. They do not if a tool quotes every field.
    pub trusts_quotes: bool,
}

/// A value as text, or a null.
#[derive(Clone, Copy)]
pub(crate) struct TextCell<'a> {
    text: Option<&'a str>,
    /// `None` outside CSV, where there are no options.
    style: Option<&'a Style>,
    /// Whether it is text whatever it says, and so never one of the `null_values`.
    is_literal: bool,
    is_in_option: bool,
    fractions: Option<&'a Fractions>,
}

impl<'a> TextCell<'a> {
    #[inline]
    pub(crate) fn new(text: Option<&'a str>) -> Self {
        Self { text, style: None, is_literal: false, is_in_option: false, fractions: None }
    }

    #[inline]
    pub(crate) fn in_csv(text: &'a str, is_literal: bool, style: &'a Style) -> Self {
        Self { style: Some(style), is_literal, ..Self::new(Some(text)) }
    }

    pub(crate) fn with(self, fractions: Option<&'a Fractions>) -> Self {
        Self { fractions, ..self }
    }

    #[inline]
    fn decimal_comma(self) -> bool {
        self.style.is_some_and(|style| style.decimal_comma)
    }

    /// Whether the text stands for a null, if the options say which texts do.
    #[inline]
    fn is_named_null(self) -> Option<bool> {
        let (text, nulls) = (self.text?, self.style?.null_values.as_ref()?);
        Some(!self.is_literal && (text.is_empty() || nulls.iter().any(|null| null == text)))
    }

    #[inline]
    fn text(self) -> Result<&'a str> {
        self.text.ok_or_else(|| ValueError::new("the value is null; make the field an `Option`"))
    }

    /// The text without the spaces around it, for types that cannot be blank.
    fn word(self) -> Result<&'a str> {
        match self.text()?.trim() {
            "" => Err(ValueError::new(match (self.is_in_option, self.style) {
                (true, Some(_)) => "the value is blank; name it in the option `null_values`",
                (true, None) => "the value is blank; read it as a String",
                (false, _) => "the value is empty; make the field an `Option`",
            })),
            word => Ok(word),
        }
    }

    #[inline]
    fn integer<N: FromStr<Err: Display>>(self) -> Result<N> {
        self.text()?.parse().or_else(|_| self.unusual_integer())
    }

    #[inline(never)]
    fn unusual_integer<N: FromStr<Err: Display>>(self) -> Result<N> {
        let word = self.word()?;
        // pandas writes 7.0 in a column with gaps. Three zeros may mean a thousand.
        let mark = if self.decimal_comma() { ',' } else { '.' };
        let whole = word.split_once(mark).filter(|(_, zeros)| matches!(*zeros, "0" | "00"));
        (whole.map_or(word, |(whole, _)| whole).parse())
            .map_err(|cause| self.advise(ValueError::unreadable(word, type_name::<N>(), cause)))
    }

    #[inline]
    fn float<N: FromStr<Err: Display> + Into<f64> + Copy>(self) -> Result<N> {
        match self.text()?.parse::<N>() {
            Ok(number) if !self.decimal_comma() && number.into().is_finite() => Ok(number),
            _ => self.unusual_float(),
        }
    }

    #[inline(never)]
    fn unusual_float<N: FromStr<Err: Display> + Into<f64> + Copy>(self) -> Result<N> {
        let (word, target) = (self.word()?, type_name::<N>());
        match self.with_point()?.parse::<N>() {
            Ok(number) if number.into().is_infinite() && word.ends_with(char::is_numeric) => {
                Err(ValueError::unreadable(word, target, "it is out of range"))
            }
            read => read.map_err(|cause| self.advise(ValueError::unreadable(word, target, cause))),
        }
    }

    /// A number, spelled with a decimal point.
    fn with_point(self) -> Result<Cow<'a, str>> {
        match self.word()? {
            word if !self.decimal_comma() => Ok(word.into()),
            word if !word.contains('.') => Ok(word.replace(',', ".").into()),
            // 1.234 may be a thousand or one.
            word => {
                let cause = "it has a point, but `decimal_comma` is set";
                Err(ValueError::unreadable(word, "a number", cause))
            }
        }
    }

    #[inline(always)]
    fn known<'de, V: Visitor<'de>>(self, known: Known, visitor: V) -> Result<V::Value> {
        let text = self.text.filter(|_| known.kind != KnownKind::Decimal || !self.decimal_comma());
        match text.and_then(|text| known.of_usual_text(text)) {
            Some(value) => Ok(value),
            None => self.unusual_known(known, visitor),
        }
    }

    #[inline(never)]
    fn unusual_known<'de, V: Visitor<'de>>(self, known: Known, visitor: V) -> Result<V::Value> {
        let text = match known.kind {
            KnownKind::Decimal => self.with_point()?,
            // Spark names folders by instants without their zone.
            KnownKind::Instant | KnownKind::Utc
                if self.style.is_none()
                    && let Ok(Moment { local, offset: None }) =
                        Moment::parse(self.word()?, known.kind) =>
            {
                return known.visit_moment(Moment { local, offset: Some(0) }, visitor);
            }
            _ => self.word()?.into(),
        };
        known.visit_text(&text, visitor).map_err(|error| self.advise(error))
    }

    /// Adds the option under which the text could be read, if there is one.
    #[cold]
    fn advise(self, error: ValueError) -> ValueError {
        let (Some(word), Some(style)) = (self.text.map(str::trim), self.style) else {
            return error;
        };
        match advice(word, style.decimal_comma, self.is_named_null() == Some(true)) {
            Some(advice) => ValueError::new(format_args!("{error}; {advice}")),
            None => error,
        }
    }

    /// A value is a number or a truth value only if it is spelled as one would print, so that
    /// `007` stays text, and so do more digits than a float holds.
    pub(crate) fn guess(self) -> Result<Plain<'a>> {
        let is_empty = || self.text == Some("") && !self.is_literal && self.trusts_quotes();
        let Some(text) = self.text.filter(|_| !self.is_named_null().unwrap_or_else(is_empty))
        else {
            return Ok(Plain::Null);
        };
        let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
        let float = || {
            let spelled = self.with_point().ok().filter(|spelled| spelled.contains('.'))?;
            let float = spelled.parse().ok()?;
            (spelled.contains(['e', 'E']) || exact_float(&spelled, float))
                .then_some((float, spelled))
        };
        Ok(if self.style.is_some_and(|style| !style.guess_types) {
            Plain::Text(text.into())
        } else if let Ok(truth) = text.parse() {
            Plain::Truth(truth)
        } else if !matches!(digits, [b'1'..=b'9', ..] | [b'0'] | [b'0', b'.' | b',', ..]) {
            Plain::Text(text.into())
        } else if let Ok(number) = text.parse() {
            Plain::Unsigned(number)
        } else if let Ok(number) = text.parse() {
            Plain::Signed(number)
        } else {
            match (float(), self.fractions) {
                (Some((float, spelled)), Some(fractions)) => {
                    fractions.plain(float, || spelled.into_owned())?
                }
                (Some((float, _)), None) => Plain::Float(float),
                (None, _) => Plain::Text(text.into()),
            }
        })
    }

    fn truth(self) -> Result<bool> {
        let word = self.word()?;
        let is_among =
            |words: [&str; 5]| words.iter().any(|known| word.eq_ignore_ascii_case(known));
        if is_among(["true", "t", "yes", "y", "1"]) {
            Ok(true)
        } else if is_among(["false", "f", "no", "n", "0"]) {
            Ok(false)
        } else {
            Err(self.advise(ValueError::unreadable(word, "bool", "it is neither true nor false")))
        }
    }

    #[inline]
    fn is_none(self) -> bool {
        // Only CSV pads its values with spaces.
        let is_padded = self.style.is_some();
        let is_blank = || {
            self.text.is_none_or(|text| if is_padded { text.trim_start() } else { text }.is_empty())
        };
        self.is_named_null()
            .unwrap_or_else(|| is_blank() && !(self.is_literal && self.trusts_quotes()))
    }

    fn trusts_quotes(self) -> bool {
        self.style.is_some_and(|style| style.trusts_quotes)
    }
}

macro_rules! parsed {
    ($($method:ident => $visit:ident($parse:ident),)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.$parse()?)
        }
    )*};
}

impl<'de> Deserializer<'de> for TextCell<'_> {
    type Error = ValueError;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match Known::visited_by::<V>() {
            Some(known) => self.known(known, visitor),
            None => self.guess()?.visit(visitor),
        }
    }

    parsed! {
        deserialize_bool => visit_bool(truth),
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
        deserialize_char => visit_str(text),
        deserialize_string => visit_str(text),
        deserialize_identifier => visit_str(text),
        deserialize_bytes => visit_str(text),
        deserialize_byte_buf => visit_str(text),
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match Known::visited_by::<V>() {
            Some(known) => self.known(known, visitor),
            None => visitor.visit_str(self.text()?),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.is_none() {
            true => visitor.visit_none(),
            false => visitor.visit_some(Self { is_in_option: true, ..self }),
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let word = self.text()?.trim();
        let same_word = |variant: &&&str| variant.eq_ignore_ascii_case(word);
        let respelled = variants.iter().find(same_word).filter(|_| !variants.contains(&word));
        (visitor.visit_enum(StrDeserializer::new(respelled.unwrap_or(&word))))
            .map_err(|error| self.advise(error))
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! { unit_struct seq tuple tuple_struct map struct }
}

//! Numbers as Python, pandas and Spark write them.

use std::fmt;
use std::str::FromStr;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserialize, Visitor};

use crate::rows::values::{ValueError, whole};

/// NaN or an infinity, which come as words.
fn word<N: FromStr, E: de::Error>(text: &str) -> Result<N, E> {
    match text.parse() {
        Ok(number) if !text.contains(|c: char| c.is_ascii_digit()) => Ok(number),
        _ => {
            let cause = "it is in quotes, so it is no number; read it as a String and parse it";
            Err(E::custom(ValueError::unreadable(text, "a float", cause)))
        }
    }
}

/// Reads a piece of JSON directly, since going through an `f64` would round twice.
pub(super) fn narrow_float<E: de::Error>(json: &str) -> Result<f32, E> {
    match json.parse::<f32>() {
        Ok(number) if number.is_finite() => Ok(number),
        Ok(_) => Err(E::custom(ValueError::unreadable(json, "f32", "it is out of range"))),
        Err(_) => word(json.trim_matches('"')),
    }
}

/// The visitor of an `f64`, which also gets words, or of an integer, which also gets whole floats.
pub(super) struct Number<V, const IS_FLOAT: bool>(pub V);

impl<'de, V: Visitor<'de>, const IS_FLOAT: bool> Visitor<'de> for Number<V, IS_FLOAT> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    #[inline]
    fn visit_i64<E: de::Error>(self, integer: i64) -> Result<V::Value, E> {
        self.0.visit_i64(integer)
    }

    #[inline]
    fn visit_u64<E: de::Error>(self, integer: u64) -> Result<V::Value, E> {
        self.0.visit_u64(integer)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<V::Value, E> {
        self.0.visit_f64(word::<_, E>(text)?)
    }

    /// A float comes this way if any crate turns on serde_json's `arbitrary_precision`.
    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<V::Value, A::Error> {
        let number = serde_json::Number::deserialize(MapAccessDeserializer::new(map))?;
        self.visit_f64(number.as_f64().ok_or_else(|| de::Error::custom("number out of range"))?)
    }

    #[inline]
    fn visit_f64<E: de::Error>(self, float: f64) -> Result<V::Value, E> {
        match whole(float) {
            Some(integer) if !IS_FLOAT => self.0.visit_i64(integer),
            _ => self.0.visit_f64(float),
        }
    }
}

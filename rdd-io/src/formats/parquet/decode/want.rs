//! The values that come in several forms, and which of them a type gets.

use rdd_codec::visit_numbers;
use serde::de::value::SeqDeserializer;
use serde::de::{Deserializer, Visitor};

use super::decimal::Decimals;
use crate::rows::values::{Result, ValueError};

/// What a type asked for, as far as that changes what it gets.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Want {
    Anything,
    Integer,
    Float,
    NarrowFloat,
    Text,
    Bytes,
    Sequence,
    Map,
}

pub(super) fn visit_bytes<'de, V: Visitor<'de>>(
    bytes: &[u8],
    want: Want,
    visitor: V,
) -> Result<V::Value> {
    match want {
        Want::Sequence if let Some(copy) = visit_numbers::<V, _>(bytes) => Ok(copy),
        Want::Sequence => SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor),
        Want::Anything if let Ok(text) = str::from_utf8(bytes) => visitor.visit_str(text),
        _ => visitor.visit_bytes(bytes),
    }
}

/// A type that takes whatever comes gets the first of an integer, a float and text that is exact.
pub(super) fn visit_decimal<'de, V: Visitor<'de>>(
    decimals: &Decimals,
    row: usize,
    want: Want,
    visitor: V,
) -> Result<V::Value> {
    let integer = match want {
        Want::Float => return visitor.visit_f64(decimals.float(row)?),
        Want::NarrowFloat => return visitor.visit_f32(narrow(decimals.float(row)?)?),
        Want::Integer => Some(decimals.integer(row)?),
        Want::Anything if !decimals.has_places() => decimals.integer(row).ok(),
        _ => None,
    };
    match integer {
        Some(integer) if let Ok(signed) = integer.try_into() => visitor.visit_i64(signed),
        Some(integer) if let Ok(unsigned) = integer.try_into() => visitor.visit_u64(unsigned),
        Some(integer) if want == Want::Integer => visitor.visit_i128(integer),
        None if want == Want::Anything
            && let Some(float) = decimals.exact_float(row) =>
        {
            decimals.fractions.visit(float, || decimals.text(row), visitor)
        }
        _ => visitor.visit_string(decimals.text(row)),
    }
}

/// The nearest `f32`, unless that would make a number infinite.
pub(super) fn narrow(float: f64) -> Result<f32> {
    Some(float as f32).filter(|narrow| narrow.is_finite() == float.is_finite()).ok_or_else(|| {
        ValueError::new(format_args!("{float:e} is out of the range of f32; read it as f64"))
    })
}

pub(super) fn uuid_text(bytes: &[u8]) -> String {
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

//! The values that come in several forms, and which of them a type gets.

use super::decimal::Decimals;
use crate::rows::values::{Plain, Result, ValueError};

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

/// A type that takes whatever comes gets the first of an integer, a float and text that is exact.
pub(super) fn plain_decimal(decimals: &Decimals, row: usize, want: Want) -> Result<Plain<'static>> {
    let integer = match want {
        Want::Float => return decimals.float(row).map(Plain::Float),
        Want::NarrowFloat => return narrow(decimals.float(row)?).map(Plain::NarrowFloat),
        Want::Integer => Some(decimals.integer(row)?),
        Want::Anything if !decimals.has_places() => decimals.integer(row).ok(),
        _ => None,
    };
    Ok(match integer {
        Some(integer) if let Ok(signed) = integer.try_into() => Plain::Signed(signed),
        Some(integer) if let Ok(unsigned) = integer.try_into() => Plain::Unsigned(unsigned),
        Some(integer) if want == Want::Integer => Plain::Wide(integer),
        None if want == Want::Anything
            && let Some(float) = decimals.exact_float(row) =>
        {
            decimals.fractions.plain(float, || decimals.text(row))?
        }
        _ => Plain::Text(decimals.text(row).into()),
    })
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

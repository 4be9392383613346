//! Decimal numbers, taken exactly.

use rdd_codec::Native;

/// The number `mantissa * 10^exponent`, whose mantissa does not end in a zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Digits {
    mantissa: i128,
    exponent: i32,
}

impl Digits {
    /// `None` for text that is no number, or has more significant digits than an `i128`.
    pub fn parse(text: &str) -> Option<Self> {
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let (mut mantissa, mut zeros) = (0_i128, 0_u32);
        for digit in whole.bytes().chain(fraction.bytes()) {
            match digit {
                b'0' => zeros += u32::from(mantissa != 0),
                b'1'..=b'9' => {
                    let shifted = mantissa.checked_mul(10_i128.checked_pow(zeros + 1)?)?;
                    (mantissa, zeros) = (shifted.checked_add((digit - b'0').into())?, 0);
                }
                _ => return None,
            }
        }
        let places = i32::try_from(fraction.len()).ok()?;
        let exponent = exponent.parse::<i32>().ok()?.checked_sub(places)?;
        (whole.len() + fraction.len() > 0).then_some(Self {
            mantissa: if number.starts_with('-') { -mantissa } else { mantissa },
            exponent: if mantissa == 0 { 0 } else { exponent.checked_add_unsigned(zeros)? },
        })
    }

    /// The number in units of `10^-scale`, if it is a whole number of them.
    pub fn scaled(self, scale: u8) -> Option<i128> {
        let shift = self.exponent.checked_add(scale.into())?.try_into().ok()?;
        self.mantissa.checked_mul(10_i128.checked_pow(shift)?)
    }

    /// Whether a `rust_decimal::Decimal` holds the number, with its 96 bits and 28 places.
    pub(super) fn fits_96_bits(self) -> bool {
        let places = self.exponent.saturating_neg().clamp(0, 28) as u8;
        self.scaled(places).is_some_and(|units| units.unsigned_abs() < 1 << 96)
    }
}

/// Whether `float`, which is the nearest to `text`, prints as that same number.
pub(crate) fn exact_float(text: &str, float: f64) -> bool {
    text.len() <= f64::DIGITS as usize
        || Digits::parse(text) == Digits::parse(zmij::Buffer::new().format(float))
}

/// The integer that a float stands for, as in pandas' columns with gaps. From 2^53 on, it could
/// stand for several.
pub(crate) fn whole(float: f64) -> Option<i64> {
    let integer = float as i64;
    (integer as f64 == float && integer.unsigned_abs() < 1 << f64::MANTISSA_DIGITS)
        .then_some(integer)
}

/// NaN or an infinity, as Spark writes and reads it in text.
#[inline]
pub(crate) fn float_word(float: f64) -> Option<&'static str> {
    match float {
        _ if float.is_finite() => None,
        f64::INFINITY => Some("Infinity"),
        f64::NEG_INFINITY => Some("-Infinity"),
        _ => Some("NaN"),
    }
}

/// A decimal that is no more than a few digits, with or without a minus and a point.
#[inline]
pub(super) fn short_decimal(text: &str) -> Option<Native> {
    let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let (mut digits, mut scale) = (0_u64, 0);
    if !matches!(unsigned, [b'0'..=b'9'] | [b'0'..=b'9', .., b'0'..=b'9']) || unsigned.len() > 19 {
        return None;
    }
    for (at, byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + u64::from(byte - b'0'),
            b'.' if scale == 0 => scale = (unsigned.len() - at - 1) as i32,
            _ => return None,
        }
    }
    let negative = unsigned.len() < text.len() && digits > 0;
    Some(Native::Decimal { negative, digits: digits.into(), scale })
}

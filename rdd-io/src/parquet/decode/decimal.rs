//! Decimals as floats, integers and text.

use arrow_buffer::i256;

use crate::parquet::value_error::ValueError;

/// The number `digits / 10^scale`. Parquet allows no negative scale.
#[derive(Clone, Copy)]
pub(super) struct Decimal {
    digits: i256,
    scale: u8,
}

impl Decimal {
    pub fn new(digits: i256, scale: i8) -> Self {
        Self { digits, scale: scale.unsigned_abs() }
    }

    /// The nearest float.
    pub fn float(self) -> Result<f64, ValueError> {
        match self.digits.to_i128() {
            // Both operands are exact, so the division is the only rounding.
            Some(digits)
                if digits.unsigned_abs() < 1 << f64::MANTISSA_DIGITS && self.scale < 19 =>
            {
                Ok(digits as i64 as f64 / 10_i64.pow(self.scale.into()) as f64)
            }
            _ => self.text().parse().map_err(ValueError::new),
        }
    }

    pub fn integer(self) -> Result<i128, ValueError> {
        let one = i256::from_i128(10).checked_pow(self.scale.into());
        let whole = one.filter(|&one| self.digits.wrapping_rem(one) == i256::ZERO);
        whole.and_then(|one| self.digits.wrapping_div(one).to_i128()).ok_or_else(|| {
            ValueError::new(format_args!(
                "the decimal {} fits no integer; read it as f64 or String",
                self.text()
            ))
        })
    }

    pub fn text(self) -> String {
        let signed = self.digits.to_string();
        let (sign, digits) = signed.split_at(self.digits.is_negative().into());
        let scale = usize::from(self.scale);
        let digits = format!("{digits:0>width$}", width = scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        let point = if fraction.is_empty() { "" } else { "." };
        format!("{sign}{whole}{point}{fraction}")
    }
}

//! Decimals as floats, integers and text.

use arrow_buffer::{ScalarBuffer, i256};
use rdd_codec::Native;

use crate::rows::values::{Fractions, ValueError, exact_float};

/// The numbers `digits / 10^scale`. Parquet allows no negative scale.
pub(crate) struct Decimals {
    digits: Digits,
    scale: u8,
    pub fractions: Fractions,
}

pub(super) enum Digits {
    Narrow(ScalarBuffer<i64>),
    Wide(ScalarBuffer<i128>),
    Widest(ScalarBuffer<i256>),
}

impl Decimals {
    pub(super) fn new(digits: Digits, scale: i8) -> Self {
        Self { digits, scale: scale.unsigned_abs(), fractions: Fractions::default() }
    }

    #[inline]
    pub fn native(&self, row: usize) -> Option<Native> {
        let digits = self.wide(row)?;
        Some(Native::Decimal {
            negative: digits < 0,
            digits: digits.unsigned_abs(),
            scale: self.scale.into(),
        })
    }

    /// The nearest float.
    pub fn float(&self, row: usize) -> Result<f64, ValueError> {
        match (self.narrow(row), self.one()) {
            (Some(digits), Some(one)) if fits_float(digits) => Ok(digits as f64 / one),
            _ => self.text(row).parse().map_err(ValueError::new),
        }
    }

    /// The nearest floats of all rows, if one division gives each. Row by row, TPC-H's queries
    /// take 33 to 67% more CPU time.
    pub fn floats(&self) -> Option<ScalarBuffer<f64>> {
        let (Digits::Narrow(digits), one) = (&self.digits, self.one()?) else { return None };
        let all_fit = digits.iter().fold(true, |all, &digits| all & fits_float(digits));
        all_fit.then(|| digits.iter().map(|&digits| digits as f64 / one).collect())
    }

    /// `10^scale`, if a float holds it exactly. Dividing exact digits by it rounds only once.
    fn one(&self) -> Option<f64> {
        10_i64.checked_pow(self.scale.into()).map(|one| one as f64)
    }

    /// The nearest float, if it prints as the same number.
    pub fn exact_float(&self, row: usize) -> Option<f64> {
        let is_short = self.narrow(row).is_some_and(|n| n.unsigned_abs() < 10_u64.pow(f64::DIGITS));
        self.float(row).ok().filter(|&float| is_short || exact_float(&self.text(row), float))
    }

    pub fn has_places(&self) -> bool {
        self.scale > 0
    }

    pub fn integer(&self, row: usize) -> Result<i128, ValueError> {
        let (digits, one) = (self.widest(row), i256::from_i128(10).checked_pow(self.scale.into()));
        let whole = one.filter(|&one| digits.wrapping_rem(one) == i256::ZERO);
        whole.and_then(|one| digits.wrapping_div(one).to_i128()).ok_or_else(|| {
            ValueError::new(format_args!(
                "the decimal {} fits no integer; read it as f64 or String",
                self.text(row)
            ))
        })
    }

    pub fn text(&self, row: usize) -> String {
        let mut text = match self.wide(row) {
            Some(digits) => itoa::Buffer::new().format(digits).to_owned(),
            None => self.widest(row).to_string(),
        };
        let (sign, scale) = (usize::from(text.starts_with('-')), usize::from(self.scale));
        while text.len() - sign <= scale {
            text.insert(sign, '0');
        }
        if scale > 0 {
            text.insert(text.len() - scale, '.');
        }
        text
    }

    fn narrow(&self, row: usize) -> Option<i64> {
        self.wide(row)?.try_into().ok()
    }

    #[inline]
    fn wide(&self, row: usize) -> Option<i128> {
        match &self.digits {
            Digits::Narrow(digits) => Some(digits[row].into()),
            Digits::Wide(digits) => Some(digits[row]),
            Digits::Widest(digits) => digits[row].to_i128(),
        }
    }

    fn widest(&self, row: usize) -> i256 {
        match &self.digits {
            Digits::Narrow(digits) => digits[row].into(),
            Digits::Wide(digits) => i256::from_i128(digits[row]),
            Digits::Widest(digits) => digits[row],
        }
    }
}

pub(super) fn without_last_zero(decimal: &Native) -> Option<Native> {
    let &Native::Decimal { negative, digits, scale: scale @ 1.. } = decimal else { return None };
    let shorter = Native::Decimal { negative, digits: digits / 10, scale: scale - 1 };
    digits.is_multiple_of(10).then_some(shorter)
}

fn fits_float(digits: i64) -> bool {
    digits.unsigned_abs() < 1 << f64::MANTISSA_DIGITS
}

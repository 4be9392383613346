//! Count, mean and variance in one pass.

use std::fmt;

use ordered_float::OrderedFloat;
use serde::{Deserialize, Serialize};

use super::total::FloatSum;

/// A record that statistics can be taken of, such as a primitive number or an [`OrderedFloat`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number",
    note = "`map` each record to an `f64` first"
)]
pub trait Number: Send + 'static {
    /// The nearest `f64`.
    fn as_f64(&self) -> f64;
}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        impl Number for $number {
            #[inline]
            fn as_f64(&self) -> f64 {
                *self as f64
            }
        }
    )*};
}

numbers!(f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

impl<T: Number> Number for OrderedFloat<T> {
    #[inline]
    fn as_f64(&self) -> f64 {
        self.0.as_f64()
    }
}

/// Statistics of some numbers. A NaN among them makes all but the count NaN.
///
/// It keeps the distances from the mean, as Welford and Chan do, so the variance of large numbers
/// that lie close together is accurate.
///
/// ```
/// let mut stats = rdd::StatCounter::from_iter([1e9 + 1.0, 1e9 + 2.0]);
/// stats.add(1e9 + 3.0);
/// assert_eq!((stats.mean(), stats.sample_variance()), (1e9 + 2.0, 1.0));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StatCounter {
    count: u64,
    sum: f64,
    /// What rounding has taken from `sum`.
    #[serde(default)]
    sum_lost: f64,
    mean: f64,
    /// The sum of the squared distances from the mean.
    spread: f64,
    min: f64,
    max: f64,
}

impl Default for StatCounter {
    fn default() -> Self {
        Self {
            count: 0,
            sum: 0.0,
            sum_lost: 0.0,
            mean: 0.0,
            spread: 0.0,
            min: f64::INFINITY,
            max: f64::NEG_INFINITY,
        }
    }
}

impl StatCounter {
    /// Takes in one number.
    #[inline]
    pub fn add(&mut self, number: f64) {
        let distance = number - self.mean;
        self.count += 1;
        let mut sum = self.float_sum();
        sum.add(number);
        (self.sum, self.sum_lost) = (sum.rounded, sum.lost);
        self.mean += distance * (1.0 / self.count as f64);
        self.spread += distance * (number - self.mean);
        self.widen(number, number);
    }

    /// The statistics of the numbers of both.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if self.count == 0 { other } else { self };
        }
        let distance = other.mean - self.mean;
        let share = other.count as f64 / (self.count + other.count) as f64;
        self.spread += other.spread + distance * distance * share * self.count as f64;
        self.mean += distance * share;
        self.count += other.count;
        let sum = self.float_sum().merge(other.float_sum());
        (self.sum, self.sum_lost) = (sum.rounded, sum.lost);
        self.widen(other.min, other.max);
        self
    }

    #[inline]
    fn float_sum(&self) -> FloatSum {
        FloatSum { rounded: self.sum, lost: self.sum_lost }
    }

    /// Unlike `f64::min` and `f64::max`, this lets a NaN win.
    #[inline]
    fn widen(&mut self, min: f64, max: f64) {
        if min < self.min || min.is_nan() {
            self.min = min;
        }
        if max > self.max || max.is_nan() {
            self.max = max;
        }
    }

    /// How many numbers there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Their sum.
    pub fn sum(&self) -> f64 {
        self.float_sum().value()
    }

    /// Their mean; 0 if there are none.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The least; infinity if there are none.
    pub fn min(&self) -> f64 {
        self.min
    }

    /// The greatest; minus infinity if there are none.
    pub fn max(&self) -> f64 {
        self.max
    }

    /// The population variance, which divides by the count; NaN if there are no numbers.
    #[doc(alias = "pop_variance")]
    pub fn variance(&self) -> f64 {
        self.spread / self.count as f64
    }

    /// The sample variance, which divides by the count less one; NaN for fewer than two numbers.
    pub fn sample_variance(&self) -> f64 {
        if self.count < 2 { f64::NAN } else { self.spread / (self.count - 1) as f64 }
    }

    /// The square root of the [`variance`](Self::variance).
    #[doc(alias = "pop_stdev")]
    pub fn stdev(&self) -> f64 {
        self.variance().sqrt()
    }

    /// The square root of the [`sample_variance`](Self::sample_variance).
    pub fn sample_stdev(&self) -> f64 {
        self.sample_variance().sqrt()
    }

    /// The sum of the squared distances from `origin`.
    pub(crate) fn squares_about(&self, origin: f64) -> f64 {
        self.spread + self.count as f64 * (self.mean - origin).powi(2)
    }
}

impl FromIterator<f64> for StatCounter {
    fn from_iter<I: IntoIterator<Item = f64>>(numbers: I) -> Self {
        let mut stats = Self::default();
        numbers.into_iter().for_each(|number| stats.add(number));
        stats
    }
}

impl fmt::Display for StatCounter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { count, mean, min, max, .. } = self;
        write!(f, "(count: {count}, mean: {mean}, stdev: {}, max: {max}, min: {min})", self.stdev())
    }
}

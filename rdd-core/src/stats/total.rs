//! Sums that neither wrap around nor lose small numbers beside a large total.

use std::any::{Any, TypeId, type_name};

use ordered_float::OrderedFloat;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A sum of floats, with what rounding has taken from it so far (Neumaier's method).
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FloatSum {
    pub rounded: f64,
    pub lost: f64,
}

impl FloatSum {
    #[inline]
    pub fn add(&mut self, number: f64) {
        let sum = self.rounded + number;
        let of_number = sum - self.rounded;
        let lost = (self.rounded - (sum - of_number)) + (number - of_number);
        self.lost += if lost.is_finite() { lost } else { 0.0 };
        self.rounded = sum;
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.add(other.rounded);
        self.lost += other.lost;
        self
    }

    pub fn value(self) -> f64 {
        self.rounded + self.lost
    }
}

/// The sum so far of numbers of one type.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Total {
    /// An integer of 192 bits in two's complement, which no count of records can overflow.
    high: i64,
    low: u128,
    floats: FloatSum,
    /// Whether a record was infinite or NaN, so that the sum may be so too.
    has_unbounded: bool,
    has_none: bool,
}

impl Total {
    pub fn merge(mut self, other: Self) -> Self {
        self.add_integer(other.high, other.low);
        self.floats = self.floats.merge(other.floats);
        self.has_unbounded |= other.has_unbounded;
        self.has_none |= other.has_none;
        self
    }

    #[inline]
    fn add_integer(&mut self, high: i64, low: u128) {
        let carried;
        (self.low, carried) = self.low.overflowing_add(low);
        self.high += high + i64::from(carried);
    }
}

trait Summand: Copy + 'static {
    fn add_to(self, total: &mut Total);
    /// `None` if the total is out of the type's range.
    fn of(total: &Total) -> Option<Self>;
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        impl Summand for $integer {
            #[inline]
            #[allow(unused_comparisons, reason = "half of the types are signed")]
            fn add_to(self, total: &mut Total) {
                total.add_integer(-i64::from(self < 0), self as u128);
            }

            fn of(total: &Total) -> Option<Self> {
                match total.high {
                    0 => total.low.try_into().ok(),
                    -1 => Some(total.low.cast_signed()).filter(|low| *low < 0)?.try_into().ok(),
                    _ => None,
                }
            }
        }
    )*};
}

macro_rules! floats {
    ($($float:ty)*) => {$(
        impl Summand for $float {
            #[inline]
            fn add_to(self, total: &mut Total) {
                total.floats.add(self.into());
                total.has_unbounded |= !self.is_finite();
            }

            fn of(total: &Total) -> Option<Self> {
                Some(total.floats.value() as Self).filter(|sum| sum.is_finite() || total.has_unbounded)
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
floats!(f32 f64);

impl<T: Summand> Summand for OrderedFloat<T> {
    fn add_to(self, total: &mut Total) {
        self.0.add_to(total);
    }

    fn of(total: &Total) -> Option<Self> {
        T::of(total).map(Self)
    }
}

impl<T: Summand> Summand for Option<T> {
    fn add_to(self, total: &mut Total) {
        match self {
            Some(number) => number.add_to(total),
            None => total.has_none = true,
        }
    }

    fn of(total: &Total) -> Option<Self> {
        if total.has_none { Some(None) } else { T::of(total).map(Some) }
    }
}

/// Sums records of one type, which it has erased.
#[derive(Clone, Copy)]
pub(crate) struct Summer {
    /// Adds a `Vec` of the records.
    pub add: fn(&mut Total, &dyn Any),
    /// The total as one record.
    pub finish: fn(&Total) -> Result<Box<dyn Any>>,
}

impl Summer {
    /// For a primitive number, an [`OrderedFloat`], or an `Option` of one of them.
    pub fn for_type(records: TypeId) -> Option<Self> {
        macro_rules! find {
            ($($number:ty),*) => {
                None$(.or(Self::if_is::<$number>(records)).or(Self::if_is::<Option<$number>>(records)))*
            };
        }
        find!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize).or(find!(
            f32,
            f64,
            OrderedFloat<f32>,
            OrderedFloat<f64>
        ))
    }

    fn if_is<T: Summand>(records: TypeId) -> Option<Self> {
        (records == TypeId::of::<T>()).then_some(Self {
            add: |total, numbers| {
                let mut sum = *total;
                for number in numbers.downcast_ref::<Vec<T>>().map_or(&[][..], Vec::as_slice) {
                    number.add_to(&mut sum);
                }
                *total = sum;
            },
            finish: |total| Ok(Box::new(T::of(total).ok_or_else(|| overflow(type_name::<T>()))?)),
        })
    }
}

fn overflow(name: &str) -> Error {
    Error::invalid_data(format!("the sum overflows `{name}`"))
        .advice("`map` the records to a wider type first, such as `i64`, `i128` or `f64`")
}

//! Infers a result from the partitions that finished in time.

use std::f64::consts::SQRT_2;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::StatCounter;
use crate::{Error, Result};

/// A result that may rest on only some of the partitions.
///
/// The bounds take the partitions that finished to be a random choice of all of them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(alias("BoundedDouble", "PartialResult"))]
pub struct Estimate {
    /// The best guess.
    pub mean: f64,
    /// The chance that the true value lies within the bounds: 1 if all partitions finished, and 0
    /// if those that did tell nothing.
    pub confidence: f64,
    /// The lower bound.
    pub low: f64,
    /// The upper bound.
    pub high: f64,
}

impl Estimate {
    /// Whether all partitions finished, so that [`mean`](Self::mean) is the true value.
    pub fn is_exact(&self) -> bool {
        self.confidence == 1.0 && self.low.total_cmp(&self.high).is_eq()
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{:.3}, {:.3}]", self.low, self.high)
    }
}

const UNKNOWN: Estimate =
    Estimate { mean: 0.0, confidence: 0.0, low: f64::NEG_INFINITY, high: f64::INFINITY };

/// What one finished partition adds to a total.
pub(crate) struct Subtotal {
    sum: f64,
    squares: f64,
}

impl Subtotal {
    pub fn count(count: u64) -> Self {
        Self { sum: count as f64, squares: count as f64 }
    }

    /// The numbers, each less `origin`.
    fn about(stats: &StatCounter, origin: f64) -> Self {
        Self {
            sum: stats.sum() - origin * stats.count() as f64,
            squares: stats.squares_about(origin),
        }
    }
}

/// How much of an RDD was seen, and how sure an estimate from that has to be.
pub(crate) struct Estimator {
    pub finished: usize,
    partitions: usize,
    confidence: f64,
    /// The half-width of an interval, in standard deviations.
    width: f64,
}

impl Estimator {
    pub fn new(partitions: usize, confidence: f64) -> Result<Self> {
        if !(0.0..=1.0).contains(&confidence) {
            return Err(Error::invalid_input(format!(
                "the confidence is {confidence}, but it must be from 0 to 1"
            )));
        }
        Ok(Self { finished: 0, partitions, confidence, width: normal_width(confidence) })
    }

    /// A finished partition in which nothing was counted may be left out of `parts`.
    pub fn count(&self, parts: &[Subtotal]) -> Estimate {
        let estimate = self.total(parts);
        Estimate { low: estimate.low.max(sum_of(parts)), ..estimate }
    }

    pub fn sum(&self, parts: &[StatCounter]) -> Estimate {
        self.total(&Vec::from_iter(parts.iter().map(|part| Subtotal::about(part, 0.0))))
    }

    /// The error of a mean is that of the sum of the distances from it, over the count.
    pub fn mean(&self, parts: &[StatCounter]) -> Estimate {
        let all = parts.iter().copied().fold(StatCounter::default(), StatCounter::merge);
        if self.finished == self.partitions {
            return exactly(all.mean());
        }
        if all.count() < 2 {
            return Estimate { mean: all.mean(), ..UNKNOWN };
        }
        let distances = Vec::from_iter(parts.iter().map(|part| Subtotal::about(part, all.mean())));
        self.around(all.mean(), self.deviation(&distances) * self.share() / all.count() as f64)
    }

    fn total(&self, parts: &[Subtotal]) -> Estimate {
        if self.finished == self.partitions {
            return exactly(sum_of(parts));
        }
        if parts.iter().all(|part| part.squares == 0.0) {
            return UNKNOWN;
        }
        self.around(sum_of(parts) / self.share(), self.deviation(parts))
    }

    /// The standard deviation of an estimated total: as if each record had been seen by chance or,
    /// if that gives more, as the differences between the partitions suggest.
    fn deviation(&self, parts: &[Subtotal]) -> f64 {
        let sums =
            parts.iter().map(|part| part.sum).chain(std::iter::repeat(0.0)).take(self.finished);
        let of_partitions = StatCounter::from_iter(sums).sample_variance() * self.finished as f64;
        let of_records: f64 = parts.iter().map(|part| part.squares).sum();
        (of_records.max(of_partitions) * (1.0 - self.share())).sqrt() / self.share()
    }

    fn share(&self) -> f64 {
        self.finished as f64 / self.partitions as f64
    }

    fn around(&self, mean: f64, deviation: f64) -> Estimate {
        let margin = if self.confidence == 1.0 { f64::INFINITY } else { self.width * deviation };
        Estimate { mean, confidence: self.confidence, low: mean - margin, high: mean + margin }
    }
}

fn sum_of(parts: &[Subtotal]) -> f64 {
    parts.iter().fold(0.0, |sum, part| sum + part.sum)
}

fn exactly(mean: f64) -> Estimate {
    Estimate { mean, confidence: 1.0, low: mean, high: mean }
}

/// How many standard deviations to each side hold `confidence` of a normal distribution.
fn normal_width(confidence: f64) -> f64 {
    let (mut low, mut high) = (0.0, 10.0);
    for _ in 0..f64::MANTISSA_DIGITS {
        let middle = f64::midpoint(low, high);
        if libm::erf(middle / SQRT_2) < confidence {
            low = middle;
        } else {
            high = middle;
        }
    }
    low
}

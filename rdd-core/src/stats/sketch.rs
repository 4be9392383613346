//! Counts distinct hashes in little memory: HyperLogLog, with the estimator of Otmar Ertl's
//! "New cardinality estimation algorithms for HyperLogLog sketches", which needs no bias tables.

use std::collections::BTreeSet;
use std::f64::consts::LN_2;

use serde::{Deserialize, Serialize};

use crate::Result;

/// Spark's limit, at which a sketch has 2^32 registers.
const MIN_RELATIVE_SD: f64 = 0.000_017;

/// A hash in a set takes about as much memory as this many registers.
const REGISTERS_PER_HASH: u64 = 16;

/// The number of a hash's bits that choose its register.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Precision(u32);

impl Precision {
    /// The least with that relative standard deviation, or what is wrong with it.
    pub fn for_accuracy(relative_sd: f64) -> Result<Self, String> {
        if relative_sd > MIN_RELATIVE_SD {
            return Ok(Self(((2.0 * (1.054 / relative_sd).log2()).ceil() as u32).max(4)));
        }
        Err(format!(
            "the relative standard deviation is {relative_sd}, but it must be over {MIN_RELATIVE_SD}"
        ))
    }
}

impl Default for Precision {
    fn default() -> Self {
        Self(4)
    }
}

/// It depends only on the set of hashes, and not on the order of additions and merges.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Sketch {
    /// Exact, while that takes less memory.
    Hashes(Precision, BTreeSet<u64>),
    /// For each register, the most leading zeros that a hash had after its index, plus one.
    Registers(Vec<u8>),
}

impl Sketch {
    pub fn new(precision: Precision) -> Self {
        Self::Hashes(precision, BTreeSet::new())
    }

    #[inline]
    pub fn with(mut self, hash: u64) -> Self {
        match &mut self {
            Self::Registers(registers) => {
                let bits = registers.len().ilog2();
                let rank = (hash << bits).leading_zeros().min(u64::BITS - bits) + 1;
                let register = &mut registers[(hash >> (u64::BITS - bits)) as usize];
                *register = (*register).max(rank as u8);
            }
            Self::Hashes(Precision(bits), hashes) => {
                hashes.insert(hash);
                if hashes.len() as u64 * REGISTERS_PER_HASH > 1 << *bits {
                    return hashes
                        .iter()
                        .copied()
                        .fold(Self::Registers(vec![0; 1 << *bits]), Self::with);
                }
            }
        }
        self
    }

    pub fn merge(self, other: Self) -> Self {
        match (self, other) {
            (sketch, Self::Hashes(_, hashes)) | (Self::Hashes(_, hashes), sketch) => {
                hashes.into_iter().fold(sketch, Self::with)
            }
            (Self::Registers(a), Self::Registers(b)) => {
                Self::Registers(a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect())
            }
        }
    }

    pub fn count(&self) -> u64 {
        let registers = match self {
            Self::Hashes(_, hashes) => return hashes.len() as u64,
            Self::Registers(registers) => registers,
        };
        let size = registers.len() as f64;
        let empty = registers.iter().filter(|&&rank| rank == 0).count() as f64;
        // With 64-bit hashes, full registers are too rare to need the paper's correction.
        let used = registers.iter().filter(|&&rank| rank > 0);
        let weight: f64 = used.map(|&rank| 0.5_f64.powi(rank.into())).sum();
        (size * size / (2.0 * LN_2) / (weight + size * sigma(empty / size))).round() as u64
    }
}

/// The weight of the empty registers, whose share is below 1: `x + Σ x^(2^k) · 2^(k-1)`.
fn sigma(share: f64) -> f64 {
    let terms = std::iter::successors(Some((share * share, 1.0)), |(x, factor)| {
        Some((x * x, factor * 2.0))
    });
    share + terms.take(u64::BITS as usize).map(|(x, factor)| x * factor).sum::<f64>()
}

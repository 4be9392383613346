//! Random samples. A seed gives the same sample whenever the input has the same order.

use std::collections::HashMap;

use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Poisson};
use rand_pcg::Pcg64Mcg;

use super::NodeSpec;
use super::narrow::{Keys, flatten};
use crate::batches::Chunk;
use crate::partitioner::hash_key;
use crate::{Broadcast, CallSite, Error, Key, Partition, Rdd};

impl<T: Clone + Send + 'static> Rdd<T> {
    /// A random sample. Keeps the partitioner.
    ///
    /// Without replacement, `fraction` is each record's chance to be kept; with it, the expected
    /// number of its copies.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let kept = ctx.range(0..10_000, 4).sample(false, 0.1, 42).count()?;
    /// assert!((900..1100).contains(&kept));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn sample(&self, with_replacement: bool, fraction: f64, seed: u64) -> Self {
        let settings = Broadcast::new((with_replacement, fraction, seed));
        let spec = self.narrow_spec(
            CallSite::here("sample"),
            Keys::Kept,
            settings,
            |settings, partition, input| {
                let (with_replacement, fraction, seed) = **settings;
                let mut random = random_for(partition, seed);
                if !with_replacement || fraction == 0.0 {
                    let keep = move |chunk: Chunk<T>| {
                        Ok(chunk.filtered(|_| random.random::<f64>() < fraction))
                    };
                    return Ok(input.map_chunks(keep));
                }
                let copies = Poisson::new(fraction).map_err(Error::invalid_input)?;
                Ok(flatten(input, move |record| {
                    Ok(std::iter::repeat_n(record, copies.sample(&mut random) as usize))
                }))
            },
        );
        sampling(spec, with_replacement, [fraction]).build(&self.driver)
    }
}

impl<K, V> Rdd<(K, V)> {
    /// As [`sample`](Self::sample), with a fraction for each key. A key without one fails the job.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let pairs = ctx.range(0..2000, 4).key_by(|n| n % 2 == 0);
    /// let counts = pairs.sample_by_key(false, [(true, 0.1), (false, 1.0)], 42).count_by_key()?;
    /// assert!((60..140).contains(&counts[&true]) && counts[&false] == 1000);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn sample_by_key(
        &self,
        with_replacement: bool,
        fractions: impl IntoIterator<Item = (K, f64)>,
        seed: u64,
    ) -> Self
    where
        K: Key,
        V: Clone + Send + 'static,
    {
        let settings =
            Broadcast::new((HashMap::<K, f64>::from_iter(fractions), with_replacement, seed));
        let site = CallSite::here("sample_by_key");
        let spec =
            self.narrow_spec(site, Keys::Kept, settings.clone(), |settings, partition, input| {
                let mut random = random_for(partition, settings.2);
                let counted = input.map_chunks(move |pairs| {
                    let (ref fractions, with_replacement, _) = **settings;
                    let count = |pair: (K, V)| {
                        let fraction = *fractions.get(&pair.0).ok_or_else(no_fraction)?;
                        let copies = match with_replacement && fraction > 0.0 {
                            true => Poisson::new(fraction)
                                .map_err(Error::invalid_input)?
                                .sample(&mut random) as usize,
                            false => usize::from(random.random::<f64>() < fraction),
                        };
                        Ok((pair, copies))
                    };
                    pairs.into_vec().into_iter().map(count).collect()
                });
                Ok(flatten(counted, |(pair, copies)| Ok(std::iter::repeat_n(pair, copies))))
            });
        sampling(spec, with_replacement, settings.0.values().copied()).build(&self.driver)
    }
}

/// The random numbers of one partition, the same in every attempt.
pub(super) fn random_for(partition: &Partition, seed: u64) -> Pcg64Mcg {
    Pcg64Mcg::seed_from_u64(hash_key(&(seed, partition.index())))
}

/// Marks an RDD as a sample, and checks its fractions.
pub(super) fn sampling(
    spec: NodeSpec,
    with_replacement: bool,
    fractions: impl IntoIterator<Item = f64>,
) -> NodeSpec {
    let (most, allowed) =
        if with_replacement { (f64::MAX, "0 or more") } else { (1.0, "from 0 to 1") };
    fractions.into_iter().fold(spec.by_position(), |spec, fraction| {
        spec.require((0.0..=most).contains(&fraction), || {
            format!("the fraction is {fraction}, but it must be {allowed}")
        })
    })
}

pub(super) fn no_fraction() -> Error {
    Error::invalid_input("a key has no fraction").advice("give every key one; 0 leaves a key out")
}

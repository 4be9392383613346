//! Random samples. A seed gives the same sample whenever the input has the same order.

use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Poisson};
use rand_pcg::Pcg64Mcg;

use super::maps::{Keys, flatten};
use super::strata::require_fractions;
use crate::engine::Shared;
use crate::partitioner::hash_key;
use crate::{CallSite, Error, Partition, Rdd};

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
        let settings = Shared::new((with_replacement, fraction, seed));
        let spec = self.narrow_spec(
            CallSite::here("sample"),
            Keys::Kept,
            settings,
            |settings, partition, input| {
                let (with_replacement, fraction, seed) = **settings;
                let mut random = random_for(partition, seed);
                if !with_replacement || fraction == 0.0 {
                    let keep = move |chunk: crate::task::Chunk<T>| {
                        Ok(chunk.filtered(|_| random.random::<f64>() < fraction))
                    };
                    return Ok(input.map_chunks(keep));
                }
                let copies = Poisson::new(fraction).map_err(Error::invalid_input)?;
                Ok(flatten(input, move |record| {
                    std::iter::repeat_n(record, copies.sample(&mut random) as usize)
                }))
            },
        );
        require_fractions(spec, with_replacement, [fraction]).build(&self.driver)
    }
}

/// The random numbers of one partition, the same in every attempt.
pub(crate) fn random_for(partition: &Partition, seed: u64) -> Pcg64Mcg {
    Pcg64Mcg::seed_from_u64(hash_key(&(seed, partition.index())))
}

//! Splits an RDD at random into several that share no record.

use rand::RngExt;

use super::narrow::Keys;
use super::sample::random_for;
use crate::graph::Lineage;
use crate::{Broadcast, CallSite, Data, Rdd, StorageLevel};

impl<T> Rdd<T> {
    /// One RDD for each weight. Every record is in exactly one of them, with a chance in proportion
    /// to its weight. Keeps the partitioner.
    ///
    /// The splits must all see the records in one order. Input that comes from a shuffle and is not
    /// persisted is therefore kept for them, in memory or on disk. Other input is computed for
    /// each, and must come out the same.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let splits = ctx.range(0..1000, 4).random_split([0.8, 0.2], 42);
    /// let (training, test) = (splits[0].count()?, splits[1].count()?);
    /// assert!(training + test == 1000 && (750..850).contains(&training));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn random_split(&self, weights: impl AsRef<[f64]>, seed: u64) -> Vec<Self>
    where
        T: Data,
    {
        let (site, weights) = (CallSite::here("random_split"), weights.as_ref());
        let total: f64 = weights.iter().sum();
        let is_valid =
            total.is_finite() && total > 0.0 && weights.iter().all(|&weight| weight >= 0.0);
        let input = self.in_fixed_order(&site);
        let mut passed = 0.0;
        let split = |weight: &f64| {
            let start = passed / total;
            passed += weight;
            let settings = Broadcast::new((start..passed / total, seed));
            let spec = input.narrow_spec(
                site.clone(),
                Keys::Kept,
                settings,
                |settings, partition, input| {
                    let (share, mut random) =
                        (settings.0.clone(), random_for(partition, settings.1));
                    Ok(input.map_chunks(move |chunk| {
                        Ok(chunk.filtered(|_| share.contains(&random.random::<f64>())))
                    }))
                },
            );
            spec.require(is_valid, || {
                format!(
                    "the weights are {weights:?}, but they must be finite, 0 or more, and not all 0"
                )
            })
            .build(&self.driver)
        };
        weights.iter().map(split).collect()
    }

    /// After a shuffle, order can depend on the memory that later operators leave, or on a user's
    /// hash map.
    fn in_fixed_order(&self, site: &CallSite) -> Self
    where
        T: Data,
    {
        if self.storage_level().is_some() || Lineage::of(&self.node).shuffles().next().is_none() {
            return self.clone();
        }
        let kept = self.narrow(site.clone(), Keys::Kept, (), |_, _, input| Ok(input));
        kept.persist_unlisted(StorageLevel::MemoryAndDisk);
        kept
    }
}

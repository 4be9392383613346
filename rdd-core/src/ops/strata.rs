//! Samples that treat parts of an RDD differently: a rate for each key, or a split into several.

use std::collections::HashMap;
use std::sync::Arc;

use rand::RngExt;
use rand_distr::{Distribution, Poisson};

use super::maps::{Keys, flatten};
use super::sample::random_for;
use crate::cache::Persist;
use crate::engine::Shared;
use crate::graph::{Lineage, NodeSpec};
use crate::{CallSite, Data, Error, Key, Rdd, StorageLevel};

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
            let settings = Shared::new((start..passed / total, seed));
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
        let persist = Persist::new::<T>(self.driver.next_cache_id(), StorageLevel::MemoryAndDisk);
        kept.node.update(|state| state.persist = Some(Arc::new(persist)));
        kept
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
            Shared::new((HashMap::<K, f64>::from_iter(fractions), with_replacement, seed));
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
                Ok(flatten(counted, |(pair, copies)| std::iter::repeat_n(pair, copies)))
            });
        require_fractions(spec, with_replacement, settings.0.values().copied()).build(&self.driver)
    }
}

pub(super) fn require_fractions(
    spec: NodeSpec,
    with_replacement: bool,
    fractions: impl IntoIterator<Item = f64>,
) -> NodeSpec {
    let (most, allowed) =
        if with_replacement { (f64::MAX, "0 or more") } else { (1.0, "from 0 to 1") };
    fractions.into_iter().fold(spec, |spec, fraction| {
        spec.require((0.0..=most).contains(&fraction), || {
            format!("the fraction is {fraction}, but it must be {allowed}")
        })
    })
}

pub(super) fn no_fraction() -> Error {
    Error::invalid_input("a key has no fraction").advice("give every key one; 0 leaves a key out")
}

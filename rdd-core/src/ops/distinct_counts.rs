//! Counts distinct records approximately, in a sketch of little memory.

use std::hash::Hash;

use super::default_partitioner;
use super::narrow::Keys;
use crate::lineage::Writing;
use crate::partitioner::hash_key;
use crate::protocol::Grain;
use crate::stats::{Precision, Sketch};
use crate::{Broadcast, CallSite, Error, IntoPartitioner, Key, Rdd, Result};

impl<T: Send + 'static> Rdd<T> {
    /// About how many different records there are, in one pass and with no shuffle. `relative_sd`
    /// is the typical error; at 0.05 a task needs 512 bytes, and at 0.01 it needs 16 KiB. Records
    /// with equal hashes count as one.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let count = ctx.range(0..100_000, 4).map(|n| n % 10_000).count_approx_distinct(0.01)?;
    /// assert!((9_600..10_400).contains(&count));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn count_approx_distinct(&self, relative_sd: f64) -> Result<u64>
    where
        T: Hash,
    {
        self.driver.job(CallSite::here("count_approx_distinct"), |job| {
            let precision =
                Broadcast::new(Precision::for_accuracy(relative_sd).map_err(Error::invalid_input)?);
            let sketches = job.run_in_portions(self, move |_, mut records| {
                let mut sketch = Sketch::new(*precision);
                while let Some(batch) = records.paced(usize::MAX)? {
                    sketch = batch.iter().map(hash_key).fold(sketch, Sketch::with);
                }
                Ok(sketch)
            })?;
            Ok(sketches.into_iter().reduce(Sketch::merge).map_or(0, |sketch| sketch.count()))
        })
    }
}

impl<K, V: Send + 'static> Rdd<(K, V)> {
    /// About how many different values each key has, as in
    /// [`count_approx_distinct`](Self::count_approx_distinct).
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let visits = ctx.parallelize([('a', 1), ('a', 2), ('a', 1)], 2);
    /// assert_eq!(visits.count_approx_distinct_by_key(0.05).collect()?, [('a', 2)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn count_approx_distinct_by_key(&self, relative_sd: f64) -> Rdd<(K, u64)>
    where
        K: Key,
        V: Hash,
    {
        self.count_approx_distinct_by_key_with(default_partitioner(&[&self.node]), relative_sd)
    }

    /// [`count_approx_distinct_by_key`](Self::count_approx_distinct_by_key) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let visits = ctx.parallelize([('a', 1), ('a', 2)], 2);
    /// assert_eq!(visits.count_approx_distinct_by_key_with(1, 0.05).glom().collect()?, [[('a', 2)]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn count_approx_distinct_by_key_with<M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        relative_sd: f64,
    ) -> Rdd<(K, u64)>
    where
        K: Key,
        V: Hash,
    {
        let site = CallSite::here("count_approx_distinct_by_key");
        let precision = Precision::for_accuracy(relative_sd);
        let hashes = self.narrow_spec(site.clone(), Keys::Kept, (), |_, _, pairs| {
            Ok(pairs.map_records(|(key, value)| (key, hash_key(&value))))
        });
        let hashes: Rdd<(K, u64)> = hashes
            .grain(Grain::Record)
            .require(precision.is_ok(), || precision.clone().err().unwrap_or_default())
            .build(&self.driver);
        let precision = Broadcast::new(precision.unwrap_or_default());
        let create = move |hash| Sketch::new(*precision).with(hash);
        let partitioning = partitioner.into_partitioner().partitioning;
        let sketches = hashes.combine_by_key_at(
            site.clone(),
            partitioning,
            Writing::Records,
            create,
            Sketch::with,
            Sketch::merge,
        );
        sketches.map_at(site, Keys::Kept, |(key, sketch)| (key, sketch.count()))
    }
}

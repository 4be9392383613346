//! Splits an RDD at random into several that share no record.

use std::sync::Arc;

use rand::RngExt;
use rdd_codec::Digester;

use super::narrow::Keys;
use super::sample::random_for;
use crate::algorithms::sort;
use crate::lineage::Pledges;
use crate::partitioner::Order;
use crate::{
    Batches, Broadcast, CallSite, Data, Error, Partition, Rdd, Records, Result, StorageLevel,
};

/// The part of `0.0..1.0` in which a record's draw must lie.
type Share = std::ops::Range<f64>;

impl<T> Rdd<T> {
    /// One RDD for each weight. Every record is in exactly one of them, with a chance in proportion
    /// to its weight. Keeps the order and the partitioner.
    ///
    /// Input that is neither a source nor persisted is kept for the splits, in memory or on disk.
    /// Where a record goes does not depend on the order of its partition. If a partition is lost and
    /// comes back with other records than an earlier job saw, the job fails.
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
        let (input, pledges) = (self.kept(&site), Arc::new(Pledges::new(input_changed(&site))));
        let mut passed = 0.0;
        let split = |weight: &f64| {
            let start = passed / total;
            passed += weight;
            let settings = Broadcast::new((start..passed / total, seed));
            let mut spec = input.narrow_spec(
                site.clone(),
                Keys::Kept,
                settings,
                |settings, partition, input| {
                    let mut digester = Digester::default();
                    let digests = input.map_chunks(move |records| {
                        records.iter().map(|record| Ok(digester.digest(record)?)).collect()
                    });
                    let mut chosen =
                        choose(partition, digests, &settings.0, settings.1)?.peekable();
                    let mut positions = 0..;
                    Ok(partition.input::<T>()?.map_chunks(move |records| {
                        let mut is_chosen = |position| chosen.next_if_eq(&(position, ())).is_some();
                        Ok(records.filtered(|_| positions.next().is_some_and(&mut is_chosen)))
                    }))
                },
            );
            spec.state().pledges = Some(pledges.clone());
            spec.require(is_valid, || {
                format!(
                    "the weights are {weights:?}, but they must be finite, 0 or more, and not all 0"
                )
            })
            .build(&self.driver)
        };
        weights.iter().map(split).collect()
    }

    /// Each split reads its input twice, and must find it the same.
    fn kept(&self, site: &CallSite) -> Self
    where
        T: Data,
    {
        let is_source = self.node.read(|state| state.dependencies.is_empty());
        if is_source || self.storage_level().is_some() {
            return self.clone();
        }
        let kept = self.narrow(site.clone(), Keys::Kept, (), |_, _, input| Ok(input));
        kept.persist_unlisted(StorageLevel::MemoryAndDisk);
        kept
    }
}

/// The positions of a split's records, ascending. Records draw in the order of their digests.
fn choose(
    partition: &Partition,
    digests: Batches<u64>,
    share: &Share,
    seed: u64,
) -> Result<Records<(u64, ())>> {
    let (task, mut positions) = (partition.task(), 0..);
    let numbered = digests
        .map_chunks(move |digests| Ok(digests.iter().copied().zip(&mut positions).collect()));
    let mut ranked = sort::<u64, u64>(task, numbered, Order::Ascending)?;
    let (partition, share) = (partition.clone(), share.clone());
    let (mut random, mut sum) = (random_for(&partition, seed), 0_u64);
    let chosen = Batches::from_fn(move |wanted| {
        let Some(ranked) = ranked.pull(wanted)? else {
            partition.pledge(sum);
            return Ok(None);
        };
        sum = ranked.iter().fold(sum, |sum, (digest, _)| sum.wrapping_add(*digest));
        let drawn = ranked.iter().filter(|_| share.contains(&random.random::<f64>()));
        Ok(Some(drawn.map(|&(_, position)| (position, ())).collect()))
    });
    Ok(sort(task, chosen, Order::Ascending)?.records())
}

fn input_changed(site: &CallSite) -> Error {
    Error::other(
        "a partition of its input was computed again and has other records than before, so the \
         splits would overlap",
    )
    .context(site)
    .advice("make the closures before it deterministic, or `checkpoint` its input")
}

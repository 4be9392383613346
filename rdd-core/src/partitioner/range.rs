//! Partitions keys by range, at bounds that a sample of them suggests.

use std::cmp::Ordering;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde::{Deserialize, Serialize};

use super::placement::{Custom, KeyRouter, Placement, RANGE_PARTITIONER, RouterSource};
use super::prefix::{SPARE_BITS, prefix};
use crate::graph::Preparation;
use crate::memory::footprint;
use crate::ship::{Closure, Deferred};
use crate::{Batches, Broadcast, Data, Rdd, Result};

/// Enough for buckets within about a quarter of their mean size.
const SAMPLES_PER_BUCKET: usize = 48;
const MAX_SAMPLES: usize = 1 << 20;

/// Larger keys make for a smaller sample, as all of it goes to the driver.
const BYTES_PER_SAMPLE: u64 = 1 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Order {
    Ascending,
    Descending,
}

impl Order {
    #[inline]
    pub fn compare<K: Ord>(self, a: &K, b: &K) -> Ordering {
        match self {
            Self::Ascending => a.cmp(b),
            Self::Descending => b.cmp(a),
        }
    }

    /// A number that very likely rises with the key's place in this order.
    #[inline]
    pub fn prefix<K: Serialize>(self, key: &K) -> u128 {
        match self {
            Self::Ascending => prefix(key),
            Self::Descending => !prefix(key) >> SPARE_BITS << SPARE_BITS,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RangeBounds<K> {
    /// The last key of each bucket but the last, in sort order. There may be repeats, or none.
    bounds: Vec<K>,
    lanes: usize,
    order: Order,
}

impl<K: Ord + Serialize> RangeBounds<K> {
    pub fn partition(&self, key: &K) -> usize {
        self.search(key, &self.bounds) / self.lanes
    }

    #[inline]
    fn search(&self, key: &K, bounds: &[K]) -> usize {
        bounds.partition_point(|bound| self.order.compare(bound, key).is_lt())
    }

    /// Gives each record of a batch its bucket: by its prefix if two comparisons confirm that.
    pub fn router<V>(&self) -> impl FnMut(&[(K, V)], &mut Vec<usize>) {
        let short_prefix = |key| (self.order.prefix(key) >> u64::BITS) as u64;
        let prefixes = Vec::from_iter(self.bounds.iter().map(short_prefix));
        let is_telling = prefixes.is_sorted() && prefixes.first() != prefixes.last();
        move |batch, buckets| {
            let keys = batch.iter().map(|(key, _)| key);
            if !is_telling {
                return buckets.extend(keys.map(|key| self.search(key, &self.bounds)));
            }
            buckets.extend(keys.map(|key| {
                let own = (self.order.prefix(key) >> u64::BITS) as u64;
                let guess = prefixes.partition_point(|&bound| bound < own);
                let is_after = |bound| self.order.compare(bound, key).is_lt();
                let (before, after) = self.bounds.split_at(guess);
                if before.last().is_none_or(is_after) && !after.first().is_some_and(is_after) {
                    guess
                } else {
                    self.search(key, &self.bounds)
                }
            }));
        }
    }
}

/// A partitioner that is equal only to itself, and its bounds. They are set by the first job that
/// needs them; any bounds are right, so recovery never has to change them.
pub(crate) fn range_placement<K: Data + Ord, V: 'static>(
    input: &Rdd<(K, V)>,
    partitions: usize,
    lanes: usize,
    order: Order,
) -> (Placement, Deferred<RangeBounds<K>>) {
    let bounds = Deferred::new();
    let buckets = partitions * lanes;
    let preparation = if buckets > 1 {
        let (node, bounds) = (input.node.clone(), bounds.clone());
        Some(Preparation::once(move |job, _| {
            let input = Rdd::<(K, V)>::from_node(node.clone(), job.driver().clone());
            let total = (buckets * SAMPLES_PER_BUCKET).min(MAX_SAMPLES);
            // Twice the even share, as partitions are seldom even.
            let size = Broadcast::new((2 * total).div_ceil(input.num_partitions().max(1)));
            let samples = job.run(&input, move |task, records| {
                sample_keys(records, *size, task.partition_id() as u64)
            })?;
            bounds.set(RangeBounds { bounds: quantiles(samples, buckets, order), lanes, order });
            Ok(())
        }))
    } else {
        bounds.set(RangeBounds { bounds: Vec::new(), lanes, order });
        None
    };
    let router: RouterSource<K> = Closure::bind(bounds.clone(), |bounds, ()| {
        let bounds = bounds.clone();
        Ok(KeyRouter::Custom(Box::new(move |key| bounds.get().partition(key))))
    });
    let custom = Custom {
        name: RANGE_PARTITIONER,
        partitions,
        value: Box::new(bounds.clone()),
        equals: |_, _| false,
        router: Box::new(router),
        preparation,
    };
    (Placement::Custom(Arc::new(custom)), bounds)
}

/// The number of records, and a uniform sample of `size` of their keys.
fn sample_keys<K: Data, V: 'static>(
    records: Batches<(K, V)>,
    size: usize,
    seed: u64,
) -> Result<(u64, Vec<K>)> {
    let mut random = Pcg64Mcg::seed_from_u64(seed);
    let (mut seen, mut sample) = (0_u64, Vec::new());
    let mut room = size as u64 * BYTES_PER_SAMPLE;
    records.try_for_each_slice(|batch| {
        for (key, _) in batch {
            seen += 1;
            if sample.len() < size && room > 0 {
                room = room.saturating_sub(footprint(key));
                sample.push(key.clone());
            } else if let Some(slot) = sample.get_mut(random.random_range(0..seen) as usize) {
                slot.clone_from(key);
            }
        }
        Ok(())
    })?;
    Ok((seen, sample))
}

/// Keys that cut the sampled records into `buckets` runs of about equal length.
fn quantiles<K: Ord + Clone>(samples: Vec<(u64, Vec<K>)>, buckets: usize, order: Order) -> Vec<K> {
    let total: u64 = samples.iter().map(|(records, _)| records).sum();
    let mut weighted = Vec::from_iter(samples.into_iter().flat_map(|(records, keys)| {
        let weight = records as f64 / keys.len() as f64;
        keys.into_iter().map(move |key| (key, weight))
    }));
    weighted.sort_by(|(a, _), (b, _)| order.compare(a, b));
    let per_bucket = total as f64 / buckets as f64;
    let (mut bounds, mut passed) = (Vec::new(), 0.0);
    for (key, weight) in weighted {
        passed += weight;
        while bounds.len() + 1 < buckets && passed >= per_bucket * (bounds.len() + 1) as f64 {
            bounds.push(key.clone());
        }
    }
    bounds
}

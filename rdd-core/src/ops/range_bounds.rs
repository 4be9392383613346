//! Finds the bounds between the partitions of a sort, from a sample of its keys.

use std::cmp::Ordering;

use rand::{Rng, RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::job::{open_all, result_of};
use crate::batches::footprint;
use crate::driver::{Action, Preparation};
use crate::partitioner::{Order, Partitioning, RangeBounds};
use crate::ship::Deferred;
use crate::task::routine;
use crate::{Broadcast, Data, Partition, Rdd, Result};

/// Enough for buckets within about a quarter of their mean size.
const SAMPLES_PER_BUCKET: usize = 48;
const MAX_SAMPLES: usize = 1 << 20;

/// Larger keys make for a smaller sample, as all of it goes to the driver.
const BYTES_PER_SAMPLE: u64 = 1 << 10;

/// A range partitioner, and its bounds. They are set by the first job that needs them; any bounds
/// are right, so recovery never has to change them.
pub(super) fn range_partitioning<K: Data + Ord, V: 'static>(
    input: &Rdd<(K, V)>,
    partitions: usize,
    lanes: usize,
    order: Order,
) -> (Partitioning, Deferred<RangeBounds<K>>) {
    let (bounds, buckets) = (Deferred::derived(), partitions * lanes);
    if buckets <= 1 {
        bounds.set(RangeBounds { bounds: Vec::new(), lanes, order });
        return (Partitioning::range(&bounds, partitions, None), bounds);
    }
    let (node, found) = (input.node.clone(), bounds.clone());
    let sampling = Preparation::once(&input.driver, move |job, _| {
        let total = (buckets * SAMPLES_PER_BUCKET).min(MAX_SAMPLES);
        // Partitions are seldom even, and a sample may be half as large as its limit.
        let limit = Broadcast::new((3 * total).div_ceil(node.partitions.max(1)));
        let sample = routine(limit, |limit, partition| {
            result_of(partition.task(), sample_keys::<K, V>(partition, ***limit)?)
        });
        let samples = job.results(&node, (0..node.partitions).collect(), Action::whole(sample));
        let (mut keys, mut sizes) = (Vec::new(), Vec::new());
        for (stride, mut sample) in open_all::<(u64, Vec<K>)>(samples)? {
            sizes.push((stride, sample.len()));
            keys.append(&mut sample);
        }
        let mut bounds = Vec::new();
        for at in quantiles(&sizes, buckets, &|a, b| order.compare(&keys[a], &keys[b])) {
            bounds.push(keys[at].clone());
        }
        found.set(RangeBounds { bounds, lanes, order });
        Ok(())
    });
    (Partitioning::range(&bounds, partitions, Some(sampling)), bounds)
}

/// A uniform sample of up to `limit` keys, and how many records each of them stands for.
fn sample_keys<K: Data, V: 'static>(partition: &Partition, limit: usize) -> Result<(u64, Vec<K>)> {
    let mut random = Pcg64Mcg::seed_from_u64(partition.index() as u64);
    let (mut sample, mut stride) = (Vec::new(), 1_u64);
    let (mut bytes, room) = (0, limit as u64 * BYTES_PER_SAMPLE);
    partition.first_pass::<(K, V)>()?.try_for_each_slice(|batch| {
        for (key, _) in batch {
            if random.next_u64() & (stride - 1) != 0 {
                continue;
            }
            bytes += footprint(key);
            sample.push(key.clone());
            if sample.len() > limit || bytes > room && sample.len() > 1 {
                let mut stays = one_of_each_pair(sample.len(), &mut random).into_iter();
                sample.retain(|_| stays.next() == Some(true));
                (stride, bytes) = (stride * 2, sample.iter().map(footprint).sum());
            }
        }
        Ok(())
    })?;
    Ok((stride, sample))
}

fn one_of_each_pair(count: usize, random: &mut Pcg64Mcg) -> Vec<bool> {
    let coins = (0..count.div_ceil(2)).map(|_| random.random::<bool>());
    coins.flat_map(|first| [first, !first]).collect()
}

/// The positions of the sampled keys that cut the records into `buckets` runs of about equal
/// length. `sizes` has each partition's stride and number of sampled keys.
fn quantiles(
    sizes: &[(u64, usize)],
    buckets: usize,
    compare: &dyn Fn(usize, usize) -> Ordering,
) -> Vec<usize> {
    let weights = sizes.iter().flat_map(|&(stride, keys)| vec![stride as f64; keys]);
    let mut weighted = Vec::from_iter(weights.enumerate());
    weighted.sort_by(|&(a, _), &(b, _)| compare(a, b));
    let per_bucket = weighted.iter().map(|(_, weight)| weight).sum::<f64>() / buckets as f64;
    let (mut bounds, mut passed) = (Vec::new(), 0.0);
    for (at, weight) in weighted {
        passed += weight;
        while bounds.len() + 1 < buckets && passed >= per_bucket * (bounds.len() + 1) as f64 {
            bounds.push(at);
        }
    }
    bounds
}

//! Finds the bounds between the partitions of a sort, from a sample of its keys.

use std::cmp::Ordering;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::batches::footprint;
use crate::driver::Preparation;
use crate::partitioner::{Order, Partitioning, RangeBounds};
use crate::ship::Deferred;
use crate::{Batches, Broadcast, Data, Rdd, Result};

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
    let (bounds, buckets) = (Deferred::new(), partitions * lanes);
    if buckets <= 1 {
        bounds.set(RangeBounds { bounds: Vec::new(), lanes, order });
        return (Partitioning::range(&bounds, partitions, None), bounds);
    }
    let (node, found) = (input.node.clone(), bounds.clone());
    let sampling = Preparation::once(move |job, _| {
        let input = job.rdd::<(K, V)>(&node);
        let total = (buckets * SAMPLES_PER_BUCKET).min(MAX_SAMPLES);
        // Twice the even share, as partitions are seldom even.
        let size = Broadcast::new((2 * total).div_ceil(input.num_partitions().max(1)));
        let samples = job.run(&input, move |task, records| {
            sample_keys(records, *size, task.partition_id() as u64)
        })?;
        let (mut keys, mut sizes) = (Vec::new(), Vec::new());
        for (records, mut sample) in samples {
            sizes.push((records, sample.len()));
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

/// The number of records, and a uniform sample of `size` of their keys.
fn sample_keys<K: Data, V: 'static>(
    mut records: Batches<(K, V)>,
    size: usize,
    seed: u64,
) -> Result<(u64, Vec<K>)> {
    let mut random = Pcg64Mcg::seed_from_u64(seed);
    let (mut seen, mut sample) = (0_u64, Vec::new());
    let mut room = size as u64 * BYTES_PER_SAMPLE;
    while let Some(batch) = records.paced(usize::MAX)? {
        for (key, _) in &*batch {
            seen += 1;
            if sample.len() < size && room > 0 {
                room = room.saturating_sub(footprint(key));
                sample.push(key.clone());
            } else if let Some(slot) = sample.get_mut(random.random_range(0..seen) as usize) {
                slot.clone_from(key);
            }
        }
    }
    Ok((seen, sample))
}

/// The positions of the sampled keys that cut the records into `buckets` runs of about equal
/// length. `sizes` has each partition's number of records and of sampled keys.
fn quantiles(
    sizes: &[(u64, usize)],
    buckets: usize,
    compare: &dyn Fn(usize, usize) -> Ordering,
) -> Vec<usize> {
    let weights =
        sizes.iter().flat_map(|&(records, keys)| vec![records as f64 / keys as f64; keys]);
    let mut weighted = Vec::from_iter(weights.enumerate());
    weighted.sort_by(|&(a, _), &(b, _)| compare(a, b));
    let per_bucket = sizes.iter().map(|(records, _)| records).sum::<u64>() as f64 / buckets as f64;
    let (mut bounds, mut passed) = (Vec::new(), 0.0);
    for (at, weight) in weighted {
        passed += weight;
        while bounds.len() + 1 < buckets && passed >= per_bucket * (bounds.len() + 1) as f64 {
            bounds.push(at);
        }
    }
    bounds
}

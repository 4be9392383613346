//! Finds the commonest keys of a map output from a sample, so that skew can be explained.
//!
//! The gaps between samples keep doubling, so a task looks at a few hundred keys however many it
//! writes.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::writer::{Route, write};
use crate::batches::{Batch, Scatterer, Stream};
use crate::partitioner::RouterSource;
use crate::protocol::TaskOutput;
use crate::{Batches, Data, Key, Partition, Result, TaskContext};

const FIRST_GAP: u64 = 64;
const SAMPLES_PER_GAP: u64 = 48;
/// Fewer sightings could be chance.
const MIN_SIGHTINGS: u64 = 4;
/// A longer key cannot be shown.
const MAX_KEY_BYTES: usize = 200;

/// Writes the key at a place in a batch as JSON, and says whether it fitted.
type Show = fn(&Batch, usize, &mut &mut [u8]) -> bool;

/// Writes a map output by the keys of its records, and reports the commonest.
pub(crate) fn write_by_key<K: Key, V: Data>(
    partition: &Partition,
    records: Batches<(K, V)>,
    router: &RouterSource<K>,
) -> Result<TaskOutput> {
    let router = router.call(&())?;
    write_sampled(
        partition,
        records.0,
        Scatterer::of::<(K, V)>(),
        &mut |batch, layout, buckets| router.route::<V>(batch.records(), layout, buckets),
        |batch, at, text| serde_json::to_writer(text, &batch.records::<(K, V)>()[at].0).is_ok(),
    )
}

fn write_sampled(
    partition: &Partition,
    records: Stream,
    scatterer: Scatterer,
    route: Route,
    show: Show,
) -> Result<TaskOutput> {
    let mut sampler = KeySampler::new(partition.task());
    let output = write(partition, records, scatterer, &mut |batch, layout, buckets| {
        route(batch, layout, buckets)?;
        sampler.sample(batch, buckets, layout.lanes, show);
        Ok(())
    });
    sampler.report(partition.task());
    output
}

struct KeySampler {
    random: Pcg64Mcg,
    /// The records before the next sample.
    skip: u64,
    samples: u64,
    /// By partition and key: how often it was seen, and how many records that stands for.
    seen: BTreeMap<(usize, String), (u64, u64)>,
}

impl KeySampler {
    fn new(task: &TaskContext) -> Self {
        let random = Pcg64Mcg::seed_from_u64(task.partition_id() as u64);
        Self { random, skip: FIRST_GAP / 2, samples: 0, seen: BTreeMap::new() }
    }

    /// Looks at a batch whose records go to `buckets`.
    fn sample(&mut self, batch: &Batch, buckets: &[usize], lanes: usize, show: Show) {
        while self.skip < buckets.len() as u64 {
            let (at, gap) = (self.skip as usize, FIRST_GAP << (self.samples / SAMPLES_PER_GAP));
            let mut text = [0; MAX_KEY_BYTES];
            let mut room = &mut text[..];
            if show(batch, at, &mut room) {
                let length = MAX_KEY_BYTES - room.len();
                let key = String::from_utf8_lossy(&text[..length]).into_owned();
                let (sightings, records) = self.seen.entry((buckets[at] / lanes, key)).or_default();
                *sightings += 1;
                *records += gap;
            }
            self.samples += 1;
            // An even gap would keep hitting, or missing, a key that comes in a rhythm.
            self.skip += self.random.random_range(1..2 * gap);
        }
        self.skip -= buckets.len() as u64;
    }

    fn report(self, task: &TaskContext) {
        let common = self.seen.into_iter().filter(|(_, seen)| seen.0 >= MIN_SIGHTINGS);
        let keys = common.map(|(key, (_, records))| (key, records)).collect();
        task.journal().update(|log| log.notes.profile.keys = keys);
    }
}

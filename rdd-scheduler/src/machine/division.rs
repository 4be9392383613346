//! Decides which partitions several tasks compute, from the sizes that map tasks have reported.
//!
//! A partition is divided if it would keep other cores waiting: first into runs of its lanes, and a
//! lane that is still too large into runs of the map outputs of its largest input.

use std::ops::Range;

use rdd_core::engine::{Cut, Divisible, DivisibleShuffle, Maps, Portion};

use super::outputs::MapLocations;
use crate::Dividing;

/// A core's fair share is this many portions, so that the last of them ends soon after the others.
const PORTIONS_PER_CORE: f64 = 4.0;
/// Each portion of a lane that is cut reads the other inputs again. They may be this many times its
/// own part.
const MOST_REPEATED: f64 = 4.0;
/// A record counts as several from this size, since its bytes take time too.
const RECORD_BYTES: f64 = 1024.0;

/// The map outputs of one shuffle, in bytes.
struct InputSizes<'a> {
    shuffle: DivisibleShuffle,
    outputs: &'a MapLocations,
    buckets: Vec<f64>,
}

impl InputSizes<'_> {
    /// Its buckets for one lane of a partition, or for all.
    fn buckets_of(&self, partition: usize, lane: Option<usize>) -> Range<usize> {
        let first = partition * self.shuffle.lanes;
        lane.map_or(first..first + self.shuffle.lanes, |lane| first + lane..first + lane + 1)
    }

    fn bytes(&self, partition: usize, lane: Option<usize>) -> f64 {
        self.buckets[self.buckets_of(partition, lane)].iter().sum()
    }
}

/// One partition of some inputs, in bytes.
struct PartitionSizes<'a> {
    inputs: &'a [InputSizes<'a>],
    /// Its number in their shuffles.
    index: usize,
    /// In all inputs together. It counts as one lane unless each of them has several.
    lanes: Vec<f64>,
    total: f64,
}

/// The portions of those `wanted` partitions that are to be divided.
pub fn divide<'a>(
    parts: &[Divisible],
    wanted: impl Iterator<Item = usize>,
    outputs_of: impl Fn(&DivisibleShuffle) -> &'a MapLocations,
    (rule, cores): (Dividing, usize),
) -> Vec<(usize, Vec<Portion>)> {
    let shuffles = parts.iter().flat_map(|part| &part.shuffles);
    let (records, bytes) = shuffles.map(|it| outputs_of(it).totals()).fold((0.0, 0.0), add);
    let record_bytes = (bytes / records).min(RECORD_BYTES);
    if records == 0.0 || bytes < rule.least_partition * record_bytes || cores < 2 {
        return Vec::new();
    }
    let inputs = Vec::from_iter(parts.iter().map(|part| {
        let input = |&shuffle: &DivisibleShuffle| {
            let outputs = outputs_of(&shuffle);
            let buckets = outputs.bucket_bytes(part.partitions.len() * shuffle.lanes);
            InputSizes { shuffle, outputs, buckets }
        };
        Vec::from_iter(part.shuffles.iter().map(input))
    }));
    let weighed = Vec::from_iter(wanted.filter_map(|partition| {
        let at = parts.partition_point(|part| part.partitions.end <= partition);
        let index = partition.checked_sub(parts.get(at)?.partitions.start)?;
        Some((partition, PartitionSizes::new(&inputs[at], index)))
    }));
    let total: f64 = weighed.iter().map(|(_, sizes)| sizes.total).sum();
    let (fair, mean) = (total / cores as f64, total / weighed.len() as f64);
    // One that is large among many may start last, and then holds the stage up too.
    let large = (1.25 * fair).min((fair / 2.0).max(2.0 * mean)) * rule.excess;
    let least = large.max(rule.least_partition * record_bytes);
    let target = (fair / PORTIONS_PER_CORE * rule.excess).max(rule.least_portion * record_bytes);
    let large = weighed.into_iter().filter(|(_, sizes)| sizes.total > least);
    let divided = large.map(|(partition, sizes)| (partition, sizes.portions(target, least)));
    divided.filter(|(_, portions)| portions.len() > 1).collect()
}

fn add(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0 + b.0, a.1 + b.1)
}

impl<'a> PartitionSizes<'a> {
    fn new(inputs: &'a [InputSizes<'a>], index: usize) -> Self {
        let count = inputs.iter().map(|input| input.shuffle.lanes).min().unwrap_or(1);
        let bytes = |lane| inputs.iter().map(|input| input.bytes(index, lane)).sum::<f64>();
        let lanes = Vec::from_iter((0..count).map(|lane| bytes((count > 1).then_some(lane))));
        Self { inputs, index, total: lanes.iter().sum(), lanes }
    }

    fn portions(&self, target: f64, least: f64) -> Vec<Portion> {
        if self.lanes.len() == 1 {
            return self.cut(None, target).unwrap_or_default();
        }
        let cut_if_hot = |run: Range<usize>| {
            let portions = (run.len() == 1).then(|| self.cut(Some(run.start), target));
            portions.flatten().unwrap_or(vec![Portion { lanes: Some(run), cut: None }])
        };
        let portions = Vec::from_iter(runs(&self.lanes, target).into_iter().flat_map(cut_if_hot));
        // Nothing is gained by taking a little away from a key that must stay together.
        let largest = self.lanes.iter().copied().fold(0.0, f64::max);
        let rest = self.total - largest;
        let is_cut = portions.iter().any(|portion| portion.cut.is_some());
        if is_cut || rest >= least.min(largest / 4.0) { portions } else { Vec::new() }
    }

    /// Cuts one lane, or a partition without lanes. `None` if that would not pay.
    fn cut(&self, lane: Option<usize>, target: f64) -> Option<Vec<Portion>> {
        let cuttable = self.inputs.iter().filter(|input| input.shuffle.cut != Cut::Never);
        let weighed = cuttable.map(|input| (input, input.bytes(self.index, lane)));
        let (largest, bytes) = weighed.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let others = self.lanes[lane.unwrap_or(0)] - bytes;
        let sizes = largest.outputs.map_bytes(largest.buckets_of(self.index, lane));
        let runs = runs(&sizes, target.max(others / MOST_REPEATED));
        if runs.len() < 2 {
            return None;
        }
        let unmatched = (largest.shuffle.cut == Cut::WithUnmatched).then_some(Maps::Unmatched);
        let portion = |maps| Portion {
            lanes: lane.map(|lane| lane..lane + 1),
            cut: Some((largest.shuffle.id, maps)),
        };
        // The unmatched records first, as finding them reads the most.
        Some(unmatched.into_iter().chain(runs.into_iter().map(Maps::Only)).map(portion).collect())
    }
}

/// Covers `sizes` with runs that are as near to `target` as they can be. One of over twice that
/// has a run to itself.
fn runs(sizes: &[f64], target: f64) -> Vec<Range<usize>> {
    let (mut runs, mut start, mut taken) = (Vec::new(), 0, 0.0);
    for (at, &size) in sizes.iter().enumerate() {
        if at > start && taken + size / 2.0 > target {
            runs.push(start..at);
            (start, taken) = (at, 0.0);
        }
        taken += size;
    }
    runs.push(start..sizes.len());
    runs
}

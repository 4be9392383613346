//! Sums up the profiles of a stage's tasks, for the event that ends an attempt.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::RddId;
use crate::events::{Cost, HotKey};
use crate::protocol::{Owner, Profile};

/// A stage reports this many keys, and remembers enough to find them.
const KEYS_REPORTED: usize = 8;
const KEYS_REMEMBERED: usize = 256;
const _: () = assert!(KEYS_REPORTED <= KEYS_REMEMBERED / 2);

#[derive(Default)]
pub(super) struct StageProfile {
    pub costs: BTreeMap<RddId, Cost>,
    pub own_times: BTreeMap<RddId, Duration>,
    pub output_time: Duration,
    keys: BTreeMap<(usize, String), u64>,
}

impl StageProfile {
    pub fn add(&mut self, task: Profile) {
        for part in task.computations {
            let Owner::Rdd(rdd) = part.owner else {
                self.output_time += part.own_time;
                continue;
            };
            *self.own_times.entry(rdd).or_default() += part.own_time;
            if part.computes && part.is_whole {
                let partitions = part.portion.is_none_or(|portion| portion.index == 0).into();
                *self.costs.entry(rdd).or_default() +=
                    Cost { partitions, records: part.records, duration: part.time };
            }
        }
        for (key, records) in task.keys {
            *self.keys.entry(key).or_default() += records;
        }
        if self.keys.len() > KEYS_REMEMBERED {
            self.keys = self.take_commonest(KEYS_REMEMBERED / 2).collect();
        }
    }

    pub fn take_hot_keys(&mut self) -> Vec<HotKey> {
        let keys = self.take_commonest(KEYS_REPORTED);
        keys.map(|((partition, key), records)| HotKey { key, partition, records }).collect()
    }

    fn take_commonest(&mut self, n: usize) -> impl Iterator<Item = ((usize, String), u64)> + use<> {
        let mut keys = Vec::from_iter(std::mem::take(&mut self.keys));
        keys.sort_by_key(|&(_, records)| Reverse(records));
        keys.into_iter().take(n)
    }
}

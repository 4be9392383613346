//! Where the time and the records of tasks went.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::RddId;
use crate::events::{Cost, HotKey};

/// A stage reports this many keys, and remembers enough to find them.
const KEYS_REPORTED: usize = 8;
const KEYS_REMEMBERED: usize = 256;

/// Of one task, or summed over those of a stage.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Profile {
    pub costs: BTreeMap<RddId, Cost>,
    /// The estimated records of some keys, by partition and key.
    pub keys: BTreeMap<(usize, String), u64>,
}

impl Profile {
    pub fn add(&mut self, task: Self) {
        for (rdd, cost) in task.costs {
            *self.costs.entry(rdd).or_default() += cost;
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

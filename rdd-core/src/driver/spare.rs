//! The shuffles that only a recovery could still need. The oldest give way, so that a loop which
//! never cuts its lineage does not fill the memory and then the disk.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use rdd_sync::Mutex;

use crate::ShuffleId;
use crate::lineage::Shuffle;

/// So many of the latest stay whatever their size, as a recovery needs those first.
const ALWAYS_KEPT: usize = 4;

#[derive(Default)]
pub(super) struct SpareShuffles(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    /// Each with its size. Those that have been dropped since count until their turn comes.
    oldest_first: VecDeque<(Weak<Shuffle>, u64)>,
    /// Those that have come since the last look. Most are dropped at once.
    new: Vec<Weak<Shuffle>>,
    bytes: u64,
}

impl SpareShuffles {
    pub fn add(&self, shuffle: &Arc<Shuffle>) {
        self.0.lock().new.push(Arc::downgrade(shuffle));
    }

    /// Takes the oldest until the rest fit into `limit` bytes.
    pub fn take_beyond(&self, limit: u64) -> Vec<ShuffleId> {
        let new = std::mem::take(&mut self.0.lock().new);
        let mut new = Vec::from_iter(new.iter().filter_map(Weak::upgrade));
        new.sort_unstable_by_key(|shuffle| shuffle.layout.id);
        let (mut queue, mut taken) = (self.0.lock(), Vec::new());
        for shuffle in &new {
            let bytes = shuffle.bytes.swap(0, Ordering::Relaxed);
            if bytes > 0 {
                queue.bytes += bytes;
                queue.oldest_first.push_back((Arc::downgrade(shuffle), bytes));
            }
        }
        while queue.bytes > limit
            && queue.oldest_first.len() > ALWAYS_KEPT
            && let Some((shuffle, bytes)) = queue.oldest_first.pop_front()
        {
            queue.bytes -= bytes;
            taken.extend(shuffle.upgrade());
        }
        drop(queue);
        taken.iter().for_each(|shuffle| shuffle.is_written.store(false, Ordering::Relaxed));
        taken.iter().map(|shuffle| shuffle.layout.id).collect()
    }
}

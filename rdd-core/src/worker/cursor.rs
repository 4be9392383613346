//! Reads the map outputs that a process can reach without another.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::thread;

use bytes::Bytes;

use super::{Held, Resident};
use crate::Result;
use crate::backend::shuffle::{Blocks, MapOutputId, ShuffleStore};
use crate::protocol::{BlockTag, Message, Messages};

const REQUESTS_AT_ONCE: usize = 32;

/// Reads the buckets of one output, one after another.
pub(crate) struct OutputCursor {
    pub id: MapOutputId,
    /// Weak, so that a reader does not keep an evicted output in memory.
    resident: Weak<Resident>,
    /// Where the next bucket starts among the resident blocks, if that is known.
    position: Option<usize>,
    ahead: Option<Box<Ahead>>,
}

/// The next buckets of an output in a shared store, where a request for each would be dear.
struct Ahead {
    buckets: VecDeque<Vec<Bytes>>,
    limit: u64,
    held: Held,
}

pub(super) enum BucketBlocks {
    Resident(Arc<Resident>, Range<usize>),
    Stored(Blocks),
}

impl Iterator for BucketBlocks {
    type Item = Result<Bytes>;

    fn next(&mut self) -> Option<Result<Bytes>> {
        match self {
            Self::Resident(output, positions) => Some(Ok(output.block_at(positions.next()?))),
            Self::Stored(blocks) => blocks.next(),
        }
    }
}

impl OutputCursor {
    pub(super) fn new(id: MapOutputId, resident: Option<&Arc<Resident>>) -> Self {
        Self {
            id,
            resident: resident.map(Arc::downgrade).unwrap_or_default(),
            position: None,
            ahead: None,
        }
    }

    /// For an output in a shared store. It reads up to `limit` bytes ahead, which `held` counts.
    pub fn shared(id: MapOutputId, limit: u64, held: Held) -> Self {
        let ahead = Some(Box::new(Ahead { buckets: VecDeque::new(), limit, held }));
        Self { ahead, ..Self::new(id, None) }
    }

    /// The blocks of the first of `buckets`. The others are to follow.
    pub(super) fn read(&mut self, store: &dyn ShuffleStore, buckets: Range<usize>) -> BucketBlocks {
        let Some(output) = self.resident.upgrade() else {
            let failed = |error| Box::new(std::iter::once(Err(error))) as Blocks;
            return BucketBlocks::Stored(self.stored(store, buckets).unwrap_or_else(failed));
        };
        let start = self.position.unwrap_or_else(|| output.position_of(buckets.start));
        let own = (start..).take_while(|&at| output.bucket_at(at) == Some(buckets.start));
        let end = *self.position.insert(start + own.count());
        BucketBlocks::Resident(output, start..end)
    }

    fn stored(&mut self, store: &dyn ShuffleStore, buckets: Range<usize>) -> Result<Blocks> {
        match self.ahead.as_mut().and_then(|ahead| ahead.buckets.pop_front()) {
            Some(blocks) => Ok(Box::new(blocks.into_iter().map(Ok))),
            None => store.read(self.id, buckets.start),
        }
    }

    fn has_run_dry(&self) -> bool {
        self.ahead.as_ref().is_some_and(|ahead| ahead.buckets.is_empty())
    }

    /// A failure is left for the read of the bucket itself to report.
    fn fetch_ahead(&mut self, store: &dyn ShuffleStore, buckets: Range<usize>) {
        if let Some(ahead) = &mut self.ahead {
            ahead.buckets =
                store.read_ahead(self.id, buckets, ahead.limit).unwrap_or_default().into();
            ahead.held.resize(ahead.buckets.iter().flatten().map(|block| block.len() as u64).sum());
        }
    }
}

/// Fetches ahead for all outputs in a shared store that have nothing at hand, many at a time.
fn refill(store: &dyn ShuffleStore, buckets: Range<usize>, cursors: &mut [OutputCursor]) {
    let mut dry = Vec::from_iter(cursors.iter_mut().filter(|cursor| cursor.has_run_dry()));
    if dry.is_empty() {
        return;
    }
    let share = dry.len().div_ceil(REQUESTS_AT_ONCE);
    let fetch = |cursors: &mut [&mut OutputCursor]| {
        cursors.iter_mut().for_each(|cursor| cursor.fetch_ahead(store, buckets.clone()));
    };
    thread::scope(|scope| {
        let mut shares = dry.chunks_mut(share);
        let own = shares.next();
        // Without a thread, each bucket is read by itself in its turn.
        shares.for_each(|share| drop(thread::Builder::new().spawn_scoped(scope, || fetch(share))));
        own.into_iter().for_each(fetch);
    });
}

/// The blocks in some lanes of one partition, in the order in which a reducer reads them.
pub(super) fn lane_by_lane(
    store: Arc<dyn ShuffleStore>,
    first_bucket: usize,
    lanes: Range<usize>,
    mut cursors: Vec<OutputCursor>,
) -> Messages {
    let (outputs, end) = (cursors.len(), first_bucket + lanes.end);
    let places = lanes.flat_map(move |lane| (0..outputs).map(move |at| (lane, at)));
    Box::new(places.flat_map(move |(lane, at)| {
        if at == 0 {
            refill(&*store, first_bucket + lane..end, &mut cursors);
        }
        let blocks = cursors[at].read(&*store, first_bucket + lane..end);
        let tag = BlockTag::of(lane, cursors[at].id);
        let tag = if matches!(blocks, BucketBlocks::Resident(..)) { tag.resident() } else { tag };
        blocks.map(move |block| {
            Ok(match block {
                Ok(bytes) => Message { tag: tag.0, bytes },
                Err(error) => Message { tag: tag.lost().0, bytes: error.to_string().into() },
            })
        })
    }))
}

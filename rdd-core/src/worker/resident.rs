//! One map output in memory.

use bytes::Bytes;

use super::Held;

/// A block below this size shares its allocation with its neighbours. A wide shuffle has a record
/// or two in each bucket, and an allocation for each would take several times their size.
const SMALL_BYTES: usize = 1 << 10;

pub(crate) struct Resident {
    /// Ordered by bucket.
    blocks: Vec<Place>,
    buffers: Vec<Bytes>,
    pub held: Held,
}

/// A block ends where the next one starts, or else with its buffer.
struct Place {
    bucket: u32,
    buffer: u32,
    start: u32,
}

impl Resident {
    /// Takes blocks that are ordered by bucket, and has `held` count them.
    pub fn new(blocks: Vec<(usize, Bytes)>, mut held: Held) -> Self {
        let (mut places, mut buffers) = (Vec::with_capacity(blocks.len()), Vec::new());
        let are_small =
            |(_, a): &(_, Bytes), (_, b): &(_, Bytes)| a.len().max(b.len()) < SMALL_BYTES;
        let runs = blocks.chunk_by(are_small);
        for run in runs.flat_map(|run| run.chunks(u32::MAX as usize / SMALL_BYTES)) {
            let (buffer, mut end) = (buffers.len() as u32, 0);
            for (bucket, block) in run {
                places.push(Place { bucket: *bucket as u32, buffer, start: end as u32 });
                end += block.len();
            }
            buffers.push(match run {
                [(_, alone)] => alone.clone(),
                _ => Vec::from_iter(run.iter().map(|(_, block)| &block[..])).concat().into(),
            });
        }
        let bytes: usize = buffers.iter().map(|it| it.len() + size_of::<Bytes>()).sum();
        held.resize((bytes + size_of_val(&places[..])) as u64);
        Self { blocks: places, buffers, held }
    }

    /// The position of the first block that is not of an earlier bucket.
    pub(super) fn position_of(&self, bucket: usize) -> usize {
        self.blocks.partition_point(|place| (place.bucket as usize) < bucket)
    }

    /// The bucket of each block.
    pub(super) fn buckets(&self) -> impl Iterator<Item = usize> {
        self.blocks.iter().map(|place| place.bucket as usize)
    }

    pub(super) fn bucket_at(&self, position: usize) -> Option<usize> {
        Some(self.blocks.get(position)?.bucket as usize)
    }

    pub(super) fn block_at(&self, position: usize) -> Bytes {
        let Place { buffer, start, .. } = self.blocks[position];
        let next = self.blocks.get(position + 1).filter(|next| next.buffer == buffer);
        let buffer = &self.buffers[buffer as usize];
        buffer.slice(start as usize..next.map_or(buffer.len(), |next| next.start as usize))
    }
}

//! One map output in memory.

use std::sync::Arc;

use super::Held;
use crate::batches::{Block, TypedBlock};

pub(crate) struct Resident {
    /// Ordered by bucket.
    pub blocks: Vec<(usize, Block)>,
    pub tails: Option<Tails>,
    pub buckets: usize,
    pub held: Held,
}

/// The last records of all buckets in one allocation. A wide shuffle has a record or two in each
/// bucket, and a block for each would take many times their size.
pub(crate) struct Tails {
    pub records: Arc<dyn TypedBlock>,
    /// Each bucket that has some, ascending, with the position at which they end.
    pub ends: Vec<(u32, u32)>,
}

impl Tails {
    fn block(&self, index: usize) -> (usize, Block) {
        let (bucket, end) = self.ends[index];
        let start = self.ends[..index].last().map_or(0, |&(_, end)| end);
        (bucket as usize, Block::Typed(self.records.clone(), start as usize..end as usize))
    }

    pub fn blocks(&self) -> impl Iterator<Item = (usize, Block)> {
        (0..self.ends.len()).map(|index| self.block(index))
    }
}

impl Resident {
    /// The block that has this position among those of a bucket. `guess` saves the search among the
    /// tails, which in a wide shuffle misses the CPU's cache at every step.
    pub(super) fn block(&self, bucket: usize, position: usize, guess: usize) -> Option<Block> {
        let rest = &self.blocks[self.blocks.partition_point(|(other, _)| *other < bucket)..];
        let own = &rest[..rest.partition_point(|(other, _)| *other == bucket)];
        if position != own.len() {
            return own.get(position).map(|(_, block)| block.clone());
        }
        let tails = self.tails.as_ref()?;
        let bucket_of = |&(bucket, _): &(u32, u32)| bucket as usize;
        let index = match tails.ends.get(guess).map(bucket_of) == Some(bucket) {
            true => guess,
            false => tails.ends.binary_search_by_key(&bucket, bucket_of).ok()?,
        };
        Some(tails.block(index).1)
    }

    /// Starts to load the tail that has this position.
    pub(super) fn prefetch_tail(&self, index: usize) {
        if let Some(Tails { records, ends }) = &self.tails
            && let Some(&(_, end)) = ends.get(index)
        {
            records.prefetch(end as usize - 1);
        }
    }

    /// All blocks, ordered by bucket.
    pub(super) fn all(&self) -> Vec<(usize, Block)> {
        let mut all = self.blocks.clone();
        all.extend(self.tails.iter().flat_map(Tails::blocks));
        all.sort_by_key(|(bucket, _)| *bucket);
        all
    }
}

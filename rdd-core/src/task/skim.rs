//! Lets a reader that wants only a sample spare its source the work of making the other records.
//!
//! The rate changes only after a fixed number of the source's records, so what is picked does not
//! depend on how they were cut into batches.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::partitioner::hash_key;

const RECORDS_AT_ONE_RATE: u64 = 1024;

/// Tells a source which records to pass over, while a sort samples it.
///
/// [`Partition::skim`](crate::Partition::skim) gives one. The default passes over nothing.
#[derive(Default)]
pub struct Skim {
    rate: Option<Arc<Rate>>,
    seed: u64,
    draws: u64,
}

impl Skim {
    /// How many records to pass over before the next one is made. Ask anew for each record. What is
    /// left of a gap at the end of a file may be forgotten.
    #[inline]
    pub fn gap(&mut self) -> usize {
        if self.has_gaps() { self.draw() } else { 0 }
    }

    /// Whether gaps can be longer than 0. This does not change in the middle of a batch.
    #[inline]
    pub fn has_gaps(&self) -> bool {
        self.rate.as_ref().is_some_and(|rate| rate.stride() > 1)
    }

    /// Geometric, so that each record has the same chance.
    fn draw(&mut self) -> usize {
        self.draws += 1;
        let stride = self.rate.as_ref().map_or(1, |rate| rate.stride());
        let bits = hash_key(&(self.seed, self.draws)) >> 11;
        let uniform = (bits + 1) as f64 / (1_u64 << 53) as f64;
        (uniform.ln() / (-1.0 / stride as f64).ln_1p()) as usize
    }
}

impl fmt::Debug for Skim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Skim").finish_non_exhaustive()
    }
}

/// What a reader shares with its source, through operators that look at one record at a time.
pub(crate) struct Rate {
    seed: u64,
    stride: AtomicU64,
    /// How many [`Skim`]s the source has asked for, and how many records it has made.
    skims: AtomicU64,
    records: AtomicU64,
}

impl Rate {
    pub fn new(seed: u64) -> Arc<Self> {
        let (skims, records) = Default::default();
        Arc::new(Self { seed, stride: AtomicU64::new(1), skims, records })
    }

    /// The source makes one record in so many.
    #[inline]
    pub fn stride(&self) -> u64 {
        self.stride.load(Relaxed)
    }

    /// Asks for a new stride, which a source that skims takes up when a change is due. Returns the
    /// most records that the next batch may have.
    pub fn ask_for(&self, stride: u64) -> usize {
        let made = self.records.load(Relaxed) % RECORDS_AT_ONE_RATE;
        if made == 0 && self.skims.load(Relaxed) > 0 {
            self.stride.store(stride, Relaxed);
        }
        (RECORDS_AT_ONE_RATE - made) as usize
    }

    pub(super) fn skim(self: &Arc<Self>) -> Skim {
        let seed = hash_key(&(self.seed, self.skims.fetch_add(1, Relaxed)));
        Skim { rate: Some(self.clone()), seed, draws: 0 }
    }

    pub(super) fn count(&self, records: usize) {
        self.records.fetch_add(records as u64, Relaxed);
    }
}

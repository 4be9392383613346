//! Encodes records straight into the blocks of their buckets.
//!
//! Records that own memory can then be dropped in the order in which they were made, while they are
//! in the CPU's cache. That costs an allocator far less than dropping them bucket by bucket later.

use std::hash::{BuildHasher, Hasher};
use std::mem::take;

use bytes::Bytes;
use foldhash::fast::FixedState;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::block::{HEADER_BYTES, TAGGED, append_paths, seal, write_header};
use crate::packed::{Branches, Path, Shapes, Verdict, Written, write_checked};
use crate::primitives::Input;
use crate::records::Slice;
use crate::{Result, tagged};

const FIRST_BUFFER_BYTES: usize = 128;

/// Small enough to stay in the CPU's first cache.
const STAGE_BYTES: usize = 8 << 10;
const KEPT_STAGE_BYTES: usize = 64 << 10;

/// An open block for each of some buckets. All records must have one type.
pub struct Scatter {
    buckets: Buckets,
    /// A run of records is written here, end to end, and then copied to its buckets.
    stage: Vec<u8>,
    branches: Branches,
    shapes: Shapes,
}

struct Buckets {
    open: Vec<OpenBlock>,
    full: Vec<(usize, Bytes)>,
    block_bytes: usize,
    buffer_bytes: usize,
    form: Form,
    in_order: bool,
    seals: bool,
}

/// How the records of all open blocks are encoded.
enum Form {
    /// With these values described.
    Packed(Vec<Path>),
    /// Once a record has had no packed encoding.
    Tagged,
}

#[derive(Clone, Default)]
struct OpenBlock {
    /// Empty, or room for a header and the records.
    buffer: Vec<u8>,
    records: usize,
    /// Of tagged records.
    type_names: u64,
    /// Of all records of the bucket.
    fingerprint: u64,
}

impl Scatter {
    /// Blocks will have about `block_bytes`, unless one record has more.
    pub fn new(buckets: usize, block_bytes: usize) -> Self {
        let buckets = Buckets {
            open: vec![OpenBlock::default(); buckets],
            full: Vec::new(),
            block_bytes,
            buffer_bytes: 0,
            form: Form::Packed(Vec::new()),
            in_order: true,
            seals: true,
        };
        let (stage, shapes) = Default::default();
        Self { buckets, stage, branches: Branches::describing(&[]), shapes }
    }

    /// Makes the [fingerprint](Self::fingerprint) ignore the records' order and buckets.
    #[must_use]
    pub fn in_any_order(mut self) -> Self {
        self.buckets.in_order = false;
        self
    }

    /// Leaves out the checksums, for [`seal_block`](crate::seal_block) to add where they are needed.
    /// Writing them is 5% of a job that groups integers.
    #[must_use]
    pub fn unsealed(mut self) -> Self {
        self.buckets.seals = false;
        self
    }

    /// Adds each record to its bucket.
    pub fn push<T: Serialize + DeserializeOwned>(
        &mut self,
        records: &[T],
        buckets: &[usize],
    ) -> Result<()> {
        self.push_erased(&Slice(records), &buckets[..records.len()])
    }

    fn push_erased(&mut self, records: &dyn Written, buckets: &[usize]) -> Result<()> {
        let packed = match self.buckets.form {
            Form::Packed(_) => self.push_packed(records, buckets),
            Form::Tagged => 0,
        };
        for (index, &bucket) in buckets.iter().enumerate().skip(packed) {
            self.push_tagged(records, index, bucket)?;
        }
        if self.stage.capacity() > KEPT_STAGE_BYTES {
            self.stage = Vec::new();
        }
        Ok(())
    }

    /// Says how many it took: it stops at one that has no packed encoding.
    fn push_packed(&mut self, records: &dyn Written, buckets: &[usize]) -> usize {
        let mut done = 0;
        self.stage.resize(self.stage.len().max(STAGE_BYTES), 0);
        while done < buckets.len() {
            let (room, rest) = (&mut self.stage, done..buckets.len());
            let (written, verdict) = write_checked(records, rest, room, &mut self.branches);
            self.buckets.add_run(&self.stage, &self.branches.ends[..written], &buckets[done..]);
            done += written;
            match verdict {
                Verdict::Full if written == 0 => self.stage = vec![0; self.stage.len() * 4],
                // The work on the record that did not fit is lost, so that must be one of many.
                Verdict::Full if written < 8 && self.stage.len() < KEPT_STAGE_BYTES => {
                    self.stage = vec![0; self.stage.len() * 2];
                }
                Verdict::Full | Verdict::ComesBack => {}
                Verdict::Describe(paths) => {
                    self.branches.described.paths.clone_from(&paths);
                    self.buckets.change_form(Form::Packed(paths));
                }
                Verdict::Unfit => {
                    self.buckets.change_form(Form::Tagged);
                    break;
                }
            }
        }
        done
    }

    fn push_tagged(&mut self, records: &dyn Written, index: usize, bucket: usize) -> Result<()> {
        // In another order, this record might have come while blocks were still packed.
        let Self { stage, branches, shapes, .. } = self;
        let packed = (!self.buckets.in_order).then(|| {
            stage.resize(stage.len() + FIRST_BUFFER_BYTES, 0);
            shapes.pack(records, index, stage, branches).map(hash_of)
        });
        self.stage.clear();
        let write = &mut |writer: &mut _| records.write_tagged(index..index + 1, writer);
        let type_names = tagged::append(&mut self.stage, write)?;
        let hash =
            packed.flatten().map_or_else(|| tagged::next_digest(&mut Input(&self.stage)), Ok)?;
        let block = self.buckets.make_way(bucket, self.stage.len(), hash);
        block.buffer.extend(&self.stage);
        block.type_names = block.type_names.wrapping_add(type_names);
        Ok(())
    }

    /// The memory that the open blocks take.
    pub fn buffer_bytes(&self) -> usize {
        self.buckets.buffer_bytes
    }

    /// The blocks that have filled up since the last call, with their buckets.
    pub fn take_full(&mut self) -> Vec<(usize, Bytes)> {
        take(&mut self.buckets.full)
    }

    /// All blocks that have not been taken, full or not. More records may follow.
    pub fn take_all(&mut self) -> Vec<(usize, Bytes)> {
        self.buckets.close_all();
        self.take_full()
    }

    /// A checksum of all records so far and of their buckets. It does not depend on how they were
    /// cut into calls or blocks, or on the order within their hash maps and sets.
    pub fn fingerprint(&self) -> u64 {
        let Buckets { open, in_order, .. } = &self.buckets;
        open.iter().fold(0, |all, block| extend(all, block.fingerprint, *in_order))
    }
}

#[inline(always)]
fn hash_of(record: &[u8]) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    hasher.write(record);
    // A sum of hashes needs each to be mixed once more.
    hasher.write_u8(1);
    hasher.finish()
}

#[inline]
fn extend(fingerprint: u64, hash: u64, in_order: bool) -> u64 {
    let shuffled = fingerprint.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23);
    if in_order { shuffled } else { fingerprint }.wrapping_add(hash)
}

impl Buckets {
    /// Copies the records that end at `ends` in `stage`.
    fn add_run(&mut self, stage: &[u8], ends: &[usize], buckets: &[usize]) {
        let width = ends.first().map_or(0, |end| *end);
        let is_even = || ends.array_windows().fold(true, |all, [a, b]| all & (b - a == width));
        let buckets = &buckets[..ends.len()];
        match width {
            8 if is_even() => self.add_even::<8>(stage, buckets),
            12 if is_even() => self.add_even::<12>(stage, buckets),
            16 if is_even() => self.add_even::<16>(stage, buckets),
            24 if is_even() => self.add_even::<24>(stage, buckets),
            32 if is_even() => self.add_even::<32>(stage, buckets),
            _ => self.add_uneven(stage, ends, buckets),
        }
    }

    /// For records of a few numbers, which are hashed and copied without a look at their length.
    /// `packed/numbers.rs` has the gain.
    #[inline(never)]
    fn add_even<const WIDTH: usize>(&mut self, stage: &[u8], buckets: &[usize]) {
        for (record, &bucket) in stage.as_chunks::<WIDTH>().0.iter().zip(buckets) {
            self.make_way(bucket, WIDTH, hash_of(record)).buffer.extend_from_slice(record);
        }
    }

    #[inline(never)]
    fn add_uneven(&mut self, stage: &[u8], ends: &[usize], buckets: &[usize]) {
        let mut start = 0;
        for (&end, &bucket) in ends.iter().zip(buckets) {
            let record = &stage[start..end];
            self.make_way(bucket, record.len(), hash_of(record)).buffer.extend_from_slice(record);
            start = end;
        }
    }

    /// Counts a record, and gives a block with room for its `len` bytes.
    #[inline(always)]
    fn make_way(&mut self, bucket: usize, len: usize, hash: u64) -> &mut OpenBlock {
        let buffer = &self.open[bucket].buffer;
        if buffer.capacity() - buffer.len() < len.max(1) {
            self.make_room(bucket, len);
        }
        let block = &mut self.open[bucket];
        block.records += 1;
        block.fingerprint = extend(block.fingerprint, hash, self.in_order);
        block
    }

    #[cold]
    fn make_room(&mut self, bucket: usize, len: usize) {
        let buffer = &self.open[bucket].buffer;
        let wanted = (buffer.capacity() * 4).max(FIRST_BUFFER_BYTES).min(self.block_bytes);
        if buffer.len() + len > self.block_bytes {
            self.close(bucket);
        }
        let buffer = &mut self.open[bucket].buffer;
        let (before, used) = (buffer.capacity(), buffer.len().max(HEADER_BYTES));
        buffer.reserve_exact(wanted.max(used + len) - buffer.len());
        buffer.resize(used, 0);
        self.buffer_bytes += buffer.capacity() - before;
    }

    fn close(&mut self, bucket: usize) {
        let block = &mut self.open[bucket];
        if block.records == 0 {
            return;
        }
        let (mut bytes, mut end) = (take(&mut block.buffer), Vec::new());
        self.buffer_bytes -= bytes.capacity();
        let flags = match &self.form {
            Form::Packed(described) => append_paths(&mut end, described),
            Form::Tagged => {
                end.extend(take(&mut block.type_names).to_le_bytes());
                TAGGED
            }
        };
        // The memory budget counts a block by its length.
        if !end.is_empty() || bytes.capacity() - bytes.len() > bytes.len() / 16 {
            bytes = [bytes, end].concat();
        }
        write_header(&mut bytes, flags, take(&mut block.records));
        if self.seals {
            seal(&mut bytes);
        }
        self.full.push((bucket, bytes.into()));
    }

    fn close_all(&mut self) {
        (0..self.open.len()).for_each(|bucket| self.close(bucket));
    }

    fn change_form(&mut self, form: Form) {
        self.close_all();
        self.form = form;
    }
}

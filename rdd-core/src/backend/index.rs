//! The index of a file of blocks. Spills, the disk cache and all shuffles keep their blocks end to
//! end in the order in which they came, and find them again by this.

use std::ops::Range;

use bytes::Bytes;
use rdd_codec::{Compression, block_checksum, decode_block, encode_block};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Where the blocks of each bucket lie. A file that was cut or overwritten cannot pass for one with
/// other blocks.
#[derive(Clone, Debug, Default)]
pub struct BlockIndex {
    places: Vec<BlockPlace>,
    end: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct BlockPlace {
    bucket: u32,
    checksum: u32,
    start: u64,
    end: u64,
}

impl BlockIndex {
    /// Notes a block that has been added to the end of the file.
    pub fn add(&mut self, bucket: usize, block: &[u8]) {
        let (start, checksum) = (self.end, block_checksum(block));
        self.end += block.len() as u64;
        self.places.push(BlockPlace { bucket: bucket as u32, checksum, start, end: self.end });
    }

    /// Must come before any look-up, unless the buckets came in ascending order.
    pub fn sort(&mut self) {
        self.places.sort_by_key(|place| place.bucket);
        self.places.shrink_to_fit();
    }

    pub(crate) fn blocks(&self) -> usize {
        self.places.len()
    }

    pub(crate) fn file_bytes(&self) -> u64 {
        self.end
    }

    /// The index as a block.
    pub fn encode(&self) -> Result<Bytes> {
        Ok(encode_block(&self.places, Compression::Never)?)
    }

    /// Reads what [`encode`](Self::encode) or `take_pages` gave, for a file of `end` bytes.
    pub fn decode(block: &[u8], end: u64) -> Result<Self> {
        let places: Vec<BlockPlace> = decode_block(block)?;
        if places.iter().any(|place| place.start > place.end || place.end > end) {
            return Err(Error::invalid_data("an index does not fit its file"));
        }
        Ok(Self { places, end })
    }

    /// Empties the index into numbered pages, each a block for so many `buckets`.
    pub(crate) fn take_pages(&mut self, buckets: usize) -> Result<Vec<(usize, Bytes)>> {
        let (places, page_of) = (std::mem::take(&mut self.places), |place: &BlockPlace| {
            place.bucket as usize / buckets
        });
        let encode =
            |page: &[BlockPlace]| Ok((page_of(&page[0]), encode_block(page, Compression::Never)?));
        places.chunk_by(|a, b| page_of(a) == page_of(b)).map(encode).collect()
    }

    fn places_of(&self, buckets: Range<usize>) -> &[BlockPlace] {
        let before = |bucket| self.places.partition_point(|place| (place.bucket as usize) < bucket);
        &self.places[before(buckets.start)..before(buckets.end)]
    }

    /// The first of `buckets` whose blocks take at most so many `bytes` together.
    pub fn within(&self, buckets: Range<usize>, bytes: u64) -> Range<usize> {
        let mut total = 0;
        let beyond = self.places_of(buckets.clone()).iter().find(|place| {
            total += place.end - place.start;
            total > bytes
        });
        buckets.start..beyond.map_or(buckets.end, |place| place.bucket as usize)
    }

    /// The blocks of some buckets in the order of the file, each with its bucket. `read` gives a
    /// range of the file, and is asked for neighbours together, up to `request_bytes`.
    pub fn read<F: Fn(Range<u64>) -> Result<Bytes>>(
        &self,
        buckets: Range<usize>,
        request_bytes: u64,
        read: F,
    ) -> impl Iterator<Item = Result<(usize, Bytes)>> + use<F> {
        let mut places = self.places_of(buckets).to_vec();
        places.sort_unstable_by_key(|place| place.start);
        let (mut places, mut ahead) = (places.into_iter(), Bytes::new());
        let mut next = move || {
            let Some(BlockPlace { bucket, checksum, start, end }) = places.next() else {
                return Ok(None);
            };
            if ahead.is_empty() {
                let mut last = end;
                for next in places.as_slice() {
                    if next.start != last || next.end - start > request_bytes {
                        break;
                    }
                    last = next.end;
                }
                ahead = read(start..last)?;
            }
            let block = ahead.split_to(ahead.len().min((end - start) as usize));
            if block.len() as u64 != end - start || block_checksum(&block) != checksum {
                return Err(Error::invalid_data("a block is not where it was written"));
            }
            Ok(Some((bucket as usize, block)))
        };
        std::iter::from_fn(move || next().transpose())
    }
}

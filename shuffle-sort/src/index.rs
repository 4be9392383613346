//! The index of a map output, from which one partition can be read and checked on its own.
//!
//! It is a slot for each partition, and then a list for each partition. A list is the extents of
//! the partition's blocks in the data file. A slot is the extent of a list in this file, a checksum
//! of the list, and a checksum of the slot and its number. All numbers are little-endian.

use std::io::{self, Read, Seek, SeekFrom};

use bytes::{Buf, BufMut};
use rdd_core::{Error, Result};

const EXTENT_BYTES: usize = 16;
const SLOT_BYTES: usize = EXTENT_BYTES + 4 + 4;

/// A run of bytes in a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Extent {
    pub start: u64,
    pub len: u64,
}

impl Extent {
    fn put(self, out: &mut Vec<u8>) {
        out.put_u64_le(self.start);
        out.put_u64_le(self.len);
    }

    fn get(bytes: &mut &[u8]) -> Self {
        Self { start: bytes.get_u64_le(), len: bytes.get_u64_le() }
    }
}

/// One bit for each partition.
pub(crate) struct PartitionSet(Vec<u8>);

impl PartitionSet {
    pub fn contains(&self, partition: usize) -> bool {
        self.0.get(partition / 8).is_some_and(|bits| bits >> (partition % 8) & 1 == 1)
    }
}

/// Follows the blocks as they are appended to the data file.
pub(crate) struct IndexBuilder {
    partitions: usize,
    blocks: Vec<(usize, Extent)>,
}

impl IndexBuilder {
    pub fn new(partitions: usize) -> Self {
        Self { partitions, blocks: Vec::new() }
    }

    /// The partitions that have blocks.
    pub fn occupied(&self) -> PartitionSet {
        let mut bits = vec![0; self.partitions.div_ceil(8)];
        for (partition, _) in &self.blocks {
            bits[partition / 8] |= 1 << (partition % 8);
        }
        PartitionSet(bits)
    }

    pub fn add(&mut self, partition: usize, len: u64) -> Result<()> {
        if partition >= self.partitions {
            return Err(Error::invalid_input(format!(
                "a map output of {} partitions has no partition {partition}",
                self.partitions
            )));
        }
        let start = self.blocks.last().map_or(0, |(_, last)| last.start + last.len);
        self.blocks.push((partition, Extent { start, len }));
        Ok(())
    }

    pub fn finish(mut self) -> Vec<u8> {
        // The sort is stable, so each partition keeps the order of its runs.
        self.blocks.sort_by_key(|(partition, _)| *partition);
        let mut blocks = self.blocks.into_iter().peekable();
        let (mut slots, mut lists) = (Vec::new(), Vec::new());
        for partition in 0..self.partitions {
            let (slot_start, list_start) = (slots.len(), lists.len());
            while let Some((_, extent)) = blocks.next_if(|(to, _)| *to == partition) {
                extent.put(&mut lists);
            }
            let list = &lists[list_start..];
            let extent = Extent {
                start: (self.partitions * SLOT_BYTES + list_start) as u64,
                len: list.len() as u64,
            };
            extent.put(&mut slots);
            slots.put_u32_le(checksum(partition, list));
            slots.put_u32_le(checksum(partition, &slots[slot_start..]));
        }
        slots.append(&mut lists);
        slots
    }
}

/// Where the blocks of a partition lie in the data file.
pub(crate) fn look_up(mut index: impl Read + Seek, partition: usize) -> io::Result<Vec<Extent>> {
    let mut slot = [0; SLOT_BYTES];
    index.seek(SeekFrom::Start((partition * SLOT_BYTES) as u64))?;
    index.read_exact(&mut slot)?;
    let mut fields = &slot[..];
    let (extent, list_checksum) = (Extent::get(&mut fields), fields.get_u32_le());
    // The slot is checked first, so that a damaged length is never allocated.
    verify(partition, &slot[..SLOT_BYTES - 4], fields.get_u32_le())?;

    let mut list = vec![0; extent.len as usize];
    index.seek(SeekFrom::Start(extent.start))?;
    index.read_exact(&mut list)?;
    verify(partition, &list, list_checksum)?;
    Ok(list.chunks_exact(EXTENT_BYTES).map(|mut bytes| Extent::get(&mut bytes)).collect())
}

fn checksum(partition: usize, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&(partition as u64).to_le_bytes());
    hasher.update(bytes);
    hasher.finalize()
}

fn verify(partition: usize, bytes: &[u8], expected: u32) -> io::Result<()> {
    if checksum(partition, bytes) == expected {
        return Ok(());
    }
    let message = format!("the index is damaged at partition {partition}");
    Err(io::Error::new(io::ErrorKind::InvalidData, message))
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64;

    use super::*;

    const PARTITIONS: usize = 5;

    fn two_runs() -> Vec<u8> {
        let mut index = IndexBuilder::new(PARTITIONS);
        for (partition, len) in [(0, 10), (3, 20), (0, 30), (1, 40)] {
            index.add(partition, len).unwrap();
        }
        index.finish()
    }

    #[test]
    fn merges_runs() {
        let file = two_runs();
        let extents = [(0, 10), (30, 30)].map(|(start, len)| Extent { start, len });
        assert_eq!(look_up(Cursor::new(&file), 0).unwrap(), extents);
        assert_eq!(look_up(Cursor::new(&file), 4).unwrap(), []);
    }

    #[test]
    fn every_flipped_bit_is_noticed() {
        let whole = two_runs();
        for bit in 0..whole.len() * 8 {
            let mut flipped = whole.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            let refused = (0..PARTITIONS).filter(|&p| look_up(Cursor::new(&flipped), p).is_err());
            assert_eq!(refused.count(), 1, "bit {bit}");
        }
    }

    #[test]
    fn arbitrary_bytes_are_refused() {
        let mut random = Pcg64::seed_from_u64(1);
        for len in 0..500 {
            let noise = (0..len).map(|_| random.random()).collect();
            for bytes in [noise, vec![0; len], vec![0xff; len]] {
                assert!(
                    (0..PARTITIONS).all(|p| look_up(Cursor::new(&bytes), p).is_err()),
                    "{bytes:?}"
                );
            }
        }
    }
}

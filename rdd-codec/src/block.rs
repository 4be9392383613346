//! Blocks: records with their count and a checksum.
//!
//! | Bytes | Holds |
//! |---|---|
//! | 4 | the CRC-32 of all that follows |
//! | 1 | flags: `TAGGED`, `COMPRESSED` |
//! | 8 | the number of records |
//! | 8 | the length of the encoded records, uncompressed |
//! | 4 | only if compressed: the CRC-32 that the block had before |
//! | | the encoded records |

use std::borrow::Cow;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::input::Input;
use crate::{Error, Result, compress, packed, tagged};

const CHECKSUM_BYTES: usize = 4;
const HEADER_BYTES: usize = CHECKSUM_BYTES + 1 + 8 + 8;
const TAGGED: u8 = 1;
const COMPRESSED: u8 = 2;

/// Whether to compress a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// Leave it as it is.
    Never,
    /// Use LZ4 if a sample of the block shrinks enough to repay the time.
    IfItPays,
}

/// Encodes records as one block, which only this executable may read.
///
/// Records that serialise alike give the same bytes.
pub fn encode_block<T: Serialize + DeserializeOwned>(
    records: &[T],
    compression: Compression,
) -> Result<Bytes> {
    let (block, flags) = match packed::write_records(records, blank_header(size_of_val(records))) {
        Some(block) => (block, 0),
        None => (tagged::write_records(records, &[0; HEADER_BYTES])?, TAGGED),
    };
    Ok(finish(block, flags, records.len(), compression))
}

/// Decodes the records of a block, or fails if it is damaged or one of them has changed.
pub fn decode_block<T: Serialize + DeserializeOwned>(block: &[u8]) -> Result<Vec<T>> {
    let (header, encoded) = open(block)?;
    if header.flags & TAGGED == 0 {
        packed::read_records(&encoded, header.count)
    } else {
        tagged::read_records(&encoded, header.count)
    }
}

/// Checks that a block is whole and undamaged, without decoding it.
pub fn verify_block(block: &[u8]) -> Result<()> {
    Header::verified(block).map(drop)
}

/// The checksum in a block's header, which compression does not change. 0 if there is no header.
pub fn block_checksum(block: &[u8]) -> u32 {
    Header::parse(block).map_or(0, |(header, _)| header.plain_checksum)
}

/// Compresses a block, as if it had been encoded with [`Compression::IfItPays`].
pub fn compress_block(block: Bytes) -> Bytes {
    compressed(&block).map_or(block, into_bytes)
}

/// Room for `count` records, unless their bytes show that to be out of proportion.
pub(crate) fn vec_for<T>(count: usize, encoded: &[u8]) -> Vec<T> {
    Vec::with_capacity(count.min(encoded.len().saturating_mul(32) / size_of::<T>().max(1)))
}

struct Header {
    flags: u8,
    count: usize,
    plain_len: usize,
    plain_checksum: u32,
}

impl Header {
    /// Splits a block into its header and the rest.
    fn parse(block: &[u8]) -> Option<(Self, &[u8])> {
        let mut input = Input(block);
        let mut plain_checksum = u32::from_le_bytes(input.array().ok()?);
        let flags = input.byte().ok()?;
        let count = u64::from_le_bytes(input.array().ok()?).try_into().ok()?;
        let plain_len = u64::from_le_bytes(input.array().ok()?).try_into().ok()?;
        if flags & COMPRESSED != 0 {
            plain_checksum = u32::from_le_bytes(input.array().ok()?);
        }
        Some((
            Self {
                flags,
                count,
                plain_len,
                plain_checksum,
            },
            input.0,
        ))
    }

    fn verified(block: &[u8]) -> Result<(Self, &[u8])> {
        let damaged = |how| Error::new(format_args!("a block is damaged: {how}"));
        let (header, rest) = Self::parse(block).ok_or_else(|| damaged("it has no header"))?;
        let is_plain = header.flags & COMPRESSED == 0;
        if (is_plain && rest.len() != header.plain_len) || header.count > header.plain_len {
            return Err(damaged("its length is wrong"));
        }
        if block[..CHECKSUM_BYTES] != checksum(block) {
            return Err(damaged("its checksum is wrong"));
        }
        Ok((header, rest))
    }
}

fn checksum(block: &[u8]) -> [u8; CHECKSUM_BYTES] {
    crc32fast::hash(&block[CHECKSUM_BYTES..]).to_le_bytes()
}

fn seal(block: &mut [u8]) {
    let checksum = checksum(block);
    block[..CHECKSUM_BYTES].copy_from_slice(&checksum);
}

fn blank_header(room_after: usize) -> Vec<u8> {
    let mut block = Vec::with_capacity(HEADER_BYTES + room_after);
    block.resize(HEADER_BYTES, 0);
    block
}

/// Fills in the blank header.
fn finish(mut block: Vec<u8>, flags: u8, count: usize, compression: Compression) -> Bytes {
    let plain_len = (block.len() - HEADER_BYTES) as u64;
    block[4] = flags;
    block[5..13].copy_from_slice(&(count as u64).to_le_bytes());
    block[13..HEADER_BYTES].copy_from_slice(&plain_len.to_le_bytes());
    seal(&mut block);
    match compression {
        Compression::Never => into_bytes(block),
        Compression::IfItPays => into_bytes(compressed(&block).unwrap_or(block)),
    }
}

/// Gives back spare capacity, since the memory budget counts a block by its length.
fn into_bytes(block: Vec<u8>) -> Bytes {
    block.into_boxed_slice().into()
}

fn compressed(block: &[u8]) -> Option<Vec<u8>> {
    let (header, plain) = Header::parse(block)?;
    if header.flags & COMPRESSED != 0 || !compress::pays(plain) {
        return None;
    }
    let mut smaller = [&block[..HEADER_BYTES], &block[..CHECKSUM_BYTES]].concat();
    smaller[4] |= COMPRESSED;
    compress::compress(plain, &mut smaller);
    seal(&mut smaller);
    (smaller.len() < block.len()).then_some(smaller)
}

/// Verifies a block, and gives its encoded records.
fn open(block: &[u8]) -> Result<(Header, Cow<'_, [u8]>)> {
    let (header, stored) = Header::verified(block)?;
    if header.flags & COMPRESSED == 0 {
        return Ok((header, stored.into()));
    }
    let plain = compress::decompress(stored, header.plain_len)?;
    Ok((header, plain.into()))
}

//! Blocks: records with their count and a checksum.
//!
//! | Bytes | Holds |
//! |---|---|
//! | 4 | the CRC-32 of all that follows; 0 until the block is sealed |
//! | 1 | flags: `TAGGED`, `COMPRESSED`, `DESCRIBED` |
//! | 8 | the number of records |
//! | 8 | the length of the encoded records, uncompressed |
//! | 4 | only if compressed: the CRC-32 that the block had before |
//! | | the encoded records |
//! | | only if `DESCRIBED`: the paths of the described values, 8 bytes each, and their number |

use std::borrow::Cow;

use bytes::{BufMut, Bytes, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::packed::Path;
use crate::primitives::Input;
use crate::records::{Decoded, Read, Slice};
use crate::{Error, Result, compress, packed, tagged};

const CHECKSUM_BYTES: usize = 4;
/// What a block has before its records.
pub const HEADER_BYTES: usize = CHECKSUM_BYTES + 1 + 8 + 8;
pub(crate) const TAGGED: u8 = 1;
const COMPRESSED: u8 = 2;
/// Some values of its packed records are tagged.
const DESCRIBED: u8 = 4;

/// Whether to compress a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// Leave it as it is.
    Never,
    /// Use LZ4, if that shrinks it enough to repay the time.
    IfItPays,
}

/// Encodes records as one block, which only this executable may read.
///
/// Records that serialise alike have the same [`Fingerprint`], whatever order their hash maps and
/// sets iterate in.
pub fn encode_block<T: Serialize + DeserializeOwned>(
    records: &[T],
    compression: Compression,
) -> Result<Bytes> {
    encode(&Slice(records), records.len(), size_of_val(records), compression)
}

/// `size` is a first guess at the bytes that the `count` records take.
fn encode(
    records: &dyn packed::Written,
    count: usize,
    size: usize,
    compression: Compression,
) -> Result<Bytes> {
    let mut block = vec![0; HEADER_BYTES + size];
    let flags = match packed::write_records(records, count, &mut block, HEADER_BYTES) {
        Some((len, described)) => {
            block.truncate(len);
            append_paths(&mut block, &described)
        }
        None => {
            block.truncate(HEADER_BYTES);
            tagged::write_records(records, count, &mut block)?;
            TAGGED
        }
    };
    write_header(&mut block, flags, count);
    seal(&mut block);
    let smaller = (compression == Compression::IfItPays).then(|| compressed(&block));
    Ok(into_bytes(smaller.flatten().unwrap_or(block)))
}

/// Decodes the records of a block, or fails if it is damaged or one of them has changed.
pub fn decode_block<T: Serialize + DeserializeOwned>(block: &[u8]) -> Result<Vec<T>> {
    verify_block(block)?;
    decode_unchecked(block)
}

/// As [`decode_block`], without a look at the checksum: for a block that has been verified, or has
/// never left memory.
pub fn decode_unchecked<T: Serialize + DeserializeOwned>(block: &[u8]) -> Result<Vec<T>> {
    let mut records = Read(Vec::new());
    decode(block, &mut records)?;
    Ok(records.0)
}

fn decode(block: &[u8], records: &mut dyn Decoded) -> Result<()> {
    let (header, encoded) = open(block)?;
    if header.flags & TAGGED != 0 {
        return tagged::read_records(&encoded, header.count, records);
    }
    let (encoded, described) = split_paths(&encoded, header.flags)?;
    records.read_packed(packed::Reader::new(encoded), header.count)?.input.expect_end()?;
    if described.is_empty() {
        return Ok(());
    }
    records.check(&|records| packed::are_unchanged(records, header.count, encoded, &described))
}

/// Ends packed records with the paths of their described values, and gives the flags for that.
pub(crate) fn append_paths(block: &mut Vec<u8>, described: &[Path]) -> u8 {
    if described.is_empty() {
        return 0;
    }
    block.extend(described.iter().flat_map(|path| path.0.to_le_bytes()));
    block.push(described.len() as u8);
    DESCRIBED
}

/// The reverse of [`append_paths`].
fn split_paths(mut encoded: &[u8], flags: u8) -> Result<(&[u8], Vec<Path>)> {
    if flags & DESCRIBED == 0 {
        return Ok((encoded, Vec::new()));
    }
    let bytes = usize::from(*encoded.split_off_last().ok_or(Error::CUT_SHORT)?) * size_of::<Path>();
    let (records, paths) =
        encoded.split_at(encoded.len().checked_sub(bytes).ok_or(Error::CUT_SHORT)?);
    Ok((records, paths.as_chunks().0.iter().map(|path| Path(u64::from_le_bytes(*path))).collect()))
}

/// Checks that a block is whole and undamaged, without decoding it.
pub fn verify_block(block: &[u8]) -> Result<()> {
    Header::whole(block)?;
    if block[..CHECKSUM_BYTES] == checksum(block) {
        Ok(())
    } else {
        Err(damaged("its checksum is wrong"))
    }
}

/// Gives a block its checksum, if it has none yet.
pub fn seal_block(block: Bytes) -> Bytes {
    if !block.starts_with(&[0; CHECKSUM_BYTES]) {
        return block;
    }
    let mut block = BytesMut::from(block);
    seal(&mut block);
    block.freeze()
}

fn damaged(how: &str) -> Error {
    Error::new(format_args!("a block is damaged: {how}"))
}

/// The checksum in a block's header, which compression does not change. 0 if there is no header.
pub fn block_checksum(block: &[u8]) -> u32 {
    Header::parse(block).map_or(0, |(header, _)| header.plain_checksum)
}

/// Compresses a block, as if it had been encoded with [`Compression::IfItPays`].
pub fn compress_block(block: Bytes) -> Bytes {
    compressed(&block).map_or(block, into_bytes)
}

/// A checksum of a run of records, which does not depend on how they were cut into blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fingerprint {
    records: u32,
    checksum: u32,
}

impl Fingerprint {
    /// Adds the records of a block that was encoded with [`Compression::Never`].
    pub fn add(&mut self, block: &[u8]) -> Result<()> {
        let (header, encoded) = Header::parse(block)
            .filter(|(header, _)| header.flags & COMPRESSED == 0)
            .ok_or_else(|| Error::malformed("a block is compressed, or has no header"))?;
        let mut hasher = crc32fast::Hasher::new_with_initial(self.checksum);
        if header.flags & TAGGED == 0 {
            hasher.update(split_paths(encoded, header.flags)?.0);
        } else {
            let mut input = Input(encoded);
            for _ in 0..header.count {
                hasher.update(&tagged::next_digest(&mut input)?.to_le_bytes());
            }
        }
        self.records = self.records.wrapping_add(header.count as u32);
        self.checksum = hasher.finalize();
        Ok(())
    }

    /// The fingerprint as one number, which is 0 for no records.
    pub fn value(self) -> u64 {
        u64::from(self.records) << u32::BITS | u64::from(self.checksum)
    }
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
        Some((Self { flags, count, plain_len, plain_checksum }, input.0))
    }

    fn whole(block: &[u8]) -> Result<(Self, &[u8])> {
        let (header, rest) = Self::parse(block).ok_or_else(|| damaged("it has no header"))?;
        let is_plain = header.flags & COMPRESSED == 0;
        if (is_plain && rest.len() != header.plain_len) || header.count > header.plain_len {
            return Err(damaged("its length is wrong"));
        }
        Ok((header, rest))
    }
}

fn checksum(block: &[u8]) -> [u8; CHECKSUM_BYTES] {
    crc32fast::hash(&block[CHECKSUM_BYTES..]).to_le_bytes()
}

pub(crate) fn seal(block: &mut [u8]) {
    let checksum = checksum(block);
    block[..CHECKSUM_BYTES].copy_from_slice(&checksum);
}

pub(crate) fn write_header(block: &mut [u8], flags: u8, count: usize) {
    let plain_len = block.len() - HEADER_BYTES;
    let mut header = &mut block[CHECKSUM_BYTES..];
    header.put_u8(flags);
    header.put_u64_le(count as u64);
    header.put_u64_le(plain_len as u64);
}

/// Gives back spare capacity, since the memory budget counts a block by its length.
fn into_bytes(block: Vec<u8>) -> Bytes {
    // Not `shrink_to_fit`, as an allocator may keep the block that it has.
    if block.len() < block.capacity() { Bytes::copy_from_slice(&block) } else { block.into() }
}

fn compressed(block: &[u8]) -> Option<Vec<u8>> {
    let (header, plain) = Header::parse(block)?;
    if header.flags & COMPRESSED != 0 || !compress::pays(plain) {
        return None;
    }
    let mut smaller = [&block[..HEADER_BYTES], &block[..CHECKSUM_BYTES]].concat();
    smaller[CHECKSUM_BYTES] |= COMPRESSED;
    compress::compress(plain, &mut smaller);
    seal(&mut smaller);
    (smaller.len() < block.len()).then_some(smaller)
}

/// The encoded records of a block.
fn open(block: &[u8]) -> Result<(Header, Cow<'_, [u8]>)> {
    let (header, stored) = Header::whole(block)?;
    let encoded = match header.flags & COMPRESSED {
        0 => stored.into(),
        _ => compress::decompress(stored, header.plain_len)?.into(),
    };
    Ok((header, encoded))
}

//! LZ4, in chunks so that a block has no size limit.

use crate::primitives::{Input, put_bytes};
use crate::{Error, Result};

const CHUNK_BYTES: usize = 1 << 20;

const SAMPLE_BYTES: usize = 1024;

/// For a smaller block, trying the sample would cost more than encoding did.
const MIN_BYTES: usize = 16 * SAMPLE_BYTES;

/// LZ4 is quick where it finds long matches. Where it merely halves the bytes, it takes longer
/// than writing the other half to a local disk or a fast network.
const MIN_RATIO: usize = 4;

/// LZ4 cannot shrink anything by more than this.
const MAX_RATIO: usize = 255;

/// Judges by a sample from the middle.
pub(crate) fn pays(plain: &[u8]) -> bool {
    plain.len() >= MIN_BYTES && {
        let sample = &plain[plain.len() / 2..][..SAMPLE_BYTES];
        lz4_flex::compress(sample).len() * MIN_RATIO <= SAMPLE_BYTES
    }
}

pub(crate) fn compress(plain: &[u8], out: &mut Vec<u8>) {
    for chunk in plain.chunks(CHUNK_BYTES) {
        put_bytes(out, &lz4_flex::compress(chunk));
    }
}

pub(crate) fn decompress(stored: &[u8], plain_len: usize) -> Result<Vec<u8>> {
    let malformed = || Error::malformed("they do not decompress");
    if plain_len / MAX_RATIO > stored.len() {
        return Err(malformed());
    }
    let mut input = Input(stored);
    let mut plain = vec![0; plain_len];
    for chunk in plain.chunks_mut(CHUNK_BYTES) {
        if lz4_flex::decompress_into(input.bytes()?, chunk).ok() != Some(chunk.len()) {
            return Err(malformed());
        }
    }
    input.expect_end()?;
    Ok(plain)
}

//! The numbers, lengths and text that both encodings are made of.

use crate::text::as_text;
use crate::{Error, Result};

#[inline]
pub(crate) fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
pub(crate) fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// Room for `count` records, unless their bytes show that to be out of proportion.
pub(crate) fn vec_for<T>(count: usize, encoded: &[u8]) -> Vec<T> {
    Vec::with_capacity(count.min(encoded.len().saturating_mul(32) / size_of::<T>().max(1)))
}

/// Pushes to a vector that has room, so that `record` can stay in registers.
///
/// Growing could panic, and then the record must be on the stack to be dropped. Copying it from
/// there has to wait for all earlier stores, even those that miss the CPU's cache.
#[inline(always)]
pub fn push_within<T>(records: &mut Vec<T>, record: T) {
    if records.len() == records.capacity() {
        std::mem::forget(record);
        unreachable!("a batch has room for what is wanted");
    }
    records.push(record);
}

/// Bytes that are yet to be read.
pub(crate) struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or(Error::CUT_SHORT)?;
        self.0 = rest;
        Ok(*array)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }

    /// Reads the next byte if it is this one.
    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.0.first() == Some(&byte);
        if found {
            self.0 = &self.0[1..];
        }
        found
    }

    #[inline]
    pub fn varint(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(Error::malformed("a number is too long"))
    }

    /// Reads a varint that must fit a narrower type.
    #[inline]
    pub fn narrow<N: TryFrom<u64>>(&mut self) -> Result<N> {
        N::try_from(self.varint()?).map_err(|_| Error::OUT_OF_RANGE)
    }

    pub fn char(&mut self) -> Result<char> {
        char::from_u32(self.narrow()?).ok_or(Error::OUT_OF_RANGE)
    }

    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let len = self.narrow()?;
        let (bytes, rest) = self.0.split_at_checked(len).ok_or(Error::CUT_SHORT)?;
        self.0 = rest;
        Ok(bytes)
    }

    #[inline]
    pub fn text(&mut self) -> Result<&'a str> {
        as_text(self.bytes()?).ok_or_else(|| Error::malformed("text is not UTF-8"))
    }

    #[inline]
    pub fn expect_end(&self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(Error::malformed("bytes are left over")) }
    }
}

/// FNV-1a, for the short names of types and fields.
pub(crate) fn hash_name(name: &str) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    name.bytes().fold(0xcbf2_9ce4_8422_2325, step)
}

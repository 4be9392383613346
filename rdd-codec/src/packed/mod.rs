//! The compact encoding: values in order, with no tags and no names.
//!
//! Numbers are little-endian at their full width. Strings, sequences and maps start with a varint
//! length, options with a byte, and variants with their varint index.
//!
//! This is exact only if a type reads what it wrote, in the same order, and never asks what comes
//! next. serde does not say whether it does, so the writer finds out. Two records of one type can
//! differ in shape only at a *branch*: a `Some`, a variant, the elements of a collection, or the
//! number of fields in a struct. Each record that takes a branch for the first time in a block is
//! read back and compared, and if one differs the block is left to the tagged encoding.

mod reader;
mod writer;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::reader::Reader;
use self::writer::Writer;
use crate::Result;
use crate::input::hash_name;

/// Appends the records, or gives `None` if they might not come back as they are.
pub(crate) fn write_records<T: Serialize + DeserializeOwned>(
    records: &[T],
    out: Vec<u8>,
) -> Option<Vec<u8>> {
    let mut writer = Writer::new(out);
    for record in records {
        let start = writer.out.len();
        writer.write(record).ok()?;
        if writer.take_novelty() && !comes_back(record, &writer.out[start..]) {
            return None;
        }
    }
    Some(writer.out)
}

pub(crate) fn read_records<T: DeserializeOwned>(bytes: &[u8], count: usize) -> Result<Vec<T>> {
    let mut reader = Reader::new(bytes);
    let mut records = crate::block::vec_for(count, bytes);
    for _ in 0..count {
        records.push(T::deserialize(&mut reader)?);
    }
    reader.input.expect_end()?;
    Ok(records)
}

#[cold]
fn comes_back<T: Serialize + DeserializeOwned>(record: &T, bytes: &[u8]) -> bool {
    let mut reader = Reader::new(bytes);
    reader.fields = FieldOrder::RECORDING;
    let Ok(copy) = T::deserialize(&mut reader) else {
        return false;
    };
    let mut echo = Writer::new(Vec::with_capacity(bytes.len()));
    echo.fields = FieldOrder::RECORDING;
    // A record of no bytes would let a short block claim any count.
    !bytes.is_empty()
        && reader.input.0.is_empty()
        && echo.write(&copy).is_ok()
        && echo.fields == reader.fields
        && (echo.out == bytes || crate::tagged::alike(record, &copy))
}

/// A digest of which field stands where. Equal values would hide that two fields are swapped.
#[derive(PartialEq)]
struct FieldOrder(Option<u64>);

impl FieldOrder {
    const IGNORED: Self = Self(None);
    const RECORDING: Self = Self(Some(0));

    #[inline]
    fn note(&mut self, position: usize, field: &str) {
        if let Some(digest) = &mut self.0 {
            *digest = digest.wrapping_add(hash_name(field).wrapping_mul(2 * position as u64 + 1));
        }
    }
}

//! The stable encoding that describes itself. `FORMAT.md` defines it.

mod compare;
mod reader;
mod tag;
mod writer;

use std::any::type_name;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::reader::Reader;
use self::writer::Writer;
use crate::nesting::{Depth, with_enough_stack};
use crate::primitives::{Input, vec_for};
use crate::{Error, Result};

/// Encodes a value in the tagged format.
///
/// ```
/// let bytes = rdd_codec::to_vec(&Some(None::<u8>))?;
/// assert_eq!(rdd_codec::from_slice::<Option<Option<u8>>>(&bytes)?, Some(None));
/// # Ok::<(), rdd_codec::Error>(())
/// ```
pub fn to_vec<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(128);
    append(&mut out, &mut |writer| value.serialize(writer))?;
    Ok(out)
}

/// Decodes what [`to_vec`] wrote, as any type that accepts it.
///
/// For a user's type, prefer [`from_slice_checked`].
pub fn from_slice<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    with_enough_stack(|depth| {
        let mut reader = Reader::new(bytes, depth);
        let value = T::deserialize(&mut reader)?;
        reader.input.expect_end()?;
        Ok(value)
    })
}

/// As [`from_slice`], but fails unless the value serialises to what was written.
///
/// ```
/// let bytes = rdd_codec::to_vec(&7_u8)?;
/// assert_eq!(rdd_codec::from_slice::<f64>(&bytes)?, 7.0);
/// assert!(rdd_codec::from_slice_checked::<f64>(&bytes).is_err());
/// # Ok::<(), rdd_codec::Error>(())
/// ```
pub fn from_slice_checked<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    with_enough_stack(|depth| {
        let mut reader = Reader::new(bytes, depth);
        let mut echo = Writer::new(Vec::with_capacity(bytes.len()), depth);
        let value = read_unchanged(&mut reader, &mut echo)?;
        reader.input.expect_end()?;
        Ok(value)
    })
}

/// Gives values that serialise alike the same number, in all processes of one executable. The
/// order within maps and hash sets does not count.
#[derive(Debug, Default)]
pub struct Digester(Vec<u8>);

impl Digester {
    /// The digest of one value.
    pub fn digest<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<u64> {
        self.0.clear();
        append(&mut self.0, &mut |writer| value.serialize(writer))?;
        next_digest(&mut Input(&self.0))
    }
}

pub(crate) fn next_digest(input: &mut Input) -> Result<u64> {
    compare::digest(input, compare::Sequences::InOrder)
}

/// Has `write` add to `out`, with as much stack as that takes. Returns the digest of the names of
/// the types that it wrote.
fn append(out: &mut Vec<u8>, write: &mut dyn FnMut(&mut Writer) -> Result<()>) -> Result<u64> {
    let start = out.len();
    with_enough_stack(|depth| {
        out.truncate(start);
        let mut writer = Writer::new(std::mem::take(out), depth);
        let written = write(&mut writer);
        *out = writer.out;
        written.map(|()| writer.type_names)
    })
}

/// Appends the records, and then a digest of the names of the types in them.
pub(crate) fn write_records<T: Serialize>(records: &[T], out: &mut Vec<u8>) -> Result<()> {
    let type_names = append(out, &mut |writer| {
        records.iter().try_for_each(|record| record.serialize(&mut *writer))
    })?;
    out.extend(type_names.to_le_bytes());
    Ok(())
}

pub(crate) fn read_records<T: Serialize + DeserializeOwned>(
    bytes: &[u8],
    count: usize,
) -> Result<Vec<T>> {
    with_enough_stack(|depth| {
        let mut reader = Reader::new(bytes, depth);
        let mut echo = Writer::new(Vec::new(), depth);
        let mut records = vec_for(count, bytes);
        for _ in 0..count {
            records.push(read_unchanged(&mut reader, &mut echo)?);
        }
        if u64::from_le_bytes(reader.input.array()?) != echo.type_names {
            return Err(changed(type_name::<T>()));
        }
        reader.input.expect_end()?;
        Ok(records)
    })
}

/// Whether two shallow values serialise alike, but for the order within sets and maps.
pub(crate) fn alike<T: Serialize>(left: &T, right: &T) -> bool {
    let [left, right] = [left, right].map(|value| {
        let mut writer = Writer::new(Vec::new(), Depth::SHALLOW);
        value.serialize(&mut writer).map(|()| writer.out)
    });
    matches!((left, right), (Ok(left), Ok(right)) if compare::same_value(&left, &right))
}

/// Reads a value and writes it again, since serde takes the first `untagged` variant that fits,
/// and converts numbers to make one fit.
fn read_unchanged<T: Serialize + DeserializeOwned>(
    reader: &mut Reader,
    echo: &mut Writer,
) -> Result<T> {
    let Input(before) = reader.input;
    let value = T::deserialize(&mut *reader)?;
    let written = &before[..before.len() - reader.input.0.len()];
    echo.out.clear();
    value.serialize(&mut *echo)?;
    if compare::same_value(written, &echo.out) { Ok(value) } else { Err(changed(type_name::<T>())) }
}

#[cold]
fn changed(type_name: &str) -> Error {
    Error::new(format_args!(
        "a value read as `{type_name}` differs from the one that was written; if it was written \
         as this type, look for an untagged enum in which an earlier variant accepts a later \
         one's data, or a field that is serialised but not deserialised"
    ))
}

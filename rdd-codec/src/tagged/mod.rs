//! The stable encoding that describes itself. `FORMAT.md` defines it.

mod compare;
mod fields;
mod reader;
pub(crate) mod tag;
mod writer;

use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::fields::{Field, fields};
pub(crate) use self::reader::Reader;
pub(crate) use self::writer::Writer;
use crate::nesting::{Depth, with_enough_stack};
use crate::primitives::Input;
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
    append(&mut out, &mut |writer| writer.value(value))?;
    Ok(out)
}

/// Decodes what [`to_vec`] wrote, as any type that accepts it.
///
/// For a user's type, prefer [`from_slice_checked`](crate::from_slice_checked).
pub fn from_slice<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    with_enough_stack(|depth| {
        let mut reader = Reader::new(bytes, depth);
        let value = T::deserialize(&mut reader)?;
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
        append(&mut self.0, &mut |writer| writer.value(value))?;
        next_digest(&mut Input(&self.0))
    }

    /// The last value, as [`to_vec`] encodes it.
    pub fn encoded(&self) -> &[u8] {
        &self.0
    }
}

pub(crate) fn next_digest(input: &mut Input) -> Result<u64> {
    compare::digest(input, compare::Sequences::InOrder)
}

/// The digest of the value at the start of `bytes`, whatever the order within its sets and maps.
pub(crate) fn digest_in_any_order(bytes: &[u8]) -> Result<u64> {
    compare::digest(&mut Input(bytes), compare::Sequences::AnyOrder)
}

/// Has `write` add to `out`, with as much stack as that takes. Returns the digest of the names of
/// the types that it wrote.
pub(crate) fn append(
    out: &mut Vec<u8>,
    write: &mut dyn FnMut(&mut Writer) -> Result<()>,
) -> Result<u64> {
    let start = out.len();
    with_enough_stack(|depth| {
        out.truncate(start);
        let mut writer = Writer::new(std::mem::take(out), depth);
        let written = write(&mut writer);
        *out = writer.out;
        written.map(|()| writer.type_names)
    })
}

/// Records of some type.
pub(crate) trait Written {
    fn write_tagged(&self, records: Range<usize>, writer: &mut Writer) -> Result<()>;
}

/// Takes in records of some type.
pub(crate) trait Read {
    /// Drops those that it has, and returns the name of their type.
    fn start(&mut self, count: usize, encoded: &[u8]) -> &'static str;

    /// Adds a record from `reader`, and writes it to `echo`.
    fn read_tagged(&mut self, reader: &mut Reader, echo: &mut Writer) -> Result<()>;
}

/// Appends the records, and then a digest of the names of the types in them.
pub(crate) fn write_records(records: &dyn Written, count: usize, out: &mut Vec<u8>) -> Result<()> {
    let type_names = append(out, &mut |writer| records.write_tagged(0..count, writer))?;
    out.extend(type_names.to_le_bytes());
    Ok(())
}

pub(crate) fn read_records(bytes: &[u8], count: usize, records: &mut dyn Read) -> Result<()> {
    with_enough_stack(|depth| {
        let type_name = records.start(count, bytes);
        let (mut rest, type_names) =
            read_unchanged(Reader::new(bytes, depth), count, records, type_name, depth)?;
        if u64::from_le_bytes(rest.array()?) != type_names {
            return Err(changed(type_name));
        }
        rest.expect_end()
    })
}

/// Reads what [`to_vec`] wrote.
pub(crate) fn read_value(bytes: &[u8], value: &mut dyn Read) -> Result<()> {
    with_enough_stack(|depth| {
        let type_name = value.start(1, bytes);
        read_unchanged(Reader::new(bytes, depth), 1, value, type_name, depth)?.0.expect_end()
    })
}

/// Reads records and writes them again, since serde takes the first `untagged` variant that fits,
/// and converts numbers to make one fit. Gives what is left, and the digest of the types' names.
fn read_unchanged<'a>(
    mut reader: Reader<'a>,
    count: usize,
    records: &mut dyn Read,
    type_name: &str,
    depth: Depth,
) -> Result<(Input<'a>, u64)> {
    let mut echo = Writer::new(Vec::new(), depth);
    for _ in 0..count {
        let Input(before) = reader.input;
        echo.out.clear();
        records.read_tagged(&mut reader, &mut echo)?;
        if !compare::same_value(&before[..before.len() - reader.input.0.len()], &echo.out) {
            return Err(changed(type_name));
        }
    }
    Ok((reader.input, echo.type_names))
}

/// Whether two shallow records serialise alike, but for the order within sets and maps.
pub(crate) fn alike(left: (&dyn Written, usize), right: (&dyn Written, usize)) -> bool {
    let whole = |(records, index): (&dyn Written, usize)| {
        let mut writer = Writer::new(Vec::new(), Depth::SHALLOW);
        records.write_tagged(index..index + 1, &mut writer).ok().map(|()| writer)
    };
    let both = whole(left).zip(whole(right));
    both.is_some_and(|(left, right)| compare::same_value(&left.out, &right.out))
}

#[cold]
pub(crate) fn changed(type_name: &str) -> Error {
    Error::new(format_args!(
        "a value read as `{type_name}` differs from the one that was written; if it was written \
         as this type, look for an untagged enum in which an earlier variant accepts a later \
         one's data, or a field that is serialised but not deserialised"
    ))
}

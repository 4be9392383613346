//! Records with their type erased. Only the loops here are compiled for each type of record, which
//! keeps users' builds short.

use std::any::type_name;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::primitives::vec_for;
use crate::{Result, packed, tagged};

/// Records that are to be written.
pub(crate) struct Slice<'a, T>(pub &'a [T]);

impl<T: Serialize> tagged::Written for Slice<'_, T> {
    fn write_tagged(&self, records: Range<usize>, writer: &mut tagged::Writer) -> Result<()> {
        for record in &self.0[records] {
            writer.value(record)?;
        }
        Ok(())
    }
}

impl<T: Serialize + DeserializeOwned> packed::Written for Slice<'_, T> {
    fn write_run(
        &self,
        records: Range<usize>,
        out: &mut [u8],
        branches: &mut packed::Branches,
    ) -> packed::Run {
        packed::write_run(&self.0[records], out, branches)
    }

    fn read_back<'a>(
        &self,
        reader: packed::Reader<'a>,
        count: usize,
        check: packed::Check<'_, 'a>,
    ) -> bool {
        match packed::read_records::<T>(reader, count) {
            Ok((copy, reader)) => check(&Slice(&copy), reader),
            Err(_) => false,
        }
    }
}

/// Records that are being read.
pub(crate) struct Read<T>(pub Vec<T>);

pub(crate) trait Decoded: tagged::Read {
    fn read_packed<'a>(
        &mut self,
        reader: packed::Reader<'a>,
        count: usize,
    ) -> Result<packed::Reader<'a>>;

    /// Fails unless `check` accepts the records.
    fn check(&self, check: &dyn Fn(&dyn packed::Written) -> bool) -> Result<()>;
}

impl<T: Serialize + DeserializeOwned> Decoded for Read<T> {
    fn read_packed<'a>(
        &mut self,
        reader: packed::Reader<'a>,
        count: usize,
    ) -> Result<packed::Reader<'a>> {
        let rest;
        (self.0, rest) = packed::read_records(reader, count)?;
        Ok(rest)
    }

    fn check(&self, check: &dyn Fn(&dyn packed::Written) -> bool) -> Result<()> {
        if check(&Slice(&self.0)) { Ok(()) } else { Err(tagged::changed(type_name::<T>())) }
    }
}

impl<T: Serialize + DeserializeOwned> tagged::Read for Read<T> {
    fn start(&mut self, count: usize, encoded: &[u8]) -> &'static str {
        self.0 = vec_for(count, encoded);
        type_name::<T>()
    }

    fn read_tagged(
        &mut self,
        reader: &mut tagged::Reader,
        echo: &mut tagged::Writer,
    ) -> Result<()> {
        self.0.push(T::deserialize(reader)?);
        tagged::Written::write_tagged(&Slice(&self.0), self.0.len() - 1..self.0.len(), echo)
    }
}

/// Decodes what [`to_vec`](crate::to_vec) wrote, and fails unless the value serialises to that.
///
/// ```
/// let bytes = rdd_codec::to_vec(&7_u8)?;
/// assert_eq!(rdd_codec::from_slice::<f64>(&bytes)?, 7.0);
/// assert!(rdd_codec::from_slice_checked::<f64>(&bytes).is_err());
/// # Ok::<(), rdd_codec::Error>(())
/// ```
pub fn from_slice_checked<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut read = Read(Vec::new());
    tagged::read_value(bytes, &mut read)?;
    Ok(read.0.pop().expect("one value has been read"))
}

//! A run of records that is kept for later readers.

use std::any::{Any, type_name};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use rdd_codec::{Compression, decode_block, encode_block};

use super::{Batches, Stream};
use crate::base::prefetch;
use crate::{Data, Error, Result};

/// Records stay as they are until they have to leave memory or the process.
#[derive(Clone)]
pub(crate) enum Block {
    /// Some of these records.
    Typed(Arc<dyn TypedBlock>, Range<usize>),
    Encoded(Bytes),
}

pub(crate) trait TypedBlock: Any + Send + Sync {
    fn encode(&self, range: Range<usize>) -> Result<Bytes>;
    fn read(self: Arc<Self>, range: Range<usize>) -> Stream;
    fn prefetch(&self, position: usize);
}

impl<T: Data> TypedBlock for Vec<T> {
    fn encode(&self, range: Range<usize>) -> Result<Bytes> {
        Block::encode(&self[range])
    }

    fn read(self: Arc<Self>, range: Range<usize>) -> Stream {
        Batches::shared(self, range).0
    }

    fn prefetch(&self, position: usize) {
        prefetch(self.as_ptr().wrapping_add(position));
    }
}

impl Block {
    pub fn typed<T: Data>(records: Vec<T>) -> Self {
        let all = 0..records.len();
        Self::Typed(Arc::new(records), all)
    }

    pub fn encode<T: Data>(records: &[T]) -> Result<Bytes> {
        match encode_block(records, Compression::Never) {
            Ok(bytes) => Ok(bytes),
            Err(error) => Err(failed("encoding", type_name::<T>(), error)),
        }
    }

    pub fn decode<T: Data>(bytes: &[u8]) -> Result<Vec<T>> {
        match decode_block(bytes) {
            Ok(records) => Ok(records),
            Err(error) => Err(failed("decoding", type_name::<T>(), error)),
        }
    }

    pub fn to_bytes(&self) -> Result<Bytes> {
        match self {
            Self::Typed(records, range) => records.encode(range.clone()),
            Self::Encoded(bytes) => Ok(bytes.clone()),
        }
    }
}

#[cold]
fn failed(doing: &str, records: &str, error: rdd_codec::Error) -> Error {
    Error::from(error).context(format!("{doing} records of type {records}"))
}

/// Reads blocks of one type of record, which it has erased.
#[derive(Clone, Copy)]
pub(crate) struct Decoder {
    /// The `size_of` a record.
    pub size: usize,
    decode: fn(&[u8]) -> Result<(usize, Stream)>,
}

impl Decoder {
    pub fn of<T: Data>() -> Self {
        let decode = |bytes: &[u8]| match Block::decode::<T>(bytes) {
            Ok(records) => Ok((records.len(), Batches::from_vec(records).0)),
            Err(error) => Err(error),
        };
        Self { size: size_of::<T>(), decode }
    }

    /// The number of records, and the records.
    pub fn read(self, block: Block) -> Result<(usize, Stream)> {
        match block {
            Block::Encoded(bytes) => (self.decode)(&bytes),
            Block::Typed(records, range) => Ok((range.len(), records.read(range))),
        }
    }
}

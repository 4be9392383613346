//! A run of records that is kept for later readers.

use std::any::type_name;
use std::sync::Arc;

use bytes::Bytes;
use rdd_codec::{Compression, Scatter, decode_block, encode_block};

use super::{Batches, Stream};
use crate::{Data, Error, Result};

#[derive(Clone)]
pub(crate) enum Block {
    /// Records as they are. Only the cache keeps them so.
    Typed(Arc<dyn TypedBlock>),
    Encoded(Bytes),
}

pub(crate) trait TypedBlock: Send + Sync {
    fn encode(&self) -> Result<Bytes>;
    /// The number of records, and the records.
    fn read(self: Arc<Self>) -> (usize, Stream);
}

impl<T: Data> TypedBlock for Vec<T> {
    fn encode(&self) -> Result<Bytes> {
        Block::encode(self)
    }

    fn read(self: Arc<Self>) -> (usize, Stream) {
        let count = self.len();
        let records = match Arc::try_unwrap(self) {
            Ok(records) => Batches::from_vec(records),
            Err(records) => Batches::shared(records, 0..count),
        };
        (count, records.0)
    }
}

impl Block {
    pub fn typed<T: Data>(records: Vec<T>) -> Self {
        Self::Typed(Arc::new(records))
    }

    /// Encodes each record into the open block of its bucket.
    pub fn scatter<T: Data>(into: &mut Scatter, records: &[T], buckets: &[usize]) -> Result<()> {
        match into.push(records, buckets) {
            Ok(()) => Ok(()),
            Err(error) => Err(failed("encoding", type_name::<T>(), error)),
        }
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
            Self::Typed(records) => records.encode(),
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
pub(crate) struct Decoder(fn(&[u8]) -> Result<(usize, Stream)>);

impl Decoder {
    pub fn of<T: Data>() -> Self {
        Self(|bytes| match Block::decode::<T>(bytes) {
            Ok(records) => Ok((records.len(), Batches::from_vec(records).0)),
            Err(error) => Err(error),
        })
    }

    /// The number of records, and the records.
    pub fn read(self, block: Block) -> Result<(usize, Stream)> {
        match block {
            Block::Encoded(bytes) => self.0(&bytes),
            Block::Typed(records) => Ok(records.read()),
        }
    }

    /// For a block that has not been verified. If it is damaged, `damaged` gets the error.
    pub fn read_stored(
        self,
        block: &[u8],
        damaged: &dyn Fn(Error) -> Error,
    ) -> Result<(usize, Stream)> {
        let is_damaged = || rdd_codec::verify_block(block).is_err();
        self.0(block).map_err(|error| if is_damaged() { damaged(error) } else { error })
    }
}

//! A run of records that is kept for later readers.

use std::any::type_name;
use std::sync::Arc;

use bytes::Bytes;
use rdd_codec::{Compression, Scatter, decode_block, decode_unchecked, encode_block, verify_block};

use super::Batch;
use crate::{Data, Error, Result};

#[derive(Clone)]
pub(crate) enum Block {
    /// Records as they are. Only the cache keeps them so.
    Typed(Arc<dyn TypedBlock>),
    Encoded(Bytes),
}

pub(crate) trait TypedBlock: Send + Sync {
    fn encode(&self) -> Result<Bytes>;
    fn read(self: Arc<Self>) -> Batch;
}

impl<T: Data> TypedBlock for Vec<T> {
    fn encode(&self) -> Result<Bytes> {
        Block::encode(self)
    }

    fn read(self: Arc<Self>) -> Batch {
        let count = self.len();
        match Arc::try_unwrap(self) {
            Ok(records) => Batch::of(records),
            Err(records) => Batch::lent(records, 0..count),
        }
    }
}

impl Block {
    pub fn typed<T: Data>(batch: Batch) -> Self {
        let mut records = batch.into_vec::<T>();
        records.shrink_to_fit();
        Self::Typed(Arc::new(records))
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

/// Encodes records of one type, which it has erased, into the open blocks of their buckets.
#[derive(Clone, Copy)]
pub(crate) struct Scatterer(
    fn(&Batch, &[usize], &mut Scatter) -> rdd_codec::Result<()>,
    &'static str,
);

impl Scatterer {
    pub fn of<T: Data>() -> Self {
        Self(|batch, buckets, open| open.push(batch.records::<T>(), buckets), type_name::<T>())
    }

    pub fn push(self, batch: &Batch, buckets: &[usize], open: &mut Scatter) -> Result<()> {
        self.0(batch, buckets, open).map_err(|error| failed("encoding", self.1, error))
    }
}

/// Reads blocks of one type of record, which it has erased.
#[derive(Clone, Copy)]
pub(crate) struct Decoder(fn(&[u8]) -> rdd_codec::Result<Batch>, &'static str);

impl Decoder {
    pub fn of<T: Data>() -> Self {
        let decode = |block: &[u8]| match decode_unchecked::<T>(block) {
            Ok(records) => Ok(Batch::of(records)),
            Err(error) => Err(error),
        };
        Self(decode, type_name::<T>())
    }

    pub fn type_name(self) -> &'static str {
        self.1
    }

    pub fn read(self, block: Block) -> Result<Batch> {
        match block {
            Block::Encoded(bytes) => self.read_stored(&bytes, &|error| error),
            Block::Typed(records) => Ok(records.read()),
        }
    }

    /// For a block that may have been damaged on its way. If so, `damaged` gets the error.
    pub fn read_stored(self, block: &[u8], damaged: &dyn Fn(Error) -> Error) -> Result<Batch> {
        verify_block(block).map_err(|error| damaged(failed("decoding", self.1, error)))?;
        self.read_resident(block)
    }

    /// For a block that has never left this process's memory.
    pub fn read_resident(self, block: &[u8]) -> Result<Batch> {
        self.0(block).map_err(|error| failed("decoding", self.1, error))
    }
}

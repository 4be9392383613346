//! A run of records that is kept for later readers.

use std::any::{Any, type_name};
use std::sync::Arc;

use bytes::Bytes;
use rdd_codec::{Compression, decode_block, encode_block};

use crate::{Batches, Data, Error, Result};

/// Records stay as they are until they have to leave memory or the process.
#[derive(Clone)]
pub(crate) enum Block {
    Typed(Arc<dyn TypedBlock>),
    Encoded(Bytes),
}

pub(crate) trait TypedBlock: Any + Send + Sync {
    fn encode(&self) -> Result<Bytes>;
}

impl<T: Data> TypedBlock for Vec<T> {
    fn encode(&self) -> Result<Bytes> {
        Block::encode(self)
    }
}

impl Block {
    pub fn typed<T: Data>(records: Vec<T>) -> Self {
        Self::Typed(Arc::new(records))
    }

    pub fn encode<T: Data>(records: &[T]) -> Result<Bytes> {
        encode_block(records, Compression::Never).map_err(|error| {
            Error::from(error).context(format!("encoding records of type {}", type_name::<T>()))
        })
    }

    pub fn decode<T: Data>(bytes: &[u8]) -> Result<Vec<T>> {
        decode_block(bytes).map_err(|error| {
            Error::from(error).context(format!("decoding records of type {}", type_name::<T>()))
        })
    }

    pub fn to_bytes(&self) -> Result<Bytes> {
        match self {
            Self::Typed(records) => records.encode(),
            Self::Encoded(bytes) => Ok(bytes.clone()),
        }
    }

    /// The number of records, and the records.
    pub fn read<T: Data>(self) -> Result<(usize, Batches<T>)> {
        match self {
            Self::Encoded(bytes) => {
                let records = Self::decode(&bytes)?;
                Ok((records.len(), Batches::from_vec(records)))
            }
            Self::Typed(records) => {
                let records = (records as Arc<dyn Any + Send + Sync>).downcast::<Vec<T>>();
                let wrong = || format!("a block was read as {}, which it is not", type_name::<T>());
                let records = records.map_err(|_| Error::invalid_input(wrong()))?;
                let length = records.len();
                Ok((length, Batches::shared(records, 0..length)))
            }
        }
    }
}

//! An Arrow record batch as a record.

use std::fmt;
use std::ops::Deref;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::ArrowError;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::guard::guarded;

/// An Arrow [`RecordBatch`] that can be shuffled, cached and collected like any other record.
///
/// ```
/// use std::sync::Arc;
///
/// use rdd::arrow::array::{ArrayRef, Int64Array, RecordBatch};
/// use rdd::prelude::*;
///
/// let ids: ArrayRef = Arc::new(Int64Array::from(vec![1, 2, 3]));
/// let batch = rdd::Batch::from(RecordBatch::try_from_iter([("id", ids)])?);
/// let ctx = Context::local(2)?;
/// assert_eq!(ctx.parallelize([batch], 1).map(|batch| batch.num_rows()).collect()?, [3]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch(#[serde(serialize_with = "to_ipc", deserialize_with = "from_ipc")] RecordBatch);

impl Deref for Batch {
    type Target = RecordBatch;

    fn deref(&self) -> &RecordBatch {
        &self.0
    }
}

impl From<RecordBatch> for Batch {
    fn from(batch: RecordBatch) -> Self {
        Self(batch)
    }
}

impl From<Batch> for RecordBatch {
    fn from(batch: Batch) -> Self {
        batch.0
    }
}

fn to_ipc<S: Serializer>(batch: &RecordBatch, serializer: S) -> Result<S::Ok, S::Error> {
    let stream = guarded(|| {
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(batch)?;
        writer.into_inner()
    });
    serializer.serialize_bytes(&stream.map_err(ser::Error::custom)?)
}

fn from_ipc<'de, D: Deserializer<'de>>(deserializer: D) -> Result<RecordBatch, D::Error> {
    deserializer.deserialize_bytes(IpcVisitor)
}

struct IpcVisitor;

impl de::Visitor<'_> for IpcVisitor {
    type Value = RecordBatch;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an Arrow IPC stream")
    }

    fn visit_bytes<E: de::Error>(self, stream: &[u8]) -> Result<RecordBatch, E> {
        let batch = guarded(|| {
            let batch = StreamDecoder::new().decode(&mut Buffer::from(stream))?;
            batch.ok_or_else(|| ArrowError::IpcError("the stream holds no batch".into()))
        });
        batch.map_err(E::custom)
    }
}

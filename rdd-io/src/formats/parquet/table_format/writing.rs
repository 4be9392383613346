//! Writes one file of a table.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::file::metadata::RowGroupMetaData;
use rdd_core::storage::ObjectWriter;
use rdd_core::{Result, TaskContext};

use crate::SaveOptions;
use crate::formats::parquet::writer::{FileWriter, sink_properties};
use crate::output::{Closing, Counted};

/// A file that is being written. Dropping it leaves nothing.
pub struct NewParquet {
    writer: FileWriter<Counted<Box<dyn ObjectWriter>>>,
    size: Arc<AtomicU64>,
}

impl NewParquet {
    /// Its row groups are small enough for it to end near `max_file_bytes`.
    pub fn create(
        task: &TaskContext,
        url: &str,
        schema: SchemaRef,
        options: &SaveOptions,
    ) -> Result<Self> {
        let (mut file, size) = (task.stores().get(url)?.create(url)?, Arc::default());
        file.bypass_cache();
        let file = Counted { file, size: Arc::clone(&size) };
        Ok(Self { writer: FileWriter::new(file, schema, sink_properties(task, options))?, size })
    }

    /// Adds rows.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer.write(batch)
    }

    /// The bytes that the store has got.
    pub fn size(&self) -> u64 {
        self.size.load(Ordering::Relaxed)
    }

    /// Has `closing` store it durably, and gives its row groups and its size.
    pub fn finish(mut self, closing: &mut Closing) -> Result<(Vec<RowGroupMetaData>, u64)> {
        let groups = self.writer.row_groups()?;
        let Counted { file, size } = self.writer.finish()?;
        let size = size.load(Ordering::Relaxed);
        closing.close(file, size, false).map(|()| (groups, size))
    }
}

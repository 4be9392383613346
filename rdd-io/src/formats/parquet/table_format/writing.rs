//! Writes one file of a table.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::file::metadata::RowGroupMetaData;
use rdd_core::storage::ObjectWriter;
use rdd_core::{Result, TaskContext};

use super::Closing;
use crate::formats::parquet::writer::{FileWriter, sink_properties};
use crate::{SaveOptions, output};

/// What a save does with the rows that the table has.
#[derive(PartialEq)]
pub enum Mode {
    /// There must be no table.
    Create,
    /// They stay.
    Append,
    /// They go.
    Overwrite,
    /// Those of the partitions that get records go.
    OverwritePartitions,
    /// Those go in which the partition key at this position has one of the values.
    ReplacePartitions(usize, Vec<Option<String>>),
}

impl Mode {
    /// Also checks the other options.
    pub fn of(options: &SaveOptions) -> Result<Self> {
        Ok(match output::Mode::of(options)? {
            output::Mode::Create => Self::Create,
            output::Mode::Append => Self::Append,
            output::Mode::Overwrite => Self::Overwrite,
            output::Mode::OverwritePartitions => Self::OverwritePartitions,
            output::Mode::ReplacePartitions(key, values) => {
                Self::ReplacePartitions(key, values.into_iter().map(|value| value.text).collect())
            }
        })
    }
}

/// A file that is being written. Dropping it leaves nothing.
pub struct NewParquet {
    writer: FileWriter<Counted>,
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

struct Counted {
    file: Box<dyn ObjectWriter>,
    size: Arc<AtomicU64>,
}

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.size.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

//! One attempt at a commit, as a transaction of the kernel.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use delta_kernel::arrow::array::{
    ArrayRef, Int64Array, MapBuilder, MapFieldNames, RecordBatch, StringArray, StringBuilder,
    StructArray,
};
use delta_kernel::committer::FileSystemCommitter;
use delta_kernel::engine::parse_json;
use delta_kernel::schema::SchemaRef;
use delta_kernel::table_features::TableFeature;
use delta_kernel::transaction::create_table::create_table;
use delta_kernel::transaction::data_layout::DataLayout;
use delta_kernel::transaction::{
    CommitResult, CreateTable, Transaction, UpdateTableOperation, WriteState,
};
use delta_kernel::{EngineData, FilteredEngineData, KernelError, KernelResult, SnapshotRef};

use super::{NewFile, Target};
use crate::engine::{Engine, to_batch, to_data};
use crate::log::{TableLayout, Version};

const WRITER: &str = concat!("rdd/", env!("CARGO_PKG_VERSION"));
const DEFAULT_CHECKPOINT_INTERVAL: u64 = 10;
const FILES_AT_ONCE: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operation {
    Create,
    Append,
    Overwrite,
    Delete,
    Upsert,
    Compact,
}

/// How tasks are to write, and the statistics that they are to give. Fails if the table does not
/// allow the operation.
pub(super) fn describe(
    engine: &Engine,
    base: Option<&Version>,
    layout: &TableLayout,
    operation: Operation,
) -> KernelResult<(Arc<WriteState>, SchemaRef)> {
    fn parts<S>(transaction: Transaction<S>) -> KernelResult<(Arc<WriteState>, SchemaRef)> {
        Ok((transaction.write_state()?, transaction.stats_schema()?))
    }
    match base {
        Some(base) => parts(updating(base, operation, false)?),
        None => parts(creating(engine, layout)?),
    }
}

/// What one commit does.
pub(super) struct Actions<'a> {
    pub target: &'a Target,
    pub operation: Operation,
    pub added: &'a [NewFile],
    pub removed: &'a [RecordBatch],
}

impl Actions<'_> {
    /// The version after `latest`, or `None` if another writer has made it first.
    pub fn commit(
        &self,
        engine: &Engine,
        latest: Option<&Version>,
    ) -> KernelResult<Option<SnapshotRef>> {
        let Some(latest) = latest else {
            return match creating(engine, &self.target.layout) {
                Err(KernelError::TableAlreadyExistsAtPath(_)) => Ok(None),
                transaction => self.finish(transaction?, engine),
            };
        };
        let is_blind = self.operation == Operation::Append && !self.added.is_empty();
        let mut transaction = updating(latest, self.operation, is_blind)?;
        for rows in self.removed {
            transaction
                .remove_files(FilteredEngineData::with_all_rows_selected(to_data(rows.clone())));
        }
        self.finish(transaction, engine)
    }

    fn finish<S>(
        &self,
        mut transaction: Transaction<S>,
        engine: &Engine,
    ) -> KernelResult<Option<SnapshotRef>> {
        // One time for all, since files are read by their times and then by their names.
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        for files in self.added.chunks(FILES_AT_ONCE) {
            transaction.add_files(additions(self.target, files, now.as_millis() as i64)?);
        }
        if let Some(key) = &self.target.options.once {
            transaction = transaction.with_transaction_id(key.clone(), 0);
        }
        match transaction.commit(engine)? {
            CommitResult::Committed(commit) => match commit.post_commit_snapshot() {
                Some(snapshot) => Ok(Some(snapshot.clone())),
                None => Err(KernelError::generic("the new version is unknown")),
            },
            CommitResult::Conflicted(_) => Ok(None),
            CommitResult::Retryable(failed) => Err(failed.error),
        }
    }
}

fn creating(engine: &Engine, layout: &TableLayout) -> KernelResult<Transaction<CreateTable>> {
    let mut table = create_table(&layout.location.root, layout.schema.0.clone(), WRITER, true);
    if !layout.keys.is_empty() {
        table = table.with_data_layout(DataLayout::partitioned(layout.key_names()));
    }
    table.build(engine, Box::new(FileSystemCommitter::new()))
}

fn updating(version: &Version, operation: Operation, is_blind: bool) -> KernelResult<Transaction> {
    use {Operation::*, TableFeature::*};
    let (name, barred): (_, &[_]) = match operation {
        Create | Append => (UpdateTableOperation::Write, &[]),
        Overwrite => (UpdateTableOperation::Write, &[AppendOnly, ChangeDataFeed]),
        Delete => (UpdateTableOperation::Delete, &[AppendOnly, ChangeDataFeed, RowTracking]),
        Upsert => (UpdateTableOperation::Merge, &[AppendOnly, ChangeDataFeed, RowTracking]),
        Compact => (UpdateTableOperation::Optimize, &[RowTracking]),
    };
    if let Some(feature) = barred.iter().find(|&feature| version.has_enabled(feature.clone())) {
        return Err(KernelError::unsupported(format!(
            "its feature '{feature}' rules out replacing files"
        )));
    }
    let mut builder = version.for_writing()?.update_table(name, WRITER, operation != Compact);
    if is_blind {
        builder = builder.with_blind_append();
    }
    let mut transaction = builder.build(&version.engine, Box::new(FileSystemCommitter::new()))?;
    // Records must name the columns that have defaults, and no row with an id is ever copied.
    transaction.ack_column_defaults();
    transaction.ack_row_tracking_preservation();
    Ok(transaction)
}

/// New files, in the form in which the kernel adds them.
fn additions(target: &Target, files: &[NewFile], time: i64) -> KernelResult<Box<dyn EngineData>> {
    let names =
        MapFieldNames { entry: "key_value".into(), key: "key".into(), value: "value".into() };
    let mut partitions = MapBuilder::new(Some(names), StringBuilder::new(), StringBuilder::new());
    for file in files {
        for (field, value) in target.layout.key_fields().zip(&file.partition) {
            partitions.keys().append_value(field.physical_name(target.layout.mapping));
            partitions.values().append_option(value.as_ref());
        }
        partitions.append(true)?;
    }
    let texts = |text: fn(&NewFile) -> &String| -> ArrayRef {
        Arc::new(StringArray::from_iter_values(files.iter().map(text)))
    };
    let statistics = RecordBatch::try_from_iter([("json", texts(|file| &file.statistics))])?;
    let statistics = to_batch(parse_json(to_data(statistics), target.statistics.0.clone())?)?;
    Ok(to_data(RecordBatch::try_from_iter([
        ("path", texts(|file| &file.path)),
        ("partitionValues", Arc::new(partitions.finish())),
        ("size", Arc::new(Int64Array::from_iter_values(files.iter().map(|file| file.size as i64)))),
        ("modificationTime", Arc::new(Int64Array::from_value(time, files.len()))),
        ("stats", Arc::new(StructArray::from(statistics))),
    ])?))
}

pub(super) fn checkpoint_if_due(engine: &Engine, snapshot: &SnapshotRef) -> KernelResult<()> {
    let interval = snapshot.table_properties().checkpoint_interval;
    let interval = interval.map_or(DEFAULT_CHECKPOINT_INTERVAL, u64::from);
    if snapshot.version() > 0 && snapshot.version().is_multiple_of(interval) {
        snapshot.checkpoint(engine, None)?;
    }
    Ok(())
}

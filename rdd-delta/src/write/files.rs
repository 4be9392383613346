//! The data files that one task writes.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::{iter, mem};

use delta_kernel::arrow::array::{RecordBatch, UInt64Array};
use delta_kernel::arrow::compute::{partition, take};
use delta_kernel::arrow::datatypes::{Fields, Schema};
use delta_kernel::arrow::row::{RowConverter, SortField};
use delta_kernel::engine::arrow_conversion::TryIntoArrow;
use delta_kernel::engine::arrow_conversion::scalar::extract_primitive_scalar;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::engine::arrow_expression::ArrowEvaluationHandler;
use delta_kernel::expressions::Scalar;
use delta_kernel::schema::SchemaRef;
use delta_kernel::transaction::{BoundWriteContext, WriteState};
use delta_kernel::{EvaluationHandler, ExpressionEvaluator};
use rdd_core::{Broadcast, Error, Result, TaskContext};
use rdd_io::SaveOptions;
use rdd_io::table_format::{Closing, NewParquet, NewRows, PartitionSink, write_partitioned};
use serde::{Deserialize, Serialize};

use super::statistics::statistics;
use crate::base::error::ours;
use crate::base::json::Json;
use crate::base::location::plain_folders;
use crate::engine::to_batch;
use crate::log::{Partition, TableLayout, spell_value};

/// Tells the files that a killed job has left from a user's own.
pub(super) const EXTENSION: &str = ".delta.parquet";

/// All that the tasks of one write know of it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Target {
    pub layout: TableLayout,
    /// Is in the name of each of its files.
    pub(super) id: String,
    pub(super) state: Json<Arc<WriteState>>,
    pub(super) statistics: Json<SchemaRef>,
    pub(super) options: SaveOptions,
    /// A partition column, and the only values that it may have.
    pub(super) allowed: Option<(usize, HashSet<Option<String>>)>,
}

/// A file that has been written, but is not yet part of the table.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct NewFile {
    /// As the log will spell it.
    pub path: String,
    pub size: u64,
    pub partition: Partition,
    pub statistics: String,
}

/// Writes all the files of a task, or leaves none.
pub(crate) fn write_files(
    task: &TaskContext,
    target: &Broadcast<Target>,
    pieces: impl Iterator<Item = Result<NewRows>> + 'static,
) -> Result<Vec<NewFile>> {
    let statistics: Schema = target.statistics.as_ref().try_into_arrow().map_err(ours)?;
    let location = &target.layout.location;
    let store = task.stores().get(&location.folder)?;
    let files = Rc::new(RefCell::new(Files {
        target: target.clone(),
        task: task.clone(),
        statistics: statistics.fields,
        ids: HashMap::new(),
        partitions: Vec::new(),
        keys: None,
        open: None,
        closing: Closing::new(&*store, task),
        written: Vec::new(),
    }));
    let result = write_partitioned(task, pieces, &files).and_then(|()| files.borrow_mut().close());
    let result = result.and(files.borrow_mut().closing.finish().1);
    // A job that has failed meanwhile may have looked for its files before the last was there.
    let result = result.and_then(|()| task.check_cancelled());
    let written = mem::take(&mut files.borrow_mut().written);
    if result.is_err() {
        let urls = Vec::from_iter(written.iter().flat_map(|file| location.resolve(&file.path)));
        // What cannot be deleted now is left to a vacuum.
        let _ = store.delete_all(&urls);
    }
    result.map(|()| written)
}

struct Files {
    target: Broadcast<Target>,
    task: TaskContext,
    statistics: Fields,
    /// Positions in `partitions`, by the bytes that `keys` makes of their values.
    ids: HashMap<Vec<u8>, usize>,
    partitions: Vec<(Partition, BoundWriteContext)>,
    keys: Option<RowConverter>,
    open: Option<OpenFile>,
    closing: Closing,
    written: Vec<NewFile>,
}

struct OpenFile {
    partition: usize,
    path: String,
    to_physical: Arc<dyn ExpressionEvaluator>,
    parquet: NewParquet,
    rows: u64,
}

impl PartitionSink for Files {
    fn runs(&mut self, rows: &RecordBatch) -> Result<Vec<(usize, usize)>> {
        let keys =
            Vec::from_iter(self.target.layout.keys.iter().map(|&at| rows.column(at).clone()));
        if keys.is_empty() {
            return Ok(vec![(self.id(&[], rows, 0)?, rows.num_rows())]);
        }
        let runs = partition(&keys).map_err(ours)?.ranges();
        let starts = UInt64Array::from_iter_values(runs.iter().map(|run| run.start as u64));
        let firsts = keys.iter().map(|key| take(key, &starts, None)).collect::<Result<Vec<_>, _>>();
        let types = keys.iter().map(|key| SortField::new(key.data_type().clone()));
        let converter = self.keys.take().map_or_else(|| RowConverter::new(types.collect()), Ok);
        let converter = self.keys.insert(converter.map_err(ours)?);
        let firsts = firsts.and_then(|firsts| converter.convert_columns(&firsts)).map_err(ours)?;
        iter::zip(runs, &firsts)
            .map(|(run, key)| Ok((self.id(key.data(), rows, run.start)?, run.len())))
            .collect()
    }

    fn write(&mut self, partition: usize, rows: &RecordBatch) -> Result<()> {
        let SaveOptions { max_records_per_file, max_file_bytes, .. } = self.target.options;
        let (mut rest, most_rows) = (rows.clone(), max_records_per_file.unwrap_or(u64::MAX));
        let keys = &self.target.layout.keys;
        let stored = Vec::from_iter((0..rows.num_columns()).filter(|at| !keys.contains(at)));
        while rest.num_rows() > 0 {
            let has_room = |file: &OpenFile| {
                file.partition == partition
                    && file.rows < most_rows
                    && max_file_bytes.is_none_or(|most| file.parquet.size() < most - most / 10)
            };
            if !self.open.as_ref().is_some_and(has_room) {
                self.close()?;
            }
            let file = self.open.take().map_or_else(|| self.create(partition), Ok)?;
            let file = self.open.insert(file);
            let count = (most_rows - file.rows).min(rest.num_rows() as u64) as usize;
            let count = max_file_bytes.map_or(count, |most| count.min(rows_in(most / 8, &rest)));
            let data = rest.slice(0, count).project(&stored).map_err(ours)?;
            let data = file.to_physical.evaluate(&ArrowEngineData::new(data));
            file.parquet.write(&data.and_then(to_batch).map_err(ours)?)?;
            file.rows += count as u64;
            rest = rest.slice(count, rest.num_rows() - count);
        }
        Ok(())
    }
}

/// How many rows like these take about so many bytes in memory.
fn rows_in(bytes: u64, rows: &RecordBatch) -> usize {
    let sizes = rows.columns().iter().flat_map(|column| column.to_data().get_slice_memory_size());
    (bytes as usize / (sizes.sum::<usize>() / rows.num_rows() + 1)).max(1)
}

impl Files {
    /// The partition whose values are `key`, as those of `row` are.
    fn id(&mut self, key: &[u8], rows: &RecordBatch, row: usize) -> Result<usize> {
        if let Some(&id) = self.ids.get(key) {
            return Ok(id);
        }
        let Target { layout, state, allowed, .. } = &*self.target;
        let (mut values, mut partition) = (HashMap::new(), Partition::new());
        for (name, &column) in layout.key_names().into_iter().zip(&layout.keys) {
            let value = extract_primitive_scalar(rows.column(column), row).map_err(ours)?;
            let text = spell_value(&value)?;
            if text.is_none() && !matches!(value, Scalar::Null(_)) {
                let message = format!("a record's `{name}` is empty, which as a partition is null");
                return Err(Error::invalid_data(message).advice("make it `None`, or another value"));
            }
            if let Some((key, allowed)) = allowed
                && *key == partition.len()
                && !allowed.contains(&text)
            {
                return Err(Error::invalid_data(format!(
                    "a record has {} for `{name}`, which `replace_partitions` does not name",
                    text.as_deref().unwrap_or("null")
                )));
            }
            values.insert(name, value);
            partition.push(text);
        }
        let mut context = state.write_context_builder();
        if !values.is_empty() {
            context = context.with_partition_values(values);
        }
        self.partitions.push((partition, context.build().map_err(ours)?));
        self.ids.insert(key.to_owned(), self.partitions.len() - 1);
        Ok(self.partitions.len() - 1)
    }

    fn create(&self, partition: usize) -> Result<OpenFile> {
        let (Target { layout, id, options, .. }, task) = (&*self.target, &self.task);
        let (number, attempt, count) = (task.partition_id(), task.task_id().0, self.written.len());
        let portion = task.portion().map(|it| format!("_{:05}", it.index)).unwrap_or_default();
        let name = format!("part-{number:05}{portion}-{id}-{attempt}-c{count:04}{EXTENSION}");
        let context = &self.partitions[partition].1;
        let folder = context.resolve_file_path(&context.write_dir()).map_err(ours)?;
        let path = plain_folders(&folder) + &name;
        let physical = context.physical_data_schema();
        let to_physical = ArrowEvaluationHandler.new_expression_evaluator(
            context.logical_data_schema().clone(),
            context.logical_to_physical(),
            physical.as_ref().clone().into(),
        );
        let schema = Arc::new(physical.as_ref().try_into_arrow().map_err(ours)?);
        Ok(OpenFile {
            partition,
            to_physical: to_physical.map_err(ours)?,
            parquet: NewParquet::create(task, &layout.location.resolve(&path)?, schema, options)?,
            path,
            rows: 0,
        })
    }

    fn close(&mut self) -> Result<()> {
        let Some(OpenFile { partition, path, parquet, rows, .. }) = self.open.take() else {
            return Ok(());
        };
        self.task.check_cancelled()?;
        let (groups, size) = parquet.finish(&mut self.closing)?;
        self.task.count_records_written(rows);
        let (partition, statistics) =
            (self.partitions[partition].0.clone(), statistics(&groups, &self.statistics)?);
        self.written.push(NewFile { path, size, partition, statistics });
        Ok(())
    }
}

//! Orders the rows of a task so that it needs only one open file at a time.

use std::cell::RefCell;
use std::iter::repeat_n;
use std::rc::Rc;

use arrow_array::RecordBatch;
use rdd_core::{Batches, Result, TaskContext};

use crate::Batch;
use crate::formats::parquet::partitioned::gather;
use crate::output::window_bytes;

/// Rows with all the table's columns.
pub struct NewRows {
    /// The rows.
    pub batch: RecordBatch,
    /// Whether they are of one partition, whose rows are about to follow in bulk.
    pub leads: bool,
}

/// Takes the rows of partitions, which it numbers from 0 as it meets them.
pub trait PartitionSink {
    /// The partition and the length of each run of rows that are in the same one.
    fn runs(&mut self, rows: &RecordBatch) -> Result<Vec<(usize, usize)>>;

    /// Takes the next rows of a partition.
    fn write(&mut self, partition: usize, rows: &RecordBatch) -> Result<()>;
}

/// The rows of the leading partition go straight to the sink. The others follow at the end, sorted
/// by partition, on disk if need be. The first partition leads, until the rows of another do.
pub fn write_partitioned<S: PartitionSink + 'static>(
    task: &TaskContext,
    batches: impl Iterator<Item = Result<NewRows>> + 'static,
    sink: &Rc<RefCell<S>>,
) -> Result<()> {
    let (limit, own, mut leader) = (window_bytes(task), Rc::clone(sink), 0);
    let mut batches = batches.fuse();
    // The rows of a window that have to wait; `None` at the end.
    let mut next_window = move || -> Result<_> {
        let (mut window, mut bytes, mut sink) = (Vec::new(), 0, own.borrow_mut());
        while bytes < limit
            && let Some(NewRows { batch, leads }) = batches.next().transpose()?
        {
            if batch.num_rows() == 0 {
                continue;
            }
            match sink.runs(&batch)?[..] {
                [(only, _)] if leads || (only == leader && window.is_empty()) => {
                    leader = only;
                    sink.write(only, &batch)?;
                }
                ref runs => {
                    let ids =
                        Vec::from_iter(runs.iter().flat_map(|&(id, rows)| repeat_n(id, rows)));
                    bytes += batch.get_array_memory_size() + ids.len() * size_of::<[usize; 3]>();
                    window.push((batch, ids));
                }
            }
        }
        if window.is_empty() {
            return Ok(None);
        }
        let mut pieces = Vec::<(usize, Batch)>::new();
        gather(&window, &mut pieces)?;
        let leading = pieces.extract_if(.., |(id, _)| *id == leader);
        { leading }.try_for_each(|(id, rows)| sink.write(id, &rows))?;
        Ok(Some(pieces))
    };
    let others = Batches::from_fn(move |_| {
        while let Some(pieces) = next_window()? {
            if !pieces.is_empty() {
                return Ok(Some(pieces));
            }
        }
        Ok(None)
    });
    others.sorted_by_key(task)?.try_for_each_slice(|pieces| {
        pieces.iter().try_for_each(|(id, rows)| sink.borrow_mut().write(*id, rows))
    })
}

//! Copies the rows of files, with their edits, in a task.

use std::cell::Cell;
use std::collections::VecDeque;
use std::iter;
use std::rc::Rc;

use delta_kernel::arrow::array::{BooleanArray, RecordBatch};
use delta_kernel::arrow::compute::{filter_record_batch, not};
use rdd_core::{Batches, Broadcast, Error, Result, TaskContext};
use rdd_io::table_format::{NewRows, flatten};

use crate::base::error::ours;
use crate::read::{Reader, RowPlace, Rows, Split};
use crate::write::{NewFile, Target, write_files};

/// The file of the rows that the table does not have yet.
pub(super) const NEW: u32 = u32::MAX;
const NEW_ROWS_AT_ONCE: usize = 1024;

/// Makes the rows that take the place of some old rows, or that are new; `None` to delete them.
pub(super) type Replace<E> =
    Box<dyn FnMut(&[E], Option<&RecordBatch>) -> Result<Option<RecordBatch>>>;

/// `edits` come in the order of their places. Gives their number, and the new files.
pub(super) fn rewrite<E: 'static>(
    task: &TaskContext,
    target: &Broadcast<Target>,
    splits: &[Split],
    edits: Batches<(RowPlace, E)>,
    replace: Replace<E>,
) -> Result<(u64, Vec<NewFile>)> {
    let mut old = Reader::new(task, &target.layout)?.read(splits.to_vec())?.fuse();
    let count = Rc::new(Cell::new(0));
    let mut editor = Editor { ready: VecDeque::new(), rest: edits, replace, count: count.clone() };
    let pieces = iter::from_fn(move || match old.next() {
        Some(rows) => Some(rows.and_then(|rows| editor.edit(rows))),
        None => editor.insert().transpose(),
    });
    let files = write_files(task, target, flatten(pieces))?;
    Ok((count.get(), files))
}

struct Editor<E> {
    ready: VecDeque<(RowPlace, E)>,
    rest: Batches<(RowPlace, E)>,
    replace: Replace<E>,
    count: Rc<Cell<u64>>,
}

impl<E: 'static> Editor<E> {
    /// Up to `most` edits before a place.
    fn take(&mut self, end: RowPlace, most: usize) -> Result<(Vec<RowPlace>, Vec<E>)> {
        while self.ready.len() < most
            && self.ready.back().is_none_or(|(place, _)| *place < end)
            && let Some(more) = self.rest.next()
        {
            self.ready.extend(more?);
        }
        let count = self.ready.partition_point(|(place, _)| *place < end).min(most);
        self.count.update(|so_far| so_far + count as u64);
        Ok(self.ready.drain(..count).unzip())
    }

    fn edit(&mut self, rows: Rows) -> Result<Vec<NewRows>> {
        let (places, edits) = self.take(rows.end(), usize::MAX)?;
        if edits.is_empty() {
            return Ok(vec![NewRows { batch: rows.batch, leads: true }]);
        }
        let mut places = places.into_iter().peekable();
        let marks = rows.places().map(|place| places.next_if_eq(&place).is_some());
        let is_edited = BooleanArray::from(Vec::from_iter(marks));
        if places.next().is_some() {
            return Err(unsteady());
        }
        let edited = filter_record_batch(&rows.batch, &is_edited).map_err(ours)?;
        let kept = not(&is_edited).and_then(|is_kept| filter_record_batch(&rows.batch, &is_kept));
        let kept = NewRows { batch: kept.map_err(ours)?, leads: true };
        let new = (self.replace)(&edits, Some(&edited))?;
        Ok(iter::once(kept).chain(new.map(|batch| NewRows { batch, leads: false })).collect())
    }

    fn insert(&mut self) -> Result<Option<Vec<NewRows>>> {
        let (places, edits) = self.take((NEW, u64::MAX, u64::MAX), NEW_ROWS_AT_ONCE)?;
        match places.first() {
            None => Ok(None),
            Some(&(NEW, ..)) => {
                let new = (self.replace)(&edits, None)?;
                Ok(Some(Vec::from_iter(new.map(|batch| NewRows { batch, leads: false }))))
            }
            Some(_) => Err(unsteady()),
        }
    }
}

/// An edit is for a file that had none when the rewriting was planned.
pub(super) fn unsteady() -> Error {
    Error::invalid_data("the rows to change came out differently when they were computed again")
        .advice("nothing was changed; make the closures and their input deterministic")
}

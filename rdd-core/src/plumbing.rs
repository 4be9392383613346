//! What the engine's other crates share with the core, beyond the API. Not for users, and not
//! stable.

pub use crate::backend::storage::file::sync_file;
pub use crate::backend::storage::single_writer::{not_conditional, put_as_single_writer};
pub use crate::backend::{BlockIndex, ScratchStore};
pub use crate::base::settings;
pub use crate::batches::new_batch;
pub use crate::driver::on_stop;
pub use crate::lineage::{Ingredient, Recipe, SourceFiles};
pub use crate::ops::{
    Call, Caller, as_checkpoint, map_overlapped, partitioned_as_stored, partitioner_token,
    provenance_of, reading_files, recipe_of, run_in_portions, run_on_some, settle_basis,
    with_provenance, with_provenance_of,
};
pub use crate::ship::executable_id;
use crate::{Batches, Result, TaskContext};

/// The scratch folder of a task's executor, which goes with the context.
pub fn scratch_folder(task: &TaskContext) -> Result<std::path::PathBuf> {
    task.worker().scratch().path()
}

/// Tells `count` the number of records in each batch as it is read.
///
/// ```
/// let (lengths, heard) = std::sync::mpsc::channel();
/// let batches = rdd::Batches::from_vec(vec![7, 8, 9]);
/// let batches = rdd_core::plumbing::counting(batches, move |n| _ = lengths.send(n));
/// assert_eq!((batches.records().count(), heard.iter().sum::<u64>()), (3, 3));
/// ```
pub fn counting<T: 'static>(records: Batches<T>, count: impl FnMut(u64) + 'static) -> Batches<T> {
    Batches::of(records.0.counting(Box::new(count)))
}

/// For a source whose records each hold many rows: the job's
/// [`records_read`](crate::events::JobSummary::records_read) then counts these in their place.
pub fn count_rows_read(task: &TaskContext, rows: u64) {
    task.count_rows_read(rows);
}

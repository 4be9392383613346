//! What the engine's other crates share with the core, beyond the API. Not for users, and not
//! stable.

pub use crate::backend::storage::file::sync_file;
pub use crate::backend::storage::single_writer::{not_conditional, put_as_single_writer};
pub use crate::backend::{BlockIndex, ScratchStore};
pub use crate::base::settings;
pub use crate::batches::{Stream as AnyBatches, new_batch};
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

/// For code that need not know the type of the records, and so is not compiled in users' programs.
pub fn erased<T>(records: Batches<T>) -> AnyBatches {
    records.0
}

/// The reverse of [`erased`]. Reading panics unless the records are `T`s.
pub fn typed<T: 'static>(records: AnyBatches) -> Batches<T> {
    Batches::of(records)
}

/// For a source whose records each hold many rows: the job's
/// [`records_read`](crate::events::JobSummary::records_read) then counts these in their place.
pub fn count_rows_read(task: &TaskContext, rows: u64) {
    task.count_rows_read(rows);
}

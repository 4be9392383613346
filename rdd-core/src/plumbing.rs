//! What the engine's other crates share with the core, beyond the API. Not for users, and not
//! stable.

pub use crate::backend::storage::file::sync_file;
pub use crate::backend::{BlockIndex, ScratchStore};
pub use crate::driver::on_stop;
pub use crate::lineage::{Ingredient, Recipe, SourceFiles};
pub use crate::ops::{
    Call, Caller, as_checkpoint, map_overlapped, partitioned_as_stored, partitioner_token,
    reading_files, recipe_of, run_in_portions, run_on_some, settle_basis, with_provenance_of,
};
pub use crate::ship::executable_id;

/// The scratch folder of a task's executor, which goes with the context.
pub fn scratch_folder(task: &crate::TaskContext) -> crate::Result<std::path::PathBuf> {
    task.worker().scratch().path()
}

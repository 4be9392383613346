//! What the engine's other crates share with the core, beyond the API. Not for users, and not
//! stable.

pub use crate::backend::storage::file::sync_file;
pub use crate::backend::{BlockIndex, ScratchStore};
pub use crate::driver::on_stop;
pub use crate::ops::{as_checkpoint, partitioned_as_stored, partitioner_token};

//! What a running task sees: its context, the partition to compute, and streams of records.

mod barrier;
mod batches;
mod chunk;
mod context;
mod emitter;
mod panics;
mod partition;
mod records;
mod scope;
mod subprocess;

pub use batches::Batches;
pub(crate) use batches::MAX_BATCH;
pub(crate) use chunk::Chunk;
pub use context::TaskContext;
pub(crate) use context::{Failure, TaskSetup};
pub use emitter::Emitter;
pub(crate) use panics::catch;
pub use partition::Partition;
pub(crate) use partition::{Routine, routine};
pub use records::Records;
pub(crate) use subprocess::Subprocess;

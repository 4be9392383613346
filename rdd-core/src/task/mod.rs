//! Runs one task: its context, the partitions that it computes, and its share of the memory.

mod barrier;
mod context;
mod growth;
mod meter;
mod partition;
mod pipeline;
mod portion;
mod reservation;
mod scope;

pub use context::TaskContext;
pub(crate) use context::TaskSetup;
pub use partition::Partition;
pub use pipeline::Pipeline;
pub(crate) use pipeline::{Made, Routine, routine};
pub(crate) use portion::TaskPortion;
pub(crate) use reservation::Reservation;

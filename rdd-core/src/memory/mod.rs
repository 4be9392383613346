//! The one memory budget of a process.
//!
//! Each task slot has an equal share of the budget for its operators, which spill when they are
//! refused more. Cached partitions and map outputs live in whatever operators do not use, and are
//! evicted to make room for them. So nobody ever waits for memory.

mod block;
mod budget;
mod metered;
mod reservation;
mod spill;

pub(crate) use block::Block;
pub use budget::default_memory;
pub(crate) use budget::{Budget, Held};
pub(crate) use metered::{Metered, footprint, heap_of};
pub(crate) use reservation::Reservation;
pub(crate) use spill::{Spill, SpillWriter};

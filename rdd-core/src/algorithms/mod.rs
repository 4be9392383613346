//! What keyed operators do inside a task: aggregate, join and sort, in memory while their
//! reservation allows and through the disk beyond that.

mod aggregate;
mod combiner;
mod fixed_order;
mod join;
mod pair_type;
mod probe;
mod run;
mod sort;
mod spill;
mod table;
mod trial;

pub(crate) use aggregate::{aggregate, reduce};
pub(crate) use combiner::{Reducer, reduce_in_memory};
pub(crate) use join::{JoinKind, Keeps, join};
pub(crate) use sort::sort;
pub(crate) use trial::reduce_for_shuffle;

//! The arithmetic behind the statistical actions: summaries that tasks build and the driver merges.

mod counter;
mod estimate;
mod sketch;
mod total;

pub use counter::{Number, StatCounter};
pub use estimate::Estimate;
pub(crate) use estimate::{Estimator, Subtotal};
pub(crate) use sketch::{Precision, Sketch};
pub(crate) use total::{Summer, Total};

//! Results against what real Spark was recorded to give.

mod edges;
mod programs;
pub mod recordings;
mod textbook;

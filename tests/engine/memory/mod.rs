//! Jobs that are larger than the memory budget.

mod cache;
mod operators;
mod resources;

//! The structure of a record type, learnt from its `Deserialize` without any record at hand.
//!
//! It gives the columns to read, the schema to write (also for no rows), and the identity of a
//! checkpoint's type. `trace` builds the `tree` by sending a `probe` to each part of the type.

mod finding;
mod probe;
mod sample;
mod trace;
mod tree;
mod variant;

pub(crate) use tree::{Field, Scalar, Shape, Struct};

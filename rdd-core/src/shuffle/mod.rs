//! How records get from map tasks to reducers, and the traits for keeping them on the way.

mod hot_keys;
mod lanes;
mod reader;
mod writer;

pub use crate::backend::shuffle::{
    Blocks, MapOutputId, MapOutputWriter, Residence, ShuffleEnv, ShuffleManager, ShuffleStore,
    conformance,
};
pub(crate) use hot_keys::write_by_key;
pub(crate) use lanes::{Lanes, Streams};
pub(crate) use writer::write_shuffle;

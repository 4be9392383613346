//! How records get from map tasks to reducers, and the traits for keeping them on the way.

pub mod conformance;
mod manager;
mod outputs;
mod reader;
mod sealed;
mod stored;
mod writer;

pub use manager::{
    Blocks, MapOutputId, MapOutputWriter, Residence, ShuffleEnv, ShuffleManager, ShuffleStore,
};
pub(crate) use outputs::MapOutputs;
pub(crate) use reader::Lanes;
pub(crate) use writer::ShuffleWriter;

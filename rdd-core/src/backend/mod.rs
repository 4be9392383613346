//! Where bytes are kept: the traits that stores and shuffles implement, and the scratch folder.

mod backends;
mod index;
mod portable;
mod scratch;
pub mod shuffle;
pub mod storage;

pub use backends::Backends;
pub use index::BlockIndex;
pub(crate) use portable::{PackedBackend, Portable};
pub(crate) use scratch::BlockFile;
pub use scratch::{Scratch, ScratchStore, close_scratch};

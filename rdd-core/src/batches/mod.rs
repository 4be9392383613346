//! Records in motion: the streams that join operators, and the blocks that records wait in.

mod block;
mod chunk;
mod emitter;
mod metered;
mod records;
mod spare;
mod stream;
mod typed;

pub(crate) use block::{Block, Decoder};
pub(crate) use chunk::Chunk;
pub use emitter::Emitter;
pub(crate) use metered::{Metered, footprint, heap_of};
pub use records::Records;
pub(crate) use spare::{new_batch, recycle};
pub(crate) use stream::{Batch, MAX_BATCH, Source, Stream, longest_batch, with_stack};
pub use typed::Batches;

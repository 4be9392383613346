//! Records in motion: the streams that join operators, and the blocks that records wait in.

mod batch;
mod block;
mod emitter;
mod metered;
mod records;
mod spare;
mod stream;
#[cfg(test)]
mod tests;
mod typed;

pub(crate) use batch::{Batch, Chunk, Drain};
pub(crate) use block::{Block, Decoder, Scatterer};
pub use emitter::Emitter;
pub(crate) use metered::{Gauge, Metered, footprint, heap_of};
pub use records::Records;
pub use spare::new_batch;
pub use stream::Stream;
pub(crate) use stream::{MAX_BATCH, Source, longest_batch, with_stack};
pub use typed::Batches;

//! How the rdd engine turns records into bytes: a record arrives exactly as it left, or the
//! call fails.
//!
//! There are two encodings:
//!
//! - The *tagged* one describes itself, so it carries every serde type. It is stable, and is what
//!   [`to_vec`] writes and checkpoints store.
//! - The *packed* one holds nothing but the values, in order. [`encode_block`] uses it where it
//!   has seen each shape of record in the block come back unchanged. Within it, only a value
//!   whose type asks what comes next is tagged, and dates and decimals are [numbers](Native).
//!
//! A block holds many records, with their count and a checksum. It is for shuffles, spills and
//! caches: only the executable that wrote a block may read it.
//!
//! ```
//! use rdd_codec::{Compression, decode_block, encode_block};
//!
//! let records = [(1, Some(None)), (2, Some(Some('x'))), (3, None)];
//! let block = encode_block(&records, Compression::IfItPays)?;
//! assert_eq!(decode_block::<(i32, Option<Option<char>>)>(&block)?, records);
//! # Ok::<(), rdd_codec::Error>(())
//! ```
//!
#![doc = include_str!("../FORMAT.md")]

mod block;
mod compress;
mod error;
mod field_order;
mod heap;
mod native;
mod nesting;
mod packed;
mod primitives;
mod records;
mod scatter;
mod tagged;
mod text;
mod unordered;

#[doc(hidden)]
pub use block::HEADER_BYTES;
pub use block::{
    Compression, Fingerprint, block_checksum, compress_block, decode_block, decode_unchecked,
    encode_block, seal_block, verify_block,
};
pub use error::{Error, MAX_DEPTH, Result};
pub use heap::heap_bytes;
pub use native::{Native, NativeType};
#[doc(hidden)]
pub use native::{as_numbers, is_reversed, made_as, visit_numbers};
#[doc(hidden)]
pub use primitives::push_within;
pub use records::from_slice_checked;
#[doc(hidden)]
pub use scatter::Scatter;
pub use tagged::{Digester, Field, fields, from_slice, to_vec};

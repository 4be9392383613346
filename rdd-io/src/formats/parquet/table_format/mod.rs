//! What a table format, such as Delta Lake, needs of this crate: it decides which files to read and
//! write, and has that done by the same code as for plain Parquet. This is no part of the API.

mod choice;
mod partitioned;
mod reading;
mod records;
mod writing;

pub use super::encode::{Encoder, pieces};
pub use super::guard::guarded;
pub use crate::base::url::resolve;
pub use crate::input::ColumnRange;
pub use crate::output::{Closing, Mode, flatten};
pub use crate::rows::matching::are_alike;
pub use choice::{Choice, Value};
pub use partitioned::{NewRows, PartitionSink, write_partitioned};
pub use reading::{Purpose, StoredParquet, StoredRows, deal, read_files};
pub use records::{Decoded, Decoder};
pub use writing::NewParquet;

/// Whether readers pass a file or a folder over for its name.
pub fn is_hidden(name: &str) -> bool {
    crate::tables::names::is_hidden(name, true)
}

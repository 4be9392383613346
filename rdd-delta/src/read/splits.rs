//! Deals the files of a table out to tasks.

use std::ops::Range;

use rdd_core::Driver;
use rdd_io::table_format;
use serde::{Deserialize, Serialize};

use crate::log::DataFile;

/// The row groups of a file whose middles lie in a range of its bytes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Split {
    pub file: DataFile,
    /// Tells the file from the others of its job.
    pub number: u32,
    pub bytes: Range<u64>,
}

/// Where a row is: its file's number, the middle of its row group, and its own number in the file.
/// Rows are read in the order of their places.
pub(crate) type RowPlace = (u32, u64, u64);

impl Split {
    pub fn start(&self) -> RowPlace {
        (self.number, self.bytes.start, 0)
    }
}

/// Gives each task about as many bytes, in the order of the files. Also names this cut.
pub(crate) fn deal(driver: &Driver, files: &[(u32, &DataFile)]) -> (Vec<Vec<Split>>, String) {
    let split = |(at, bytes): (usize, Range<u64>)| {
        let (number, file) = files[at];
        // The log's size may be wrong, and no row group must be left out for that.
        let end = if bytes.end == file.size { u64::MAX } else { bytes.end };
        Split { file: file.clone(), number, bytes: bytes.start..end }
    };
    let (tasks, cut) = table_format::deal(driver, files.iter().map(|(_, it)| (&*it.path, it.size)));
    (tasks.into_iter().map(|splits| splits.into_iter().map(split).collect()).collect(), cut)
}

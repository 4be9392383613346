//! How a persisted RDD is kept.

use serde::{Deserialize, Serialize};

/// Where and how the partitions of a persisted RDD are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum StorageLevel {
    /// In memory, as they are. A partition that does not fit is computed again when needed.
    MemoryOnly,
    /// As `MemoryOnly`, but encoded: smaller for records that own heap memory, slower to read.
    MemoryOnlySer,
    /// In memory, as they are. A partition that does not fit goes to the scratch folder.
    MemoryAndDisk,
    /// In the scratch folder.
    DiskOnly,
}

impl StorageLevel {
    pub(crate) fn uses_disk(self) -> bool {
        matches!(self, Self::MemoryAndDisk | Self::DiskOnly)
    }

    /// The nearest level at which no partition is dropped for want of memory.
    pub(crate) fn with_disk(self) -> Self {
        if self.uses_disk() { self } else { Self::MemoryAndDisk }
    }
}

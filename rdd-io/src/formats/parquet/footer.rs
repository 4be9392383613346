//! The end of a file, which says what is where.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
};
use rdd_core::Result;
use rdd_core::storage::ObjectInfo;

use super::guard::{damaged, guarded, unsupported};
use super::thrift::without_foreign_fields;

/// Most footers fit, so that one read gets them.
pub(crate) const TAIL_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub(crate) struct Footer {
    pub metadata: Arc<ParquetMetaData>,
    /// The last bytes of the file, as far back as they were read.
    pub tail: Bytes,
    length: usize,
}

impl Footer {
    /// Decodes the footer in `tail`, and has `read` fetch the start of it if that is not there.
    pub fn new(
        object: &ObjectInfo,
        mut tail: Bytes,
        read: impl FnOnce(Range<u64>) -> Result<Bytes>,
    ) -> Result<Self> {
        let ObjectInfo { url, size, .. } = object;
        let too_short = || damaged(url, format_args!("its {size} bytes are too few"));
        let last = tail.last_chunk::<FOOTER_SIZE>().ok_or_else(too_short)?;
        let footer = FooterTail::try_new(last).map_err(|error| damaged(url, error))?;
        if footer.is_encrypted_footer() {
            return Err(unsupported(url, "it is encrypted"));
        }
        let length = footer.metadata_length() + FOOTER_SIZE;
        if length > tail.len() {
            let start = size.checked_sub(length as u64).ok_or_else(too_short)?;
            tail = [read(start..size - tail.len() as u64)?, tail].concat().into();
        }
        // The numbers of pages tell how large they are.
        let options = ParquetMetaDataOptions::new().with_encoding_stats_as_mask(false);
        let encoded = &tail[tail.len() - length..tail.len() - FOOTER_SIZE];
        let decode = |bytes: &[u8]| {
            guarded(|| ParquetMetaDataReader::decode_metadata_with_options(bytes, Some(&options)))
        };
        let metadata = decode(encoded)
            .or_else(|error| without_foreign_fields(encoded).map_or(Err(error), |it| decode(&it)));
        Ok(Self {
            metadata: Arc::new(metadata.map_err(|error| damaged(url, error))?),
            tail,
            length,
        })
    }

    /// The shortest `tail` from which it can be made again.
    pub fn encoded(&self) -> &[u8] {
        &self.tail[self.tail.len() - self.length..]
    }

    /// About what it takes in memory.
    pub fn bytes(&self) -> u64 {
        (self.tail.len() + self.metadata.memory_size()) as u64
    }

    /// The numbers of each row group's rows in the file.
    pub fn row_groups(&self) -> impl Iterator<Item = Range<u64>> {
        self.metadata.row_groups().iter().scan(0_u64, |end, group| {
            let start = *end;
            // A negative count is damage, which shows when the group is read.
            *end = start.saturating_add(group.num_rows().unsigned_abs());
            Some(start..*end)
        })
    }
}

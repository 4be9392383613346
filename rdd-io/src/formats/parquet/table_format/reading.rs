//! Reads the files that a table's log names.

use std::iter;
use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::{DECIMAL64_MAX_PRECISION, DataType, Field, Fields, TimeUnit};
use rdd_core::storage::ObjectInfo;
use rdd_core::{Driver, Error, ErrorKind, Result, TaskContext};
use serde::{Deserialize, Serialize};

use crate::base::parallel;
use crate::formats::parquet::file::ParquetFile;
use crate::formats::parquet::footer::TAIL_BYTES;
use crate::formats::parquet::lossy::refuse_changes;
use crate::formats::parquet::scan::BatchSize;
use crate::formats::parquet::schema::{FileSchema, LeafKind, map_leaves};
use crate::formats::parquet::{batch_reader, rows};
use crate::input::cuts::Cores;
use crate::input::{self, ColumnRange, FileSplit, Hands, InputFile, explain_missing};

/// A smaller file seldom has several row groups.
const LEAST_DIVISIBLE_BYTES: u64 = 4 << 20;
/// A task asks the store about so many files at a time.
const FILES_AT_ONCE: usize = 256;

/// What the rows of a file are read for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A [`Decoder`](super::Decoder) makes records of them.
    Records,
    /// They stay Arrow batches.
    Batches,
}

impl Purpose {
    /// The type that serves best for a column of one of Arrow's usual types.
    pub fn leaf_type(self, usual: &DataType) -> DataType {
        match (self, usual) {
            (Self::Records, DataType::Utf8) => DataType::Utf8View,
            (Self::Records, DataType::Binary) => DataType::BinaryView,
            (
                Self::Records,
                &DataType::Decimal128(precision @ ..=DECIMAL64_MAX_PRECISION, scale),
            ) => DataType::Decimal64(precision, scale),
            _ => usual.clone(),
        }
    }

    fn batch_size(self) -> BatchSize {
        match self {
            Self::Records => rows::DECODED,
            Self::Batches => batch_reader::SIZE,
        }
    }
}

/// Deals files of these names and sizes out to tasks, in their order. Each task gets positions among
/// the files, with a range of the bytes of each. Also gives the name under which a resumable
/// checkpoint keeps this cut.
pub fn deal<'a>(
    driver: &Driver,
    files: impl Iterator<Item = (&'a str, u64)> + Clone,
) -> (Hands, String) {
    let cores = Cores::of_named(driver, files.clone());
    let sizes = Vec::from_iter(files.map(|(_, size)| size));
    (input::deal(cores.count, &sizes, None, |at| sizes[at] > LEAST_DIVISIBLE_BYTES), cores.name())
}

/// What `open` makes of each file in turn, given its position among the URLs. It is called ahead of
/// time where that hides the waiting for a store.
pub fn read_files<R, F: FnMut(usize, StoredParquet) -> Result<R>>(
    task: &TaskContext,
    urls: Vec<String>,
    purpose: Purpose,
    mut open: F,
) -> impl Iterator<Item = Result<R>> + use<R, F> {
    let (task, mut later) = (task.clone(), urls.into_iter().enumerate());
    let mut near = input::InTurn::new(&task, Vec::new());
    iter::from_fn(move || {
        loop {
            let opened = near.next(|split: &Found, reader| {
                open(
                    split.position,
                    StoredParquet::new(ParquetFile::open(reader, TAIL_BYTES)?, purpose)?,
                )
            });
            if let Some((_, opened)) = opened {
                return Some(opened);
            }
            match find(&task, &Vec::from_iter(later.by_ref().take(FILES_AT_ONCE))) {
                Ok(found) if found.is_empty() => return None,
                Ok(found) => near = input::InTurn::new(&task, found),
                Err(error) => return Some(Err(error)),
            }
        }
    })
}

#[derive(Clone, Serialize, Deserialize)]
struct Found {
    position: usize,
    file: InputFile,
}

impl FileSplit for Found {
    const OPENS_EARLY: bool = true;

    fn file(&self) -> &InputFile {
        &self.file
    }

    fn first_read(&self) -> Option<Range<u64>> {
        let size = self.file.object.size;
        Some(size.saturating_sub(TAIL_BYTES)..size)
    }
}

/// A store reads only what it has described.
fn find(task: &TaskContext, urls: &[(usize, String)]) -> Result<Vec<Found>> {
    let Some((_, first)) = urls.first() else { return Ok(Vec::new()) };
    let stores = task.stores();
    let found = parallel::map(&*stores.get(first)?, urls, |(position, url)| {
        let missing = || Error::new(ErrorKind::NotFound, format!("{url} is missing"));
        Ok(Found {
            position: *position,
            file: input_file(stores.get(url)?.head(url)?.ok_or_else(missing)?),
        })
    });
    found.map_err(|error| explain_missing(error, first, task))
}

fn input_file(object: ObjectInfo) -> InputFile {
    let (columns, path_columns) = Default::default();
    InputFile { object, staged: None, columns, path_columns, is_named: true, skip_damaged: false }
}

/// An open file.
pub struct StoredParquet {
    file: ParquetFile,
    schema: FileSchema,
    size: BatchSize,
}

/// Rows of one row group.
pub struct StoredRows {
    /// The leaves that were asked for.
    pub batch: RecordBatch,
    /// Where the middle of the row group lies, as a share of the file's size.
    pub group: u64,
    /// The numbers of the rows in the file.
    pub numbers: Vec<Range<u64>>,
}

impl StoredParquet {
    /// Its lists and dictionaries are plain, and an INT96 is a timestamp like any other.
    fn new(file: ParquetFile, purpose: Purpose) -> Result<Self> {
        let (plain, mut schema) =
            (file.schema(FileSchema::plain)?, file.schema(FileSchema::as_written)?);
        let mut leaves = (0..).map(|leaf| plain.leaf(leaf).kind);
        let mut retyped = |leaf: Field| match (leaves.next(), leaf.data_type(), purpose) {
            (Some(LeafKind::Int96 { .. }), ..) => {
                leaf.with_data_type(DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())))
            }
            (_, DataType::Utf8View, Purpose::Batches) => leaf.with_data_type(DataType::Utf8),
            (_, DataType::BinaryView, Purpose::Batches) => leaf.with_data_type(DataType::Binary),
            _ => leaf,
        };
        schema.fields = plain.fields.iter().map(|field| map_leaves(field, &mut retyped)).collect();
        Ok(Self { file, schema, size: purpose.batch_size() })
    }

    /// Its whole URL.
    pub fn url(&self) -> &str {
        self.file.url()
    }

    /// Its columns.
    pub fn fields(&self) -> &Fields {
        &self.schema.fields
    }

    /// Reads some leaves of the row groups whose middles lie in `bytes`, and of those the rows that
    /// lie in all `ranges`.
    pub fn read(
        self,
        leaves: Vec<usize>,
        bytes: Range<u64>,
        ranges: Vec<ColumnRange>,
    ) -> Result<impl Iterator<Item = Result<StoredRows>>> {
        let mut groups = self.groups();
        groups.retain(|(middle, _)| bytes.contains(middle));
        let rows =
            groups.first().zip(groups.last()).map_or(0..0, |((_, a), (_, z))| a.start..z.end);
        let file = ParquetFile { rows, ..self.file }.within(&ranges, None)?;
        refuse_changes(&file, &leaves, self.size)?;
        let mut scan = file.scan(&self.schema, leaves, self.size)?;
        Ok(iter::from_fn(move || {
            Some(scan.next_batch().transpose()?.map(|batch| {
                let first = scan.row_numbers().next().unwrap_or_default();
                let numbers = match ranges.is_empty() {
                    true => iter::once(first..first + batch.num_rows() as u64).collect(),
                    false => scan.row_numbers().map(|row| row..row + 1).collect(),
                };
                let group = groups.partition_point(|(_, rows)| rows.end <= first);
                StoredRows { batch, group: groups[group].0, numbers }
            }))
        }))
    }

    /// The middle and the rows of each row group. They are laid end to end, whatever their offsets
    /// say, so that each lies in exactly one range of the file's bytes.
    fn groups(&self) -> Vec<(u64, Range<u64>)> {
        let sizes =
            self.file.row_groups().iter().map(|group| group.compressed_size().max(1) as u128);
        let (total, mut end) = (sizes.clone().sum::<u128>(), 0);
        let file_bytes = u128::from(self.file.source.reader.object().size);
        let middles = sizes.map(|size| {
            end += size;
            ((end - size.div_ceil(2)) * file_bytes / total) as u64
        });
        middles.zip(self.file.footer.row_groups()).collect()
    }
}

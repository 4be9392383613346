//! Reads the live rows of data files, under the names and with the types that the table has.

use std::iter;
use std::ops::Range;
use std::rc::Rc;

use delta_kernel::Engine as _;
use delta_kernel::arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use delta_kernel::arrow::compute::{cast, filter_record_batch};
use delta_kernel::arrow::datatypes::{DataType, Field, FieldRef, Fields};
use delta_kernel::expressions::Scalar;
use delta_kernel::parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use delta_kernel::schema::ColumnMetadataKey;
use delta_kernel::table_features::ColumnMappingMode;
use rdd_core::{Error, ErrorKind, Result, TaskContext};
use rdd_io::table_format::{self, ColumnRange, Purpose, StoredParquet};

use super::{RowPlace, Split};
use crate::base::error::ours;
use crate::base::mapping::{Mapping, Rules, children};
use crate::engine::Engine;
use crate::log::{TableLayout, parse_value};

/// Marks a partition column, whose values are the log's even if a file has them too.
const FROM_THE_LOG: &str = "rdd.partition";

type Stream = Box<dyn Iterator<Item = Result<Rows>>>;

/// Neighbouring rows of one row group.
pub(crate) struct Rows {
    pub batch: RecordBatch,
    pub url: Rc<str>,
    file: u32,
    group: u64,
    /// Their numbers in the file.
    numbers: Vec<Range<u64>>,
}

impl Rows {
    pub fn places(&self) -> impl Iterator<Item = RowPlace> {
        self.numbers.iter().cloned().flatten().map(|row| (self.file, self.group, row))
    }

    /// The first place after these.
    pub fn end(&self) -> RowPlace {
        (self.file, self.group, self.numbers.last().map_or(0, |rows| rows.end))
    }

    fn retain(mut self, keep: impl Fn(u64) -> bool) -> Result<Self> {
        let (mut marks, mut kept) = (Vec::new(), Vec::<Range<u64>>::new());
        for row in self.numbers.into_iter().flatten() {
            marks.push(keep(row));
            match kept.last_mut() {
                _ if marks.last() == Some(&false) => {}
                Some(run) if run.end == row => run.end += 1,
                _ => kept.push(row..row + 1),
            }
        }
        self.batch = filter_record_batch(&self.batch, &BooleanArray::from(marks)).map_err(ours)?;
        self.numbers = kept;
        Ok(self)
    }
}

pub(crate) struct Reader {
    task: TaskContext,
    layout: TableLayout,
    purpose: Purpose,
    wanted: Fields,
    /// For the columns that the files hold.
    ranges: Vec<ColumnRange>,
}

impl Reader {
    /// Reads all columns, in the types that the kernel has for them.
    pub fn new(task: &TaskContext, layout: &TableLayout) -> Result<Self> {
        let marked = |(at, field): (usize, &FieldRef)| {
            let mut field = field.as_ref().clone();
            if layout.keys.contains(&at) {
                field.metadata_mut().insert(FROM_THE_LOG.to_owned(), String::new());
            }
            field
        };
        let wanted = layout.fields()?.iter().enumerate().map(marked).collect();
        let (task, layout) = (task.clone(), layout.clone());
        Ok(Self { task, layout, purpose: Purpose::Batches, wanted, ranges: Vec::new() })
    }

    /// Reads only these leaves, in the types that records are made from.
    pub fn for_records(self, leaves: &[usize]) -> Self {
        let wanted = self.wanted.filter_leaves(|leaf, _| leaves.contains(&leaf));
        Self { wanted, purpose: Purpose::Records, ..self }
    }

    pub fn within(self, ranges: &[ColumnRange]) -> Self {
        let is_stored = |range: &&ColumnRange| self.layout.key(&range.column).is_err();
        Self { ranges: ranges.iter().filter(is_stored).cloned().collect(), ..self }
    }

    /// The rows of each split in turn.
    pub fn read(self, splits: Vec<Split>) -> Result<Stream> {
        let urls = splits.iter().map(|split| self.layout.location.resolve(&split.file.path));
        let urls = urls.collect::<Result<_>>()?;
        let (task, purpose) = (self.task.clone(), self.purpose);
        let files = table_format::read_files(&task, urls, purpose, move |at, file| {
            self.open(&splits[at], file)
        });
        Ok(Box::new(files.flat_map(|rows| rows.unwrap_or_else(failure))))
    }

    fn open(&self, split: &Split, file: StoredParquet) -> Result<Stream> {
        let url: Rc<str> = file.url().into();
        let mapping = Mapping::new(&self.wanted, file.fields(), self);
        let mapping = mapping.map_err(|error| error.context(&url))?;
        let Some(ranges) = self.stored_ranges(file.fields())? else {
            return Ok(Box::new(iter::empty()));
        };
        let mut constants = self.constants(split, &mapping)?;
        let storage = Engine::new(self.task.stores()).storage_handler();
        let deleted = split.file.deleted_rows.as_ref().map(|vector| {
            let rows = vector.descriptor()?.read(storage, &self.layout.location.root);
            rows.map_err(|error| ours(error).context(format_args!("the deleted rows of {url}")))
        });
        let (deleted, number) = (deleted.transpose()?, split.number);
        let leaves = mapping.leaves(file.fields());
        let stored = file.read(leaves, split.bytes.clone(), ranges)?;
        Ok(Box::new(stored.map(move |stored| {
            let table_format::StoredRows { batch, group, numbers } = stored?;
            let mut rows = Rows { batch, url: url.clone(), file: number, group, numbers };
            if let Some(deleted) = &deleted {
                rows = rows.retain(|row| !deleted.contains(row))?;
            }
            let columns = constants.columns(rows.batch.num_rows())?;
            let batch = mapping.apply(&rows.batch, |at| columns[at].clone());
            Ok(Rows { batch: batch.map_err(|error| error.context(&url))?, ..rows })
        })))
    }

    /// The ranges by the file's names for their columns; `None` if it lacks one, and so has only
    /// nulls in it.
    fn stored_ranges(&self, stored: &Fields) -> Result<Option<Vec<ColumnRange>>> {
        let fields = if self.ranges.is_empty() { Fields::empty() } else { self.layout.fields()? };
        let renamed = |range: &ColumnRange| {
            let (mut wanted, mut stored, mut names) = (fields.clone(), stored.clone(), Vec::new());
            for field in self.layout.path(&range.column).ok()? {
                let own = wanted.find(field.name())?.1;
                let found = self.find(own, &stored)?;
                names.push(found.name().clone());
                (wanted, stored) = (children(own.data_type()), children(found.data_type()));
            }
            Some(range.of_column(names.join(".")))
        };
        Ok(self.ranges.iter().map(renamed).collect())
    }

    fn constants(&self, split: &Split, mapping: &Mapping) -> Result<Constants> {
        let mut values = vec![None; mapping.schema().fields().len()];
        for (key, text) in self.layout.key_fields().zip(split.file.partition.iter().flatten()) {
            if let Some((at, field)) = mapping.schema().column_with_name(key.name()) {
                let value = parse_value(key, text.as_deref());
                let value = value.map_err(|error| error.context(&split.file.path))?;
                values[at] =
                    Some(Constant { value, column: None, data_type: field.data_type().clone() });
            }
        }
        Ok(Constants(values))
    }
}

impl Rules for Reader {
    fn find<'a>(&self, wanted: &Field, among: &'a Fields) -> Option<&'a FieldRef> {
        let (mode, notes) = (self.layout.mapping, wanted.metadata());
        if notes.contains_key(FROM_THE_LOG) {
            return None;
        }
        let id_of = |field: &'a FieldRef| field.metadata().get(PARQUET_FIELD_ID_META_KEY);
        if let Some(id) = notes.get(ColumnMetadataKey::ColumnMappingId.as_ref())
            && mode == ColumnMappingMode::Id
            && among.iter().any(|field| id_of(field).is_some())
        {
            return among.iter().find(|field| id_of(field) == Some(id));
        }
        let physical = notes.get(ColumnMetadataKey::ColumnMappingPhysicalName.as_ref());
        let name = physical.filter(|_| mode != ColumnMappingMode::None).unwrap_or(wanted.name());
        let in_any_case =
            || among.iter().find(|it| it.name().to_lowercase() == name.to_lowercase());
        among.iter().find(|field| field.name() == name).or_else(in_any_case)
    }

    fn leaf_type(&self, wanted: &DataType) -> DataType {
        self.purpose.leaf_type(wanted)
    }
}

fn failure(error: Error) -> Stream {
    Box::new(iter::once(Err(match error.kind() {
        ErrorKind::NotFound => error.advice("if a vacuum has deleted it, open a later version"),
        _ => error,
    })))
}

/// The partition values of a file, by the positions of their columns.
struct Constants(Vec<Option<Constant>>);

#[derive(Clone)]
struct Constant {
    value: Scalar,
    data_type: DataType,
    /// As long as the longest batch so far.
    column: Option<ArrayRef>,
}

impl Constants {
    fn columns(&mut self, rows: usize) -> Result<Vec<Option<ArrayRef>>> {
        let column = |constant: &mut Constant| {
            let column = match constant.column.take().filter(|column| column.len() >= rows) {
                Some(column) => column,
                None => cast(&constant.value.to_array(rows).map_err(ours)?, &constant.data_type)
                    .map_err(ours)?,
            };
            Ok(constant.column.insert(column).slice(0, rows))
        };
        self.0.iter_mut().map(|constant| constant.as_mut().map(column).transpose()).collect()
    }
}

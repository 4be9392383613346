//! The data files that the rows of the log describe.

use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::arrow::array::{Array, AsArray, RecordBatch, StructArray};
use delta_kernel::arrow::datatypes::{Int32Type, Int64Type};
use rdd_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Partition, TableLayout};
use crate::base::error::ours;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DataFile {
    /// As the log spells it.
    pub path: String,
    pub size: u64,
    /// When it was added or removed, in milliseconds since 1970.
    pub time: i64,
    /// A removal need not tell.
    pub partition: Option<Partition>,
    pub deleted_rows: Option<Box<DeletionVector>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DeletionVector {
    storage: String,
    path_or_bits: String,
    offset: Option<i32>,
    size: i32,
    rows: i64,
}

impl DeletionVector {
    pub fn descriptor(&self) -> Result<DeletionVectorDescriptor> {
        let Self { storage, path_or_bits, offset, size, rows } = self;
        let storage = storage.parse().map_err(ours)?;
        DeletionVectorDescriptor::try_new(storage, path_or_bits, *offset, *size, *rows)
            .map_err(ours)
    }
}

/// What a commit did to a file.
pub(crate) struct Action {
    pub file: DataFile,
    pub is_removal: bool,
    /// Whether the table's rows changed by it, which they do not by compaction.
    pub changes_rows: bool,
}

impl Action {
    /// The actions in the columns `add` and `remove`.
    pub(super) fn all_in(batch: &RecordBatch, layout: &TableLayout) -> Result<Vec<Self>> {
        let (batch, mut actions) = (StructArray::from(batch.clone()), Vec::new());
        for (column, is_removal) in [("add", false), ("remove", true)] {
            for row in (0..batch.len()).filter_map(|at| Row(&batch, at).group(column)) {
                let changes_rows =
                    row.value("dataChange").is_none_or(|it| it.as_boolean().value(row.1));
                actions.push(Self { file: row.file(layout)?, is_removal, changes_rows });
            }
        }
        Ok(actions)
    }
}

/// An action of the log or a row of a scan. The kernel has checked the types of its columns.
#[derive(Clone, Copy)]
pub(super) struct Row<'a>(pub &'a StructArray, pub usize);

impl<'a> Row<'a> {
    pub fn file(self, layout: &TableLayout) -> Result<DataFile> {
        let path = self.text("path").ok_or_else(|| Error::invalid_data("a file has no path"))?;
        let values = self.group("fileConstantValues").unwrap_or(self).value("partitionValues");
        let partition = values.map(|values| {
            let map = values.as_map();
            let (keys, values) = (map.keys().as_string::<i32>(), map.values().as_string::<i32>());
            let entries = map.value_offsets()[self.1]..map.value_offsets()[self.1 + 1];
            let entry = |at| (keys.value(at), values.is_valid(at).then(|| values.value(at)));
            layout.partition(entries.map(|at| entry(at as usize)))
        });
        let deleted_rows = self.group("deletionVector").map(|vector| DeletionVector {
            storage: vector.text("storageType").unwrap_or_default().to_owned(),
            path_or_bits: vector.text("pathOrInlineDv").unwrap_or_default().to_owned(),
            offset: vector.int("offset"),
            size: vector.int("sizeInBytes").unwrap_or_default(),
            rows: vector.long("cardinality").unwrap_or_default(),
        });
        Ok(DataFile {
            path: path.to_owned(),
            size: self.long("size").unwrap_or_default().max(0) as u64,
            time: self.long("modificationTime").or(self.long("deletionTimestamp")).unwrap_or(0),
            partition,
            deleted_rows: deleted_rows.map(Box::new),
        })
    }

    pub fn text(self, name: &str) -> Option<&'a str> {
        Some(self.value(name)?.as_string::<i32>().value(self.1))
    }

    fn value(self, name: &str) -> Option<&'a dyn Array> {
        self.0.column_by_name(name).filter(|column| column.is_valid(self.1)).map(AsRef::as_ref)
    }

    fn group(self, name: &str) -> Option<Self> {
        Some(Self(self.value(name)?.as_struct(), self.1))
    }

    fn int(self, name: &str) -> Option<i32> {
        Some(self.value(name)?.as_primitive::<Int32Type>().value(self.1))
    }

    fn long(self, name: &str) -> Option<i64> {
        Some(self.value(name)?.as_primitive::<Int64Type>().value(self.1))
    }
}

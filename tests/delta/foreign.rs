//! Logs and files as other writers leave them.

use std::fs;

use rdd::prelude::*;
use serde_json::{Value, json};

use crate::tables::Table;

pub fn column(name: &str, kind: impl Into<Value>) -> Value {
    json!({ "name": name, "type": kind.into(), "nullable": true, "metadata": {} })
}

/// A column whose files have another name for it.
pub fn mapped(name: &str, kind: impl Into<Value>, id: i32, physical: &str) -> Value {
    let mut column = column(name, kind);
    column["metadata"] =
        json!({ "delta.columnMapping.id": id, "delta.columnMapping.physicalName": physical });
    column
}

pub fn group(fields: &[Value]) -> Value {
    json!({ "type": "struct", "fields": fields })
}

pub fn metadata(columns: &[Value], keys: &[&str], properties: Value) -> Value {
    json!({ "metaData": {
        "id": "5d1e", "format": { "provider": "parquet", "options": {} },
        "schemaString": group(columns).to_string(),
        "partitionColumns": keys, "configuration": properties,
    }})
}

pub fn protocol(of_readers: &[&str], of_writers: &[&str]) -> Value {
    json!({ "protocol": {
        "minReaderVersion": 3, "minWriterVersion": 7,
        "readerFeatures": of_readers, "writerFeatures": ([of_readers, of_writers].concat()),
    }})
}

impl Table {
    /// Writes a data file, and gives the action that adds it.
    pub fn add<T: Data>(&self, name: &str, rows: &[T], partition: Value) -> Value {
        let scratch = tempfile::tempdir().unwrap();
        self.ctx.parallelize(rows.to_vec(), 1).save_as_parquet(scratch.path()).unwrap();
        let mut files = fs::read_dir(scratch.path()).unwrap().map(|entry| entry.unwrap().path());
        let file = files.find(|file| file.extension().is_some_and(|it| it == "parquet")).unwrap();
        fs::create_dir_all(&self.path).unwrap();
        let size = fs::copy(file, self.path.join(name)).unwrap();
        json!({ "add": {
            "path": name, "size": size, "partitionValues": partition,
            "modificationTime": 0, "dataChange": true,
        }})
    }

    /// Writes a deletion vector for the file of `add`, and gives the actions that attach it.
    pub fn delete_rows(&self, add: &Value, rows: &[u16]) -> [Value; 2] {
        // One 32-bit roaring bitmap, with one container that lists its values.
        let words = [1_681_511_377, 1, 0, 0, 12_346, 1, (rows.len() as u32 - 1) << 16, 16];
        let mut bitmap = Vec::from_iter(words.into_iter().flat_map(u32::to_le_bytes));
        bitmap.extend(rows.iter().flat_map(|row| row.to_le_bytes()));
        let (size, mut checksum) = (bitmap.len() as u32, flate2::Crc::new());
        checksum.update(&bitmap);
        let bytes =
            [&[1][..], &size.to_be_bytes(), &bitmap, &checksum.sum().to_be_bytes()].concat();
        let name = "deletion_vector_00000000-0000-0000-0000-000000000000.bin";
        fs::write(self.path.join(name), bytes).unwrap();
        let mut again = add.clone();
        again["add"]["deletionVector"] = json!({
            "storageType": "u", "pathOrInlineDv": "0".repeat(20), "offset": 1,
            "sizeInBytes": size, "cardinality": rows.len(),
        });
        [json!({ "remove": { "path": add["add"]["path"], "dataChange": true } }), again]
    }
}

//! Gives each record the folder of its partition.

use std::collections::{BTreeSet, HashMap};

use rdd_core::{Error, Result};
use serde::Serialize;

use super::picker::{Picker, Value};
use crate::rows::values::Content;
use crate::tables::hive;

/// Numbers the folders of one task in the order in which it meets them.
pub(crate) type FolderId = usize;

pub(crate) struct Folders {
    picker: Picker,
    by_values: HashMap<Vec<Value>, FolderId>,
    /// The number 1 and the text `1` share a folder.
    by_path: HashMap<String, FolderId>,
    paths: Vec<String>,
}

impl Folders {
    pub(super) fn new(keys: &[String]) -> Self {
        Self {
            picker: Picker::new(keys),
            by_values: HashMap::new(),
            by_path: HashMap::new(),
            paths: Vec::new(),
        }
    }

    #[cfg(feature = "parquet")]
    pub(crate) fn keys(&self) -> &[String] {
        &self.picker.keys
    }

    /// The folder of a struct or a map.
    pub(crate) fn of<T: Serialize>(&mut self, record: &T) -> Result<FolderId> {
        self.picker.pick(record)?;
        self.current()
    }

    fn current(&mut self) -> Result<FolderId> {
        let Picker { keys, values, .. } = &self.picker;
        if let Some(&folder) = self.by_values.get(values) {
            return Ok(folder);
        }
        let name = |(key, value): (&String, &Value)| match value.content {
            None => Err(no_such_field(key)),
            Some(Content::Null) => hive::name(key, None),
            Some(_) => hive::name(key, Some(&value.text)),
        };
        let names = keys.iter().zip(values).map(name).collect::<Result<Vec<_>>>()?;
        let folder = *self.by_path.entry(names.join("/")).or_insert_with_key(|path| {
            self.paths.push(path.clone());
            self.paths.len() - 1
        });
        self.by_values.insert(values.clone(), folder);
        Ok(folder)
    }

    pub(super) fn paths(&self) -> &[String] {
        &self.paths
    }

    /// The positions of the keys that had text for a value.
    pub(super) fn text_keys(&self) -> BTreeSet<usize> {
        let had_text =
            |&key: &usize| self.by_values.keys().any(|row| row[key].content == Some(Content::Text));
        (0..self.picker.keys.len()).filter(had_text).collect()
    }
}

pub(crate) fn no_such_field(key: &str) -> Error {
    Error::invalid_input(format!("`partition_by` names `{key}`, but a record has no such field"))
}

pub(crate) fn no_field_left() -> Error {
    Error::invalid_input("`partition_by` names every field, which leaves none for the files")
}

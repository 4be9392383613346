//! Gives each record the folder of its partition.

use std::collections::{HashMap, HashSet};

use rdd_core::{Error, Result};
use serde::Serialize;

use super::picker::{PickedField, Picker};
use super::plan::{Mode, WritePlan};
use crate::base::key_value::{KeyKind, KeyValue};
use crate::tables::hive;
use crate::tables::partitions::meaning;

/// Numbers the folders of one task in the order in which it meets them.
pub(crate) type FolderId = usize;

pub(crate) struct Folders {
    picker: Picker,
    by_values: HashMap<Vec<PickedField>, FolderId>,
    /// The number 1 and the text `1` share a folder.
    by_path: HashMap<String, FolderId>,
    pub(super) paths: Vec<String>,
    pub(super) kinds: Vec<KeyKind>,
    mode: Mode,
    /// What the values that the mode names mean as each kind.
    named: HashMap<KeyKind, HashSet<Option<String>>>,
}

impl Folders {
    pub(super) fn new(plan: &WritePlan) -> Self {
        let keys = &plan.options.partition_by;
        Self {
            picker: Picker::new(keys),
            by_values: HashMap::new(),
            by_path: HashMap::new(),
            paths: Vec::new(),
            kinds: vec![KeyKind::Unknown; keys.len()],
            mode: plan.mode.clone(),
            named: HashMap::new(),
        }
    }

    pub(crate) fn keys(&self) -> &[String] {
        &self.picker.keys
    }

    /// The folder of a struct or a map.
    pub(crate) fn of<T: Serialize>(&mut self, record: &T) -> Result<FolderId> {
        self.picker.pick(record)?;
        self.current()
    }

    fn current(&mut self) -> Result<FolderId> {
        if let Some(&folder) = self.by_values.get(&self.picker.values) {
            return Ok(folder);
        }
        let mut names = Vec::new();
        for position in 0..self.kinds.len() {
            let key = &self.picker.keys[position];
            let value = self.picker.values[position].as_key().ok_or_else(|| no_such_field(key))?;
            names.push(hive::name(key, value.text.as_deref())?);
            self.kinds[position] = self.kinds[position].max(value.kind);
            if !self.may_write(position, &value) {
                return Err(Error::invalid_data(format!(
                    "a record belongs in `{}`, which `replace_partitions` does not name",
                    names[position]
                ))
                .advice("filter such records out, or name their partition too"));
            }
        }
        let folder = *self.by_path.entry(names.join("/")).or_insert_with_key(|path| {
            self.paths.push(path.clone());
            self.paths.len() - 1
        });
        self.by_values.insert(self.picker.values.clone(), folder);
        Ok(folder)
    }

    fn may_write(&mut self, position: usize, value: &KeyValue) -> bool {
        let meant = |it: &KeyValue| match &it.text {
            Some(text) => meaning(value.kind, text).map(Some),
            None => Some(None),
        };
        match &self.mode {
            Mode::ReplacePartitions(key, values) if *key == position => {
                let named = self.named.entry(value.kind);
                let named = named.or_insert_with(|| values.iter().filter_map(meant).collect());
                meant(value).is_some_and(|value| named.contains(&value))
            }
            _ => true,
        }
    }
}

pub(crate) fn no_such_field(key: &str) -> Error {
    Error::invalid_input(format!("`partition_by` names `{key}`, but a record has no such field"))
}

pub(crate) fn no_field_left() -> Error {
    Error::invalid_input("`partition_by` names every field, which leaves none for the files")
}

//! What a write is to do, checked against its options and its folder before any task runs.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use rdd_core::storage::{CheckpointStorage, Durability, Stores};
use rdd_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::SaveOptions;
use crate::base::url;
use crate::tables::names::{self, Marker};
use crate::tables::{self, Route, hive, lakes};

/// What becomes of the data that the folder holds.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Mode {
    Create,
    Overwrite,
    OverwritePartitions,
    Append,
}

impl Mode {
    fn of(options: &SaveOptions) -> Result<Self> {
        match (options.overwrite, options.overwrite_partitions, options.append) {
            (false, false, false) => Ok(Self::Create),
            (true, false, false) => Ok(Self::Overwrite),
            (false, false, true) => Ok(Self::Append),
            (false, true, false) if options.partition_by.is_empty() => {
                Err(Error::invalid_input("`overwrite_partitions` needs `partition_by`")
                    .advice("use `overwrite` to replace the whole folder"))
            }
            (false, true, false) => Ok(Self::OverwritePartitions),
            _ => Err(Error::invalid_input(
                "only one of `overwrite`, `overwrite_partitions` and `append` can be set",
            )),
        }
    }

    /// Whether the write's files will be the folder's only data.
    pub(super) fn is_whole(self) -> bool {
        matches!(self, Self::Create | Self::Overwrite)
    }
}

/// One write to a folder, as the driver and its tasks know it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct WritePlan {
    pub folder: String,
    pub id: String,
    pub mode: Mode,
    pub options: SaveOptions,
    pub extension: String,
    /// Of part numbers: enough for name order to be partition order.
    pub digits: usize,
    /// Whether the folder held data at the start.
    pub had_data: bool,
}

impl WritePlan {
    pub(super) fn new(
        stores: &Stores,
        path: &Path,
        options: &SaveOptions,
        extension: &str,
        partitions: usize,
    ) -> Result<Self> {
        let (mode, keys) = (Mode::of(options)?, &options.partition_by);
        check_keys(keys)?;
        if options.max_records_per_file == Some(0) {
            return Err(Error::invalid_input("`max_records_per_file` must be at least 1"));
        }
        let folder = url::resolve(path)?;
        let store = &*stores.get(&folder)?;
        if store.head(&folder)?.is_some() {
            let error = Error::new(ErrorKind::AlreadyExists, format!("{folder} is a file"));
            return Err(error.advice("output is a folder of files, so delete it or choose another"));
        }
        let had_data = match mode.is_whole() {
            true => tables::holds_data(store, &folder)?,
            false => holds_table(store, &folder, keys)?,
        };
        if had_data && mode == Mode::Create {
            let message = format!("{folder} already exists and holds data");
            return Err(Error::new(ErrorKind::AlreadyExists, message).advice(
                "choose another folder, or replace it with `SaveOptions::default().overwrite(true)`",
            ));
        }
        Ok(Self {
            folder,
            id: super::write_id::new()?,
            mode,
            options: options.clone(),
            extension: extension.to_owned(),
            digits: partitions.saturating_sub(1).to_string().len().max(5),
            had_data,
        })
    }

    pub(super) fn marker(&self, kind: Marker) -> String {
        kind.url(&self.folder, &self.id)
    }

    /// Fails once the write has ended, or another has taken its place.
    pub(super) fn check_open(&self, store: &dyn CheckpointStorage) -> Result<()> {
        store.head(&self.marker(Marker::Started))?.map(drop).ok_or_else(|| {
            let message = format!("{} is missing, or another job has written to it", self.folder);
            Error::new(ErrorKind::NotFound, message)
        })
    }
}

/// A power cut must not cost data that was there before. Other output does without the wait.
pub(super) fn durability(had_data: bool) -> Durability {
    if had_data { Durability::Machine } else { Durability::Process }
}

fn check_keys(keys: &[String]) -> Result<()> {
    for (index, key) in keys.iter().enumerate() {
        let name = hive::name(key, Some("0"))?;
        let problem = if keys[..index].iter().any(|other| other.eq_ignore_ascii_case(key)) {
            "twice"
        } else if key.is_empty() || !names::is_data(&name, true) {
            "although readers would pass its folders over"
        } else {
            continue;
        };
        return Err(Error::invalid_input(format!("`partition_by` names `{key}` {problem}")));
    }
    Ok(())
}

/// Whether the folder holds data. Fails if a sample of that has other partition keys, as the new
/// records would then neither replace the old nor be read with them.
fn holds_table(store: &dyn CheckpointStorage, folder: &str, keys: &[String]) -> Result<bool> {
    let (sample, _) = tables::glance(store, folder, &FirstOfEachKey::default())?;
    let files =
        sample.files.iter().filter(|file| file.object.size > 0).map(|file| &*file.object.url);
    let files = Vec::from_iter(files.filter(|url| names::is_data(url, false)));
    lakes::refuse(store, &sample, files.iter().copied())?;
    let keys_of = |inner| {
        Vec::from_iter(hive::columns(url::relative(folder, inner)).into_iter().map(|(key, _)| key))
    };
    let unopened = sample.passed_over.iter().map(String::as_str);
    let unopened = Vec::from_iter(
        unopened.filter(|url| url::is_below(folder, url) && names::is_data(url, true)),
    );
    let opened = files.iter().map(|file| url::split(file).0).filter(|inner| keys_of(inner) != keys);
    let others = unopened.iter().copied().filter(|inner| !keys.starts_with(&keys_of(inner)));
    if let Some(inner) = opened.chain(others).next() {
        let found = keys_of(inner);
        let message =
            format!("`partition_by` is {keys:?}, but {inner} is partitioned by {found:?}");
        return Err(Error::invalid_input(message)
            .advice("use the table's keys, or replace all of it with `overwrite`"));
    }
    Ok(sample.has_finished_write || !files.is_empty() || !unopened.is_empty())
}

/// Enters, within each folder, the first subfolder that it meets of each key.
#[derive(Default)]
struct FirstOfEachKey(RefCell<HashMap<(String, Option<String>), String>>);

impl Route for FirstOfEachKey {
    fn enters(&self, folder: &str) -> bool {
        let (parent, name) = url::split(folder);
        let kind = (parent.to_owned(), hive::column(name).map(|(key, _)| key));
        names::is_data(name, true)
            && self.0.borrow_mut().entry(kind).or_insert_with(|| name.to_owned()) == name
    }

    fn prunes_below(&self, _: &str) -> bool {
        true
    }
}

//! What a write is to do, checked against its options before any task runs.

use std::path::Path;

use rdd_core::storage::{CheckpointStorage, Stores};
use rdd_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::attempt::Written;
use super::gather::Shelf;
use crate::SaveOptions;
use crate::base::key_value::{KeyKind, KeyValue};
use crate::base::url;
use crate::tables::layout::Format;
use crate::tables::names::{self, Marker};
use crate::tables::partitions::Partitions;
use crate::tables::{Scope, commit, hive};

/// What becomes of the data that the folder holds.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Mode {
    /// There must be none.
    Create,
    /// It goes.
    Overwrite,
    /// The partitions that get records go.
    OverwritePartitions,
    /// The partitions go in which the key at this position has one of the values.
    ReplacePartitions(usize, Vec<KeyValue>),
    /// It stays.
    Append,
}

impl Mode {
    /// Also checks the other options that all sinks share.
    pub fn of(options: &SaveOptions) -> Result<Self> {
        let keys = &options.partition_by;
        check_keys(keys)?;
        let limits = [
            ("max_records_per_file", options.max_records_per_file),
            ("max_file_bytes", options.max_file_bytes),
        ];
        if let Some((option, _)) = limits.into_iter().find(|(_, limit)| *limit == Some(0)) {
            return Err(Error::invalid_input(format!("`{option}` must be at least 1")));
        }
        match (options.overwrite, options.overwrite_partitions, options.append, &options.replaced) {
            (false, false, false, None) => Ok(Self::Create),
            (true, false, false, None) => Ok(Self::Overwrite),
            (false, false, true, None) => Ok(Self::Append),
            (false, true, false, None) if keys.is_empty() => {
                Err(Error::invalid_input("`overwrite_partitions` needs `partition_by`")
                    .advice("use `overwrite` to replace the whole folder"))
            }
            (false, true, false, None) => Ok(Self::OverwritePartitions),
            (false, false, false, Some((key, values))) => {
                let position = keys.iter().position(|it| it == key).ok_or_else(|| {
                    Error::invalid_input(format!(
                        "`replace_partitions` names `{key}`, which is not in `partition_by`"
                    ))
                })?;
                Ok(Self::ReplacePartitions(position, values.clone().map_err(Error::invalid_input)?))
            }
            _ => Err(Error::invalid_input(
                "only one of `overwrite`, `overwrite_partitions`, `replace_partitions` and `append` \
                 can be set",
            )),
        }
    }

    /// Whether the write's files will be the folder's only data.
    pub(crate) fn is_whole(&self) -> bool {
        matches!(self, Self::Create | Self::Overwrite)
    }
}

/// One write to a folder, as the driver and its tasks know it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct WritePlan {
    pub folder: String,
    pub mode: Mode,
    pub options: SaveOptions,
    pub extension: String,
    /// Of part numbers: enough for name order to be partition order.
    pub digits: usize,
    pub partitions: usize,
    /// An executor gets none.
    #[serde(skip)]
    pub shelf: Shelf,
    /// The id and the base of the write, once it has started.
    pub id: String,
    pub base: String,
}

impl WritePlan {
    pub(super) fn new(
        stores: &Stores,
        path: &Path,
        options: &SaveOptions,
        format: &Format,
        partitions: usize,
    ) -> Result<Self> {
        let (mode, folder) = (Mode::of(options)?, url::resolve(path)?);
        if stores.get(&folder)?.head(&folder)?.is_some() {
            let error = Error::new(ErrorKind::AlreadyExists, format!("{folder} is a file"));
            return Err(error.advice("output is a folder of files, so delete it or choose another"));
        }
        let extension = match format.extensions.first() {
            Some(&"parquet") => ".parquet".to_owned(),
            Some(own) => format!(".{own}{}", super::compression(options).extension()),
            None => super::compression(options).extension().to_owned(),
        };
        let digits = partitions.saturating_sub(1).to_string().len().max(5);
        let shelf = Shelf::beside(&folder);
        let (options, id, base) = (options.clone(), String::new(), String::new());
        Ok(Self { folder, mode, options, extension, digits, partitions, shelf, id, base })
    }

    /// Fails once the write has ended.
    pub(super) fn check_open(&self, store: &dyn CheckpointStorage) -> Result<()> {
        let marker = store.head(&Marker::Started.url(&self.folder, &self.id))?;
        marker.map(drop).ok_or_else(|| commit::ended(&self.folder))
    }

    /// What the files that the tasks have written replace.
    pub(super) fn scope(&self, written: &Written) -> Scope {
        let keys = &self.options.partition_by;
        let kind = |position| written.kinds.get(position).copied().unwrap_or_default();
        match &self.mode {
            Mode::Create | Mode::Append => Scope::Nothing,
            Mode::Overwrite => Scope::Everything,
            Mode::OverwritePartitions => {
                let folders = written.parts.iter().map(|part| url::split(&part.name).0);
                let values = |folder| hive::columns(folder).into_iter().map(|it| it.1).collect();
                let kinds = (0..keys.len()).map(kind).collect();
                Scope::Partitions(Partitions::new(keys, 0, kinds, folders.map(values)))
            }
            Mode::ReplacePartitions(position, values) => {
                // The records know the key's type better than values that were given as text.
                let given = values.iter().map(|value| value.kind).max().unwrap_or_default();
                let kind =
                    Some(kind(*position)).filter(|&it| it != KeyKind::Unknown).unwrap_or(given);
                let values = values.iter().map(|value| vec![value.text.clone()]);
                Scope::Partitions(Partitions::new(keys, *position, vec![kind], values))
            }
        }
    }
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

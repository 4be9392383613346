//! Checks, on a sample of a table's files, that new ones fit: in format, partition keys and columns.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use rdd_core::storage::{CheckpointStorage, ObjectInfo};
use rdd_core::{Error, ErrorKind, Result};

use super::columns::{Columns, misfit};
use super::log::{Log, VoidKeys};
use super::{hive, lakes, names};
use crate::SaveOptions;
use crate::base::compression::decompress;
use crate::base::limit::Limit;
use crate::base::{parallel, url};

/// From each folder of the sample, the oldest file and so many of the newest.
const NEWEST_FILES: usize = 3;
const START_BYTES: u64 = 256 << 10;

/// A file format, as a table knows it.
pub(crate) struct Format {
    pub name: &'static str,
    /// Without that of any compression. The first is the one that is written.
    pub extensions: &'static [&'static str],
    /// The columns of a file, or `None` if it is of another format.
    pub columns: fn(&Sample, &SaveOptions) -> Result<Option<Columns>>,
}

/// A file of the table.
pub(crate) struct Sample<'a> {
    pub store: &'a dyn CheckpointStorage,
    pub object: &'a ObjectInfo,
}

impl Sample<'_> {
    /// Its first bytes, decompressed.
    pub(crate) fn start(&self) -> Result<Vec<u8>> {
        let Self { store, object } = *self;
        let file = store.open(object, 0..object.size.min(START_BYTES * 4))?;
        let mut start = Vec::new();
        let read =
            decompress(file, object, Limit::LEAST)?.take(START_BYTES).read_to_end(&mut start);
        // A compressed file that is fetched only in part ends with an error.
        if start.is_empty() {
            read?;
        }
        Ok(start)
    }

    /// Its first whole lines that are not blank; `None` if it is no text.
    pub(crate) fn lines(&self) -> Result<Option<Vec<String>>> {
        let start = self.start()?;
        let text = String::from_utf8_lossy(&start);
        let mut lines = Vec::from_iter(text.trim_start_matches('\u{feff}').split(['\r', '\n']));
        lines.truncate(lines.len() - usize::from(start.len() as u64 == START_BYTES));
        let lines = lines.into_iter().filter(|line| !line.trim().is_empty()).map(str::to_owned);
        let is_binary = start.starts_with(b"PAR1") || start.starts_with(b"RDDOBJ");
        Ok((!is_binary).then(|| lines.collect()))
    }
}

/// What the files of a write are like.
pub(crate) struct FileLayout<'a> {
    pub format: &'static Format,
    pub options: &'a SaveOptions,
    /// Each set of columns that a file has, without the partition keys, as far as they are known.
    pub columns: BTreeSet<Columns>,
}

impl FileLayout<'_> {
    /// Of the format with the partition keys, and of the columns.
    pub(super) fn hashes(&self) -> (String, String) {
        let SaveOptions { partition_by, delimiter, header, .. } = self.options;
        (hash(&(self.format.name, partition_by, delimiter, header)), hash(&self.columns))
    }

    pub(super) fn check(&self, store: &dyn CheckpointStorage, log: &Log) -> Result<()> {
        let (table, keys) = (&log.folder, &self.options.partition_by);
        let files = sample(store, table, &log.void_keys())?;
        for folder in files.iter().map(|file| url::split(&file.url).0) {
            let found = hive::columns(url::relative(table, folder)).into_iter().map(|(key, _)| key);
            let found = Vec::from_iter(found);
            if found != *keys {
                let message =
                    format!("`partition_by` is {keys:?}, but {folder} is partitioned by {found:?}");
                return Err(Error::invalid_input(message)
                    .advice("use the table's keys, or replace all of it with `overwrite`"));
            }
        }
        let old =
            parallel::map(store, &files, |object| self.columns_of(&Sample { store, object }))?;
        let old = Vec::from_iter(old.iter().filter(|columns| !columns.is_empty()));
        match self.columns.iter().find_map(|new| misfit(&old, new, "")) {
            None => Ok(()),
            Some(misfit) => Err(Error::invalid_input(format!(
                "the records do not fit the table in {table}: {misfit}"
            ))
            .advice("give them its columns and types (the option `decimal` sets a decimal's), or replace all of it with `overwrite`")),
        }
    }

    /// Empty if they cannot be told.
    fn columns_of(&self, file: &Sample) -> Result<Columns> {
        const KNOWN: [&str; 8] =
            ["parquet", "csv", "tsv", "json", "jsonl", "ndjson", "orc", "avro"];
        let url = &file.object.url;
        let mut endings = url::file_name(url).rsplit('.').take(2).map(str::to_lowercase);
        let named = endings.find(|ending| KNOWN.contains(&&**ending));
        let columns = match named.is_none_or(|it| self.format.extensions.contains(&&*it)) {
            true => (self.format.columns)(file, self.options),
            false => Ok(None),
        };
        match columns {
            Ok(Some(mut columns)) => {
                columns.retain(|column| !self.options.partition_by.contains(&column.name));
                Ok(columns)
            }
            Ok(None) => Err(Error::invalid_input(format!(
                "{url} is not {}, so the table could not be read with such files in it",
                self.format.name
            ))
            .advice("save in the table's format, or replace all of it with `overwrite`")),
            // It has just been replaced, or is damaged, which a save may well be meant to mend.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidData) => {
                Ok(Vec::new())
            }
            Err(error) => Err(error),
        }
    }
}

fn hash(value: &impl serde::Serialize) -> String {
    blake3::hash(&serde_json::to_vec(value).unwrap_or_default()).to_hex()[..10].to_owned()
}

/// Some files of a folder, and of the first and the last of its subfolders that hold any.
fn sample(store: &dyn CheckpointStorage, folder: &str, void: &VoidKeys) -> Result<Vec<ObjectInfo>> {
    let level = store.list_level(folder, "")?.unwrap_or_default();
    let entries = level.objects.iter().map(|object| &object.url).chain(&level.folders);
    lakes::refuse_to_change(store, folder, entries.map(String::as_str))?;
    let mut files = level.objects;
    files
        .retain(|file| file.size > 0 && names::is_data(&file.url, false) && !void.cover(&file.url));
    files.sort_by(|a, b| (a.modified, &a.url).cmp(&(b.modified, &b.url)));
    files.drain(
        files.len().min(1)..files.len().saturating_sub(NEWEST_FILES).max(files.len().min(1)),
    );

    let mut by_key = BTreeMap::<_, BTreeSet<_>>::new();
    for inner in level.folders.iter().filter(|inner| names::is_data(inner, true)) {
        let key = hive::column(url::file_name(inner)).map(|(key, _)| key);
        by_key.entry(key).or_default().insert(inner);
    }
    for mut folders in by_key.into_values() {
        for next in [BTreeSet::pop_first, BTreeSet::pop_last] {
            let known = files.len();
            while files.len() == known
                && let Some(inner) = next(&mut folders)
            {
                files.extend(sample(store, inner, void)?);
            }
        }
    }
    Ok(files)
}

//! Recognises the tables of Delta Lake, Iceberg and Hudi, whose folders also hold rows that were
//! overwritten or deleted.

use std::collections::BTreeSet;

use rdd_core::storage::CheckpointStorage;
use rdd_core::{Error, Result};

use super::Contents;
use crate::base::url;

const DELTA: &str = "Delta Lake";
const DELTA_LOG: &str = "_delta_log";
const HUDI_LOG: &str = ".hoodie";
const HUDI_PARTITION_MARKER: &str = ".hoodie_partition_metadata";

/// Fails if one of `files`, which are among `contents`, is a data file of such a table.
pub(crate) fn refuse<'a>(
    store: &dyn CheckpointStorage,
    contents: &Contents,
    files: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let files = Vec::from_iter(files.filter(|file| is_columnar(file) && !is_in_log(file)));
    let entries = contents.urls().chain(contents.passed_over.iter().map(String::as_str));
    let logged: BTreeSet<_> = entries.flat_map(url::steps).filter_map(table_of).collect();
    let folders: BTreeSet<_> = files.iter().flat_map(|file| url::steps(file)).collect();
    let iceberg = || {
        let tables = folders.iter().filter_map(|folder| folder.strip_suffix("/data"));
        tables.into_iter().find(|table| is_iceberg(store, table)).map(|table| (table, "Iceberg"))
    };
    match logged.into_iter().find(|(table, _)| folders.contains(table)).or_else(iceberg) {
        None => Ok(()),
        Some((table, format)) => Err(Error::invalid_input(format!(
            "{table} belongs to a table of {format}, and only its log tells which files are current"
        ))
        .advice(match format {
            DELTA => "open it with `ctx.delta`, which the feature `delta` brings",
            _ => "export it as plain Parquet with a tool that reads that log",
        })),
    }
}

/// Fails if one of `entries`, which are files and folders, shows that `folder` holds such a table or
/// lies in one. Its log would not know of a save's files, and a save would delete what it needs.
pub(super) fn refuse_to_change<'a>(
    store: &dyn CheckpointStorage,
    folder: &str,
    entries: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let steps: BTreeSet<_> = entries.flat_map(url::steps).collect();
    let steps = steps.into_iter().filter(|step| url::is_below(folder, step));
    let table = |step| {
        let iceberg = str::strip_suffix(step, "/metadata").filter(|table| is_iceberg(store, table));
        table_of(step).or(iceberg.map(|table| (table, "Iceberg")))
    };
    match steps.into_iter().find_map(table) {
        None => Ok(()),
        Some((table, format)) => Err(Error::invalid_input(format!(
            "{table} is a table of {format}, which saving plain files there would ruin"
        ))
        .advice(match format {
            DELTA => "use `save_as_delta`, or choose another folder",
            _ => "choose another folder, or delete the table first if it is to go",
        })),
    }
}

fn is_columnar(file: &str) -> bool {
    [".parquet", ".orc", ".avro"].iter().any(|extension| file.ends_with(extension))
}

fn is_in_log(file: &str) -> bool {
    file.split('/').any(|name| name == DELTA_LOG || name == HUDI_LOG)
}

/// The folder and the format of the table that an entry gives away.
fn table_of(entry: &str) -> Option<(&str, &'static str)> {
    match url::split(entry) {
        (table, DELTA_LOG) => Some((table, DELTA)),
        (table, name) if name == HUDI_LOG || name.starts_with(HUDI_PARTITION_MARKER) => {
            Some((table, "Hudi"))
        }
        _ => None,
    }
}

/// Nobody asked for the folder `metadata`, so it is no error if it cannot be listed.
fn is_iceberg(store: &dyn CheckpointStorage, table: &str) -> bool {
    let is_snapshot = |name: &str| {
        name.ends_with(".metadata.json")
            && name.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
    };
    let listing = store.list_level(&url::join(table, "metadata"), "").ok().flatten();
    listing.is_some_and(|found| found.objects.iter().any(|o| is_snapshot(url::file_name(&o.url))))
}

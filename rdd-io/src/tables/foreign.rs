//! Heeds the logs in which Spark's streaming sink and Databricks say which files they committed.

use std::collections::{BTreeMap, HashSet};

use percent_encoding::percent_decode_str;
use rdd_core::storage::{CheckpointStorage, ObjectInfo};
use rdd_core::{Error, Result};
use serde::Deserialize;

use super::{Contents, names};
use crate::base::{parallel, url};

pub(super) const STREAM_LOG: &str = "_spark_metadata";

/// Leaves out the files below `base` that those tools wrote but never committed, or have removed.
pub(super) fn drop_uncommitted(
    store: &dyn CheckpointStorage,
    base: &str,
    found: &mut Contents,
) -> Result<()> {
    let folders = found.passed_over.iter().map(String::as_str);
    let folders = folders.chain(found.urls().map(|file| url::split(file).0));
    let logs: HashSet<_> = folders.filter(|it| url::file_name(it) == STREAM_LOG).collect();
    let mut void = HashSet::new();
    for log in logs.into_iter().filter(|&log| log != base) {
        let (table, committed) = (url::split(log).0, streamed_files(store, log)?);
        let files = found.urls().filter(|file| url::is_below(table, file) && is_data(table, file));
        let uncommitted = files.filter(|file| !committed.contains(url::file_name(file)));
        void.extend(uncommitted.map(str::to_owned));
    }

    let mut by_folder = BTreeMap::<&str, Vec<&str>>::new();
    for (folder, name) in found.urls().map(url::split) {
        if transaction(name).is_some() {
            by_folder.entry(folder).or_default().push(name);
        }
    }
    let voided = parallel::map(store, &Vec::from_iter(by_folder), |(folder, files)| {
        let transactions = Transactions::read(store, folder)?;
        let void = files.iter().filter(|name| transactions.void(name));
        Ok(Vec::from_iter(void.map(|name| url::join(folder, name))))
    })?;
    void.extend(voided.into_iter().flatten());
    found.has_unfinished_write |= !void.is_empty();
    found.files.retain(|file| !void.contains(&file.object.url));
    Ok(())
}

fn is_data(table: &str, file: &str) -> bool {
    let path = url::relative(table, file);
    url::steps(path).all(|step| names::is_data(step, step.len() < path.len()))
}

/// The names of the files in a stream's log. Its paths are those of where the table was written,
/// and no name occurs twice.
fn streamed_files(store: &dyn CheckpointStorage, log: &str) -> Result<HashSet<String>> {
    #[derive(Deserialize)]
    struct Entry {
        path: String,
        action: Option<String>,
    }
    let batch = |object: ObjectInfo| {
        let name = url::file_name(&object.url);
        let number = name.strip_suffix(".compact").unwrap_or(name).parse::<u64>().ok()?;
        Some((number, name.ends_with(".compact"), object))
    };
    let listed = store.list_level(log, "")?.unwrap_or_default().objects;
    let mut batches = Vec::from_iter(listed.into_iter().filter_map(batch));
    batches.sort_by_key(|(number, ..)| *number);
    // A compact one repeats all before it.
    let first = batches.iter().rposition(|(_, is_compact, _)| *is_compact).unwrap_or(0);
    let entries = parallel::map(store, &batches[first..], |(.., object)| {
        let bytes = store.read(object, 0..object.size)?;
        let entries = bytes.strip_prefix(b"v1").and_then(|lines| {
            let entries = serde_json::Deserializer::from_slice(lines).into_iter::<Entry>();
            entries.collect::<Result<Vec<_>, _>>().ok()
        });
        entries.ok_or_else(|| unreadable(&object.url, "Spark's streaming sink"))
    })?;
    let mut files = HashSet::new();
    for Entry { path, action } in entries.into_iter().flatten() {
        let name = percent_decode_str(url::file_name(&path)).decode_utf8_lossy().into_owned();
        match action.as_deref() {
            Some("delete") => files.remove(&name),
            _ => files.insert(name),
        };
    }
    Ok(files)
}

/// The id in a name that Databricks gave, such as `part-00000-tid-123-*`.
fn transaction(name: &str) -> Option<&str> {
    let id = name.split_once("-tid-")?.1.split('-').next()?;
    id.parse::<u64>().is_ok().then_some(id)
}

/// What the markers of Databricks in one folder say.
#[derive(Default)]
struct Transactions {
    /// The ids of those that have a marker. The files of any other were cleaned up after, and count.
    known: HashSet<String>,
    added: HashSet<String>,
    removed: HashSet<String>,
}

impl Transactions {
    fn read(store: &dyn CheckpointStorage, folder: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Commit {
            added: Vec<String>,
            removed: Vec<String>,
        }
        let mut found = Self::default();
        for marker in store.list_level(folder, "_")?.unwrap_or_default().objects {
            let name = url::file_name(&marker.url);
            found.known.extend(name.strip_prefix("_started_").map(str::to_owned));
            let Some(id) = name.strip_prefix("_committed_") else { continue };
            let commit = serde_json::from_slice(&store.read(&marker, 0..marker.size)?);
            let Commit { added, removed } =
                commit.map_err(|_| unreadable(&marker.url, "Databricks"))?;
            found.known.insert(id.to_owned());
            found.added.extend(added);
            found.removed.extend(removed);
        }
        Ok(found)
    }

    fn void(&self, name: &str) -> bool {
        let is_logged = transaction(name).is_some_and(|id| self.known.contains(id));
        self.removed.contains(name) || (is_logged && !self.added.contains(name))
    }
}

fn unreadable(url: &str, writer: &str) -> Error {
    Error::invalid_data(format!(
        "{url} should tell which files {writer} has committed, but is damaged or of an unknown version"
    ))
    .advice("export the folder with that tool, or name the files to read")
}

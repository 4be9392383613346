//! The small files that tell which files of a folder are data. [`commit`](super::commit) writes
//! them, and every reader heeds them.

use std::collections::{BTreeMap, HashSet};

use rdd_core::storage::{CheckpointStorage, ObjectInfo};
use rdd_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::url;

/// Written last. In a store that cannot rename it holds the [`Manifest`]; elsewhere it is empty.
pub(crate) const SUCCESS: &str = "_SUCCESS";
/// With a write's id: its tasks may add files, and none of those is data.
pub(super) const STARTED: &str = "_rdd-started-";
/// With a write's id: it failed, and a file that a late task adds is no data.
pub(super) const ABORTED: &str = "_rdd-aborted-";
/// With a write's id: holds the [`Manifest`], whose files alone are the folder's data.
pub(super) const COMMITTED: &str = "_rdd-committed-";
/// With a write's id: the folder that its tasks write to, in a store that can rename.
pub(super) const STAGING: &str = "_rdd-staging-";

const VERSION: u32 = 1;

/// The outcome of a write.
#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    version: u32,
    pub id: String,
    /// Whether the write replaces earlier data.
    pub replaces: bool,
    pub parts: Vec<Part>,
}

/// The file of one partition. Both names are relative to the output folder.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Part {
    /// Where its task wrote it.
    pub written: String,
    /// Where it is once the write is complete.
    pub name: String,
}

impl Manifest {
    pub(super) fn new(id: String, replaces: bool, parts: Vec<Part>) -> Self {
        Self { version: VERSION, id, replaces, parts }
    }

    pub(super) fn encode(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(self).map_err(Error::other)
    }

    pub(super) fn load(store: &dyn CheckpointStorage, url: &str) -> Result<Option<Self>> {
        let Some(bytes) = store.get(url)? else {
            return Ok(None);
        };
        let stays_inside = |part: &Part| {
            !part.name.contains('/') && !part.written.split('/').any(|name| name == "..")
        };
        serde_json::from_slice(&bytes)
            .ok()
            .filter(|read: &Self| read.version == VERSION && read.parts.iter().all(stays_inside))
            .ok_or_else(|| {
                Error::invalid_data(format!("{url} is damaged, or from a newer version of rdd"))
            })
            .map(Some)
    }
}

/// The data below a folder.
#[derive(Default)]
pub(crate) struct Contents {
    /// Each file, with the URL that it has or is about to get.
    pub files: Vec<(String, ObjectInfo)>,
    /// Whether a write was committed there, even if of no files.
    pub has_finished_write: bool,
    pub has_unfinished_write: bool,
}

/// Lists the committed files that are not hidden; `None` if there is no such folder.
pub(crate) fn contents(
    store: &dyn CheckpointStorage,
    root: &str,
    wanted: &dyn Fn(&str) -> bool,
) -> Result<Option<Contents>> {
    let Some(objects) = store.list(root, wanted)? else {
        return Ok(None);
    };
    let mut folders = BTreeMap::<String, Vec<ObjectInfo>>::new();
    for object in objects {
        let folder = url::split(&object.url).0;
        if !url::is_hidden(url::relative(root, folder)) {
            folders.entry(folder.to_owned()).or_default().push(object);
        }
    }
    let mut found = Contents::default();
    let mut replaced = Vec::new();
    for (folder, objects) in folders {
        if replaced.iter().any(|prefix| folder.starts_with(prefix)) {
            continue;
        }
        let Some(marker) = committed_markers(&objects).min_by_key(|marker| marker.modified) else {
            found.add_folder(store, &folder, objects)?;
            continue;
        };
        let Some(manifest) = Manifest::load(store, &marker.url)? else {
            // The write was completed after the listing.
            return contents(store, root, wanted);
        };
        found.add_manifest(store, &folder, &manifest)?;
        replaced.push(format!("{folder}/"));
    }
    Ok(Some(found))
}

pub(super) fn committed_markers(objects: &[ObjectInfo]) -> impl Iterator<Item = &ObjectInfo> {
    objects.iter().filter(|object| url::file_name(&object.url).starts_with(COMMITTED))
}

impl Contents {
    fn add_manifest(
        &mut self,
        store: &dyn CheckpointStorage,
        folder: &str,
        manifest: &Manifest,
    ) -> Result<()> {
        self.has_finished_write = true;
        for part in &manifest.parts {
            let url = url::join(folder, &part.name);
            // Until the part is renamed, its final name may belong to a file of the old data.
            let object = match store.head(&url::join(folder, &part.written))? {
                Some(object) => object,
                None => store.head(&url)?.ok_or_else(|| {
                    Error::invalid_data(format!("{url} was committed, but is missing"))
                })?,
            };
            self.files.push((url, object));
        }
        Ok(())
    }

    fn add_folder(
        &mut self,
        store: &dyn CheckpointStorage,
        folder: &str,
        objects: Vec<ObjectInfo>,
    ) -> Result<()> {
        let names = || objects.iter().map(|object| url::file_name(&object.url));
        let mut void: Vec<String> = names()
            .filter_map(|name| name.strip_prefix(STARTED).or(name.strip_prefix(ABORTED)))
            .map(str::to_owned)
            .collect();
        self.has_unfinished_write |= !void.is_empty();
        self.has_finished_write |= names().any(|name| name == SUCCESS);

        // A second file for one partition is from a late task that died before it could tidy up.
        let mut seen = HashSet::new();
        let mut accepted = HashSet::new();
        let mut finished = names().filter_map(attempt).filter(|(_, id)| !is_among(&void, id));
        if finished.any(|partition| !seen.insert(partition))
            && let Some(manifest) = Manifest::load(store, &url::join(folder, SUCCESS))?
        {
            void.push(manifest.id);
            accepted.extend(manifest.parts.into_iter().map(|part| part.name));
        }

        for object in objects {
            let name = url::file_name(&object.url);
            let is_void = attempt(name).is_some_and(|(_, id)| is_among(&void, id));
            if !url::is_hidden(name) && (!is_void || accepted.contains(name)) {
                self.files.push((object.url.clone(), object));
            }
        }
        Ok(())
    }
}

pub(super) fn is_marker(name: &str) -> bool {
    [STARTED, ABORTED, COMMITTED, STAGING].iter().any(|kind| name.starts_with(kind))
}

fn is_among(ids: &[String], id: &str) -> bool {
    ids.iter().any(|other| other == id)
}

/// The name under which one attempt at a task writes its file.
pub(super) fn attempt_name(number: &str, id: &str, task: u64, extension: &str) -> String {
    format!("part-{number}-rdd{id}-{task}{extension}")
}

/// The partition number and the write's id in an [`attempt_name`].
pub(super) fn attempt(name: &str) -> Option<(&str, &str)> {
    let (number, rest) = name.strip_prefix("part-")?.split_once("-rdd")?;
    Some((number, rest.split_once('-')?.0))
}

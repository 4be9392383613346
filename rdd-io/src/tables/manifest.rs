//! What a write commits.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use rdd_core::storage::CheckpointStorage;
use rdd_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::log::Version;
use super::names::Marker;

const VERSION: u32 = 3;

/// What a commit does, stored as JSON. Paths are relative to the write's folder.
///
/// Versions 1 and 2 have only `id`, `parts` and perhaps `removes`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    version: u32,
    pub id: String,
    pub parts: Vec<Part>,
    /// The files that are data no longer. A path that ends in `/` is a link to a folder, and all
    /// behind it is meant. In versions 1 and 2 no list means that the parts are the only data.
    removes: Option<BTreeSet<String>>,
    /// The folders that go if that leaves them empty.
    #[serde(default)]
    pub empties: BTreeSet<String>,
    /// The ids of dead writes, which can no longer commit.
    #[serde(default)]
    pub ends: Vec<String>,
    /// The name of the file that records the write's `once` key.
    #[serde(default)]
    pub once: Option<String>,
    /// The folder's version after it.
    #[serde(default)]
    pub(super) result: Version,
}

/// A file that a write adds.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Part {
    /// Where its task wrote it.
    pub written: String,
    /// Where it is once the write is complete.
    pub name: String,
    /// What releases it, if the store holds it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ticket: Option<String>,
}

impl Manifest {
    pub(super) fn new(id: &str, parts: Vec<Part>, removes: BTreeSet<String>) -> Self {
        let (id, removes) = (id.to_owned(), Some(removes));
        Self { version: VERSION, id, parts, removes, ..Self::default() }
    }

    /// Whether the parts are all of the folder's data, whatever else lies there.
    pub(super) fn is_whole(&self) -> bool {
        self.removes.is_none()
    }

    pub(crate) fn removed(&self) -> impl Iterator<Item = &str> {
        self.removes.iter().flatten().map(String::as_str)
    }

    /// Whether it names a file, or one of the file's folders, among those to remove.
    pub(crate) fn removes_file(&self, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(end, _)| &path[..=end]);
        let mut paths = folders.chain([path]);
        self.removes.as_ref().is_some_and(|removes| paths.any(|path| removes.contains(path)))
    }

    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(self).map_err(Error::other)
    }

    /// `None` if there is no such file, or an empty `_SUCCESS`.
    pub(crate) fn load(store: &dyn CheckpointStorage, url: &str) -> Result<Option<Self>> {
        let marker = Marker::of(url);
        let bytes = store.get(url)?.filter(|bytes| marker.is_some() || !bytes.is_empty());
        let decode = |bytes: &[u8]| {
            let read = serde_json::from_slice(bytes).ok();
            read.filter(|read: &Self| read.belongs_in(marker) && read.stays_inside()).ok_or_else(
                || Error::invalid_data(format!("{url} is damaged, or from a newer version of rdd")),
            )
        };
        bytes.as_deref().map(decode).transpose()
    }

    fn belongs_in(&self, marker: Option<(Marker, &str)>) -> bool {
        if let Some((Marker::Commit, number)) = marker {
            let is_current = self.version == VERSION && !self.is_whole();
            return is_current && number.parse() == Ok(self.result.number);
        }
        let is_flat = self.is_whole() && self.parts.iter().all(|part| !part.name.contains('/'));
        self.version == if is_flat { 1 } else { 2 } && marker.is_none_or(|(_, id)| id == self.id)
    }

    /// Its paths are deleted and renamed, so none may lead out of the folder.
    fn stays_inside(&self) -> bool {
        let is_inside = |path: &str| {
            let is_name = |step| matches!(step, Component::Normal(_));
            !path.is_empty() && Path::new(path).components().all(is_name)
        };
        let parts = self.parts.iter().flat_map(|part| [&part.written, &part.name]);
        let others = self.empties.iter().chain(&self.ends).chain(&self.once).chain([&self.id]);
        parts.chain(others).map(String::as_str).chain(self.removed()).all(is_inside)
    }
}

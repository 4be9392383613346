//! What a write commits.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use rdd_core::storage::CheckpointStorage;
use rdd_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::names::Marker;

/// Has no subfolders and no `removes`. It is written where it will do, so that 0.1 can read it.
const FLAT_VERSION: u32 = 1;
const VERSION: u32 = 2;

/// The outcome of a write, stored as JSON. Paths are relative to the write's folder.
#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    version: u32,
    pub id: String,
    /// Whether the folder held data before.
    pub replaces: bool,
    pub parts: Vec<Part>,
    /// The files that are data no longer, and such folders, with a `/` at their end. Without this
    /// list, the parts are the folder's only data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removes: Option<BTreeSet<String>>,
}

/// A file that a write adds.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Part {
    /// Where its task wrote it.
    pub written: String,
    /// Where it is once the write is complete.
    pub name: String,
}

impl Manifest {
    pub(crate) fn new(
        id: String,
        replaces: bool,
        parts: Vec<Part>,
        removes: Option<BTreeSet<String>>,
    ) -> Self {
        let mut manifest = Self { version: VERSION, id, replaces, parts, removes };
        manifest.version = manifest.least_version();
        manifest
    }

    /// Whether the parts are all of the folder's data.
    pub(crate) fn is_whole(&self) -> bool {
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
        let key = Marker::any_key(url);
        let Some(bytes) = store.get(url)?.filter(|bytes| key.is_some() || !bytes.is_empty()) else {
            return Ok(None);
        };
        serde_json::from_slice(&bytes)
            .ok()
            .filter(|read: &Self| read.is_valid() && key.is_none_or(|key| key == read.id))
            .ok_or_else(|| {
                Error::invalid_data(format!("{url} is damaged, or from a newer version of rdd"))
            })
            .map(Some)
    }

    fn least_version(&self) -> u32 {
        let is_flat = self.is_whole() && self.parts.iter().all(|part| !part.name.contains('/'));
        if is_flat { FLAT_VERSION } else { VERSION }
    }

    /// Its paths are deleted and renamed, so none may lead out of the folder.
    fn is_valid(&self) -> bool {
        let stays_inside = |path: &str| {
            let is_name = |step| matches!(step, Component::Normal(_));
            !path.is_empty() && Path::new(path).components().all(is_name)
        };
        let parts = self.parts.iter().flat_map(|part| [&*part.written, &*part.name]);
        self.version == self.least_version() && parts.chain(self.removed()).all(stays_inside)
    }
}

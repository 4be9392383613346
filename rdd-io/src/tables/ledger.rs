//! Which of the files that a listing shows are no data.

use std::collections::{HashMap, HashSet};

use rdd_core::Result;
use rdd_core::storage::{CheckpointStorage, ObjectInfo};

use super::manifest::Manifest;
use super::names::{Marker, Origin, SUCCESS};
use crate::base::url;

/// What the markers of one folder say of the files below it.
pub(super) struct Ledger {
    pub folder: String,
    /// The keys of the files that a listing does not make data.
    void: HashSet<String>,
    pub commits: Vec<Manifest>,
}

impl Ledger {
    /// `None` if a marker is gone.
    pub(super) fn read(
        store: &dyn CheckpointStorage,
        folder: &str,
        objects: &[ObjectInfo],
    ) -> Result<Option<Self>> {
        let mut markers =
            Vec::from_iter(objects.iter().filter(|m| Marker::Committed.key(&m.url).is_some()));
        markers.sort_by_key(|marker| marker.modified);
        let commits = markers.into_iter().map(|marker| Manifest::load(store, &marker.url));
        let Some(mut commits) = commits.collect::<Result<Option<Vec<_>>>>()? else {
            return Ok(None);
        };
        if let Some(whole) = commits.iter().position(Manifest::is_whole) {
            commits = vec![commits.swap_remove(whole)];
        }
        let kinds = [Marker::Started, Marker::Aborted, Marker::Committed];
        let void = kinds.into_iter().flat_map(|kind| kind.keys(objects)).map(str::to_owned);
        Ok(Some(Self { folder: folder.to_owned(), void: void.collect(), commits }))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.void.is_empty()
    }

    pub(super) fn covers(&self, folder: &str) -> bool {
        url::is_below(&self.folder, folder)
    }

    /// Whether a listed file is no data, or is so only by a manifest.
    pub(super) fn voids(&self, url: &str) -> bool {
        self.commits.first().is_some_and(Manifest::is_whole)
            || Origin::of(url).is_some_and(|origin| origin.has_key(|key| self.void.contains(key)))
            || self.removes(url)
    }

    pub(super) fn removes(&self, url: &str) -> bool {
        let path = url::relative(&self.folder, url);
        self.commits.iter().any(|manifest| manifest.removes_file(path))
    }
}

/// The files of attempts that ended after their job, and that no marker voids any more. They show
/// as a second attempt for one partition of a write.
pub(super) fn late_files(
    store: &dyn CheckpointStorage,
    folder: &str,
    objects: &[ObjectInfo],
) -> Result<HashSet<String>> {
    let mut parts = Vec::from_iter(objects.iter().filter_map(|o| Some((o, Origin::of(&o.url)?))));
    parts.sort_by_key(|(object, _)| object.modified);
    let mut first = HashMap::new();
    let mut late = parts.clone();
    late.retain(|(_, origin)| {
        *first.entry((origin.id, origin.number)).or_insert(origin.attempt) != origin.attempt
    });
    if !late.is_empty()
        && let Some(manifest) = Manifest::load(store, &url::join(folder, SUCCESS))?
    {
        let accepted: HashSet<&str> = manifest.parts.iter().map(|part| &*part.name).collect();
        late = parts;
        late.retain(|(object, origin)| {
            origin.id == manifest.id && !accepted.contains(url::file_name(&object.url))
        });
    }
    Ok(late.into_iter().map(|(object, _)| object.url.clone()).collect())
}

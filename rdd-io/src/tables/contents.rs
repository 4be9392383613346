//! The files of a folder that are data, at one moment between commits.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::iter::successors;

use rdd_core::storage::{CheckpointStorage, Listing, ObjectInfo};
use rdd_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::ledger::{Ledger, late_files};
use super::manifest::Manifest;
use super::names::{self, Marker, SUCCESS};
use super::{Route, hive, underscored, walk};
use crate::base::url;

/// How often a folder is listed before giving up on finding it at rest.
const MAX_LISTINGS: usize = 20;

/// What is below a folder.
#[derive(Default)]
pub(crate) struct Contents {
    pub exists: bool,
    /// Each file that no marker voids, hidden ones too.
    pub files: Vec<StoredFile>,
    /// The folders that were not entered, and all that lie among the markers and start with `_`.
    pub passed_over: BTreeSet<String>,
    /// Whether a write was committed there, even if of no files.
    pub has_finished_write: bool,
    pub has_unfinished_write: bool,
    /// Whether it is a CSV or JSON result without records, and so without parts.
    pub has_placeholder: bool,
}

impl Contents {
    pub(crate) fn urls(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| &*file.object.url)
    }
}

/// A file, which may be committed but not yet moved in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredFile {
    /// With the URL that it has or is about to get.
    pub object: ObjectInfo,
    /// Where it was when it was listed, if elsewhere.
    pub staged: Option<String>,
}

impl StoredFile {
    /// Reads it where it was listed or, if it has been moved in since, where it is now.
    pub(crate) fn read<T>(&self, read: impl Fn(&ObjectInfo) -> Result<T>) -> Result<T> {
        if let Some(url) = &self.staged {
            let mut staged = self.object.clone();
            staged.url.clone_from(url);
            match read(&staged) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                result => return result,
            }
        }
        read(&self.object)
    }
}

impl From<ObjectInfo> for StoredFile {
    fn from(object: ObjectInfo) -> Self {
        Self { object, staged: None }
    }
}

pub(crate) fn contents(
    store: &dyn CheckpointStorage,
    base: &str,
    route: &dyn Route,
) -> Result<Contents> {
    let mut earlier: Option<Contents> = None;
    for _ in 0..MAX_LISTINGS {
        // A listing takes time, and could show one partition before a commit and one after it.
        let (found, before) = glance(store, base, route)?;
        let same_files = |earlier: Contents| {
            earlier.urls().collect::<HashSet<_>>() == found.urls().collect::<HashSet<_>>()
        };
        if earlier.is_some_and(same_files) || state(&before) == state(&markers(store, base, route)?)
        {
            return Ok(found);
        }
        earlier = Some(found);
    }
    Err(too_busy(base))
}

/// As [`contents`], with the markers that it went by, but a commit may come in its midst.
pub(crate) fn glance(
    store: &dyn CheckpointStorage,
    base: &str,
    route: &dyn Route,
) -> Result<(Contents, Listing)> {
    for _ in 0..MAX_LISTINGS {
        let markers = markers(store, base, route)?;
        if let Some(found) = (View { store, base, route }).contents(&markers)? {
            return Ok((found, markers));
        }
    }
    Err(too_busy(base))
}

fn too_busy(folder: &str) -> Error {
    Error::other(format!("{folder} was written to each time that it was listed"))
        .advice("read fewer of its partitions, or write to it less often")
}

/// Whether a source would find a file in the folder, or the empty result of a job.
pub(crate) fn holds_data(store: &dyn CheckpointStorage, folder: &str) -> Result<bool> {
    let (found, _) = glance(store, folder, &|path: &str| names::is_data(path, true))?;
    Ok(found.has_finished_write || found.urls().any(|url| names::is_data(url, false)))
}

/// The markers of each folder that `folder` is a partition of, from the inside out.
pub(crate) fn outer_folders<'a>(
    store: &dyn CheckpointStorage,
    folder: &'a str,
) -> Result<Vec<(&'a str, Listing)>> {
    let outer = |inner: &&'a str| {
        let (outer, name) = url::split(inner);
        (hive::is_column(name) && !outer.is_empty()).then_some(outer)
    };
    let folders = successors(Some(folder), outer).skip(1);
    folders.map(|folder| Ok((folder, if_allowed(underscored(store, folder))?))).collect()
}

/// The markers that bear on `base`.
fn markers(store: &dyn CheckpointStorage, base: &str, route: &dyn Route) -> Result<Listing> {
    let mut markers = match route.name_prefix() {
        "" => underscored(store, base)?,
        _ => if_allowed(underscored(store, base))?,
    };
    for (_, outer) in outer_folders(store, base)? {
        markers.objects.extend(outer.objects);
        markers.folders.extend(outer.folders);
    }
    markers.objects.retain(|object| names::is_never_data(url::file_name(&object.url)));
    markers.folders.retain(|folder| names::is_hidden(url::file_name(folder), true));
    Ok(markers)
}

/// Access may be granted to a part of a folder alone, and that part must still be readable.
fn if_allowed(listing: Result<Listing>) -> Result<Listing> {
    match listing {
        Err(error) if error.is_access_denied() => Ok(Listing::default()),
        listing => listing,
    }
}

/// What changes whenever a write starts, commits or ends.
fn state(markers: &Listing) -> BTreeMap<&str, &ObjectInfo> {
    let is_attempt = |url| Marker::Started.key(url).is_some_and(|key| key != names::write_id(key));
    let objects = markers.objects.iter().map(|object| (&*object.url, object));
    objects.filter(|(url, _)| !is_attempt(url) && Marker::Claimed.key(url).is_none()).collect()
}

struct View<'a> {
    store: &'a dyn CheckpointStorage,
    base: &'a str,
    route: &'a dyn Route,
}

impl View<'_> {
    /// `None` if a write was completed meanwhile.
    fn contents(&self, markers: &Listing) -> Result<Option<Contents>> {
        let tree = walk(self.store, self.base, self.route)?;
        let mut found = Contents { exists: tree.exists, ..Contents::default() };
        found.has_placeholder = (markers.objects.iter())
            .any(|object| names::is_placeholder(url::file_name(&object.url)));
        found.passed_over = tree.passed_over;
        found.passed_over.extend(markers.folders.iter().cloned());
        let passed_over = found.passed_over.iter().filter(|url| self.is_in(url));
        found.has_unfinished_write =
            passed_over.map(|url| url::file_name(url)).any(names::is_unfinished);

        let mut folders = BTreeMap::<&str, BTreeMap<&str, &ObjectInfo>>::new();
        for object in tree.objects.iter().chain(&markers.objects) {
            let (folder, name) = url::split(&object.url);
            folders.entry(folder).or_default().insert(name, object);
        }
        // A folder sorts before those within it.
        let mut ledgers: Vec<Ledger> = Vec::new();
        for (folder, objects) in folders {
            let outer = Vec::from_iter(ledgers.iter().filter(|ledger| ledger.covers(folder)));
            let is_void = |url: &str| outer.iter().any(|ledger| ledger.voids(url));
            let (void, objects): (Vec<_>, Vec<_>) =
                objects.into_values().cloned().partition(|object| is_void(&object.url));
            let Some(ledger) = Ledger::read(self.store, folder, &objects)? else {
                return Ok(None);
            };
            for manifest in &ledger.commits {
                let is_removed = |url: &str| is_void(url) || ledger.removes(url);
                self.add_parts(&mut found, folder, manifest, &is_removed)?;
            }
            if folder == self.base || self.is_in(folder) {
                found.has_unfinished_write |= !void.is_empty();
                self.add_files(&mut found, &ledger, objects)?;
            }
            if !ledger.is_empty() {
                ledgers.push(ledger);
            }
        }
        Ok(Some(found))
    }

    fn is_in(&self, url: &str) -> bool {
        url::is_below(self.base, url)
    }

    fn add_parts(
        &self,
        found: &mut Contents,
        folder: &str,
        manifest: &Manifest,
        is_removed: &dyn Fn(&str) -> bool,
    ) -> Result<()> {
        found.has_finished_write |= !url::is_below(folder, self.base);
        for part in &manifest.parts {
            let url = url::join(folder, &part.name);
            if !self.is_in(&url) || is_removed(&url) {
                continue;
            }
            found.exists = true;
            let parent = url::split(url::relative(self.base, &url)).0;
            if let Some(refused) = url::steps(parent).find(|step| !self.route.enters(step)) {
                found.passed_over.insert(url::join(self.base, refused));
                continue;
            }
            // Until the part is renamed, its final name may belong to a file of the old data.
            let object = match self.store.head(&url::join(folder, &part.written))? {
                None => self.store.head(&url)?,
                object => object,
            };
            match object {
                Some(mut object) => {
                    let listed = std::mem::replace(&mut object.url, url);
                    let staged = (listed != object.url).then_some(listed);
                    found.files.push(StoredFile { object, staged });
                }
                // A later write has replaced its partition.
                None if !manifest.is_whole() => {}
                None => {
                    return Err(Error::invalid_data(format!(
                        "{url} was committed, but is missing"
                    )));
                }
            }
        }
        Ok(())
    }

    fn add_files(
        &self,
        found: &mut Contents,
        ledger: &Ledger,
        mut objects: Vec<ObjectInfo>,
    ) -> Result<()> {
        for name in objects.iter().map(|object| url::file_name(&object.url)) {
            found.has_finished_write |= name == SUCCESS;
            found.has_unfinished_write |= names::is_unfinished(name);
        }
        objects.retain(|object| !ledger.voids(&object.url));
        let late = late_files(self.store, &ledger.folder, &objects)?;
        objects.retain(|object| !late.contains(&object.url));
        found.files.extend(objects.into_iter().map(StoredFile::from));
        Ok(())
    }
}

//! The files of a folder that are data, at one moment between commits.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::iter::successors;

use rdd_core::storage::{CheckpointStorage, Listing, ObjectInfo};
use rdd_core::{Error, Result};

use super::manifest::Manifest;
use super::names::{self, Marker, Origin, SUCCESS};
use super::{Route, hive, underscored, walk};
use crate::url;

/// How often a folder is listed before giving up on finding it at rest.
const MAX_LISTINGS: usize = 20;

/// What is below a folder.
#[derive(Default)]
pub(crate) struct Contents {
    pub exists: bool,
    /// Each file that no marker voids, hidden ones too, with the URL that it has or is about to get.
    pub files: Vec<(String, ObjectInfo)>,
    /// The folders that were not entered, and all that lie among the markers and start with `_`.
    pub passed_over: BTreeSet<String>,
    /// Whether a write was committed there, even if of no files.
    pub has_finished_write: bool,
    pub has_unfinished_write: bool,
    /// Whether it is a CSV or JSON result without records, and so without parts.
    pub has_placeholder: bool,
}

pub(crate) fn contents(
    store: &dyn CheckpointStorage,
    base: &str,
    route: &dyn Route,
) -> Result<Contents> {
    let mut before = markers(store, base, route)?;
    for _ in 0..MAX_LISTINGS {
        let contents = View { store, base, route }.contents(&before)?;
        // A listing takes time, and could show one partition before a commit and one after it.
        let after = markers(store, base, route)?;
        match contents {
            Some(contents) if state(&before) == state(&after) => return Ok(contents),
            _ => before = after,
        }
    }
    Err(Error::other(format!("{base} was written to each time that it was listed"))
        .advice("read fewer of its partitions, or write to it less often"))
}

/// Whether a source would find a file in the folder, or the empty result of a job.
pub(crate) fn holds_data(store: &dyn CheckpointStorage, folder: &str) -> Result<bool> {
    let found = contents(store, folder, &|path: &str| names::is_data(path, true))?;
    Ok(found.has_finished_write || found.files.iter().any(|(url, _)| names::is_data(url, false)))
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
            if !ledger.commits.is_empty() || !ledger.void.is_empty() {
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
                Some(object) => found.files.push((url, object)),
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
        found.files.extend(objects.into_iter().map(|object| (object.url.clone(), object)));
        Ok(())
    }
}

/// What the markers of one folder say of the files below it.
struct Ledger {
    folder: String,
    /// The keys of the files that a listing does not make data.
    void: HashSet<String>,
    commits: Vec<Manifest>,
}

impl Ledger {
    /// `None` if a marker is gone.
    fn read(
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

    fn covers(&self, folder: &str) -> bool {
        url::is_below(&self.folder, folder)
    }

    /// Whether a listed file is no data, or is so only by a manifest.
    fn voids(&self, url: &str) -> bool {
        self.commits.first().is_some_and(Manifest::is_whole)
            || Origin::of(url).is_some_and(|origin| origin.has_key(|key| self.void.contains(key)))
            || self.removes(url)
    }

    fn removes(&self, url: &str) -> bool {
        let path = url::relative(&self.folder, url);
        self.commits.iter().any(|manifest| manifest.removes_file(path))
    }
}

/// The files of attempts that ended after their job, and that no marker voids any more. They show
/// as a second attempt for one partition of a write.
fn late_files(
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

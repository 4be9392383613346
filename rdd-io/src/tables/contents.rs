//! The files of a folder that are data, at one moment between commits.

use std::collections::{BTreeSet, HashSet};

use rdd_core::Result;
use rdd_core::storage::{CheckpointStorage, ObjectInfo};

use super::ledger::{Ledger, StoredFile, drop_late_files};
use super::log::{Log, MAX_LISTINGS, is_sign_of_writing, outer_folders, too_busy};
use super::names::{self, SUCCESS};
use super::walk::{Tree, walk};
use super::{Route, foreign};
use crate::base::{parallel, url};

/// What is below a folder.
#[derive(Default)]
pub(crate) struct Contents {
    pub exists: bool,
    /// Each file that no log voids, hidden ones too.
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

/// A listing takes time, so the logs that bear on the folder are read before it and after it. Files
/// that were added in between are left out. Only if some were removed does it start over.
pub(crate) fn contents(
    store: &dyn CheckpointStorage,
    base: &str,
    route: &dyn Route,
) -> Result<Contents> {
    let view = View { store, base, route };
    let mut logged: BTreeSet<_> = outer_folders(base).chain([base]).map(str::to_owned).collect();
    let mut earlier: Option<Vec<ObjectInfo>> = None;
    for _ in 0..MAX_LISTINGS {
        let Some(mut ledgers) = view.ledgers(&logged)? else {
            earlier = None;
            continue;
        };
        let tree = walk(store, base, route)?;
        // A subfolder may be saved to by itself.
        let signs = tree.objects.iter().filter(|object| is_sign_of_writing(&object.url));
        let known = logged.len();
        logged.extend(signs.map(|marker| url::split(&marker.url).0.to_owned()));
        let files = ordinary_files(&tree);
        // Two equal listings show that what is being removed lies in folders that are not read.
        let is_unchanged = earlier.as_ref() == Some(&files) && ledgers.iter().all(Ledger::is_exact);
        if logged.len() == known && (is_unchanged || catch_up(store, &mut ledgers, &files)?) {
            return view.contents(tree, ledgers);
        }
        earlier = Some(files);
    }
    Err(too_busy(base))
}

fn catch_up(
    store: &dyn CheckpointStorage,
    ledgers: &mut [Ledger],
    files: &[ObjectInfo],
) -> Result<bool> {
    for ledger in ledgers {
        let is_in_doubt = |ledger: &Ledger| files.iter().any(|it| ledger.cannot_explain(&it.url));
        // A commit that one listing has missed was made before the next begins.
        if !ledger.catch_up(store)? || (is_in_doubt(ledger) && !ledger.catch_up(store)?) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn ordinary_files(tree: &Tree) -> Vec<ObjectInfo> {
    let files = tree.objects.iter().filter(|it| !names::is_never_data(url::file_name(&it.url)));
    let mut files = Vec::from_iter(files.cloned());
    files.sort_by(|a, b| a.url.cmp(&b.url));
    files
}

/// Whether a source would find a file in the folder, or the empty result of a job.
pub(crate) fn holds_data(store: &dyn CheckpointStorage, folder: &str) -> Result<bool> {
    let found = contents(store, folder, &|path: &str| names::is_data(path, true))?;
    Ok(found.has_finished_write || found.urls().any(|url| names::is_data(url, false)))
}

struct View<'a> {
    store: &'a dyn CheckpointStorage,
    base: &'a str,
    route: &'a dyn Route,
}

impl View<'_> {
    /// Outer folders come first. `None` if a commit got in the way.
    fn ledgers(&self, folders: &BTreeSet<String>) -> Result<Option<Vec<Ledger>>> {
        let (store, base, is_pruned) =
            (self.store, self.base, !self.route.name_prefix().is_empty());
        let logs = parallel::map(store, &Vec::from_iter(folders), |folder| {
            match *folder == base && !is_pruned {
                true => Log::list(store, folder),
                false => Log::list_if_allowed(store, folder),
            }
        })?;
        let mut ledgers: Vec<Ledger> = Vec::new();
        for log in logs {
            let is_void = |marker: &ObjectInfo| {
                is_sign_of_writing(&marker.url) && ledgers.iter().any(|it| it.voids(&marker.url))
            };
            // An outer commit is removing the folder, with the writes in it.
            if log.entries.objects.iter().any(is_void) {
                continue;
            }
            let wants = |url: &str| self.is_in(url) && self.refused_folder(url).is_none();
            let Some(ledger) = Ledger::read(store, log, &wants)? else { return Ok(None) };
            ledgers.push(ledger);
        }
        Ok(Some(ledgers))
    }

    fn contents(&self, tree: Tree, ledgers: Vec<Ledger>) -> Result<Contents> {
        let Tree { exists, objects, passed_over, .. } = tree;
        let mut found = Contents { exists, passed_over, ..Contents::default() };
        let parts = Vec::from_iter(ledgers.iter().flat_map(|ledger| ledger.parts.iter().cloned()));
        let mut taken: HashSet<_> = parts.iter().map(|part| &*part.object.url).collect();
        let markers = ledgers.iter().flat_map(|ledger| &ledger.log.entries.objects);
        let markers = markers.filter(|marker| {
            self.is_in(&marker.url) && names::is_never_data(url::file_name(&marker.url))
        });
        for object in objects.iter().chain(markers).filter(|object| taken.insert(&object.url)) {
            let name = url::file_name(&object.url);
            let is_void = ledgers.iter().any(|ledger| ledger.voids(&object.url));
            found.has_unfinished_write |= is_void || names::is_unfinished(name);
            if !is_void {
                found.has_finished_write |= name == SUCCESS;
                found.has_placeholder |= names::is_placeholder(name);
                found.files.push(object.clone().into());
            }
        }
        found.files.extend(parts);
        ledgers.iter().for_each(|ledger| self.note(&mut found, ledger));
        let passed_over = found.passed_over.iter().filter(|url| self.is_in(url));
        found.has_unfinished_write |=
            passed_over.map(|url| url::file_name(url)).any(names::is_unfinished);
        drop_late_files(self.store, &mut found.files)?;
        foreign::drop_uncommitted(self.store, self.base, &mut found)?;
        Ok(found)
    }

    /// Notes what a log tells besides the files.
    fn note(&self, found: &mut Contents, ledger: &Ledger) {
        let Log { folder, entries, .. } = &ledger.log;
        let hidden = entries.folders.iter().filter(|it| names::is_hidden(url::file_name(it), true));
        found.passed_over.extend(hidden.cloned());
        // A late writer may take `_SUCCESS` away for a moment.
        let is_written = !ledger.commits.is_empty() || ledger.log.version.number > 1;
        found.has_finished_write |= is_written && !url::is_below(folder, self.base);
        for part in ledger.commits.iter().flat_map(|commit| &commit.parts) {
            let url = url::join(folder, &part.name);
            if self.is_in(&url) {
                found.exists = true;
                found.passed_over.extend(self.refused_folder(&url));
            }
        }
    }

    fn is_in(&self, url: &str) -> bool {
        url::is_below(self.base, url)
    }

    /// The folder of a file that the route does not enter.
    fn refused_folder(&self, file: &str) -> Option<String> {
        let parent = url::split(url::relative(self.base, file)).0;
        let refused = url::steps(parent).find(|step| !self.route.enters(step))?;
        Some(url::join(self.base, refused))
    }
}

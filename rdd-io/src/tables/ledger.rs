//! What the log of one folder says of the files below it, at one moment.

use std::collections::HashSet;

use rdd_core::storage::{CheckpointStorage, ObjectInfo};
use rdd_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::log::{Log, Version, VoidKeys};
use super::manifest::{Manifest, Part};
use super::names::{Marker, Origin};
use crate::base::{parallel, url};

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

pub(super) struct Ledger {
    pub log: Log,
    /// The commits that count but are not finished: at most one, but for manifests of version 2.
    pub commits: Vec<Manifest>,
    /// Those of their parts that the reader wants.
    pub parts: Vec<StoredFile>,
    /// The version that all this amounts to.
    version: Version,
    /// A part of the next commit that the store holds back and the reader cannot release. That
    /// commit has then deleted nothing, and the reader gets the folder as it was before.
    held_back: Option<String>,
    void: VoidKeys,
    /// The number of the last commit that came while the folder was listed.
    overtaken_by: Option<u64>,
}

impl Ledger {
    /// `None` if a commit has come between its steps.
    pub(super) fn read(
        store: &dyn CheckpointStorage,
        log: Log,
        wants: &dyn Fn(&str) -> bool,
    ) -> Result<Option<Self>> {
        let (log, pending) = log.confirmed(store)?;
        let version = pending.as_ref().map_or(&log.version, |commit| &commit.result).clone();
        let commits = match pending {
            // It has taken over any of the earlier kind.
            Some(commit) => Some(vec![commit]),
            None => legacy_commits(store, &log)?,
        };
        let Some(commits) = commits else { return Ok(None) };
        let (void, parts) = (log.void_keys(), Vec::new());
        let mut ledger =
            Self { log, commits, parts, version, held_back: None, void, overtaken_by: None };
        Ok(ledger.find_parts(store, wants)?.then_some(ledger))
    }

    fn find_parts(
        &mut self,
        store: &dyn CheckpointStorage,
        wants: &dyn Fn(&str) -> bool,
    ) -> Result<bool> {
        let folder = &self.log.folder;
        let mut parts = Vec::from_iter(self.commits.iter().flat_map(|commit| &commit.parts));
        parts.retain(|part| {
            let url = url::join(folder, &part.name);
            !self.removes(&url) && wants(&url)
        });
        let found = parallel::map(store, &parts, |part| find(store, folder, part))?;
        let Some((missing, _)) = parts.iter().zip(&found).find(|(_, file)| file.is_none()) else {
            self.parts = found.into_iter().flatten().collect();
            return Ok(true);
        };
        let url = url::join(folder, &missing.name);
        if Log::list(store, folder)?.version != self.log.version {
            return Ok(false);
        } else if missing.ticket.is_some() {
            self.void.0.extend(self.commits.drain(..).map(|commit| commit.id));
            self.held_back = Some(url);
        } else if self.version == self.log.version && !self.commits[0].is_whole() {
            // Under version 2, a later write could replace the partition of an unfinished one.
            self.parts = found.into_iter().flatten().collect();
        } else {
            return Err(Error::invalid_data(format!("{url} was committed, but is missing")));
        }
        Ok(true)
    }

    /// Whether it knows all that was committed when its log was listed.
    pub(super) fn is_exact(&self) -> bool {
        self.log.pending().is_none() || self.version != self.log.version
    }

    /// Takes note of what has happened since it was read, and tells whether a listing that was made
    /// in between still shows every file that was data then.
    pub(super) fn catch_up(&mut self, store: &dyn CheckpointStorage) -> Result<bool> {
        let (log, pending) = Log::list_if_allowed(store, &self.log.folder)?.confirmed(store)?;
        if let Some(url) = &self.held_back
            && self.version.last_removal == self.version.number
            && (store.head(url)?.is_some()
                || Log::list(store, &log.folder)?.version != self.log.version)
        {
            return Ok(false);
        }
        let now = pending.as_ref().map_or(&log.version, |commit| &commit.result);
        let has_only_grown = now.number > self.version.number
            && now.last_removal <= self.version.number
            && now.epoch == self.log.version.epoch;
        if has_only_grown {
            self.overtaken_by = Some(now.number);
        } else if *now != self.version {
            return Ok(false);
        }
        self.void.0.extend(log.void_keys().0);
        Ok(true)
    }

    /// Whether a listed file is no data, or is so only as one of the parts.
    pub(super) fn voids(&self, url: &str) -> bool {
        url::is_below(&self.log.folder, url)
            && (self.commits.first().is_some_and(Manifest::is_whole)
                || self.void.cover(url)
                || self.removes(url)
                || self.is_newer(url))
    }

    pub(super) fn removes(&self, url: &str) -> bool {
        let path = url::relative(&self.log.folder, url);
        self.commits.iter().any(|manifest| manifest.removes_file(path))
    }

    /// Whether a file counts as data although its write began at this version or later. Either it
    /// was copied in, or the listing of the log has missed both the write's marker and its commit.
    pub(super) fn cannot_explain(&self, url: &str) -> bool {
        let base = Origin::of(url).and_then(Origin::base);
        url::is_below(&self.log.folder, url)
            && base.is_some_and(|base| base.1 >= self.version.number)
            && !self.voids(url)
    }

    /// Whether a file is of a write that began after the ledger was read.
    fn is_newer(&self, url: &str) -> bool {
        let Version { number: first, epoch, .. } = &self.log.version;
        self.overtaken_by.is_some_and(|last| {
            let base = Origin::of(url).and_then(Origin::base);
            base.is_some_and(|base| base.0 == epoch && (*first..last).contains(&base.1))
        })
    }
}

fn find(store: &dyn CheckpointStorage, folder: &str, part: &Part) -> Result<Option<StoredFile>> {
    let [written, url] = [&part.written, &part.name].map(|path| url::join(folder, path));
    // Until the part is renamed, its final name may belong to a file of the old data.
    if let Some(mut object) = store.head(&written)? {
        object.url.clone_from(&url);
        return Ok(Some(StoredFile { object, staged: (written != url).then_some(written) }));
    }
    // The writer may be dead.
    let released = part.ticket.as_ref().map(|ticket| store.release(&url, ticket));
    match (store.head(&url)?, released) {
        // Without the right to write, or once the upload has expired, the part stays missing.
        (None, Some(Err(error)))
            if !error.is_access_denied() && error.kind() != ErrorKind::NotFound =>
        {
            Err(error)
        }
        (found, _) => Ok(found.map(StoredFile::from)),
    }
}

/// The unfinished commits of version 1 and 2; `None` if one is gone.
fn legacy_commits(store: &dyn CheckpointStorage, log: &Log) -> Result<Option<Vec<Manifest>>> {
    let mut markers = Vec::from_iter(log.markers(Marker::LegacyCommitted));
    markers.sort_by_key(|(_, marker)| marker.modified);
    let commits = markers.into_iter().map(|(_, marker)| Manifest::load(store, &marker.url));
    Ok(commits.collect::<Result<Option<Vec<_>>>>()?.map(|mut commits| {
        match commits.iter().position(Manifest::is_whole) {
            Some(whole) => vec![commits.swap_remove(whole)],
            None => commits,
        }
    }))
}

/// Under manifests of version 1 and 2, an attempt that ended after its job could leave a file that
/// no marker voids. It shows as a second attempt for one partition of a write.
pub(super) fn drop_late_files(
    store: &dyn CheckpointStorage,
    files: &mut Vec<StoredFile>,
) -> Result<()> {
    let origins =
        files.iter().filter_map(|it| Some((&*it.object.url, Origin::of(&it.object.url)?)));
    let mut origins = Vec::from_iter(origins.filter(|(_, it)| super::write_id::is_legacy(it.id)));
    let task = |&(url, origin): &(_, Origin<'_>)| {
        format!("{}/{}-{}", url::split(url).0, origin.id, origin.number)
    };
    origins.sort_by_cached_key(task);
    let mut late = HashSet::new();
    for attempts in origins.chunk_by(|a, b| task(a) == task(b)) {
        let (first, origin) = attempts[0];
        let Some((second, _)) = attempts.iter().find(|it| it.1.attempt != origin.attempt) else {
            continue;
        };
        // Version 1 kept its manifest there. The times of the files do not tell which came first.
        let success = url::join(url::split(first).0, super::names::SUCCESS);
        let manifest = Manifest::load(store, &success)?.filter(|it| it.id == origin.id);
        let manifest = manifest.ok_or_else(|| {
            let message = format!("{first} and {second} are from two attempts at one task");
            Error::invalid_data(message).advice("they hold the same records, so delete one")
        })?;
        let counts = |url: &str| manifest.parts.iter().any(|it| it.name == url::file_name(url));
        late.extend(attempts.iter().filter(|it| !counts(it.0)).map(|it| it.0.to_owned()));
    }
    files.retain(|file| !late.contains(&file.object.url));
    Ok(())
}

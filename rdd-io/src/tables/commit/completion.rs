//! Carries out a commit, which leaves a plain folder.
//!
//! Any number of writers may do so at once, and one may stall at any step and go on when the table
//! has long changed. So each step is harmless then: a part can be published only once, and only
//! files are deleted whose names will not be used again.

use std::collections::{BTreeSet, HashSet};

use rdd_core::storage::{CheckpointStorage, Durability};
use rdd_core::{ErrorKind, Result};

use super::debris::held_parts_url;
use crate::base::{parallel, url};
use crate::tables::log::{Log, Version};
use crate::tables::manifest::{Manifest, Part};
use crate::tables::names::{self, Marker, Origin, SUCCESS};

/// Makes what has to exist, also after a power cut, by the time that a manifest is committed.
pub(super) fn prepare(
    store: &dyn CheckpointStorage,
    folder: &str,
    manifest: &Manifest,
) -> Result<()> {
    let completion = Completion { store, folder, manifest };
    if manifest.removed().any(|path| completion.goes_to_bin(path)) {
        store.put(&url::join(&completion.bin(), "open"), b"", Durability::Machine)?;
    }
    Ok(())
}

pub(super) fn complete(
    store: &dyn CheckpointStorage,
    folder: &str,
    manifest: &Manifest,
) -> Result<()> {
    let Err(error) = (Completion { store, folder, manifest }).run() else { return Ok(()) };
    // Another writer may have finished it, and a later commit may have removed a part.
    let log = Log::list(store, folder)?;
    if log.version.number < manifest.result.number {
        return Err(error);
    } else if log.pending().is_none() {
        // This run may have deleted the one that the other wrote.
        store.put(&url::join(folder, SUCCESS), b"", Durability::Machine)?;
    }
    Ok(())
}

struct Completion<'a> {
    store: &'a dyn CheckpointStorage,
    folder: &'a str,
    manifest: &'a Manifest,
}

impl Completion<'_> {
    fn run(&self) -> Result<()> {
        let Self { store, folder, manifest } = *self;
        // At first `_SUCCESS` stands for the version, so it may go only when a marker does.
        let (first, number) = (Version::first(), manifest.result.number);
        if number == first.number + 1 {
            store.put(&Marker::Version.url(folder, &first), b"", Durability::Machine)?;
        }
        if number > first.number {
            store.delete(&self.url(SUCCESS))?;
        }
        // Readers count on all parts being there before any data goes.
        let obstacles = self.obstacles();
        let removed = manifest.removed().enumerate();
        let (early, late): (Vec<_>, Vec<_>) = removed.partition(|(_, path)| obstacles(path));
        self.remove(&early)?;
        self.clear_folders(&obstacles)?;
        parallel::map(store, &manifest.parts, |part| self.publish(part))?;
        self.remove(&late)?;
        self.clear_folders(&|path| !obstacles(path))?;
        self.sync()?;
        if manifest.removed().any(|path| self.goes_to_bin(path)) {
            store.delete_folder(&self.bin())?;
        }
        self.drop_markers()?;
        // If another writer was quicker, the folder may be in the midst of the next commit by now.
        let log = Log::list(store, folder)?;
        let is_finished = log.version.number >= number;
        let success = (!is_finished || log.pending().is_none()).then_some(SUCCESS.to_owned());
        let version =
            (!is_finished && number > first.number).then(|| Marker::Version.name(&manifest.result));
        let mut records = manifest.once.iter().cloned().chain(success).chain(version);
        records.try_for_each(|name| store.put(&self.url(&name), b"", Durability::Machine))
    }

    /// Tells whether an old file, link or folder stands where a part or its folder has to be.
    fn obstacles(&self) -> impl Fn(&str) -> bool {
        let names: HashSet<_> = self.manifest.parts.iter().map(|part| &*part.name).collect();
        let folders: HashSet<_> = names.iter().flat_map(|name| url::steps(name)).collect();
        move |path| {
            folders.contains(path.trim_end_matches('/'))
                || url::steps(path).any(|step| names.contains(step))
        }
    }

    fn publish(&self, part: &Part) -> Result<()> {
        let (store, from, to) = (self.store, self.url(&part.written), self.url(&part.name));
        let mut published = match &part.ticket {
            Some(ticket) => store.release(&to, ticket),
            None if from == to => Ok(()),
            None => store.rename(&from, &to),
        };
        // A late writer may remove the new folder again while it is empty.
        for _ in 0..3 {
            if from != to && is_not_found(&published) && store.head(&from)?.is_some() {
                // Starting a file is how a store makes its folder.
                published = store.create(&to).map(drop).and_then(|()| store.rename(&from, &to));
            }
        }
        let Err(error) = published else { return Ok(()) };
        if (from == to || store.head(&from)?.is_none()) && store.head(&to)?.is_some() {
            return Ok(());
        } else if error.kind() != ErrorKind::NotFound {
            return Err(error);
        }
        let commit = Marker::Commit.url(self.folder, self.manifest.result.number);
        Err(error.context(format_args!("{to} was committed, but is missing")).advice(format_args!(
            "if its upload has expired, delete {commit} to go back to the table before that commit"
        )))
    }

    /// Each path comes with its position in the manifest.
    fn remove(&self, paths: &[(usize, &str)]) -> Result<()> {
        let store = self.store;
        let (special, plain): (Vec<_>, Vec<_>) = paths
            .iter()
            .copied()
            .partition(|(_, path)| path.ends_with('/') || self.goes_to_bin(path));
        store.delete_all(&Vec::from_iter(plain.iter().map(|(_, path)| self.url(path))))?;
        special.into_iter().try_for_each(|(position, path)| match path.strip_suffix('/') {
            Some(link) => store.delete_empty_folder(&self.url(link)),
            None => match store.rename(&self.url(path), &format!("{}/{position}", self.bin())) {
                moved if is_not_found(&moved) => Ok(()),
                moved => moved,
            },
        })
    }

    /// A file such as `part-00000` is moved to a folder that ends with the commit, and not deleted.
    /// So a late writer cannot remove another file of that name.
    fn goes_to_bin(&self, path: &str) -> bool {
        self.store.can_rename() && names::is_reusable(path)
    }

    fn bin(&self) -> String {
        url::join(&Marker::Staging.url(self.folder, &self.manifest.id), "removed")
    }

    /// From the inside out.
    fn clear_folders(&self, chosen: &dyn Fn(&str) -> bool) -> Result<()> {
        let depth = |path: &&String| url::steps(path).count();
        let mut folders = Vec::from_iter(self.manifest.empties.iter().filter(|path| chosen(path)));
        folders.sort_by_key(depth);
        for level in folders.chunk_by(|a, b| depth(a) == depth(b)).rev() {
            // An empty folder that stays is no reason to hold up every later write.
            parallel::map(self.store, level, |path| {
                Ok(self.store.delete_empty_folder(&self.url(path)).is_ok())
            })?;
        }
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        let names = self.manifest.parts.iter().map(|part| &*part.name);
        let parents = names.chain(self.manifest.removed()).map(|path| url::split(path).0);
        let folders: BTreeSet<_> = parents.flat_map(url::steps).map(|it| self.url(it)).collect();
        let folders = Vec::from_iter(folders.into_iter().chain([self.folder.to_owned()]));
        parallel::map(self.store, &folders, |folder| self.store.sync_folder(folder)).map(drop)
    }

    /// Deletes the markers that void the parts, and those of the writes that are ended.
    fn drop_markers(&self) -> Result<()> {
        let Self { store, folder, manifest } = *self;
        let of_attempt = |part: &Part| {
            let attempt = Origin::of(&part.name).filter(|_| part.written == part.name)?.attempt;
            Some(match part.ticket {
                Some(_) => held_parts_url(folder, attempt),
                None => Marker::Started.url(folder, attempt),
            })
        };
        let attempts: BTreeSet<_> = manifest.parts.iter().filter_map(of_attempt).collect();
        // First, since an attempt that has a marker while its write has none did not count.
        store.delete_all(&Vec::from_iter(attempts))?;
        let writes = manifest.ends.iter().chain([&manifest.id]);
        store.delete_all(&Vec::from_iter(writes.map(|id| Marker::Started.url(folder, id))))
    }

    fn url(&self, path: &str) -> String {
        url::join(self.folder, path)
    }
}

fn is_not_found(result: &Result<()>) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

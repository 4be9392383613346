//! Turns a committed write into a plain folder. Any number of writers may do so, from any point.

use std::collections::{BTreeSet, HashSet};

use rdd_core::storage::{CheckpointStorage, ObjectInfo};
use rdd_core::{ErrorKind, Result};

use super::abort::abort;
use crate::base::url;
use crate::output::plan::durability;
use crate::tables::manifest::{Manifest, Part};
use crate::tables::names::{self, Marker, Origin, SUCCESS};
use crate::tables::{Route, hive, underscored, walk};

/// Completes those of the committed writes among `markers` that are `wanted`.
pub(super) fn complete_pending(
    store: &dyn CheckpointStorage,
    folder: &str,
    markers: &[ObjectInfo],
    wanted: impl Fn(&Manifest) -> bool,
) -> Result<()> {
    for id in Marker::Committed.keys(markers) {
        let manifest = Manifest::load(store, &Marker::Committed.url(folder, id))?;
        if let Some(manifest) = manifest.filter(&wanted) {
            complete(store, folder, &manifest)?;
        }
    }
    Ok(())
}

pub(super) fn complete(
    store: &dyn CheckpointStorage,
    folder: &str,
    manifest: &Manifest,
) -> Result<()> {
    let completion = Completion { store, folder, manifest };
    let doomed = match manifest.is_whole() {
        true => completion.everything_else()?,
        false => completion.removed(),
    };
    if !completion.is_pending()? {
        return Ok(());
    }
    store.delete(&url::join(folder, SUCCESS))?;
    completion.delete(doomed)?;
    manifest.parts.iter().try_for_each(|part| completion.move_in(part))?;
    completion.close()?;
    store.put(&url::join(folder, SUCCESS), b"", durability(manifest.replaces))?;
    if !manifest.is_whole() {
        store.delete(&completion.marker(Marker::Claimed))?;
    }
    store.delete(&completion.marker(Marker::Committed))
}

struct Completion<'a> {
    store: &'a dyn CheckpointStorage,
    folder: &'a str,
    manifest: &'a Manifest,
}

impl Completion<'_> {
    /// The URLs to delete after a partial write, those of folders with a `/` at their end.
    fn removed(&self) -> Vec<String> {
        self.manifest.removed().map(|path| url::join(self.folder, path)).collect()
    }

    /// The same after a write of the whole folder: what other writes left and, if it replaces the
    /// data, all else that is not its own.
    fn everything_else(&self) -> Result<Vec<String>> {
        let Manifest { id, replaces, parts, .. } = self.manifest;
        let kept: HashSet<&str> = parts.iter().map(|part| &*part.name).chain([SUCCESS]).collect();
        let folders = parts.iter().flat_map(|part| url::steps(url::split(&part.name).0));
        let route = Sweep { kept_folders: folders.collect(), replaces: *replaces };
        if *replaces && self.store.can_rename() {
            // Removes a link in the place of a new partition, and fails for a real folder.
            let places = route.kept_folders.iter().map(|path| url::join(self.folder, path));
            places.for_each(|place| _ = self.store.delete(&place));
        }
        let tree = walk(self.store, self.folder, &route)?;
        let is_doomed = |url: &String| match Marker::any_key(url) {
            Some(key) => names::write_id(key) != id,
            None => *replaces || Origin::of(url).is_some(),
        };
        let files = tree.objects.into_iter().map(|object| object.url);
        let files = files.filter(|url| !kept.contains(url::relative(self.folder, url)));
        let folders = tree.passed_over.into_iter().filter(is_doomed).map(|folder| folder + "/");
        Ok(folders.chain(files.filter(is_doomed)).collect())
    }

    fn delete(&self, urls: Vec<String>) -> Result<()> {
        let (folders, files): (Vec<_>, Vec<_>) =
            urls.into_iter().partition(|url| url.ends_with('/'));
        if self.store.can_rename() && !self.manifest.is_whole() {
            // A rival may be about to move these files in.
            let staged = self.manifest.removed().filter_map(|path| {
                Some(url::join(self.folder, &names::staged(Origin::of(path)?.id, path)))
            });
            self.store.delete_all(&Vec::from_iter(staged))?;
        }
        self.store.delete_all(&files)?;
        for folder in folders {
            if self.is_pending()? {
                // As a whole, for it may be a link to files that are not this folder's.
                self.store.delete_folder(folder.trim_end_matches('/'))?;
            }
        }
        Ok(())
    }

    fn move_in(&self, part: &Part) -> Result<()> {
        if part.written == part.name {
            return Ok(());
        }
        let [from, to] = [&part.written, &part.name].map(|path| url::join(self.folder, path));
        let is_missing =
            |moved: &Result<()>| matches!(moved, Err(error) if error.kind() == ErrorKind::NotFound);
        let mut moved = self.store.rename(&from, &to);
        if is_missing(&moved) && self.store.head(&from)?.is_some() {
            // Starting a file is how a store makes its folder.
            drop(self.store.create(&to)?);
            moved = self.store.rename(&from, &to);
        }
        if is_missing(&moved) && self.store.head(&from)?.is_none() {
            // It was moved before, or a later write has replaced its partition.
            if !self.manifest.is_whole() || self.store.head(&to)?.is_some() || !self.is_pending()? {
                return Ok(());
            }
        }
        moved
    }

    /// Stops the attempts that did not count, and removes their files.
    fn close(&self) -> Result<()> {
        let Self { store, folder, manifest } = *self;
        if store.can_rename() {
            store.delete(&self.marker(Marker::Started))?;
            // A late attempt may still be writing there. Nothing reads it, so it is worth no error.
            let _ = store.delete_folder(&self.marker(Marker::Staging));
            return Ok(());
        }
        let origins = manifest.parts.iter().filter_map(|part| Origin::of(&part.name));
        let accepted: HashSet<&str> = origins.map(|origin| origin.attempt).collect();
        let markers = Vec::from_iter(accepted.iter().map(|key| Marker::Started.url(folder, key)));
        store.delete_all(&markers)?;
        store.delete(&self.marker(Marker::Started))?;
        let markers = underscored(store, folder)?.objects;
        let others =
            Marker::Started.keys(&markers).filter(|key| names::write_id(key) == manifest.id);
        abort(store, folder, &Vec::from_iter(others))
    }

    /// Once another writer has completed the write, the folder may hold the data of a later one.
    fn is_pending(&self) -> Result<bool> {
        Ok(self.store.head(&self.marker(Marker::Committed))?.is_some())
    }

    fn marker(&self, kind: Marker) -> String {
        kind.url(self.folder, &self.manifest.id)
    }
}

/// Enters the folders that stay.
struct Sweep<'a> {
    kept_folders: BTreeSet<&'a str>,
    replaces: bool,
}

impl Route for Sweep<'_> {
    fn enters(&self, folder: &str) -> bool {
        match self.replaces {
            true => self.kept_folders.contains(folder),
            false => hive::is_column(url::file_name(folder)),
        }
    }

    fn prunes_below(&self, _: &str) -> bool {
        self.replaces
    }
}

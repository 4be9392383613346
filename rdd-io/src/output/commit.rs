//! Fills a folder with one file for each partition, all at once or not at all.
//!
//! 1. The driver puts a [`STARTED`] marker in the folder.
//! 2. Each attempt at a task writes a file with a name of its own, which the marker voids.
//! 3. The driver puts a [`COMMITTED`] marker that lists the accepted files. This one small write is
//!    the commit: before it readers see the old data, and after it the new.
//! 4. It deletes all other files, writes [`SUCCESS`] and deletes the markers, which leaves a plain
//!    folder for other tools. If it dies first, the next writer does this for it.
//!
//! Where renaming is cheap, step 2 writes to a hidden folder and step 4 gives the files plain names.

use std::collections::{BTreeSet, HashSet};
use std::io::Write;

use rdd_core::storage::{CheckpointStorage, Durability, ObjectInfo};
use rdd_core::{Error, ErrorKind, Result, TaskContext};
use serde::{Deserialize, Serialize};

use super::markers::{self, ABORTED, COMMITTED, Manifest, Part, STAGING, STARTED, SUCCESS};
use crate::input::explain_missing;
use crate::{unique_id, url};

/// One write to a folder, as the driver and its tasks know it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FolderWrite {
    folder: String,
    id: String,
    extension: String,
    /// Of part numbers: enough for name order to be partition order.
    digits: usize,
    /// Whether the folder held data at the start.
    replaces: bool,
}

impl FolderWrite {
    pub(super) fn start(
        store: &dyn CheckpointStorage,
        folder: String,
        extension: &str,
        partitions: usize,
        overwrite: bool,
    ) -> Result<Self> {
        if store.head(&folder)?.is_some() {
            let error = Error::new(ErrorKind::AlreadyExists, format!("{folder} is a file"));
            return Err(error.advice("output is a folder of files, so delete it or choose another"));
        }
        let replaces = holds_data(store, &folder)?;
        if replaces && !overwrite {
            return Err(already_holds_data(&folder));
        }
        if replaces {
            for marker in markers::committed_markers(&own_files(store, &folder)?) {
                if let Some(interrupted) = Manifest::load(store, &marker.url)? {
                    complete(store, &folder, &interrupted)?;
                }
            }
        }
        let digits = partitions.saturating_sub(1).to_string().len().max(5);
        let id = unique_id::new()?;
        let write = Self { folder, id, extension: extension.to_owned(), digits, replaces };
        store.put(&write.marker(STARTED), b"", Durability::Process)?;
        Ok(write)
    }

    /// Writes the file of one attempt at a task, unless `fill` returns `false`.
    pub(super) fn write_part(
        &self,
        task: &TaskContext,
        fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<bool>,
    ) -> Result<Option<Part>> {
        let store = task.stores().get(&self.folder)?;
        self.check_open(&*store).map_err(|error| explain_missing(error, &self.folder, task))?;
        let part = self.part(task, store.can_rename());
        let url = url::join(&self.folder, &part.written);
        let mut writer = store.create(&url)?;
        writer.bypass_cache();
        if !fill(&mut writer)? {
            return Ok(None);
        }
        task.check_cancelled()?;
        writer.commit(durability(self.replaces))?;
        // The driver closes the write before it looks for stray files. So either it sees this one,
        // or this attempt sees that it came too late.
        self.check_open(&*store).or_else(|error| store.delete(&url).and(Err(error)))?;
        Ok(Some(part))
    }

    /// Makes the accepted parts the folder's data, or else aborts.
    pub(super) fn commit(&self, store: &dyn CheckpointStorage, parts: Vec<Part>) -> Result<()> {
        let manifest = Manifest::new(self.id.clone(), self.replaces, parts);
        self.claim_folder(store, &manifest).inspect_err(|_| self.abort(store))?;
        complete(store, &self.folder, &manifest).map_err(|error| {
            error.context(format_args!(
                "the new data in {} is committed, but not tidied",
                self.folder
            ))
        })
    }

    /// Removes what was written, as far as the store allows; the markers void the rest.
    pub(super) fn abort(&self, store: &dyn CheckpointStorage) {
        let _ = self.try_abort(store);
    }

    fn try_abort(&self, store: &dyn CheckpointStorage) -> Result<()> {
        store.delete(&self.marker(COMMITTED))?;
        if store.can_rename() {
            store.delete(&self.marker(STARTED))?;
            return store.delete_folder(&self.marker(STAGING));
        }
        store.put(&self.marker(ABORTED), b"", Durability::Process)?;
        store.delete(&self.marker(STARTED))?;
        let is_ours = |url: &String| {
            markers::attempt(url::file_name(url)).is_some_and(|(_, id)| id == self.id)
        };
        let files = own_files(store, &self.folder)?.into_iter().map(|file| file.url);
        store.delete_all(&Vec::from_iter(files.filter(is_ours)))
    }

    /// Puts the marker that commits. Of writers that do so at once, at most one finds no rival.
    fn claim_folder(&self, store: &dyn CheckpointStorage, manifest: &Manifest) -> Result<()> {
        if !self.replaces && holds_data(store, &self.folder)? {
            return Err(self.disturbed());
        }
        self.check_open(store)?;
        let marker = self.marker(COMMITTED);
        store.put(&marker, &manifest.encode()?, durability(self.replaces))?;
        if markers::committed_markers(&own_files(store, &self.folder)?).any(|m| m.url != marker) {
            return Err(self.disturbed());
        }
        // A rival that has already finished deleted this write's marker along with its files.
        self.check_open(store)
    }

    fn check_open(&self, store: &dyn CheckpointStorage) -> Result<()> {
        store.head(&self.marker(STARTED))?.map(drop).ok_or_else(|| {
            let message = format!("{} is missing, or another job has written to it", self.folder);
            Error::new(ErrorKind::NotFound, message)
        })
    }

    fn disturbed(&self) -> Error {
        let message = format!("something else wrote to {} while this job ran", self.folder);
        Error::new(ErrorKind::AlreadyExists, message).advice("give each job a folder of its own")
    }

    fn part(&self, task: &TaskContext, can_rename: bool) -> Part {
        let Self { id, extension, digits, .. } = self;
        let number = format!("{:0digits$}", task.partition_id());
        let unique = markers::attempt_name(&number, id, task.task_id().0, extension);
        if can_rename {
            let written = format!("{STAGING}{id}/{unique}");
            Part { written, name: format!("part-{number}{extension}") }
        } else {
            Part { written: unique.clone(), name: unique }
        }
    }

    fn marker(&self, kind: &str) -> String {
        url::join(&self.folder, &format!("{kind}{}", self.id))
    }
}

/// Turns a committed write into a plain folder. It can be repeated from any point.
fn complete(store: &dyn CheckpointStorage, folder: &str, manifest: &Manifest) -> Result<()> {
    let inside = |name: &str| url::join(folder, name);
    let [started, committed, staging] =
        [STARTED, COMMITTED, STAGING].map(|kind| format!("{kind}{}", manifest.id));
    store.delete(&inside(&started))?;
    store.delete(&inside(SUCCESS))?;

    delete_all_but(store, folder, manifest, &committed, &staging)?;

    let mut summary = Vec::new();
    if store.can_rename() {
        for part in &manifest.parts {
            let (from, to) = (inside(&part.written), inside(&part.name));
            if let Err(error) = store.rename(&from, &to) {
                let done_before = error.kind() == ErrorKind::NotFound && store.head(&to)?.is_some();
                done_before.then_some(()).ok_or(error)?;
            }
        }
        // A late attempt may still be writing there. Nothing reads it, so it is worth no error.
        let _ = store.delete_folder(&inside(&staging));
    } else {
        summary = manifest.encode()?;
    }
    store.put(&inside(SUCCESS), &summary, durability(manifest.replaces))?;
    store.delete(&inside(&committed))
}

/// Deletes what other attempts and other writes left and, if the write replaces it, everything
/// else, but for the manifest's parts and its own markers.
fn delete_all_but(
    store: &dyn CheckpointStorage,
    folder: &str,
    manifest: &Manifest,
    committed: &str,
    staging: &str,
) -> Result<()> {
    let kept: HashSet<&str> =
        manifest.parts.iter().map(|part| &*part.name).chain([committed, SUCCESS]).collect();
    let (mut files, mut subfolders) = (Vec::new(), BTreeSet::new());
    for object in store.list(folder, &|_| true)?.unwrap_or_default() {
        let path = url::relative(folder, &object.url);
        let name = path.split('/').next().unwrap_or(path);
        let is_debris = markers::is_marker(name) || markers::attempt(name).is_some();
        if kept.contains(path) || name == staging || !(manifest.replaces || is_debris) {
            continue;
        } else if name == path {
            files.push(object.url);
        } else {
            // Deleted as a whole, for it may be a link to files that are not this folder's.
            subfolders.insert(url::join(folder, name));
        }
    }
    store.delete_all(&files)?;
    subfolders.iter().try_for_each(|subfolder| store.delete_folder(subfolder))
}

/// Old data may go only once a power cut cannot take the new. Other output does without the wait.
fn durability(replaces: bool) -> Durability {
    if replaces { Durability::Machine } else { Durability::Process }
}

fn holds_data(store: &dyn CheckpointStorage, folder: &str) -> Result<bool> {
    let visible = |url: &str| !url::is_hidden(url::relative(folder, url));
    let contents = markers::contents(store, folder, &visible)?.unwrap_or_default();
    Ok(!contents.files.is_empty() || contents.has_finished_write)
}

/// The objects that are directly in a folder.
fn own_files(store: &dyn CheckpointStorage, folder: &str) -> Result<Vec<ObjectInfo>> {
    let mut objects = store.list(folder, &|_| false)?.unwrap_or_default();
    objects.retain(|object| !url::relative(folder, &object.url).contains('/'));
    Ok(objects)
}

fn already_holds_data(folder: &str) -> Error {
    Error::new(ErrorKind::AlreadyExists, format!("{folder} already exists and holds data")).advice(
        "choose another folder, or replace it with `SaveOptions::default().overwrite(true)`",
    )
}

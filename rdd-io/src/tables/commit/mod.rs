//! Makes the files of a job a folder's data, all at once or not at all.
//!
//! 1. The driver puts a `Started` marker in the folder, and tasks write files that are no data yet.
//! 2. The driver puts a `Watch` marker, finds what it replaces, and checks that it may.
//! 3. It creates the `Commit` with the next number, if that is absent. This is the commit. If
//!    another write took the number, it finishes that commit, checks again, and tries the next.
//! 4. It finishes the commit, as any later writer would if it died: see [`completion`].
//! 5. It removes its markers, and those that nobody needs any more: see [`debris`].
//!
//! A number can be taken only once because no commit is deleted while a write watches it. Nothing
//! here waits, or depends on telling whether another writer is alive.

mod change;
mod completion;
mod debris;
mod legacy;

use std::time::SystemTime;

use rdd_core::storage::{CheckpointStorage, Durability};
use rdd_core::{Error, ErrorKind, Result};

use super::log::{Log, Version, outer_folders};
use super::manifest::Manifest;
use super::names::Marker;
use super::{foreign, lakes, write_id};
use crate::base::url;
pub(crate) use change::Change;
use completion::complete;
pub(crate) use debris::{discard, held_parts_url};

/// How often the request that commits is sent while it fails. The store has its own retries.
const TRIES_TO_COMMIT: usize = 3;

/// A write that has started, on the driver.
pub(crate) struct Write<'a> {
    store: &'a dyn CheckpointStorage,
    folder: &'a str,
    pub id: String,
    /// The folder's version once the write had announced itself.
    base: Version,
    /// Whether the folder is one that this write has made.
    made_folder: bool,
}

/// Gives the manifest to commit after a version, or `None` if there is nothing to do. It is told of
/// the commits that have come since it was last asked.
type Proposer<'a> = &'a mut dyn FnMut(&Log, &[Manifest]) -> Result<Option<Manifest>>;

/// A commit that was made, with any error that kept it from being finished.
pub(crate) struct Committed {
    pub untidy: Option<Error>,
}

impl<'a> Write<'a> {
    /// Finishes what earlier writes left unfinished, and starts one.
    pub(crate) fn start(store: &'a dyn CheckpointStorage, folder: &'a str) -> Result<Self> {
        for outer in outer_folders(folder) {
            let log = Log::list_if_allowed(store, outer)?;
            refuse_foreign(store, &log)?;
            legacy::take_over(store, &settle(store, log)?)?;
        }
        let (write, log) = Self::announce(store, folder)?;
        legacy::take_over(store, &log).inspect_err(|_| write.abort())?;
        Ok(write)
    }

    fn announce(store: &'a dyn CheckpointStorage, folder: &'a str) -> Result<(Self, Log)> {
        let made_folder = url::is_local(folder) && store.list_level(folder, "_")?.is_none();
        let (id, base) = (write_id::new()?, Version::default());
        let mut write = Self { store, folder, id, base, made_folder };
        let announce = || {
            // So a store that cannot commit is refused before any work is done.
            store.put_if_absent(&Marker::Started.url(folder, &write.id), b"")?;
            settle(store, Log::list_surely(store, folder)?)
        };
        let log = announce().inspect_err(|_| write.abort())?;
        write.base = log.version.clone();
        Ok((write, log))
    }

    /// What the names of its files say of the folder's version. See `Origin::base`.
    pub(crate) fn base(&self) -> String {
        format!("{}v{}", self.base.epoch, self.base.number)
    }

    /// Removes what was written, as far as the store allows. A later write removes the rest.
    pub(crate) fn abort(&self) {
        let _ = self.store.delete(&Marker::Started.url(self.folder, &self.id));
        let _ = self.tidy(&self.base, &[]);
        if self.made_folder {
            // A bare folder would read as an empty result.
            let _ = self.store.delete_empty_folder(self.folder);
        }
    }

    /// Commits what `propose` gives, or else aborts.
    fn commit_proposal(&self, propose: Proposer) -> Result<Option<Committed>> {
        let manifest = match self.take_a_number(propose) {
            Ok(Some(manifest)) => manifest,
            Err(Failure::InDoubt(error)) => return Err(error),
            Ok(None) => {
                self.abort();
                return Ok(None);
            }
            Err(Failure::Clean(error)) => {
                self.abort();
                return Err(error);
            }
        };
        let finished = complete(self.store, self.folder, &manifest)
            .and_then(|()| self.tidy(&manifest.result, &manifest.ends));
        Ok(Some(Committed { untidy: finished.err() }))
    }

    fn take_a_number(&self, propose: Proposer) -> Result<Option<Manifest>, Failure> {
        let Self { store, folder, id, .. } = self;
        let watching_since = SystemTime::now();
        store.put(&self.watch_marker(), b"", Durability::Process)?;
        let (mut log, mut rivals) =
            (settle(*store, Log::list_surely(*store, folder)?)?, Vec::new());
        loop {
            let is_ended = rivals.iter().any(|rival: &Manifest| rival.ends.contains(id));
            if is_ended || !log.has(Marker::Started, id) {
                return Err(ended(folder).into());
            }
            let Some(mut manifest) = propose(&log, &rivals)? else { return Ok(None) };
            manifest.ends = debris::dead_writes(*store, &log, id)?;
            completion::prepare(*store, folder, &manifest)?;
            let has_won = self.put_commit(&manifest)?;
            // Others drop a watch that is as old as this, and then a number may be taken twice.
            if watching_since.elapsed().is_ok_and(|time| time > debris::SILENCE_OF_THE_DEAD / 2) {
                return Err(self.in_doubt(Error::other("the job stood still for half a day")));
            } else if has_won {
                return Ok(Some(manifest));
            }
            let known = log.version.number;
            log = settle(*store, Log::list_surely(*store, folder)?)?;
            let load = |number| Manifest::load(*store, &Marker::Commit.url(folder, number));
            let commits = (known + 1..=log.version.number).map(load);
            rivals = commits.collect::<Result<Option<_>>>()?.ok_or_else(|| ended(folder))?;
        }
    }

    fn put_commit(&self, manifest: &Manifest) -> Result<bool, Failure> {
        let (url, bytes) =
            (Marker::Commit.url(self.folder, manifest.result.number), manifest.encode()?);
        let mut answer = self.store.put_if_absent(&url, &bytes);
        // A request that failed may have arrived. Another then meets its object, and so tells.
        for _ in 1..TRIES_TO_COMMIT {
            answer = answer.or_else(|_| self.store.put_if_absent(&url, &bytes));
        }
        answer.or_else(|error| match self.store.get(&url) {
            Ok(Some(found)) => Ok(found == bytes),
            // No request can still be on its way.
            Ok(None) if url::is_local(&url) || error.is_access_denied() => Err(error.into()),
            _ => Err(self.in_doubt(error)),
        })
    }

    fn in_doubt(&self, error: Error) -> Failure {
        let context = format!("it is not known whether the commit to {} arrived", self.folder);
        let advice =
            "read the folder to find out; a save with the option `once` can simply be run again";
        Failure::InDoubt(error.context(context).advice(advice))
    }

    fn watch_marker(&self) -> String {
        Marker::Watch.url(self.folder, format_args!("{}-{}", self.base.number + 1, self.id))
    }
}

enum Failure {
    /// The write is not committed, and never will be.
    Clean(Error),
    /// It may be, so its files have to stay.
    InDoubt(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Clean(error)
    }
}

/// The log once the commit that it shows as unfinished has been finished. It may show a later one.
fn settle(store: &dyn CheckpointStorage, log: Log) -> Result<Log> {
    if log.pending().is_none() {
        return Ok(log);
    }
    let (log, manifest) = log.confirmed(store)?;
    if let Some(manifest) = manifest {
        complete(store, &log.folder, &manifest)?;
    }
    Log::list_surely(store, &log.folder)
}

/// Fails for a folder whose readers go by another tool's log.
fn refuse_foreign(store: &dyn CheckpointStorage, log: &Log) -> Result<()> {
    let folders = || log.entries.folders.iter().map(String::as_str);
    lakes::refuse_to_change(store, &log.folder, folders())?;
    match folders().find(|url| url::file_name(url) == foreign::STREAM_LOG) {
        None => Ok(()),
        Some(url) => Err(Error::invalid_input(format!(
            "{url} is the log of a Spark stream, and readers skip the files that it does not name"
        ))
        .advice("save to another folder")),
    }
}

pub(crate) fn ended(folder: &str) -> Error {
    let message = format!("{folder} is missing, or this job's files in it have been removed");
    Error::new(ErrorKind::NotFound, message)
}

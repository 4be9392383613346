//! Removes what will never be data, and the markers that nobody needs any more.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use rdd_core::Result;
use rdd_core::storage::{CheckpointStorage, ObjectInfo};

use super::Write;
use crate::base::{parallel, url};
use crate::tables::log::{Log, Version, VoidKeys};
use crate::tables::manifest::Part;
use crate::tables::names::{self, Marker};
use crate::tables::walk::walk;
use crate::tables::{hive, write_id};

/// A write that has left no trace for this long is taken for dead. If it is not, it fails.
pub(super) const SILENCE_OF_THE_DEAD: Duration = Duration::from_secs(24 * 60 * 60);

const HELD: &str = ".held";

/// Where an attempt lists the parts that the store holds back, so that they can be discarded.
pub(crate) fn held_parts_url(folder: &str, attempt: &str) -> String {
    url::join(folder, &names::staged(names::write_id(attempt), &format!("{attempt}{HELD}")))
}

/// Takes back parts that are not committed.
pub(crate) fn discard(store: &dyn CheckpointStorage, folder: &str, parts: &[Part]) -> Result<()> {
    let discard = |part: &Part| match &part.ticket {
        Some(ticket) => store.discard(&url::join(folder, &part.written), ticket),
        None => store.delete(&url::join(folder, &part.written)),
    };
    parallel::map(store, parts, discard).map(drop)
}

/// The ids of the writes other than `own` that have started and seem to have died.
pub(super) fn dead_writes(
    store: &dyn CheckpointStorage,
    log: &Log,
    own: &str,
) -> Result<Vec<String>> {
    let mut dead = Vec::new();
    for (id, marker) in log.markers(Marker::Started) {
        if id == own || id != names::write_id(id) || !is_forsaken(id, marker) {
            continue;
        }
        let staged = store.list(&Marker::Staging.url(&log.folder, id), &|_| true)?;
        let markers = log.entries.objects.iter().filter(|other| other.url.contains(id));
        if markers.chain(staged.iter().flatten()).all(|trace| is_forsaken(id, trace)) {
            dead.push(id.to_owned());
        }
    }
    Ok(dead)
}

fn is_forsaken(id: &str, trace: &ObjectInfo) -> bool {
    let age = SystemTime::now().duration_since(trace.modified).unwrap_or_default();
    age > SILENCE_OF_THE_DEAD || write_id::is_orphan(id)
}

impl Write<'_> {
    /// Ends the write. `finished` is a version whose commit is known to be finished, and `ended`
    /// are the dead writes that this one has ended.
    pub(super) fn tidy(&self, finished: &Version, ended: &[String]) -> Result<()> {
        let Self { store, folder, .. } = *self;
        store.delete(&self.watch_marker())?;
        let log = Log::list(store, folder)?;
        self.remove_files(&log, ended)?;
        // The last of several writers clears up for those that it has held back.
        if !drop_old_commits(store, &log, finished.number)? {
            drop_old_commits(store, &Log::list(store, folder)?, log.version.number)?;
        }
        Ok(())
    }

    /// Removes the files of the writes and the attempts that can no longer be committed.
    fn remove_files(&self, log: &Log, ended: &[String]) -> Result<()> {
        let Self { store, folder, .. } = *self;
        // The listing may have missed the marker of a write that started in its midst.
        let is_over = |id: &str| -> Result<bool> {
            Ok(!log.has(Marker::Started, id)
                && (id == self.id || store.head(&Marker::Started.url(folder, id))?.is_none()))
        };
        for staging in &log.entries.folders {
            if let Some((Marker::Staging, id)) = Marker::of(staging)
                && !write_id::is_legacy(id)
                && is_over(id)?
            {
                remove_staging(store, folder, staging)?;
            }
        }

        // In a store that can neither rename nor hold back, an attempt's marker voids its files. It
        // stays for a day after they were deleted, for any that the attempt was still writing.
        let (mut attempts, mut markers) = (HashSet::new(), Vec::new());
        for (key, marker) in log.markers(Marker::Started) {
            let id = names::write_id(key);
            let (is_old, has_just_ended) =
                (is_forsaken(id, marker), id == self.id || ended.iter().any(|it| it == id));
            if key != id && !write_id::is_legacy(id) && (is_old || has_just_ended) && is_over(id)? {
                attempts.insert(key.to_owned());
                markers.extend(is_old.then(|| marker.url.clone()));
            }
        }
        if !attempts.is_empty() {
            // The write may have been committed since the listing, with some of these attempts.
            let later = Log::list(store, folder)?;
            attempts.retain(|key| later.has(Marker::Started, key));
            let void = VoidKeys(attempts);
            let tree = walk(store, folder, &|path: &str| hive::is_column(url::file_name(path)))?;
            let files = tree.objects.into_iter().map(|object| object.url);
            store.delete_all(&Vec::from_iter(files.filter(|url| void.cover(url))))?;
        }
        if !ended.is_empty() {
            // A writer was killed, perhaps in the midst of a small write.
            let hidden = store.list_level(folder, ".tmp")?.unwrap_or_default().objects;
            let hidden = hidden.into_iter().map(|object| object.url);
            markers.extend(hidden.filter(|url| names::is_temporary(url::file_name(url))));
        }
        store.delete_all(&markers)
    }
}

fn remove_staging(store: &dyn CheckpointStorage, folder: &str, staging: &str) -> Result<()> {
    if store.can_hold() {
        let mut lists = store.list(staging, &|_| true)?.unwrap_or_default();
        lists.retain(|list| url::file_name(&list.url).contains(HELD));
        let lists = parallel::map(store, &lists, |list| store.get(&list.url))?;
        let parse = |list: bytes::Bytes| serde_json::from_slice::<Vec<Part>>(&list).ok();
        let parts = lists.into_iter().flatten().filter_map(parse).flatten();
        discard(store, folder, &Vec::from_iter(parts.filter(|part| part.ticket.is_some())))?;
    }
    // A late attempt may still be writing there. Nothing reads it, so it is worth no error.
    let _ = store.delete_folder(staging);
    Ok(())
}

/// Deletes the commits up to `finished` and the versions before it, as far as no write watches
/// them, and tells whether that was all. `finished` must be known from before `log` was listed: a
/// write whose watch the listing has missed then finds a version that is at least as high.
fn drop_old_commits(store: &dyn CheckpointStorage, log: &Log, finished: u64) -> Result<bool> {
    let number = |key: &str| key.split('-').next()?.parse::<u64>().ok();
    let (forsaken, watches): (Vec<_>, Vec<_>) = (log.markers(Marker::Watch))
        .partition(|(key, marker)| is_forsaken(key.rsplit('-').next().unwrap_or(key), marker));
    let unwatched = watches.iter().filter_map(|(key, _)| number(key)?.checked_sub(1)).min();
    let last = unwatched.unwrap_or(u64::MAX).min(finished);
    let commits = log.markers(Marker::Commit).filter(|it| number(it.0).is_some_and(|n| n <= last));
    let versions = log.markers(Marker::Version).filter(|it| number(it.0).is_some_and(|n| n < last));
    let doomed = forsaken.into_iter().chain(commits).chain(versions);
    store.delete_all(&Vec::from_iter(doomed.map(|(_, marker)| marker.url.clone())))?;
    Ok(!watches.is_empty() || log.version.number <= finished)
}

//! Removes what will never be data.

use std::collections::BTreeSet;
use std::time::Duration;

use rdd_core::Result;
use rdd_core::storage::{CheckpointStorage, Durability, Listing};

use crate::base::url;
use crate::output::write_id;
use crate::tables::names::{self, Marker, Origin};
use crate::tables::{hive, walk};

/// A write that has left no trace for this long is taken for dead. If it is not, it fails.
const SILENCE_OF_THE_DEAD: Duration = Duration::from_secs(24 * 60 * 60);

/// Ends writes, or attempts, that are not committed.
pub(super) fn abort(store: &dyn CheckpointStorage, folder: &str, keys: &[&str]) -> Result<()> {
    if !store.can_rename() {
        // These stay until the next write, for the files of tasks that are still running.
        let mut markers = keys.iter().map(|key| Marker::Aborted.url(folder, key));
        markers.try_for_each(|marker| store.put(&marker, b"", Durability::Process))?;
    }
    delete_files(store, folder, keys)
}

/// Removes the last of the writes that had been aborted, or had died, when `markers` were listed.
pub(super) fn clear_debris(
    store: &dyn CheckpointStorage,
    folder: &str,
    markers: &Listing,
) -> Result<()> {
    let aborted = Vec::from_iter(Marker::Aborted.keys(&markers.objects));
    delete_files(store, folder, &aborted)?;
    store
        .delete_all(&Vec::from_iter(aborted.iter().map(|key| Marker::Aborted.url(folder, key))))?;

    let has = |kind: Marker, key| store.head(&kind.url(folder, key)).map(|found| found.is_some());
    for id in markers.folders.iter().filter_map(|url| Marker::Staging.key(url)) {
        if !has(Marker::Started, id)? {
            // A late task made it anew, and may still be writing there.
            let _ = store.delete_folder(&Marker::Staging.url(folder, id));
        }
    }
    let writes: BTreeSet<_> = Marker::Started.keys(&markers.objects).map(names::write_id).collect();
    let mut dead = Vec::new();
    for id in writes {
        // With a claim, its commit may still be on the way to the store.
        let has_died = (write_id::is_orphan(id) && !has(Marker::Claimed, id)?)
            || silence(store, folder, id, markers)? > SILENCE_OF_THE_DEAD;
        if !has_died || has(Marker::Committed, id)? {
            continue;
        }
        // A completed write gives up its commit last, so what is marked now was not accepted.
        if has(Marker::Started, id)? {
            dead.push(id);
            continue;
        }
        for key in Marker::Started.keys(&markers.objects).filter(|key| names::write_id(key) == id) {
            dead.extend(has(Marker::Started, key)?.then_some(key));
        }
    }
    abort(store, folder, &dead)
}

/// How long ago a write left its last trace.
fn silence(
    store: &dyn CheckpointStorage,
    folder: &str,
    id: &str,
    markers: &Listing,
) -> Result<Duration> {
    let staging = Marker::Staging.url(folder, id);
    let staged =
        if markers.folders.contains(&staging) { store.list(&staging, &|_| true)? } else { None };
    let own =
        markers.objects.iter().filter(|m| Marker::any_key(&m.url).map(names::write_id) == Some(id));
    let last = own.chain(staged.iter().flatten()).map(|object| object.modified).max();
    Ok(last.and_then(|time| time.elapsed().ok()).unwrap_or_default())
}

fn delete_files(store: &dyn CheckpointStorage, folder: &str, keys: &[&str]) -> Result<()> {
    for key in keys {
        store.delete(&Marker::Started.url(folder, key))?;
        store.delete(&Marker::Claimed.url(folder, key))?;
        if store.can_rename() {
            store.delete_folder(&Marker::Staging.url(folder, key))?;
        }
    }
    if keys.is_empty() || store.can_rename() {
        return Ok(());
    }
    let is_doomed = |url: &String| match Marker::Started.key(url) {
        Some(attempt) => keys.contains(&names::write_id(attempt)),
        None => Origin::of(url).is_some_and(|origin| origin.has_key(|key| keys.contains(&key))),
    };
    let table = walk(store, folder, &|path: &str| hive::is_column(url::file_name(path)))?;
    let urls = table.objects.into_iter().map(|object| object.url);
    store.delete_all(&Vec::from_iter(urls.filter(is_doomed)))
}

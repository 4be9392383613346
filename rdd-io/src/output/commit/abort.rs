//! Removes what will never be data.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use rdd_core::Result;
use rdd_core::storage::{CheckpointStorage, Durability, Listing};

use crate::folder::names::{self, Marker, Origin};
use crate::folder::{hive, walk};
use crate::url;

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

/// Removes the last of the writes that had been aborted, or had long been silent, when `markers`
/// were listed.
pub(super) fn clear_debris(
    store: &dyn CheckpointStorage,
    folder: &str,
    markers: &Listing,
) -> Result<()> {
    let aborted = Vec::from_iter(Marker::Aborted.keys(&markers.objects));
    delete_files(store, folder, &aborted)?;
    store
        .delete_all(&Vec::from_iter(aborted.iter().map(|key| Marker::Aborted.url(folder, key))))?;

    let mut last_traces = HashMap::new();
    let mut note = |id, time: SystemTime| {
        let last = last_traces.entry(id).or_insert(time);
        *last = time.max(*last);
    };
    for marker in &markers.objects {
        if let Some(key) = Marker::any_key(&marker.url) {
            note(names::write_id(key), marker.modified);
        }
    }
    for staging in &markers.folders {
        let Some(id) = Marker::Staging.key(staging) else { continue };
        if store.head(&Marker::Started.url(folder, id))?.is_none() {
            // A late task made it anew, and may still be writing there.
            let _ = store.delete_folder(staging);
        }
        let files = store.list(staging, &|_| true)?.unwrap_or_default();
        files.iter().for_each(|file| note(id, file.modified));
    }
    let is_dead = |key: &&str| {
        let id = names::write_id(key);
        last_traces[id].elapsed().is_ok_and(|silence| silence > SILENCE_OF_THE_DEAD)
            && Marker::Committed.keys(&markers.objects).all(|committed| committed != id)
    };
    abort(store, folder, &Vec::from_iter(Marker::Started.keys(&markers.objects).filter(is_dead)))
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

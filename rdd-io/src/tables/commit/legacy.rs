//! Brings a folder that a write with a manifest of version 1 or 2 left unfinished into order.

use std::collections::BTreeSet;

use rdd_core::Result;
use rdd_core::storage::CheckpointStorage;

use super::Write;
use crate::base::url;
use crate::tables::ledger::Ledger;
use crate::tables::log::{Log, too_busy};
use crate::tables::manifest::{Manifest, Part};
use crate::tables::names::{Marker, Origin};
use crate::tables::walk::walk;
use crate::tables::{Scope, write_id};

/// Makes one commit, which leaves readers the same rows, of all that such writes have left to do.
pub(super) fn take_over(store: &dyn CheckpointStorage, log: &Log) -> Result<()> {
    if log.legacy_markers().next().is_none() {
        return Ok(());
    }
    let (write, _) = Write::announce(store, &log.folder)?;
    let committed = write.commit_proposal(&mut |log, _| propose(&write, log))?;
    committed.and_then(|it| it.untidy).map_or(Ok(()), Err)
}

fn propose(write: &Write, log: &Log) -> Result<Option<Manifest>> {
    let Write { store, folder, .. } = *write;
    if log.legacy_markers().next().is_none() {
        return Ok(None);
    }
    let ledger = Ledger::read(store, Log::list(store, folder)?, &|_| true)?;
    let ledger = ledger.ok_or_else(|| too_busy(folder))?;
    let relative = |url: &str| url::relative(folder, url).to_owned();
    let found: BTreeSet<_> = ledger.parts.iter().map(|part| relative(&part.object.url)).collect();
    let parts = ledger.commits.iter().flat_map(|commit| &commit.parts);
    let parts: Vec<Part> = parts.filter(|part| found.contains(&part.name)).cloned().collect();

    let tree = walk(store, folder, &Scope::Everything)?;
    let files = tree.objects.into_iter().map(|object| object.url);
    let entries = files.chain(tree.links.into_iter().map(|link| link + "/"));
    let is_current = |url: &str| Origin::of(url).is_some_and(|it| !write_id::is_legacy(it.id));
    let void = entries.filter(|url| ledger.voids(url) && !is_current(url)).map(|it| relative(&it));
    let void = void.filter(|path| Scope::Everything.has(path) && !found.contains(path));
    let mut removes: BTreeSet<_> = void.chain(log.legacy_markers().map(relative)).collect();
    let mut empties: BTreeSet<_> = tree.folders.iter().map(|url| relative(url)).collect();

    let is_staging = |url: &&String| matches!(Marker::of(url), Some((Marker::Staging, id)) if write_id::is_legacy(id));
    for staging in log.entries.folders.iter().filter(is_staging) {
        let tree = walk(store, staging, &|_: &str| true)?;
        let files = tree.objects.iter().map(|object| relative(&object.url));
        removes.extend(files.filter(|path| parts.iter().all(|part| part.written != *path)));
        empties.extend(tree.folders.iter().chain([staging]).map(|url| relative(url)));
    }
    let mut manifest = Manifest::new(&write.id, parts, removes);
    manifest.empties = empties;
    manifest.result = write.next_version(&log.version, true, None);
    Ok(Some(manifest))
}

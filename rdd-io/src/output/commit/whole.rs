//! Commits a write whose files are to be the folder's only data.
//!
//! A writer puts its marker and then looks for rivals, so of those that do so at once at most one
//! finds none.

use rdd_core::Result;

use super::OpenWrite;
use super::completion::complete;
use crate::base::url;
use crate::output::plan::durability;
use crate::tables::manifest::{Manifest, Part};
use crate::tables::names::{Marker, Origin, SUCCESS};
use crate::tables::{glance, hive, holds_data, underscored};

pub(super) fn commit(write: &OpenWrite, parts: Vec<Part>) -> Result<()> {
    let OpenWrite { store, plan, .. } = *write;
    let manifest = Manifest::new(plan.id.clone(), plan.had_data, parts, None);
    check_untouched(write).inspect_err(|_| write.abort())?;
    let Err(error) = claim(write, &manifest) else {
        return complete(store, &plan.folder, &manifest).map_err(|error| write.untidy(error));
    };
    let retracted = store.delete(&plan.marker(Marker::Committed));
    match retracted.and_then(|()| store.head(&plan.marker(Marker::Started))) {
        Ok(Some(_)) => write.abort(),
        // Another writer has either removed this write, or found its marker and completed it.
        Ok(None) if is_data(write)? => return Ok(()),
        _ => {}
    }
    Err(error)
}

/// Whether readers find a file of this write. Files with plain names do not tell.
fn is_data(write: &OpenWrite) -> Result<bool> {
    let is_partition = |path: &str| hive::is_column(url::file_name(path));
    let (found, _) = glance(write.store, &write.plan.folder, &is_partition)?;
    Ok(found.urls().filter_map(Origin::of).any(|origin| origin.id == write.plan.id))
}

fn check_untouched(write: &OpenWrite) -> Result<()> {
    if !write.plan.had_data && holds_data(write.store, &write.plan.folder)? {
        return Err(write.disturbed());
    }
    write.plan.check_open(write.store)
}

fn claim(write: &OpenWrite, manifest: &Manifest) -> Result<()> {
    let OpenWrite { store, plan, old_claims } = write;
    store.put(&plan.marker(Marker::Committed), &manifest.encode()?, durability(plan.had_data))?;
    let markers = underscored(*store, &plan.folder)?.objects;
    if Marker::Committed.keys(&markers).any(|id| id != plan.id)
        || Marker::Claimed.keys(&markers).any(|id| old_claims.iter().all(|old| old != id))
        || (!plan.had_data && store.head(&url::join(&plan.folder, SUCCESS))?.is_some())
    {
        return Err(write.disturbed());
    }
    // A rival that has already finished deleted this write's marker along with its files.
    plan.check_open(*store)
}

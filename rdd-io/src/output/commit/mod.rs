//! Makes the files of a job a folder's data, all at once or not at all.
//!
//! 1. The driver puts a `Started` marker in the folder.
//! 2. Each attempt at a task writes files with names of its own, which the marker voids.
//! 3. The driver puts a `Committed` marker with the manifest. This one small write is the commit:
//!    before it readers see the old data, and after it the new. How rivals are kept apart depends
//!    on whether the write is of the `whole` folder or `partial`.
//! 4. It deletes the files that are no data, writes `_SUCCESS` and deletes the markers, which leaves
//!    a plain folder for other tools. If it dies first, the next writer does this for it.
//!
//! Where renaming is cheap, step 2 writes to a hidden folder and step 4 moves the files out of it.
//! Nothing here waits, or needs to know whether another writer is alive.

mod abort;
mod completion;
mod partial;
mod partitions;
mod whole;

use rdd_core::storage::{CheckpointStorage, Durability};
use rdd_core::{Error, ErrorKind, Result};

use super::attempt::Written;
use super::plan::WritePlan;
use crate::tables::names::Marker;
use crate::tables::{outer_folders, underscored};
use completion::complete_pending;

/// A write that has started, on the driver.
pub(super) struct OpenWrite<'a> {
    store: &'a dyn CheckpointStorage,
    plan: &'a WritePlan,
    /// The claims that were there at the start, and so are most likely those of dead writers.
    old_claims: Vec<String>,
}

impl<'a> OpenWrite<'a> {
    pub(super) fn start(store: &'a dyn CheckpointStorage, plan: &'a WritePlan) -> Result<Self> {
        for (folder, markers) in outer_folders(store, &plan.folder)? {
            complete_pending(store, folder, &markers.objects, |_| true)?;
        }
        let markers = underscored(store, &plan.folder)?.objects;
        complete_pending(store, &plan.folder, &markers, |_| true)?;
        store.put(&plan.marker(Marker::Started), b"", Durability::Process)?;
        let old_claims = Marker::Claimed.keys(&markers).map(str::to_owned).collect();
        Ok(Self { store, plan, old_claims })
    }

    /// Makes the accepted parts data, or else aborts.
    pub(super) fn commit(&self, written: Written) -> Result<()> {
        match self.plan.mode.is_whole() {
            true => whole::commit(self, written.parts),
            false => partial::commit(self, written),
        }
    }

    /// Removes what was written, as far as the store allows; the markers void the rest.
    pub(super) fn abort(&self) {
        let Self { store, plan, .. } = *self;
        if store.can_rename() && !plan.had_data {
            // A bare folder would read as an empty result. Renaming works on a full disk too.
            let _ = store.rename(&plan.marker(Marker::Started), &plan.marker(Marker::Aborted));
        }
        let _ = abort::abort(store, &plan.folder, &[&plan.id]);
    }

    fn disturbed(&self) -> Error {
        let message = format!("something else wrote to {} while this job ran", self.plan.folder);
        Error::new(ErrorKind::AlreadyExists, message)
            .advice("give each job a folder, or partitions, of its own")
    }

    fn untidy(&self, error: Error) -> Error {
        error.context(format_args!(
            "the new data in {} is committed, but not tidied",
            self.plan.folder
        ))
    }
}

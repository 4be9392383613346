//! An empty file that tells all processes that a generation is in use.
//!
//! Its name holds the generation and the process, so that one on the same machine can tell when the
//! holder was killed. A lease from elsewhere counts until somebody declares it too old.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rdd_core::Result;
use rdd_core::storage::{CheckpointStorage, Durability};

use crate::base::process::{is_dead, this_machine};
use crate::base::{unique_id, url};

const PREFIX: &str = "_lease.";

pub(super) struct Lease {
    store: Arc<dyn CheckpointStorage>,
    url: String,
    released: AtomicBool,
}

impl Lease {
    pub fn take(store: &Arc<dyn CheckpointStorage>, root: &str, generation: &str) -> Result<Self> {
        let machine = this_machine().unwrap_or_else(|| "unknown".into());
        let name =
            format!("{PREFIX}{generation}.{machine}.{}.{}", std::process::id(), unique_id::new()?);
        let url = url::join(root, &name);
        store.put(&url, b"", Durability::Process)?;
        Ok(Self { store: Arc::clone(store), url, released: AtomicBool::new(false) })
    }

    /// Returns whether this call ended the lease.
    pub fn release(&self) -> bool {
        !self.released.swap(true, Ordering::AcqRel) && self.store.delete(&self.url).is_ok()
    }
}

/// The generations in use. Deletes the leases of dead processes, and those from other machines that
/// are at least `expiry` old.
pub(super) fn leased(
    store: &dyn CheckpointStorage,
    root: &str,
    expiry: Duration,
) -> Result<HashSet<String>> {
    let here = this_machine();
    let mut generations = HashSet::new();
    for object in store.list(root, &|_| false)?.unwrap_or_default() {
        let Some(name) = url::relative(root, &object.url).strip_prefix(PREFIX) else {
            continue;
        };
        let [generation, machine, process, _] = name.split('.').collect::<Vec<_>>()[..] else {
            continue;
        };
        let has_ended = match here.as_deref() == Some(machine) {
            true => is_dead(process),
            false => object.modified.elapsed().unwrap_or_default() >= expiry,
        };
        if has_ended {
            store.delete(&object.url)?;
        } else {
            generations.insert(generation.to_owned());
        }
    }
    Ok(generations)
}

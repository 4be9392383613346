//! Fetches the driver's values for an executor, and keeps the large ones to pass them on.

use std::collections::HashMap;
use std::fs;
use std::sync::Arc;

use bytes::Bytes;
use rdd_sync::Mutex;
use tempfile::{NamedTempFile, TempPath};

use super::{Budget, Held};
use crate::protocol::{CancelFlag, Peer, Remote, Request};
use crate::{Error, ExecutorId, Result, Scratch, ValueId};

pub(super) struct Parcels {
    pub executor: ExecutorId,
    pub remote: Arc<dyn Remote>,
    pub scratch: Scratch,
    pub budget: Arc<Budget>,
    /// Each is locked while it is fetched, so that those who come for it wait.
    pub kept: Mutex<HashMap<ValueId, Arc<Mutex<Option<Parcel>>>>>,
}

pub(super) struct Parcel {
    /// The encoding and its checksum; `None` if the disk would not take it.
    file: Option<(TempPath, blake3::Hash)>,
    /// Stands for the decoded value, which takes at least about as much.
    _held: Held,
}

impl Parcels {
    /// One part of a value, from the driver or from the executor that the driver names.
    pub fn fetch(&self, id: ValueId, part: usize) -> Result<Bytes> {
        let ask = |peer, request: Request| request.ask(peer, &*self.remote, CancelFlag::default());
        let from = |peer| ask(peer, Request::Value { id, part });
        if part != 0 {
            return from(Peer::Driver);
        }
        let place = self.kept.lock().entry(id).or_default().clone();
        let mut parcel = place.lock();
        let courier = ask(Peer::Driver, Request::Courier { id, asker: self.executor })?;
        let bytes = match rdd_codec::from_slice(&courier)? {
            None => return from(Peer::Driver),
            Some(Peer::Driver) => from(Peer::Driver)?,
            Some(executor) => from(executor).or_else(|_| from(Peer::Driver))?,
        };
        let mut held = self.budget.hold();
        held.resize(bytes.len() as u64);
        *parcel = Some(Parcel { file: self.store(&bytes).ok(), _held: held });
        Ok(bytes)
    }

    fn store(&self, bytes: &[u8]) -> Result<(TempPath, blake3::Hash)> {
        let file = NamedTempFile::with_prefix_in("value-", self.scratch.path()?)?.into_temp_path();
        fs::write(&file, bytes)?;
        Ok((file, blake3::hash(bytes)))
    }

    /// The value, for another executor. That asks the driver if this fails.
    pub fn pass_on(&self, id: ValueId) -> Result<Bytes> {
        let missing = || Error::other(format!("value {id} is not here"));
        let place = self.kept.lock().get(&id).cloned().ok_or_else(missing)?;
        let parcel = place.lock();
        let (file, checksum) =
            parcel.as_ref().and_then(|it| it.file.as_ref()).ok_or_else(missing)?;
        let bytes = fs::read(file)?;
        if blake3::hash(&bytes) == *checksum { Ok(bytes.into()) } else { Err(missing()) }
    }

    pub fn release(&self, id: ValueId) {
        let released = self.kept.lock().remove(&id);
        drop(released);
    }
}

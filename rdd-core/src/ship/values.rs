//! The two ends of a value's journey from the driver to an executor.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use rdd_sync::Mutex;

use super::handle::{Handle, Slot, SlotKind, TakeUpdate, WayHome};
use super::home::Withdraw;
use crate::{Error, Result, ValueId};

/// The values whose ids one context has given to its executors.
pub(crate) struct DriverValues {
    offered: Mutex<HashMap<ValueId, Weak<Slot>>>,
    release: Box<dyn Fn(ValueId) + Send + Sync>,
}

impl DriverValues {
    /// `release` is told, on any thread, when the last handle to such a value is gone.
    pub fn new(release: impl Fn(ValueId) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { offered: Mutex::default(), release: Box::new(release) })
    }

    pub(super) fn offer(self: &Arc<Self>, handle: &Handle) {
        if let SlotKind::Home(home) = &handle.0.kind
            && self.offered.lock().insert(handle.id(), Arc::downgrade(&handle.0)).is_none()
        {
            home.note_offer(Arc::<Self>::downgrade(self));
        }
    }

    pub fn get(&self, id: ValueId) -> Option<Handle> {
        self.offered.lock().get(&id)?.upgrade().map(Handle)
    }

    /// Whether a value travels whole, and is too large to go along with closures.
    pub fn is_large(&self, id: ValueId) -> bool {
        self.get(id).as_ref().and_then(Handle::home).is_some_and(|(home, _)| home.is_large())
    }

    /// The answer to an executor's fetch.
    pub fn encode(&self, id: ValueId, part: usize) -> Result<Bytes> {
        match self.get(id).as_ref().and_then(Handle::home) {
            Some((home, value)) => home.encode(value, part),
            None => Err(Error::other(format!("the driver no longer has value {id}"))),
        }
    }
}

impl Withdraw for DriverValues {
    fn withdraw(&self, id: ValueId) {
        self.offered.lock().remove(&id);
        (self.release)(id);
    }
}

/// The values that an executor knows of. Each is decoded once, and kept until it is released.
pub(crate) struct ExecutorValues {
    fetch: Box<dyn Fn(ValueId, usize) -> Result<Bytes> + Send + Sync>,
    handles: Mutex<HashMap<ValueId, Handle>>,
    updated: Mutex<HashMap<ValueId, (Handle, TakeUpdate)>>,
}

impl ExecutorValues {
    /// `fetch` asks the driver for [`DriverValues::encode`].
    pub fn new(
        fetch: impl Fn(ValueId, usize) -> Result<Bytes> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (handles, updated) = Default::default();
        Arc::new(Self { fetch: Box::new(fetch), handles, updated })
    }

    pub(super) fn handle(self: &Arc<Self>, id: ValueId, encoding: Option<Bytes>) -> Handle {
        let new = || Handle::of_kind(id, SlotKind::Away(self.clone(), encoding));
        self.handles.lock().entry(id).or_insert_with(new).clone()
    }

    /// The updates that have been noted since the last call, for [`Handle::absorb`].
    pub fn take_updates(&self) -> Result<Vec<(ValueId, Bytes)>> {
        let noted = std::mem::take(&mut *self.updated.lock());
        let take = |(id, (handle, take)): (_, (Handle, TakeUpdate))| {
            Some(take(handle.value()?).map(|update| (id, update.into())))
        };
        noted.into_iter().filter_map(take).collect()
    }

    pub fn release(&self, id: ValueId) {
        let released = self.handles.lock().remove(&id);
        drop(released);
    }

    /// Breaks the cycle between this and its handles.
    pub fn clear(&self) {
        let released = std::mem::take(&mut *self.handles.lock());
        drop(released);
    }
}

impl WayHome for ExecutorValues {
    fn fetch(&self, id: ValueId, part: usize) -> Result<Bytes> {
        (self.fetch)(id, part)
            .map_err(|error| error.context("fetching a broadcast value or a slice from the driver"))
    }

    fn note_update(&self, handle: &Handle, take: TakeUpdate) {
        self.updated.lock().entry(handle.id()).or_insert_with(|| (handle.clone(), take));
    }
}

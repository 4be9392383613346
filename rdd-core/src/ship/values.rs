//! The two ends of a value's journey from the driver to an executor.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use bytes::Bytes;
use parking_lot::Mutex;

use super::handle::{Handle, Origin, Slot};
use crate::accumulator::StrayUpdates;
use crate::engine::{CancelFlag, Peer, Remote, Request, Services};
use crate::{Error, Result, ValueId};

/// The values whose ids the driver has given to executors.
#[derive(Default)]
pub(crate) struct DriverValues(Mutex<HashMap<ValueId, Weak<Slot>>>);

impl DriverValues {
    pub fn offer(&self, handle: &Handle, services: &Services) {
        if let Origin::Driver { lease, .. } = &handle.0.origin {
            lease.grant(services);
            self.0.lock().insert(handle.id(), Arc::downgrade(&handle.0));
        }
    }

    pub fn get(&self, id: ValueId) -> Option<Handle> {
        self.0.lock().get(&id)?.upgrade().map(Handle)
    }

    pub fn encode(&self, id: ValueId, part: usize) -> Result<Bytes> {
        let handle = self.get(id);
        match handle.as_ref().map(|handle| (&handle.0.origin, handle.0.value.get())) {
            Some((Origin::Driver { ops, .. }, Some(value))) => {
                Ok((ops.encode)(&**value, part)?.into())
            }
            _ => Err(Error::other(format!("the driver no longer has value {id}"))),
        }
    }

    pub fn forget(&self, id: ValueId) {
        self.0.lock().remove(&id);
    }
}

/// The values that an executor knows of. Each is fetched once, and kept until it is released.
pub(crate) struct ExecutorValues {
    remote: Option<Arc<dyn Remote>>,
    handles: Mutex<HashMap<ValueId, Handle>>,
    pub strays: StrayUpdates,
}

impl ExecutorValues {
    pub fn new(remote: Option<Arc<dyn Remote>>) -> Arc<Self> {
        Arc::new(Self { remote, handles: Mutex::default(), strays: StrayUpdates::default() })
    }

    pub(super) fn handle(self: &Arc<Self>, id: ValueId) -> Handle {
        let slot = || Slot { id, value: OnceLock::new(), origin: Origin::Executor(self.clone()) };
        self.handles.lock().entry(id).or_insert_with(|| Handle(Arc::new(slot()))).clone()
    }

    pub(super) fn fetch(&self, id: ValueId, part: usize) -> Result<Bytes> {
        self.ask_driver(&Request::Value { id, part }, CancelFlag::default())
            .map_err(|error| error.context("fetching a broadcast value or a slice from the driver"))
    }

    /// Sends the driver a request that it answers with one message.
    pub fn ask_driver(&self, request: &Request, cancel: CancelFlag) -> Result<Bytes> {
        let remote = self.remote.as_ref().ok_or_else(|| Error::other("this is no executor"))?;
        let answer = remote.fetch(Peer::Driver, request.encode()?, 1, cancel).next();
        Ok(answer.ok_or_else(|| Error::other("the driver gave no answer"))??.bytes)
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

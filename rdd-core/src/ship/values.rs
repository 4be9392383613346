//! The two ends of a value's journey from the driver to an executor.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use bytes::Bytes;
use rdd_sync::Mutex;

use super::handle::{Handle, Origin, Slot, ValueOps};
use crate::{Error, Result, ValueId};

/// The longest encoding that goes along with closures. It is sent again with each stage, which for
/// this many bytes costs about as much as one request to the driver.
const SMALL: usize = 16 << 10;

/// What the driver knows about one of its values. Dropping it frees the value on all executors.
pub(super) struct Source {
    id: ValueId,
    pub ops: ValueOps,
    encoding: Mutex<Encoding>,
    offered_by: Mutex<Vec<Weak<DriverValues>>>,
    /// Lives as long as the value.
    pub guard: OnceLock<Box<dyn Any + Send + Sync>>,
}

enum Encoding {
    Unknown,
    Small(Bytes),
    /// Kept for all executors that ask; `None` if the value cannot be encoded.
    Large(Option<Bytes>),
}

impl Source {
    pub fn new(id: ValueId, ops: ValueOps) -> Self {
        Self {
            id,
            ops,
            encoding: Mutex::new(Encoding::Unknown),
            offered_by: Mutex::default(),
            guard: OnceLock::new(),
        }
    }

    pub fn small_encoding(&self, value: &dyn Any) -> Option<Bytes> {
        let (ValueOps::Whole(encode) | ValueOps::Updated(encode, _)) = self.ops else {
            return None;
        };
        let mut encoding = self.encoding.lock();
        if let Encoding::Unknown = *encoding {
            // A value that cannot be encoded fails only a task that reads it.
            *encoding = match encode(value).map(Bytes::from) {
                Ok(bytes) if bytes.len() <= SMALL => Encoding::Small(bytes),
                large => Encoding::Large(large.ok()),
            };
        }
        match &*encoding {
            Encoding::Small(bytes) => Some(bytes.clone()),
            _ => None,
        }
    }

    fn encode(&self, value: &dyn Any, part: usize) -> Result<Bytes> {
        if let Encoding::Large(Some(bytes)) = &*self.encoding.lock() {
            return Ok(bytes.clone());
        }
        Ok(Bytes::from(match self.ops {
            ValueOps::Whole(encode) | ValueOps::Updated(encode, _) => encode(value)?,
            ValueOps::Parts(encode) => encode(value, part)?,
            ValueOps::Stays => Vec::new(),
        }))
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        for values in self.offered_by.get_mut().iter().filter_map(Weak::upgrade) {
            values.offered.lock().remove(&self.id);
            (values.release)(self.id);
        }
    }
}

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
        if let Origin::Driver(source) = &handle.0.origin
            && self.offered.lock().insert(source.id, Arc::downgrade(&handle.0)).is_none()
        {
            let mut offered_by = source.offered_by.lock();
            offered_by.retain(|values| values.strong_count() > 0);
            offered_by.push(Arc::downgrade(self));
        }
    }

    pub fn get(&self, id: ValueId) -> Option<Handle> {
        self.offered.lock().get(&id)?.upgrade().map(Handle)
    }

    /// Whether a value travels whole, and is too large to go along with closures.
    pub fn is_large(&self, id: ValueId) -> bool {
        let is_large =
            |(source, _): (&Source, _)| matches!(*source.encoding.lock(), Encoding::Large(_));
        self.get(id).as_ref().and_then(Handle::source).is_some_and(is_large)
    }

    /// The answer to an executor's fetch.
    pub fn encode(&self, id: ValueId, part: usize) -> Result<Bytes> {
        match self.get(id).as_ref().and_then(Handle::source) {
            Some((source, value)) => source.encode(value, part),
            None => Err(Error::other(format!("the driver no longer has value {id}"))),
        }
    }
}

/// The values that an executor knows of. Each is decoded once, and kept until it is released.
pub(crate) struct ExecutorValues {
    fetch: Box<dyn Fn(ValueId, usize) -> Result<Bytes> + Send + Sync>,
    handles: Mutex<HashMap<ValueId, Handle>>,
    updated: Mutex<HashMap<ValueId, (Handle, TakeUpdate)>>,
}

type TakeUpdate = fn(&dyn Any) -> Result<Vec<u8>>;

impl ExecutorValues {
    /// `fetch` asks the driver for [`DriverValues::encode`].
    pub fn new(
        fetch: impl Fn(ValueId, usize) -> Result<Bytes> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (handles, updated) = Default::default();
        Arc::new(Self { fetch: Box::new(fetch), handles, updated })
    }

    pub(super) fn handle(self: &Arc<Self>, id: ValueId, encoding: Option<Bytes>) -> Handle {
        let new = || Handle::with_origin(id, Origin::Executor(self.clone(), encoding));
        self.handles.lock().entry(id).or_insert_with(new).clone()
    }

    pub(super) fn fetch(&self, id: ValueId, part: usize) -> Result<Bytes> {
        (self.fetch)(id, part)
            .map_err(|error| error.context("fetching a broadcast value or a slice from the driver"))
    }

    pub(super) fn note_update(&self, handle: &Handle, take: TakeUpdate) {
        self.updated.lock().entry(handle.id()).or_insert_with(|| (handle.clone(), take));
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

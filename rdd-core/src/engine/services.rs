//! The driver's side of a running context.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use rdd_codec::to_vec;
use rdd_sync::{Mutex, RwLock};

use super::gangs::Gangs;
use super::request::single;
use super::{Backends, Messages, Request, Resource, Runner, TaskNotes};
use crate::cache::{CacheDirectory, CacheKey};
use crate::events::{CacheChange, Event, ExecutorInfo, ExecutorRemoval, Listeners};
use crate::ship::DriverValues;
use crate::{CacheId, ExecutorId, Result};

/// What the driver offers to a runner and its executors.
pub struct Services {
    pub(super) this: Weak<Self>,
    backends: Backends,
    pub(crate) listeners: Arc<Listeners>,
    /// Counts the times that recovery has changed a shuffle.
    pub(crate) epoch: Arc<AtomicU64>,
    pub(crate) values: Arc<DriverValues>,
    pub(crate) cached: CacheDirectory,
    pub(crate) executors: Mutex<BTreeMap<ExecutorId, ExecutorInfo>>,
    pub(super) gangs: Gangs,
    runner: RwLock<Option<Box<dyn Runner>>>,
}

impl Services {
    pub(crate) fn new(
        backends: Backends,
        listeners: Arc<Listeners>,
        epoch: Arc<AtomicU64>,
    ) -> Arc<Self> {
        let (cached, executors, gangs, runner) = Default::default();
        let values = |this: Weak<Self>| {
            DriverValues::new(move |id| {
                this.upgrade().inspect(|services| services.release(Resource::Value(id)));
            })
        };
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            backends,
            listeners,
            epoch,
            values: values(this.clone()),
            cached,
            executors,
            gangs,
            runner,
        })
    }

    /// The shuffle manager and the stores.
    pub fn backends(&self) -> &Backends {
        &self.backends
    }

    /// Reports that an executor has joined.
    pub fn executor_added(&self, id: ExecutorId, host: &str, cores: usize, memory: u64) {
        let info = ExecutorInfo { executor: id, host: host.to_owned(), cores, memory };
        self.executors.lock().insert(id, info.clone());
        self.listeners.emit(|| Event::ExecutorAdded(info));
    }

    /// Reports that an executor is gone, with all that it held.
    pub fn executor_removed(&self, id: ExecutorId, reason: &str) {
        self.executors.lock().remove(&id);
        self.cached.forget_executor(id);
        let removal = || ExecutorRemoval { executor: id, reason: reason.to_owned() };
        self.listeners.emit(|| Event::ExecutorRemoved(removal()));
    }

    /// Tells the user something, though nothing failed.
    pub fn warn(&self, message: String) {
        self.listeners.emit(|| Event::Warning(message));
    }

    /// Reports that a cached partition was computed again and came out differently.
    pub fn cache_differs(&self, cache: CacheId, partition: usize) {
        if let Some(site) = self.cached.site(cache) {
            self.warn(format!(
                "{site}: cached partition {partition} was computed again and came out with other \
                 records or in another order, so this job does not see what earlier ones saw; make \
                 the closures before it deterministic, or use `checkpoint`"
            ));
        }
    }

    /// Voids all that was made from a cache, as a job has met two versions of a partition.
    pub fn mark_cache_changed(&self, cache: CacheId) {
        self.cached.mark_changed(cache, self.epoch.fetch_add(1, Ordering::SeqCst) + 1);
    }

    /// Answers an executor. This may take long, as it encodes broadcast values.
    pub fn serve(&self, request: &[u8]) -> Messages {
        Request::serve(request, |request| self.answer(request).map(single))
    }

    pub(crate) fn answer(&self, request: Request) -> Result<Bytes> {
        let answer = match request {
            Request::Value { id, part } => return self.values.encode(id, part),
            Request::Credentials(prefix) => {
                return self.backends.stores().lend_credentials(&prefix);
            }
            Request::CacheHolders(key) => to_vec(&self.cached.holders(key)),
            Request::Offer { key, stamp, version, executor, insist } => {
                to_vec(&self.cached.offer(key, (stamp, version), executor, insist))
            }
            Request::OthersUncached { key, partitions } => {
                let is_cached =
                    |partition| !self.cached.holders(CacheKey { partition, ..key }).is_empty();
                to_vec(&(is_cached(key.partition) && !(0..partitions).all(is_cached)))
            }
            Request::Meet { member, meeting, message } => {
                to_vec(&self.gangs.meet(member, meeting, message)?)
            }
            Request::Leave(member) => {
                self.gangs.leave(member);
                to_vec(&())
            }
            request => return Err(request.misdirected()),
        };
        Ok(answer?.into())
    }

    /// Takes from a task's notes what holds whether or not the task counts.
    pub(super) fn observe(&self, executor: ExecutorId, notes: &mut TaskNotes) {
        for note in notes.cache.drain(..) {
            if let Some(rdd) = self.cached.update(executor, &note) {
                self.listeners.emit(|| {
                    Event::CacheChanged(CacheChange {
                        rdd,
                        partition: note.key.partition,
                        executor,
                        memory_bytes: note.memory_bytes,
                        disk_bytes: note.disk_bytes,
                    })
                });
            }
        }
        std::mem::take(&mut notes.warnings).into_iter().for_each(|warning| self.warn(warning));
    }

    pub(super) fn release(&self, resource: Resource) {
        match resource {
            Resource::Shuffle(_) | Resource::Value(_) => {}
            Resource::Cache(id) => {
                if let Some(rdd) = self.cached.forget_cache(id) {
                    self.listeners.emit(|| Event::Unpersisted(rdd));
                }
            }
        }
        self.with_runner(|runner| runner.release(resource));
    }

    /// `None` once the context has stopped.
    pub(crate) fn with_runner<R>(&self, f: impl FnOnce(&dyn Runner) -> R) -> Option<R> {
        self.runner.read().as_deref().map(f)
    }

    /// The runner that is returned must be dropped outside any lock.
    pub(crate) fn replace_runner(
        &self,
        runner: Option<Box<dyn Runner>>,
    ) -> Option<Box<dyn Runner>> {
        std::mem::replace(&mut self.runner.write(), runner)
    }
}

//! The driver's side of a running context.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use bytes::Bytes;
use rdd_codec::to_vec;
use rdd_sync::Mutex;

use super::CacheDirectory;
use super::couriers::Couriers;
use super::gangs::Gangs;
use super::spare::SpareShuffles;
use crate::backend::Backends;
use crate::events::{CacheChange, Event, ExecutorInfo, ExecutorRemoval, FreedShuffle, Listeners};
use crate::lineage::{Release, Shuffle};
use crate::protocol::{
    Bequest, CacheKey, CacheNote, CancelFlag, Messages, Move, Peer, Receipt, Remote, Request,
    Resource, TaskNotes, single,
};
use crate::ship::DriverValues;
use crate::worker::{Budget, Worker};
use crate::{CacheId, ExecutorId, Result, ShuffleId};

/// What the driver offers to a runner and its executors.
pub struct Services {
    backends: Backends,
    pub(crate) listeners: Arc<Listeners>,
    /// The latest stamp. It rises whenever a shuffle or a cache turns out to have changed.
    pub(crate) stamp: Arc<AtomicU64>,
    pub(crate) values: Arc<DriverValues>,
    pub(crate) cached: CacheDirectory,
    pub(crate) executors: Mutex<BTreeMap<ExecutorId, ExecutorInfo>>,
    pub(super) gangs: Gangs,
    spare: SpareShuffles,
    /// The bytes of each shuffle's outputs that each executor has in memory.
    resident: Mutex<BTreeMap<ShuffleId, BTreeMap<ExecutorId, i64>>>,
    couriers: Couriers,
    /// The budget of the worker in this process, if there is one.
    pub(crate) own_budget: OnceLock<Arc<Budget>>,
    on_release: OnceLock<Box<dyn Fn(Resource) + Send + Sync>>,
}

impl Services {
    pub(crate) fn new(
        backends: Backends,
        listeners: Arc<Listeners>,
        stamp: Arc<AtomicU64>,
    ) -> Arc<Self> {
        let (cached, executors, gangs, spare, resident, couriers, own_budget, on_release) =
            Default::default();
        let values = |this: Weak<Self>| {
            DriverValues::new(move |id| {
                this.upgrade().inspect(|services| services.release(Resource::Value(id)));
            })
        };
        Arc::new_cyclic(|this| Self {
            backends,
            listeners,
            stamp,
            values: values(this.clone()),
            cached,
            executors,
            gangs,
            spare,
            resident,
            couriers,
            own_budget,
            on_release,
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

    /// Reports that an executor is gone, with all that it held. One that `retired` was drained first.
    pub fn executor_removed(&self, id: ExecutorId, reason: &str, retired: bool) {
        self.executors.lock().remove(&id);
        self.cached.forget_executor(id);
        self.couriers.forget_executor(id);
        let removal = || ExecutorRemoval { executor: id, reason: reason.to_owned(), retired };
        self.listeners.emit(|| Event::ExecutorRemoved(removal()));
    }

    /// These outputs, and those cached partitions of an executor whose index `is_chosen`.
    pub fn bequest(
        &self,
        from: ExecutorId,
        outputs: Vec<Move>,
        is_chosen: impl Fn(usize) -> bool,
    ) -> Bequest {
        let mut cached = self.cached.held_by(from);
        cached.retain(|key| is_chosen(key.partition));
        Bequest { from, outputs, cached }
    }

    /// Notes the cached partitions that have moved to `heir`.
    pub fn inherited(&self, heir: ExecutorId, receipt: &Receipt) {
        for note in &receipt.cached {
            if self.cached.pass_offer(note.key, receipt.from, heir) {
                self.note_cached(heir, note);
                let gone = CacheNote { key: note.key, memory_bytes: 0, disk_bytes: 0 };
                self.note_cached(receipt.from, &gone);
            } else {
                // It was unpersisted while the copy was on its way.
                self.release(Resource::Cache(note.key.cache));
            }
        }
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
        self.cached.mark_changed(cache, self.next_stamp());
    }

    pub(super) fn next_stamp(&self) -> u64 {
        self.stamp.fetch_add(1, Ordering::SeqCst) + 1
    }

    /// Says that `worker` is in this process, so that broadcast values count against its budget.
    pub fn share_process_with(&self, worker: &Worker) {
        self.own_budget.get_or_init(|| worker.budget().clone());
    }

    /// Drops the oldest outputs that only a recovery could need, if there are too many.
    pub(super) fn drop_spare_outputs(&self) {
        /// On threads nothing is lost but to the budget, so little is worth keeping.
        const ON_THREADS: u64 = 16 << 20;
        let share =
            self.executors.lock().values().map(|it| it.memory / 4).fold(0, u64::saturating_add);
        let limit = if self.own_budget.get().is_some() { share.min(ON_THREADS) } else { share };
        for shuffle in self.spare.take_beyond(limit) {
            self.release(Resource::SpareOutputs(shuffle));
        }
    }

    /// Has `release` told of each resource that the workers can free. It is called from `Drop`, so
    /// on any thread, and also while the runner drops a round or a stage.
    pub fn on_release(&self, release: impl Fn(Resource) + Send + Sync + 'static) {
        self.on_release.get_or_init(|| Box::new(release));
    }

    /// Answers an executor. This may take long, as it encodes broadcast values.
    pub fn serve(&self, request: &[u8]) -> Messages {
        Request::serve(request, |request| self.answer(request).map(single))
    }

    fn answer(&self, request: Request) -> Result<Bytes> {
        let answer = match request {
            Request::Value { id, part } => return self.values.encode(id, part),
            Request::Courier { id, asker } => {
                to_vec(&self.values.is_large(id).then(|| self.couriers.assign(id, asker)))
            }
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
        notes.cache.drain(..).for_each(|note| self.note_cached(executor, &note));
        for (shuffle, change) in notes.resident.drain(..) {
            *self.resident.lock().entry(shuffle).or_default().entry(executor).or_default() +=
                change;
        }
        std::mem::take(&mut notes.warnings).into_iter().for_each(|warning| self.warn(warning));
    }

    fn note_cached(&self, executor: ExecutorId, note: &CacheNote) {
        if let Some(rdd) = self.cached.update(executor, note) {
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
}

impl Release for Services {
    fn is_spare(&self, shuffle: &Arc<Shuffle>) {
        self.spare.add(shuffle);
    }

    fn release(&self, resource: Resource) {
        match resource {
            Resource::Shuffle(shuffle) | Resource::SpareOutputs(shuffle) => {
                let holders = self.resident.lock().remove(&shuffle).unwrap_or_default();
                for (executor, bytes) in holders.into_iter().filter(|&(_, bytes)| bytes > 0) {
                    let freed = FreedShuffle { shuffle, executor, memory_bytes: bytes as u64 };
                    self.listeners.emit(|| Event::ShuffleFreed(freed));
                }
            }
            Resource::Value(id) => self.couriers.forget(id),
            Resource::Cache(id) => {
                if let Some(rdd) = self.cached.forget_cache(id) {
                    self.listeners.emit(|| Event::Unpersisted(rdd));
                }
            }
        }
        if let Some(release) = self.on_release.get() {
            release(resource);
        }
    }
}

/// The way to the driver for a worker in its own process.
impl Remote for Weak<Services> {
    fn fetch(&self, _: Peer, request: Bytes, _: usize, _: CancelFlag) -> Messages {
        match self.upgrade() {
            Some(services) => services.serve(&request),
            None => Box::new(std::iter::empty()),
        }
    }
}

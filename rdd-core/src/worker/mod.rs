//! What one process holds between tasks: its memory budget, cached partitions and map outputs.

mod budget;
mod cache;
mod cursor;
mod entry;
mod inheritance;
mod journal;
mod machine;
mod outputs;
mod parcels;
mod resident;

use std::any::Any;
use std::sync::Arc;

use rdd_sync::Mutex;

pub(crate) use budget::{Budget, Held};
pub(crate) use cache::{CacheStore, Claim, Lookup};
pub(crate) use cursor::OutputCursor;
pub(crate) use entry::{Content, Entry, Pedigree, Sum};
pub(crate) use journal::{Failure, Journal};
pub use machine::default_memory;
pub(crate) use outputs::{MapOutputs, store_block};
use parcels::Parcels;
pub(crate) use resident::Resident;

use crate::backend::Backends;
use crate::protocol::{CancelFlag, Messages, Remote, Request, Resource, single};
use crate::ship::ExecutorValues;
use crate::storage::Stores;
use crate::{CacheId, ExecutorId, Result, Scratch};

/// What a [`Worker`] is made of.
pub struct WorkerConfig {
    /// The id under which the scheduler knows it.
    pub executor: ExecutorId,
    /// How many tasks it will be asked to run at once.
    pub threads: usize,
    /// Its memory budget, in bytes.
    pub memory: u64,
    /// Its folder on local disk.
    pub scratch: Scratch,
    /// The context's shuffle manager and stores.
    pub backends: Backends,
    /// The way to the driver and to other executors.
    pub remote: Arc<dyn Remote>,
    /// Whether it is a process of its own, and not a part of the driver's.
    pub is_remote: bool,
}

/// The memory, cache and map outputs of one executor. Clones share them.
#[derive(Clone)]
pub struct Worker(Arc<Parts>);

struct Parts {
    config: WorkerConfig,
    budget: Arc<Budget>,
    cache: CacheStore,
    outputs: MapOutputs,
    values: Arc<ExecutorValues>,
    parcels: Arc<Parcels>,
    services: Mutex<Vec<Box<dyn Any + Send>>>,
}

impl Drop for Parts {
    fn drop(&mut self) {
        self.values.clear();
    }
}

impl Worker {
    /// Opens the shuffle store and starts with nothing cached.
    pub fn new(config: WorkerConfig) -> Result<Self> {
        if config.is_remote {
            let remote = config.remote.clone();
            config.backends.stores().borrow_credentials(move |prefix| {
                Request::Credentials(prefix).ask_driver(&*remote, CancelFlag::default())
            });
        }
        let store = config.backends.open_shuffle(config.scratch.clone())?;
        let budget = Budget::new(config.memory, config.threads);
        let parcels = Arc::new(Parcels {
            executor: config.executor,
            remote: config.remote.clone(),
            scratch: config.scratch.clone(),
            budget: budget.clone(),
            kept: Default::default(),
        });
        let fetcher = parcels.clone();
        Ok(Self(Arc::new(Parts {
            cache: CacheStore::new(config.scratch.clone()),
            outputs: MapOutputs::new(store, config.backends.residence()),
            values: ExecutorValues::new(move |id, part| fetcher.fetch(id, part)),
            services: Mutex::default(),
            parcels,
            budget,
            config,
        })))
    }

    /// The `T` that all tasks of this worker share, such as an async runtime. The first to ask
    /// starts it, and is told how many tasks run at once.
    pub fn service<T: Clone + Send + 'static>(&self, start: fn(usize) -> Result<T>) -> Result<T> {
        let mut services = self.0.services.lock();
        if let Some(service) = services.iter().find_map(|service| service.downcast_ref::<T>()) {
            return Ok(service.clone());
        }
        let service = start(self.0.config.threads)?;
        services.push(Box::new(service.clone()));
        Ok(service)
    }

    /// Answers another executor. Reading the answer may wait for the disk.
    pub fn serve(&self, request: &[u8]) -> Messages {
        Request::serve(request, |request| match request {
            Request::Shuffle { layout, wanted, outputs } => {
                self.0.outputs.serve(layout, &wanted, outputs)
            }
            Request::Value { id, .. } => self.0.parcels.pass_on(id).map(single),
            Request::Cached { key, stamp } => self.0.cache.serve(key, stamp),
            Request::InheritOutput(id) => self.send_output(id),
            Request::InheritCached(key) => self.send_cached(key),
            request => Err(request.misdirected()),
        })
    }

    /// Frees what the worker holds of a resource. This may take long.
    pub fn release(&self, resource: Resource) {
        match resource {
            Resource::Shuffle(id) | Resource::SpareOutputs(id) => self.0.outputs.remove(id),
            Resource::Cache(id) => self.0.cache.remove(id),
            Resource::Value(id) => {
                self.0.values.release(id);
                self.0.parcels.release(id);
            }
        }
    }

    /// Evicts until the budget is kept, and tells whether it is. Map outputs go first, since
    /// moving one to disk loses nothing. Partitions of the cache `sparing` stay.
    pub(crate) fn make_room(&self, task: &Journal, sparing: Option<CacheId>) -> bool {
        while self.0.budget.is_exceeded() {
            if !self.0.outputs.evict_one(task) && !self.0.cache.evict_one(task, sparing) {
                return false;
            }
        }
        true
    }

    pub(crate) fn id(&self) -> ExecutorId {
        self.0.config.executor
    }

    pub(crate) fn budget(&self) -> &Arc<Budget> {
        &self.0.budget
    }

    pub(crate) fn cache(&self) -> &CacheStore {
        &self.0.cache
    }

    pub(crate) fn outputs(&self) -> &MapOutputs {
        &self.0.outputs
    }

    pub(crate) fn values(&self) -> &Arc<ExecutorValues> {
        &self.0.values
    }

    pub(crate) fn scratch(&self) -> &Scratch {
        &self.0.config.scratch
    }

    pub(crate) fn stores(&self) -> &Stores {
        self.0.config.backends.stores()
    }

    pub(crate) fn remote(&self) -> &dyn Remote {
        &*self.0.config.remote
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.0.config.is_remote
    }
}

//! Turns actions into jobs, and jobs into rounds of stages for a scheduler.

mod about;
mod control;
mod couriers;
mod cut;
mod directory;
mod divisibility;
mod figures;
mod future;
mod gangs;
mod job;
mod labels;
mod ledger;
mod outcome;
mod preparation;
mod prepare;
mod round;
mod runner;
mod services;
mod spare;
mod stage;
mod stage_profile;
mod state;

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::LocalKey;
use std::time::SystemTime;

use rdd_sync::Mutex;

use crate::backend::Backends;
use crate::events::{ContextEnd, ContextInfo, Event, JobSummary, Listener, Listeners};
use crate::lineage::Node;
use crate::protocol::{CacheKey, MOST_LANES, ShuffleLayout};
use crate::storage::Stores;
use crate::{CacheId, Error, ExecutorId, RddId, Result, ShuffleId};
use control::ActiveJobs;
pub(crate) use directory::CacheDirectory;
pub use future::JobFuture;
pub use job::Job;
pub(crate) use job::{Action, Effects};
pub(crate) use ledger::Ledger;
pub use outcome::RoundEnd;
pub(crate) use preparation::Preparation;
pub(crate) use prepare::Reach;
pub use round::Round;
pub use runner::Runner;
pub use services::Services;
pub use stage::Stage;
pub(crate) use state::{JobLog, JobState};

/// The budget that it takes for one more bucket to be worth its buffer.
const MEMORY_PER_BUCKET: u64 = 256 << 10;

/// The working part of a context, which its RDDs share.
///
/// `rdd::Context` dereferences to this, so every method here is a method of the context.
#[derive(Clone)]
pub struct Driver(Arc<Inner>);

/// All that the facade decides about a context.
#[allow(missing_docs, reason = "`ContextBuilder` documents each setting")]
pub struct DriverConfig {
    pub app_name: String,
    pub master: String,
    /// The budget of each process that runs tasks, as far as it is known.
    pub memory: u64,
    pub check_captures: bool,
    pub max_result_size: u64,
    pub checkpoint_dir: Option<PathBuf>,
    pub backends: Backends,
    /// Starts the threads or executors.
    pub start_runner: RunnerFactory,
}

type RunnerFactory = Box<dyn Fn(Arc<Services>) -> Result<Box<dyn Runner>> + Send + Sync>;

struct Inner {
    config: DriverConfig,
    token: u64,
    ids: Ids,
    listeners: Arc<Listeners>,
    stamp: Arc<AtomicU64>,
    runtime: Mutex<Option<Arc<Runtime>>>,
    jobs: Mutex<ActiveJobs>,
    preparations: Arc<preparation::Preparations>,
    /// Kept here, as each cell of a notebook has thread-locals of its own.
    labels: &'static LocalKey<labels::ThreadLabels>,
    /// Every RDD that is persisted, and maybe some that are gone.
    persisted: Mutex<BTreeMap<RddId, Weak<Node>>>,
    start_time: SystemTime,
    /// Overrides the one in `config`.
    checkpoint_dir: OnceLock<PathBuf>,
    is_stopped: AtomicBool,
    last_job: Mutex<Option<JobSummary>>,
}

#[derive(Default)]
struct Ids {
    rdds: AtomicU64,
    shuffles: AtomicU64,
    caches: AtomicU64,
}

/// The threads or executors of a context, and all that they store. Running jobs keep it alive.
struct Runtime {
    services: Arc<Services>,
    /// `None` only during the drop.
    runner: Option<Box<dyn Runner>>,
    on_stop: Mutex<Vec<Weak<dyn Fn() + Send + Sync>>>,
}

impl Runtime {
    fn runner(&self) -> &dyn Runner {
        self.runner.as_deref().expect("a runtime keeps its runner until it is dropped")
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.runner = None;
        if let Err(error) = self.services.backends().clean_up_shuffles() {
            self.services.warn(format!("shuffle output is left behind: {error}"));
        }
        let panicked = std::thread::panicking();
        self.services.listeners.emit(|| Event::ContextEnded(ContextEnd { panicked }));
        self.on_stop.get_mut().iter().filter_map(Weak::upgrade).for_each(|clean_up| clean_up());
    }
}

/// Starts a context's threads or executors.
pub fn start(config: DriverConfig, listeners: Vec<Box<dyn Listener>>) -> Result<Driver> {
    let (ids, bus, stamp, runtime, jobs, last_job) = Default::default();
    let token = RandomState::new().hash_one(0);
    let inner = Inner {
        config,
        token,
        ids,
        listeners: bus,
        stamp,
        runtime,
        jobs,
        preparations: Arc::default(),
        labels: &labels::LABELS,
        persisted: Mutex::default(),
        start_time: SystemTime::now(),
        checkpoint_dir: OnceLock::new(),
        is_stopped: AtomicBool::new(false),
        last_job,
    };
    listeners.into_iter().for_each(|listener| inner.listeners.add(listener));
    inner.listeners.emit(|| {
        let (app_name, master) = (inner.config.app_name.clone(), inner.config.master.clone());
        Event::ContextStarted(ContextInfo { app_name, master })
    });
    let driver = Driver(Arc::new(inner));
    driver.runtime()?;
    Ok(driver)
}

/// Stops the threads or executors as soon as no job runs, and deletes all that they store.
/// An action on an RDD that is still around starts new ones.
pub fn shut_down(driver: &Driver) {
    let runtime = driver.0.runtime.lock().take();
    drop(runtime);
}

/// Has `clean_up` called when the context stops, unless it has been dropped by then.
pub fn on_stop(driver: &Driver, clean_up: Weak<dyn Fn() + Send + Sync>) {
    if let Some(runtime) = &*driver.0.runtime.lock() {
        let mut pending = runtime.on_stop.lock();
        pending.retain(|clean_up| clean_up.strong_count() > 0);
        pending.push(clean_up);
    }
}

impl Driver {
    fn runtime(&self) -> Result<Arc<Runtime>> {
        let Inner { config, listeners, stamp, runtime, .. } = &*self.0;
        let mut runtime = runtime.lock();
        if self.is_stopped() {
            return Err(
                Error::invalid_input("the context has been stopped").advice("build a new one")
            );
        }
        if let Some(runtime) = &*runtime {
            return Ok(runtime.clone());
        }
        let services = Services::new(config.backends.clone(), listeners.clone(), stamp.clone());
        let runner = Some((config.start_runner)(services.clone())?);
        Ok(runtime
            .insert(Arc::new(Runtime { services, runner, on_stop: Mutex::default() }))
            .clone())
    }

    /// `None` while the context is stopped.
    pub(crate) fn services(&self) -> Option<Arc<Services>> {
        self.0.runtime.lock().as_ref().map(|runtime| runtime.services.clone())
    }

    /// The name that the application was given.
    pub fn app_name(&self) -> &str {
        &self.0.config.app_name
    }

    /// Where tasks run, such as `local[4]`.
    pub fn master(&self) -> &str {
        &self.0.config.master
    }

    /// The number of cores that run tasks: the least number of partitions that keeps all busy.
    pub fn default_parallelism(&self) -> usize {
        let cores = self.0.runtime.lock().as_ref().map(|runtime| runtime.runner().parallelism());
        cores.unwrap_or(1).max(1)
    }

    /// The folder or URL that holds checkpoints, if one was set.
    pub fn checkpoint_dir(&self) -> Option<&Path> {
        let set = self.0.checkpoint_dir.get();
        set.or(self.0.config.checkpoint_dir.as_ref()).map(PathBuf::as_path)
    }

    /// The stores that paths and URLs lead to.
    pub fn stores(&self) -> &Stores {
        self.0.config.backends.stores()
    }

    /// Tells the user something, though nothing failed.
    pub fn warn(&self, warning: impl std::fmt::Display) {
        self.0.listeners.emit(|| Event::Warning(warning.to_string()));
    }

    /// Has `listener` hear every event from now on.
    pub fn add_listener(&self, listener: impl Listener) {
        self.0.listeners.add(Box::new(listener));
    }

    /// What the action that returned last did, whether or not it succeeded.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let counts = ctx.range(0..100, 4).map(|n| (n % 3, 1)).reduce_by_key(|a, b| a + b);
    /// counts.count()?;
    /// counts.count()?;
    /// let job = ctx.last_job().unwrap();
    /// assert_eq!((job.stages_run, job.stages_skipped, job.tasks_run), (1, 1, 4));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn last_job(&self) -> Option<JobSummary> {
        self.0.last_job.lock().clone()
    }

    /// The executors that have a cached partition.
    pub(crate) fn holders(&self, key: CacheKey) -> Vec<ExecutorId> {
        self.services().map_or_else(Vec::new, |services| services.cached.holders(key))
    }

    pub(crate) fn note_persisted(&self, node: &Arc<Node>) {
        let mut nodes = self.0.persisted.lock();
        if nodes.len().is_power_of_two() {
            nodes.retain(|_, node| node.strong_count() > 0);
        }
        nodes.insert(node.id, Arc::downgrade(node));
    }

    pub(crate) fn note_unpersisted(&self, rdd: RddId) {
        self.0.persisted.lock().remove(&rdd);
    }

    pub(crate) fn persisted_nodes(&self) -> Vec<Arc<Node>> {
        self.0.persisted.lock().values().filter_map(Weak::upgrade).collect()
    }

    pub(crate) fn token(&self) -> u64 {
        self.0.token
    }

    pub(crate) fn next_rdd_id(&self) -> RddId {
        RddId(self.0.ids.rdds.fetch_add(1, Ordering::Relaxed))
    }

    pub(crate) fn next_cache_id(&self) -> CacheId {
        CacheId(self.0.ids.caches.fetch_add(1, Ordering::Relaxed))
    }

    pub(crate) fn new_shuffle(
        &self,
        partitions: usize,
        lanes: usize,
        records: u64,
    ) -> ShuffleLayout {
        let id = ShuffleId(self.0.ids.shuffles.fetch_add(1, Ordering::Relaxed));
        ShuffleLayout { id, partitions, lanes, records, is_ordered: true }
    }

    /// How many lanes each of `partitions` is cut into, for a reducer that can use them.
    pub(crate) fn lanes(&self, partitions: usize) -> usize {
        let buckets = (self.0.config.memory / MEMORY_PER_BUCKET).min(MOST_LANES as u64) as usize;
        (buckets / partitions.max(1)).max(1)
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Context");
        fields.field("app_name", &self.app_name()).field("master", &self.master());
        fields.finish_non_exhaustive()
    }
}

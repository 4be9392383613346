//! Settles a context's settings, from code, then the environment, then the defaults.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rdd_core::Scratch;
use rdd_core::engine::{Backends, DriverConfig};
use rdd_core::plumbing::settings::{self, or_env};
use rdd_core::shuffle::ShuffleManager;
use rdd_core::storage::{CheckpointStorage, Stores};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::master::Target;
use crate::{Context, Error, Listener, Result, cluster, master, shuffle, storage};

const DEFAULT_MAX_RESULT_SIZE: u64 = 2 << 30;

/// Describes a [`Context`]. A setting made here overrides its `RDD_*` variable.
///
/// ```
/// let ctx = rdd::Context::builder().app_name("demo").master("local[2]").memory(64 << 20).build()?;
/// assert_eq!(ctx.app_name(), "demo");
/// # Ok::<(), rdd::Error>(())
/// ```
#[derive(Default)]
#[must_use = "call `build` to get the context"]
pub struct ContextBuilder {
    app_name: Option<String>,
    master: Option<String>,
    memory: Option<u64>,
    scratch_dir: Option<PathBuf>,
    checkpoint_dir: Option<PathBuf>,
    max_task_attempts: Option<u32>,
    speculation: Option<bool>,
    locality_wait: Option<Duration>,
    check_captures: Option<bool>,
    divides_all: bool,
    max_result_size: Option<u64>,
    shuffle: Option<BackendsWith>,
    stores: Stores,
    listeners: Vec<Box<dyn Listener>>,
    pub(crate) ui: crate::ui::Settings,
    pub(crate) cluster: cluster::Choices,
}

type BackendsWith = Box<dyn FnOnce(Stores) -> Result<Backends> + Send>;

impl ContextBuilder {
    /// The name under which logs and pages show the application. By default the executable's.
    pub fn app_name(mut self, name: &str) -> Self {
        self.app_name = Some(name.to_owned());
        self
    }

    /// For the engine's own tests: divides every partition that can be divided, however small.
    #[doc(hidden)]
    pub fn divide_all(mut self) -> Self {
        self.divides_all = true;
        self
    }

    /// Where tasks run (`RDD_MASTER`): `local[*]`, which is the default, `local[THREADS]`,
    /// `local-cluster[EXECUTORS,CORES]`, `listen://ADDRESS`, `k8s`, `ray://HOST:PORT` or `slurm`.
    pub fn master(mut self, master: &str) -> Self {
        self.master = Some(master.to_owned());
        self
    }

    /// The budget of each process for cache, shuffles and operators (`RDD_MEMORY`). By default
    /// half of the machine's memory, or of its container's.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.memory = Some(bytes);
        self
    }

    /// The folder for spills and shuffle files (`RDD_SCRATCH_DIR`). By default the system's
    /// temporary folder. Nothing is left in it when the context is dropped.
    pub fn scratch_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.scratch_dir = Some(folder.as_ref().to_owned());
        self
    }

    /// The folder or URL for checkpoints (`RDD_CHECKPOINT_DIR`).
    pub fn checkpoint_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.checkpoint_dir = Some(folder.as_ref().to_owned());
        self
    }

    /// How often a failing task is tried before its job fails (`RDD_MAX_TASK_ATTEMPTS`). By
    /// default once on threads, and 4 times across processes.
    pub fn max_task_attempts(mut self, attempts: u32) -> Self {
        self.max_task_attempts = Some(attempts);
        self
    }

    /// Whether a task that is much slower than the others of its stage is started a second time
    /// on another executor (`RDD_SPECULATION`). Off by default.
    pub fn speculation(mut self, enabled: bool) -> Self {
        self.speculation = Some(enabled);
        self
    }

    /// How long cores stay idle so that tasks can run where their input is cached
    /// (`RDD_LOCALITY_WAIT`). By default one second.
    pub fn locality_wait(mut self, wait: Duration) -> Self {
        self.locality_wait = Some(wait);
        self
    }

    /// Whether to refuse on threads the closures that a cluster would refuse
    /// (`RDD_CHECK_CAPTURES`). Off by default.
    pub fn check_captures(mut self, enabled: bool) -> Self {
        self.check_captures = Some(enabled);
        self
    }

    /// The most that executor processes may send to the driver for one pass of an action
    /// (`RDD_MAX_RESULT_SIZE`). By default 2 GiB.
    pub fn max_result_size(mut self, bytes: u64) -> Self {
        self.max_result_size = Some(bytes);
        self
    }

    /// Where shuffle blocks are kept (`RDD_SHUFFLE`). See [`shuffle`].
    pub fn shuffle(mut self, manager: impl ShuffleManager + Serialize + DeserializeOwned) -> Self {
        self.shuffle = Some(Box::new(|stores| Backends::new(manager, stores)));
        self
    }

    /// Has `store` serve the paths that start with `url_prefix`. See [`storage`].
    pub fn storage(
        mut self,
        url_prefix: impl AsRef<str>,
        store: impl CheckpointStorage + Serialize + DeserializeOwned,
    ) -> Self {
        self.stores.add(url_prefix.as_ref(), store);
        self
    }

    /// Has `listener` hear every event of the context.
    pub fn listener(mut self, listener: impl Listener) -> Self {
        self.listeners.push(Box::new(listener));
        self
    }

    /// Starts the context.
    ///
    /// In an executor process, the first call for a master other than `local[..]` serves tasks
    /// and never returns. So build the context first thing in `main`.
    pub fn build(self) -> Result<Context> {
        #[cfg(target_os = "linux")]
        crate::termination::obey_signals();
        let master = or_env(self.master, "RDD_MASTER", settings::text)?;
        let master = self.cluster.implied_master(master.as_deref()).or(master.as_deref());
        let master = master.map_or("local[*]", str::trim).to_owned();
        let target = match master::local_threads(&master)? {
            Some(threads) => Target::Threads(threads),
            None if settings::in_notebook() => return Err(master::not_in_a_notebook(&master)),
            None => Target::Cluster(Box::new(self.cluster.into_cluster(&master)?)),
        };

        let memory = or_env(positive(self.memory, "memory")?, "RDD_MEMORY", settings::bytes)?;
        let scratch_dir = or_env(self.scratch_dir, "RDD_SCRATCH_DIR", settings::path)?;
        let mut policy = target.default_policy().with_env()?;
        let attempts = positive(self.max_task_attempts, "max_task_attempts")?;
        policy.max_task_attempts = or_env(attempts, "RDD_MAX_TASK_ATTEMPTS", settings::positive)?
            .unwrap_or(policy.max_task_attempts);
        if self.divides_all {
            policy.dividing = rdd_scheduler::Dividing::ALL;
        }
        policy.speculation = or_env(self.speculation, "RDD_SPECULATION", settings::flag)?
            .unwrap_or(policy.speculation);
        policy.locality_wait = or_env(self.locality_wait, "RDD_LOCALITY_WAIT", settings::seconds)?
            .unwrap_or(policy.locality_wait);
        let check_captures = or_env(self.check_captures, "RDD_CHECK_CAPTURES", settings::flag)?;
        let max_result_size = positive(self.max_result_size, "max_result_size")?;
        let max_result_size = or_env(max_result_size, "RDD_MAX_RESULT_SIZE", settings::bytes)?;
        let mut stores = storage::default_stores()?;
        stores.extend(self.stores);

        let app_name = self.app_name.unwrap_or_else(executable_name);
        let config = DriverConfig {
            app_name: app_name.clone(),
            master,
            memory: target.task_memory(memory)?,
            check_captures: check_captures == Some(true) || matches!(target, Target::Cluster(_)),
            max_result_size: max_result_size.unwrap_or(DEFAULT_MAX_RESULT_SIZE),
            checkpoint_dir: or_env(self.checkpoint_dir, "RDD_CHECKPOINT_DIR", settings::path)?,
            backends: match self.shuffle {
                Some(backends_with) => backends_with(stores)?,
                None => shuffle::backends_from_env(stores)?,
            },
            start_runner: Box::new(move |services| {
                let (policy, scratch_dir) = (policy.clone(), scratch_dir.clone());
                match &target {
                    &Target::Threads(threads) => {
                        let (memory, scratch) =
                            (target.task_memory(memory)?, Scratch::new(scratch_dir.as_deref()));
                        rdd_scheduler::threads(services, policy, threads, memory, scratch)
                    }
                    Target::Cluster(cluster) => {
                        cluster.start(services, policy, app_name.clone(), memory, scratch_dir)
                    }
                }
            }),
        };
        let mut listeners = self.listeners;
        let ui = self.ui.start(&mut listeners)?;
        Ok(Context::new(rdd_core::engine::start(config, listeners)?, ui))
    }
}

fn positive<T: Default + PartialEq>(set: Option<T>, name: &str) -> Result<Option<T>> {
    if set == Some(T::default()) {
        return Err(Error::invalid_input(format!("{name} is 0, but it must be at least 1")));
    }
    Ok(set)
}

fn executable_name() -> String {
    let path = std::env::current_exe().unwrap_or_default();
    path.file_stem().map_or("rdd".into(), |name| name.to_string_lossy().into_owned())
}

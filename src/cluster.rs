//! Executors in other processes, and the trait for starting them on an engine of your own.
//!
//! A launcher that starts one executor on this machine, and does not replace it:
//!
//! ```
//! use std::process::{Child, Command};
//!
//! use rdd::cluster::{Deployment, ExecutorSpec, Launcher};
//! use rdd::{Context, Error, Result};
//!
//! struct Here;
//! struct Process(Child);
//!
//! impl Launcher for Here {
//!     fn launch(&self, spec: &ExecutorSpec) -> Result<Box<dyn Deployment>> {
//!         let mut command = Command::new(spec.executable());
//!         command.args(spec.arguments()).envs(spec.variables().to_vec());
//!         Ok(Box::new(Process(command.env("RDD_SECRET", spec.secret().expose()).spawn()?)))
//!     }
//! }
//!
//! impl Deployment for Process {
//!     fn maintain(&mut self) -> Result<()> {
//!         self.0.try_wait()?.map_or(Ok(()), |status| Err(Error::other(status.to_string())))
//!     }
//!
//!     fn report(&mut self) -> String {
//!         format!("The executor is process {}.", self.0.id())
//!     }
//!
//!     fn stop(mut self: Box<Self>) -> Result<()> {
//!         Ok(self.0.kill().and_then(|()| self.0.wait()).map(drop)?)
//!     }
//! }
//!
//! let ctx = Context::builder().launcher(Here).build()?;
//! assert_ne!(ctx.range(0..1, 1).map(|_| std::process::id()).collect()?, [std::process::id()]);
//! # Ok::<(), Error>(())
//! ```

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rdd_cluster::{Count, ExecutorSource, Options};
pub use rdd_cluster::{Deployment, ExecutorSpec, Launcher, Secret};
use rdd_core::engine::{Runner, Services};
use rdd_scheduler::Policy;

use crate::{ContextBuilder, Error, Result};

/// Settings for executors in other processes. A context on threads ignores them.
impl ContextBuilder {
    /// How many executors to ask the engine for (`RDD_EXECUTORS`). `local-cluster` has its own
    /// number.
    pub fn executors(mut self, count: usize) -> Self {
        self.cluster.options.executors = Some(Count::Fixed(count));
        self
    }

    /// Lets the number of executors follow the work (`RDD_EXECUTORS=MIN..MAX`). It grows up to
    /// `max` while tasks wait, and idle executors are drained down to `min`, which may be 0.
    pub fn executors_between(mut self, min: usize, max: usize) -> Self {
        self.cluster.options.executors = Some(Count::Between(min, max));
        self
    }

    /// With [`executors_between`](Self::executors_between), how long an executor goes without a
    /// task before it is drained (`RDD_EXECUTOR_IDLE_TIME`). By default a minute.
    pub fn executor_idle_time(mut self, time: Duration) -> Self {
        self.cluster.options.idle_time = Some(time);
        self
    }

    /// How long an executor that gets SIGTERM has to finish its tasks and to hand its data to the
    /// others (`RDD_EXECUTOR_GRACE`). By default 25 seconds.
    pub fn executor_grace(mut self, grace: Duration) -> Self {
        self.cluster.options.grace = Some(grace);
        self
    }

    /// How many tasks each executor runs at once (`RDD_EXECUTOR_CORES`). `local-cluster` has its
    /// own number.
    pub fn executor_cores(mut self, cores: usize) -> Self {
        self.cluster.options.cores = Some(cores);
        self
    }

    /// The memory budget of each executor (`RDD_EXECUTOR_MEMORY`), if it is to differ from
    /// [`memory`](Self::memory).
    pub fn executor_memory(mut self, bytes: u64) -> Self {
        self.cluster.options.executor_memory = Some(bytes);
        self
    }

    /// How long the driver goes on without any executor before `build` or a job fails
    /// (`RDD_EXECUTOR_WAIT`). By default two minutes.
    pub fn executor_wait(mut self, wait: Duration) -> Self {
        self.cluster.options.wait = Some(wait);
        self
    }

    /// How long an executor may be frozen or cut off before it counts as lost
    /// (`RDD_EXECUTOR_TIMEOUT`). By default 10 seconds. A task may take any time.
    pub fn executor_timeout(mut self, timeout: Duration) -> Self {
        self.cluster.options.timeout = Some(timeout);
        self
    }

    /// The `HOST` or `HOST:PORT` that a launcher's executors dial (`RDD_DRIVER_ADDRESS`). By
    /// default a free port on the interface that reaches the engine.
    pub fn driver_address(mut self, address: &str) -> Self {
        self.cluster.options.driver_address = Some(address.to_owned());
        self
    }

    /// The secret that executors of a `listen://` master must have (`RDD_SECRET` or
    /// `RDD_SECRET_FILE`). With any other master the context makes one of its own.
    pub fn secret(mut self, secret: &str) -> Self {
        self.cluster.options.secret = Some(secret.to_owned());
        self
    }

    /// Has `launcher` start the executors, whatever the master says.
    pub fn launcher(mut self, launcher: impl Launcher) -> Self {
        self.cluster.launcher = Some(Arc::new(launcher));
        self
    }
}

/// What the builder was told about executors.
#[derive(Default)]
pub(crate) struct Choices {
    options: Options,
    launcher: Option<Arc<dyn Launcher>>,
}

impl Choices {
    /// The master, where something other than the user's word decides it.
    pub fn implied_master(&self, master: Option<&str>) -> Option<&'static str> {
        match master {
            _ if self.launcher.is_some() => Some("launcher"),
            None if rdd_cluster::is_told_to_join() => Some("executor"),
            _ => None,
        }
    }

    /// In an executor process this serves tasks instead, and never returns.
    pub fn into_cluster(self, master: &str) -> Result<Cluster> {
        rdd_cluster::serve_if_executor()?;
        let source = self
            .launcher
            .map_or_else(|| source(master), |own| Ok(ExecutorSource::Launcher(own)))?;
        Ok(Cluster { source, options: self.options })
    }
}

/// Executors that are ready to be started.
pub(crate) struct Cluster {
    source: ExecutorSource,
    options: Options,
}

impl Cluster {
    pub fn executor_memory(&self) -> Result<Option<u64>> {
        self.options.executor_memory()
    }

    pub fn start(
        &self,
        services: Arc<Services>,
        policy: Policy,
        app_name: String,
        memory: Option<u64>,
        scratch_dir: Option<PathBuf>,
    ) -> Result<Box<dyn Runner>> {
        let options = Options { app_name, memory, scratch_dir, ..self.options.clone() };
        rdd_cluster::start(services, policy, self.source.clone(), options)
    }
}

fn source(master: &str) -> Result<ExecutorSource> {
    let must_be = |form: &str| {
        Error::invalid_input(format!(
            "the master (RDD_MASTER) is {master:?}, but it must be {form}"
        ))
    };
    let lowercase = master.to_ascii_lowercase();
    if let Some(size) = lowercase.strip_prefix("local-cluster") {
        return children(size)
            .ok_or_else(|| must_be("local-cluster[EXECUTORS,CORES], with both numbers above 0"));
    }
    let (scheme, address) = lowercase.split_once("://").unwrap_or((&lowercase, ""));
    match scheme {
        "listen" => Ok(ExecutorSource::Listen(address.to_owned())),
        #[cfg(all(unix, feature = "ray"))]
        "ray" if !address.is_empty() => {
            let launcher = rdd_cluster::RayLauncher::new(address)?;
            Ok(ExecutorSource::Launcher(Arc::new(launcher)))
        }
        #[cfg(all(unix, feature = "slurm"))]
        "slurm" if address.is_empty() => {
            Ok(ExecutorSource::Launcher(Arc::new(rdd_cluster::SlurmLauncher)))
        }
        #[cfg(all(unix, feature = "kubernetes"))]
        "k8s" | "kubernetes" if address.is_empty() => {
            Ok(ExecutorSource::Launcher(Arc::new(rdd_cluster::KubernetesLauncher::from_env()?)))
        }
        #[cfg(not(all(unix, feature = "kubernetes")))]
        "k8s" | "kubernetes" => Err(not_compiled_in("kubernetes")),
        #[cfg(not(all(unix, feature = "ray")))]
        "ray" => Err(not_compiled_in(scheme)),
        #[cfg(not(all(unix, feature = "slurm")))]
        "slurm" => Err(not_compiled_in(scheme)),
        _ => Err(must_be(
            "local[*], local[THREADS], local-cluster[EXECUTORS,CORES], listen://HOST:PORT, \
             k8s, ray://HOST:PORT or slurm",
        )),
    }
}

#[cfg(not(all(unix, feature = "kubernetes", feature = "ray", feature = "slurm")))]
fn not_compiled_in(engine: &str) -> Error {
    Error::invalid_input(format!(
        "the master (RDD_MASTER) asks for {engine}, which was not compiled in"
    ))
    .advice(format_args!("enable the `{engine}` feature of `rdd-rs`"))
}

/// Reads `[EXECUTORS,CORES]`.
fn children(size: &str) -> Option<ExecutorSource> {
    let (executors, cores) = size.trim().strip_prefix('[')?.strip_suffix(']')?.split_once(',')?;
    let number = |text: &str| text.trim().parse().ok().filter(|&number| number > 0);
    Some(ExecutorSource::Children { executors: number(executors)?, cores: number(cores)? })
}

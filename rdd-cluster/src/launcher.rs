//! How executors get started: the seam between the driver and a cluster manager.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rdd_core::Result;

use crate::Secret;

/// Starts executors on some engine, such as Ray, Slurm or a list of hosts.
///
/// An executor is the driver's own executable, run with the arguments and variables of an
/// [`ExecutorSpec`]. It dials the driver, and exits by itself once the driver is gone, even if
/// the driver was killed. Its exit code is 0 only then, or if the driver no longer needs it (see
/// [`Deployment::resize`]). So an engine should restart it on any other code, and give its
/// resources back on 0.
///
/// The methods of a launcher and of its [`Deployment`] are all called on one thread, which is
/// outside any async runtime and lives as long as the context. They may block.
pub trait Launcher: Send + Sync + 'static {
    /// The name or address of a machine on the executors' network, such as the engine's head.
    ///
    /// Unless the user chose an address for the driver, it listens on the one from which it
    /// reaches that machine. With `None` it listens on loopback.
    fn engine_host(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Whether its deployments implement [`Deployment::resize`]. If not, a range of executors is
    /// refused.
    fn can_resize(&self) -> bool {
        false
    }

    /// Asks for the executors, without waiting for them to run. Called once for each context.
    ///
    /// After an error, nothing may be left running.
    fn launch(&self, spec: &ExecutorSpec) -> Result<Box<dyn Deployment>>;
}

/// The executors that a [`Launcher`] started for one context.
pub trait Deployment {
    /// How many tasks the executors run at once when all have arrived, if the launcher knows.
    ///
    /// The default number of partitions follows it.
    fn total_cores(&self) -> Option<usize> {
        None
    }

    /// Replaces executors that have ended, unless the engine does that.
    ///
    /// It is called about ten times a second, so ask a remote engine less often. An error says
    /// that no further executor will come. The calls then cease, and once no executor is left,
    /// jobs fail with that error and the [`report`](Self::report).
    fn maintain(&mut self) -> Result<()>;

    /// Hears how many executors to keep from now on, up to [`ExecutorSpec::max_executors`].
    ///
    /// Start more if there are fewer. If there are more, end none: the driver drains those that
    /// it does not need, and they exit. Just do not replace them.
    fn resize(&mut self, executors: usize) {
        let _ = executors;
    }

    /// Hears that an executor has joined, which shows that they can start.
    fn executor_joined(&mut self) {}

    /// Hears that the executor whose `RDD_EXECUTOR_NAME` is `name` has got SIGTERM.
    ///
    /// Leave it running, and start its replacement now, since it may have no other executor to
    /// hand its data to. [`executor_lost`](Self::executor_lost) follows once it has gone.
    fn executor_leaving(&mut self, name: &str) {
        let _ = name;
    }

    /// Why the connection of that executor broke, such as the signal that killed it, if the engine
    /// knows. Its tasks are run again only after this, so answer within a second or two.
    fn cause_of_loss(&mut self, name: &str) -> Option<String> {
        let _ = name;
        None
    }

    /// Hears that the driver has given up on the executor whose `RDD_EXECUTOR_NAME` is `name`.
    ///
    /// The process may be dead, frozen or cut off, and the launcher may end and replace it. Left
    /// alone, it joins again with empty state if it ever reaches the driver.
    fn executor_lost(&mut self, name: &str) {
        let _ = name;
    }

    /// The engine's own status and the end of its log, for a user whose executors do not arrive.
    fn report(&mut self) -> String;

    /// Ends whatever still runs and gives the resources back.
    ///
    /// Executors that had joined were told to exit, and given a moment to remove their files.
    fn stop(self: Box<Self>) -> Result<()>;
}

/// What a [`Launcher`] is to run, and how many times.
#[derive(Clone, Debug)]
pub struct ExecutorSpec {
    pub(crate) app_name: String,
    pub(crate) executable: PathBuf,
    pub(crate) build_id: String,
    pub(crate) arguments: Vec<OsString>,
    pub(crate) variables: Vec<(String, String)>,
    pub(crate) secret: Secret,
    pub(crate) executors: Option<usize>,
    pub(crate) max_executors: Option<usize>,
    pub(crate) grace: Duration,
    #[cfg(feature = "kubernetes")]
    pub(crate) wait: Duration,
    pub(crate) cores: Option<usize>,
    pub(crate) memory: Option<u64>,
}

impl ExecutorSpec {
    /// The name of the application, to show in the engine's queue. It may hold any character.
    pub fn app_name(&self) -> &str {
        &self.app_name
    }

    /// The driver's executable, on the driver's machine.
    pub fn executable(&self) -> &Path {
        &self.executable
    }

    /// The hash of the executable in hexadecimal, so that each build need be uploaded only once.
    pub fn build_id(&self) -> &str {
        &self.build_id
    }

    /// The arguments, without the program's name. They must reach the executor unchanged.
    pub fn arguments(&self) -> &[OsString] {
        &self.arguments
    }

    /// The variables that make the executable an executor of this driver. None is confidential.
    ///
    /// A launcher adds the [`secret`](Self::secret). It may add `RDD_EXECUTOR_NAME`, which
    /// [`Deployment::executor_lost`] gives back, and `RDD_EXECUTOR_CORES` and
    /// `RDD_EXECUTOR_MEMORY` where it chose those itself. Storage keys need no variable: they
    /// travel over the executor's connection.
    pub fn variables(&self) -> &[(String, String)] {
        &self.variables
    }

    /// The secret with which an executor joins. Whoever has it can read the job's data.
    ///
    /// Hand it over in the variable `RDD_SECRET`, or, where the engine shows variables to others,
    /// in a file that `RDD_SECRET_FILE` names. Keep it off command lines and out of logs.
    pub fn secret(&self) -> &Secret {
        &self.secret
    }

    /// How many executors to start; `None` leaves it to the launcher.
    pub fn executors(&self) -> Option<usize> {
        self.executors
    }

    /// The most that [`Deployment::resize`] will ask for. Unless the user chose a range, it is
    /// the same as [`executors`](Self::executors).
    pub fn max_executors(&self) -> Option<usize> {
        self.max_executors
    }

    /// How long an executor may take to exit after SIGTERM, while it hands its data to the others.
    pub fn grace(&self) -> Duration {
        self.grace
    }

    /// How many tasks each executor runs at once. With `None` it uses every core that it sees.
    pub fn cores(&self) -> Option<usize> {
        self.cores
    }

    /// The memory budget of each executor, in bytes; the process may need up to twice as much.
    /// With `None` the budget is half of the memory that the executor sees.
    pub fn memory(&self) -> Option<u64> {
        self.memory
    }
}

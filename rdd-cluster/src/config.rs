//! What a user can choose about a cluster.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rdd_core::plumbing::settings::{self, or_env};
use rdd_core::{Error, Result};
use rdd_scheduler::Elasticity;

use crate::variables::{
    DRIVER_ADDRESS, EXECUTOR_CORES, EXECUTOR_GRACE, EXECUTOR_IDLE_TIME, EXECUTOR_MEMORY,
    EXECUTOR_TIMEOUT, EXECUTOR_WAIT, EXECUTORS,
};
use crate::{Launcher, Secret};

pub const DEFAULT_WAIT: Duration = Duration::from_secs(120);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Within the 30 seconds that Kubernetes and Slurm allow by default.
const DEFAULT_GRACE: Duration = Duration::from_secs(25);
const DEFAULT_IDLE_TIME: Duration = Duration::from_secs(60);
const MIN_TIMEOUT: Duration = Duration::from_millis(100);
/// More threads than this are surely a mistake, and would take long to start.
const MAX_CORES: usize = 4096;
/// Longer times mean "for ever", and would overflow the clock.
const MAX_TIME: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// Where the executors come from.
#[derive(Clone)]
pub enum ExecutorSource {
    /// Child processes of the driver.
    Children {
        /// How many.
        executors: usize,
        /// How many tasks each runs at once.
        cores: usize,
    },
    /// Something else starts them, and they dial this address.
    Listen(String),
    /// An engine starts them.
    Launcher(Arc<dyn Launcher>),
}

/// How many executors to ask for.
#[derive(Clone, Copy)]
pub enum Count {
    /// Always so many.
    Fixed(usize),
    /// As many as the work calls for, within these bounds.
    Between(usize, usize),
}

impl Count {
    fn from_env(name: &str) -> Result<Option<Self>> {
        settings::parsed(name, "a whole number above 0, or MIN..MAX such as 0..20", |text| {
            let number = |text: &str| text.trim().parse::<usize>().ok();
            let Some((min, max)) = text.split_once("..") else {
                return number(text).filter(|&count| count > 0).map(Self::Fixed);
            };
            Some(Self::Between(number(min)?, number(max.trim_start_matches('='))?))
        })
    }

    fn most(self) -> usize {
        let (Self::Fixed(most) | Self::Between(_, most)) = self;
        most
    }
}

/// The choices made in code. A variable, or else a default, stands in for each `None`.
#[derive(Clone, Default)]
pub struct Options {
    /// The name of the application.
    pub app_name: String,
    /// How many executors to ask for.
    pub executors: Option<Count>,
    /// How long an executor is idle before it is drained, if their number may vary.
    pub idle_time: Option<Duration>,
    /// How long an executor that gets SIGTERM has to drain.
    pub grace: Option<Duration>,
    /// How many tasks each executor runs at once.
    pub cores: Option<usize>,
    /// The budget of each executor.
    pub executor_memory: Option<u64>,
    /// The budget of any process, if the user chose one.
    pub memory: Option<u64>,
    /// Where executors keep their files.
    pub scratch_dir: Option<PathBuf>,
    /// The address that executors dial.
    pub driver_address: Option<String>,
    /// How long the driver goes on without any executor.
    pub wait: Option<Duration>,
    /// How long a process may be silent before it counts as lost.
    pub timeout: Option<Duration>,
    /// The secret for [`ExecutorSource::Listen`].
    pub secret: Option<String>,
}

impl Options {
    /// The budget that was chosen for executors in particular.
    pub fn executor_memory(&self) -> Result<Option<u64>> {
        or_env(self.executor_memory, EXECUTOR_MEMORY, settings::bytes)
    }
}

/// [`Options`], completed and checked.
#[derive(Clone)]
pub struct Config {
    pub app_name: String,
    /// How many there are at most.
    pub executors: Option<usize>,
    pub elasticity: Option<Elasticity>,
    pub grace: Duration,
    pub cores: Option<usize>,
    pub memory: Option<u64>,
    pub scratch_dir: Option<PathBuf>,
    pub driver_address: Option<String>,
    pub wait: Duration,
    pub timeout: Duration,
    pub secret: Secret,
}

impl Config {
    pub fn new(mut options: Options, source: &ExecutorSource) -> Result<Self> {
        if let ExecutorSource::Children { executors, cores } = *source {
            // It has its own number, so only a range counts.
            let chosen = options.executors.or_else(|| Count::from_env(EXECUTORS).ok()?);
            let range = chosen.filter(|count| matches!(count, Count::Between(..)));
            let count = range.unwrap_or(Count::Fixed(executors));
            let share = || rdd_core::engine::default_memory() / count.most().max(1) as u64;
            options.executors = Some(count);
            options.cores = Some(cores);
            options.memory = Some(options.memory.unwrap_or_else(share));
        }
        let secret = match (source, &options.secret) {
            (ExecutorSource::Listen(_), Some(text)) => Secret::new(text)?,
            (ExecutorSource::Listen(_), None) => Secret::from_env()?,
            _ => Secret::random()?,
        };
        let wait = or_env(options.wait, EXECUTOR_WAIT, settings::seconds)?;
        let timeout = or_env(options.timeout, EXECUTOR_TIMEOUT, settings::seconds)?;
        let memory = options.executor_memory()?;
        let count = or_env(options.executors, EXECUTORS, Count::from_env)?;
        let grace = or_env(options.grace, EXECUTOR_GRACE, settings::seconds)?;
        let idle_time = or_env(options.idle_time, EXECUTOR_IDLE_TIME, settings::seconds)?;
        let idle_time = idle_time.unwrap_or(DEFAULT_IDLE_TIME).clamp(MIN_TIMEOUT, MAX_TIME);
        let config = Self {
            app_name: options.app_name,
            executors: count.map(Count::most),
            elasticity: match count {
                Some(Count::Between(min, max)) => Some(Elasticity { min, max, idle_time }),
                Some(Count::Fixed(_)) | None => None,
            },
            grace: grace.unwrap_or(DEFAULT_GRACE).min(MAX_TIME),
            cores: or_env(options.cores, EXECUTOR_CORES, settings::positive)?,
            memory: memory.or(options.memory),
            scratch_dir: options.scratch_dir,
            driver_address: or_env(options.driver_address, DRIVER_ADDRESS, settings::text)?,
            wait: wait.unwrap_or(DEFAULT_WAIT).min(MAX_TIME),
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT).min(MAX_TIME),
            secret,
        };
        config.check()?;
        Ok(config)
    }

    /// How many executors to start with: never none, so that `build` finds out whether they start.
    pub fn first_executors(&self) -> Option<usize> {
        self.elasticity.map(|elasticity| elasticity.min.max(1)).or(self.executors)
    }

    fn check(&self) -> Result<()> {
        if let Some(Elasticity { min, max, .. }) = self.elasticity.filter(|it| it.min > it.max) {
            let problem = format!("the range of executors ({EXECUTORS}) is {min}..{max}");
            return Err(Error::invalid_input(problem).advice("write the lower number first"));
        }
        if self.executors == Some(0) || self.cores == Some(0) || self.memory == Some(0) {
            return Err(Error::invalid_input(
                "the number of executors, and the cores and memory of each, must be above 0",
            ));
        }
        if self.cores > Some(MAX_CORES) {
            return Err(Error::invalid_input(format!(
                "an executor runs at most {MAX_CORES} tasks at once"
            )));
        }
        if self.timeout < MIN_TIMEOUT {
            return Err(Error::invalid_input(format!(
                "the executor timeout ({EXECUTOR_TIMEOUT}) must be at least {MIN_TIMEOUT:?}"
            )));
        }
        Ok(())
    }
}

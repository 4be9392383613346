//! The settings that decide when the scheduler retries, waits and gives up.

use std::time::Duration;

use rdd_core::Result;
use rdd_core::plumbing::settings;

/// When the scheduler retries, waits and gives up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Policy {
    /// How often a task may fail before its job does.
    pub max_task_attempts: u32,
    /// How often a task may find the same map output unreadable before its job fails.
    pub max_stage_attempts: u32,
    /// How long a stage leaves cores idle so that its tasks can run where their input is.
    pub locality_wait: Duration,
    /// Whether slow tasks get a second copy.
    pub speculation: bool,
    /// How long an executor that keeps failing gets no tasks.
    pub exclusion: Duration,
    /// Set if the number of executors follows the work.
    pub elasticity: Option<Elasticity>,
    /// Which partitions get several tasks.
    pub dividing: Dividing,
    /// Whether executors get tiny tasks before they have a core for them.
    pub sends_ahead: bool,
}

/// The sizes from which a partition is divided.
#[derive(Clone, Copy, Debug)]
pub struct Dividing {
    /// In records. Dividing one with fewer would cost more than computing it.
    pub(crate) least_partition: f64,
    pub(crate) least_portion: f64,
    /// Scales the sizes that follow from a core's share of the stage.
    pub(crate) excess: f64,
}

impl Dividing {
    /// Those that would keep other cores waiting.
    pub const LARGE: Self = Self { least_partition: 1000.0, least_portion: 128.0, excess: 1.0 };
    /// For tests: all that can be, however small.
    pub const ALL: Self = Self { least_partition: 0.0, least_portion: 0.0, excess: 0.5 };
}

/// How the number of executors follows the work.
#[derive(Clone, Copy, Debug)]
pub struct Elasticity {
    /// So many stay, however idle they are.
    pub min: usize,
    /// No more are asked for.
    pub max: usize,
    /// How long an executor goes without a task before it is drained.
    pub idle_time: Duration,
}

impl Policy {
    /// The defaults for executors in other processes.
    pub fn cluster() -> Self {
        Self {
            max_task_attempts: 4,
            max_stage_attempts: 4,
            locality_wait: Duration::from_secs(1),
            speculation: false,
            exclusion: Duration::from_secs(60),
            elasticity: None,
            dividing: Dividing::LARGE,
            sends_ahead: true,
        }
    }

    /// The defaults for threads, where a failure is nearly always the program's own.
    pub fn threads() -> Self {
        Self { max_task_attempts: 1, sends_ahead: false, ..Self::cluster() }
    }

    /// Applies the variables of the settings that a context's builder has no method for.
    pub fn with_env(self) -> Result<Self> {
        Ok(Self {
            max_stage_attempts: settings::positive("RDD_MAX_STAGE_ATTEMPTS")?
                .unwrap_or(self.max_stage_attempts),
            exclusion: settings::seconds("RDD_EXCLUSION_TIME")?.unwrap_or(self.exclusion),
            ..self
        })
    }

    /// How many executors may die under one task before the task counts as the cause.
    pub(crate) fn max_executor_losses(&self) -> u32 {
        self.max_task_attempts.max(4)
    }

    /// How often one map output may be made and lost while a job waits. This is generous, since
    /// it only has to stop a job whose executors die faster than it advances.
    pub(crate) fn max_output_losses(&self) -> u32 {
        self.max_stage_attempts.saturating_mul(10)
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::cluster()
    }
}

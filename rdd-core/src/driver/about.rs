//! What a context tells about itself, and the few things about it that can change.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use super::{Driver, shut_down};
use crate::events::ExecutorInfo;
use crate::{Error, Result};

impl Driver {
    /// The version of the engine.
    pub fn version(&self) -> &'static str {
        env!("CARGO_PKG_VERSION")
    }

    /// An id that tells this context from all others, also from other runs of the same program.
    pub fn application_id(&self) -> String {
        format!("rdd-{:016x}", self.token())
    }

    /// When the context was built.
    pub fn start_time(&self) -> SystemTime {
        self.0.start_time
    }

    /// Whether tasks run on threads of this process.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert!(ctx.is_local());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn is_local(&self) -> bool {
        self.master().split('[').next().is_some_and(|name| name.eq_ignore_ascii_case("local"))
    }

    /// A modest number of partitions for a small input: 2, or 1 on a single core.
    pub fn default_min_partitions(&self) -> usize {
        self.default_parallelism().min(2)
    }

    /// The executors that have joined and are not lost. On threads, this process is the only one.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(Vec::from_iter(ctx.executors().iter().map(|executor| executor.cores)), [2]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn executors(&self) -> Vec<ExecutorInfo> {
        self.services()
            .map_or_else(Vec::new, |services| services.executors.lock().values().cloned().collect())
    }

    /// Sets the folder or URL for checkpoints, in place of any that the context was built with.
    /// It can be set only once.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// ctx.set_checkpoint_dir("checkpoints")?;
    /// assert_eq!(ctx.checkpoint_dir(), Some("checkpoints".as_ref()));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn set_checkpoint_dir(&self, folder: impl AsRef<Path>) -> Result<()> {
        let set = self.0.checkpoint_dir.get_or_init(|| folder.as_ref().to_owned());
        if set == folder.as_ref() {
            return Ok(());
        }
        Err(Error::invalid_input(format!(
            "the checkpoint folder has been set to {} already",
            set.display()
        ))
        .advice("build another context for another folder"))
    }

    /// Cancels all jobs, stops the threads or executors and deletes what they store. Later actions
    /// fail. A program that just drops its context need not call this.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let numbers = ctx.range(0..3, 1);
    /// ctx.stop();
    /// assert!(ctx.is_stopped() && numbers.count().is_err());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn stop(&self) {
        self.0.is_stopped.store(true, Ordering::SeqCst);
        self.cancel_all_jobs();
        shut_down(self);
    }

    /// Whether [`stop`](Self::stop) has been called.
    pub fn is_stopped(&self) -> bool {
        self.0.is_stopped.load(Ordering::SeqCst)
    }
}

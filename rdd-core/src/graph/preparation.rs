//! Work that an operator needs before its first task: sampling for a sort, counting for
//! `zip_with_index`, storing a checkpoint. The first job that meets it does it, in rounds of its
//! own, so that transformations stay lazy. The work may update the node that it is done for, and
//! no other.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::ReentrantMutex;

use super::Node;
use crate::Result;
use crate::driver::Job;

/// How often a job that waits for another's work looks whether it should stop.
const CANCELLATION_CHECK: Duration = Duration::from_millis(20);

/// The lock makes a second job wait for the result. It is re-entrant because the work runs
/// rounds, which may meet this same preparation.
pub(crate) struct Preparation(ReentrantMutex<Progress>);

struct Progress {
    /// Taken while it runs, and for good once it is no longer needed.
    work: RefCell<Option<Work>>,
    /// The stamp of the RDD when the work was last done.
    done_at: Cell<Option<u64>>,
    repeats: bool,
}

type Work = Box<dyn Fn(&Job, &Arc<Node>) -> Result<()> + Send + Sync>;

impl Preparation {
    /// Work whose result stays right whatever recovery does upstream.
    pub fn once(
        work: impl Fn(&Job, &Arc<Node>) -> Result<()> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Self::new(Box::new(work), false)
    }

    /// Work that is done again when recovery has changed a shuffle upstream.
    pub fn per_input(
        work: impl Fn(&Job, &Arc<Node>) -> Result<()> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Self::new(Box::new(work), true)
    }

    fn new(work: Work, repeats: bool) -> Arc<Self> {
        let progress =
            Progress { work: RefCell::new(Some(work)), done_at: Cell::new(None), repeats };
        Arc::new(Self(ReentrantMutex::new(progress)))
    }

    /// Does the work for `node`, unless it is done or this job is in the middle of it.
    pub fn ensure(&self, job: &Job, node: &Arc<Node>, stamp: u64) -> Result<()> {
        let progress = loop {
            match self.0.try_lock_for(CANCELLATION_CHECK) {
                Some(progress) => break progress,
                None => job.check_running()?,
            }
        };
        if progress.done_at.get().is_some_and(|done_at| done_at >= stamp) {
            return Ok(());
        }
        let Some(work) = progress.work.take() else {
            return Ok(());
        };
        let result = crate::task::catch(|| work(job, node));
        if result.is_ok() {
            progress.done_at.set(Some(stamp));
        }
        if result.is_err() || progress.repeats {
            progress.work.replace(Some(work));
        }
        result
    }
}

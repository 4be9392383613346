//! Work that an operator needs before its first task: sampling for a sort, counting for
//! `zip_with_index`, storing a checkpoint. The first job that meets it does it, in rounds of its
//! own, so that transformations stay lazy. The work may update the node that it is done for, and
//! no other.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, ThreadId};
use std::time::Duration;

use rdd_sync::{Condvar, Mutex};

use super::{Driver, Job};
use crate::Result;
use crate::base::catch;
use crate::lineage::Node;
use crate::protocol::Ticket;

/// How often a job that waits for another's work looks whether it should stop.
const CANCELLATION_CHECK: Duration = Duration::from_millis(20);

/// The preparations of a context, by the numbers of their tickets.
#[derive(Default)]
pub(super) struct Preparations {
    issued: AtomicU64,
    by_number: Mutex<HashMap<u64, Arc<Preparation>>>,
}

impl Preparations {
    /// `None` for a ticket of another context.
    pub fn get(&self, ticket: &Ticket) -> Option<Arc<Preparation>> {
        self.by_number.lock().get(&ticket.number).cloned()
    }
}

/// A second job waits for the result of the first.
pub(crate) struct Preparation {
    status: Mutex<WorkStatus>,
    ended: Condvar,
    repeats: bool,
}

struct WorkStatus {
    /// Taken while it runs, and for good once it is no longer needed.
    work: Option<Work>,
    /// That thread does not wait: the work runs rounds, which may meet this same preparation.
    running_on: Option<ThreadId>,
    /// The stamp of the RDD when the work was last done.
    done_at: Option<u64>,
}

type Work = Box<dyn Fn(&Job, &Arc<Node>) -> Result<()> + Send + Sync>;

impl Preparation {
    /// Work whose result stays right whatever recovery does upstream.
    pub fn once(
        driver: &Driver,
        work: impl Fn(&Job, &Arc<Node>) -> Result<()> + Send + Sync + 'static,
    ) -> Arc<Ticket> {
        Self::register(driver, Box::new(work), false)
    }

    /// Work that is done again when recovery has changed a shuffle upstream.
    pub fn per_input(
        driver: &Driver,
        work: impl Fn(&Job, &Arc<Node>) -> Result<()> + Send + Sync + 'static,
    ) -> Arc<Ticket> {
        Self::register(driver, Box::new(work), true)
    }

    fn register(driver: &Driver, work: Work, repeats: bool) -> Arc<Ticket> {
        let status = Mutex::new(WorkStatus { work: Some(work), running_on: None, done_at: None });
        let preparation = Arc::new(Self { status, ended: Condvar::default(), repeats });
        let all = driver.0.preparations.clone();
        let number = driver.token().wrapping_add(all.issued.fetch_add(1, Ordering::Relaxed));
        all.by_number.lock().insert(number, preparation);
        let on_drop = Box::new(move |number| {
            // The work may hold other tickets, so it is dropped outside the lock.
            let removed = all.by_number.lock().remove(&number);
            drop(removed);
        });
        Arc::new(Ticket { number, on_drop })
    }

    /// Does the work for `node`, unless it is done or this job is in the middle of it.
    pub fn ensure(&self, job: &Job, node: &Arc<Node>, stamp: u64) -> Result<()> {
        let this_thread = thread::current().id();
        let must_wait = |now: &mut WorkStatus| now.running_on.is_some_and(|id| id != this_thread);
        let mut status = self.status.lock();
        while must_wait(&mut status) {
            job.check_running()?;
            status = self.ended.wait_while(status, Some(CANCELLATION_CHECK), must_wait);
        }
        let is_done = status.done_at.is_some_and(|done_at| done_at >= stamp);
        let Some(work) = status.work.take_if(|_| !is_done) else {
            return Ok(());
        };
        status.running_on = Some(this_thread);
        drop(status);

        let written = job.state().update(|log| {
            log.preparations += 1;
            log.figures.written()
        });
        let result = catch(|| work(job, node));
        job.state().update(|log| log.preparations -= 1);
        let mut status = self.status.lock();
        status.running_on = None;
        if result.is_ok() {
            job.state().update(|log| log.figures.keep_written_since(written));
            status.done_at = Some(stamp);
        }
        if result.is_err() || self.repeats {
            status.work = Some(work);
        }
        self.ended.notify_all();
        result
    }
}

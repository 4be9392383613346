//! The part of a running job that other threads reach: its rounds write to it, and anyone may
//! cancel it.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Weak};

use rdd_sync::Mutex;

use super::figures::Figures;
use super::{Ledger, Round, RoundEnd};
use crate::events::{JobInfo, JobSummary};
use crate::lineage::Pledges;
use crate::protocol::CacheRead;
use crate::{Error, ErrorKind, Result, ShuffleId, StageId};

pub(crate) struct JobState {
    pub info: JobInfo,
    log: Mutex<JobLog>,
    /// An error once the job is cancelled.
    latest_round: Mutex<Result<Weak<Round>>>,
}

#[derive(Default)]
pub(crate) struct JobLog {
    pub summary: JobSummary,
    pub ledger: Ledger,
    pub figures: Figures,
    /// The shuffles whose stages have been counted as run or skipped.
    pub shuffles_seen: HashSet<ShuffleId>,
    pub running_stages: HashSet<StageId>,
    /// How many preparations it is in the middle of.
    pub preparations: usize,
    /// The cached partitions that its latest round has read, and those of the rounds before.
    pub reads: Vec<CacheRead>,
    pub earlier_reads: Arc<BTreeSet<CacheRead>>,
    /// Partitions and their digests, which bind later jobs once this one ends.
    pub pledges: Vec<(Arc<Pledges>, usize, u64)>,
}

impl JobLog {
    pub fn reads_so_far(&mut self) -> Arc<BTreeSet<CacheRead>> {
        Arc::make_mut(&mut self.earlier_reads).extend(self.reads.drain(..));
        self.earlier_reads.clone()
    }

    /// Forgets what the job has read, as it starts from scratch.
    pub fn start_over(&mut self) {
        (self.reads, self.earlier_reads, self.pledges) = Default::default();
        self.figures.start_over();
    }
}

impl JobState {
    pub fn new(info: JobInfo) -> Arc<Self> {
        Arc::new(Self { info, log: Mutex::default(), latest_round: Mutex::new(Ok(Weak::new())) })
    }

    pub fn update<R>(&self, f: impl FnOnce(&mut JobLog) -> R) -> R {
        f(&mut self.log.lock())
    }

    /// Ends the job's round and refuses it any other. The action's own thread stops the tasks.
    pub fn cancel(&self, how: &str) {
        let error = Error::new(ErrorKind::Cancelled, format!("the job was cancelled {how}"));
        let mut latest = self.latest_round.lock();
        let Ok(round) = &*latest else {
            return;
        };
        let round = round.upgrade();
        *latest = Err(error.clone());
        drop(latest);
        if let Some(round) = round {
            round.finish(RoundEnd::Failed(error));
        }
    }

    pub fn check_cancelled(&self) -> Result<()> {
        self.latest_round.lock().clone().map(drop)
    }

    /// Makes `round` the one that cancelling ends, unless it is too late for that.
    pub fn enter(&self, round: &Arc<Round>) -> Result<()> {
        match &mut *self.latest_round.lock() {
            Ok(latest) => *latest = Arc::downgrade(round),
            Err(error) => return Err(error.clone()),
        }
        Ok(())
    }
}

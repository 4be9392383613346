//! One pass of a job over some partitions of an RDD, and what the runner reports on it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use super::outcome::{Outcome, TaskResult};
use super::{JobLog, JobState, RoundEnd, Services, Stage};
use crate::events::{
    Event, JobPlan, RddFigures, StageEnd, StageInfo, TaskEnd, TaskInfo, WaitingStage,
};
use crate::protocol::{
    CacheRead, Pledge, PortionId, StageInputs, TaskFailure, TaskOutput, TaskReport,
};
use crate::{Error, ErrorKind, JobId, StageId};

/// The stages that compute some partitions of an RDD. Most jobs are one round; `take`, a sort and
/// a checkpoint need more, one after another.
///
/// Its methods are quick and never call the runner, so a runner may call them under its lock.
pub struct Round {
    /// The job that it is part of.
    pub job: JobId,
    /// Parents first; the last one is the result stage.
    pub stages: Vec<Arc<Stage>>,
    /// The partitions of the result stage to compute: at least one, and none twice.
    pub partitions: Vec<usize>,
    /// The cached partitions that the job's earlier rounds have read.
    pub earlier_reads: Arc<BTreeSet<CacheRead>>,
    state: Arc<JobState>,
    services: Arc<Services>,
    stamp: u64,
    outcome: Arc<Outcome>,
}

impl Round {
    pub(crate) fn new(
        state: Arc<JobState>,
        services: Arc<Services>,
        stamp: u64,
        stages: Vec<Arc<Stage>>,
        partitions: Vec<usize>,
    ) -> Self {
        let (outcome, earlier_reads) = (Arc::default(), state.update(JobLog::reads_so_far));
        Self {
            job: state.info.job,
            stages,
            partitions,
            earlier_reads,
            state,
            services,
            stamp,
            outcome,
        }
    }

    /// Whether recovery has changed a shuffle since the round was planned.
    pub fn is_stale(&self) -> bool {
        self.services.stamp.load(Ordering::SeqCst) != self.stamp
    }

    /// Reports the stages that the job has not met in an earlier round.
    pub(super) fn announce(&self) {
        let (maps, result) = (self.stages.iter(), (None, self.partitions.len()));
        let stages = self.state.update(|log| {
            let maps = maps.map(|stage| (stage.outline.shuffle, stage.outline.partitions));
            let new = maps.filter(|map| map.0.is_some_and(|id| !log.shuffles_seen.contains(&id)));
            new.chain([result]).collect()
        });
        let end = self.partitions.last().map(|last| last + 1);
        let more_may_follow = end < self.stages.last().map(|stage| stage.outline.partitions)
            || self.state.update(|log| log.preparations > 0);
        self.emit(|| {
            let waiting = self.stages.iter().filter(|stage| !stage.outline.parents.is_empty());
            let waiting = Vec::from_iter(waiting.map(|stage| WaitingStage {
                site: stage.outline.site.clone(),
                shuffle: stage.outline.shuffle,
                rdds: stage.describe(),
            }));
            Event::JobPlanned(JobPlan { job: self.job, stages, waiting, more_may_follow })
        });
    }

    /// Reports the start of an attempt at a stage.
    pub fn stage_started(&self, stage: &Stage, id: StageId, attempt: u32, tasks: usize) {
        self.state.update(|log| {
            log.summary.stages_run += 1;
            log.shuffles_seen.extend(stage.outline.shuffle);
            log.running_stages.insert(id);
        });
        if stage.outline.barrier {
            self.services.gangs.form((id, attempt), stage.outline.partitions);
        }
        self.emit(|| Event::StageStarted(self.stage_info(stage, id, attempt, tasks)));
    }

    /// Reports a stage that the round does not need.
    pub fn stage_skipped(&self, stage: &Stage, id: StageId) {
        // One that an earlier round of the same job ran or skipped is not skipped again.
        let is_new = self.state.update(|log| {
            let is_new =
                stage.outline.shuffle.is_none_or(|shuffle| log.shuffles_seen.insert(shuffle));
            log.summary.stages_skipped += u64::from(is_new);
            is_new
        });
        if is_new {
            self.emit(|| {
                Event::StageSkipped(self.stage_info(stage, id, 0, stage.outline.partitions))
            });
        }
    }

    /// Reports the end of an attempt at a stage.
    pub fn stage_ended(&self, stage: &Stage, id: StageId, attempt: u32, error: Option<&Error>) {
        if error.is_none() {
            stage.note_written();
        }
        self.state.update(|log| log.running_stages.remove(&id));
        self.services.gangs.disband((id, attempt));
        let mut profile = std::mem::take(&mut *stage.profile.lock());
        let rdds = self.state.update(|log| {
            let figures =
                |(&rdd, &time)| RddFigures { rdd, records: log.figures.records_of(rdd), time };
            profile.own_times.iter().map(figures).collect()
        });
        self.emit(|| {
            Event::StageEnded(StageEnd {
                job: self.job,
                stage: id,
                attempt,
                error: error.map(Error::to_string),
                cancelled: error.is_some_and(|error| error.kind() == ErrorKind::Cancelled),
                hot_keys: profile.take_hot_keys(),
                costs: profile.costs.into_iter().collect(),
                rdds,
                output_time: profile.output_time,
            })
        });
    }

    /// Reports that a task was launched.
    pub fn task_started(&self, info: TaskInfo) {
        self.emit(|| Event::TaskStarted(info));
    }

    /// Reports the end of a task. `accepted` says that it is the success that counts.
    pub fn task_ended(
        &self,
        (stage, inputs): (&Stage, &StageInputs),
        info: TaskInfo,
        report: TaskReport,
        accepted: bool,
    ) {
        let TaskReport { outcome, reads, metrics, mut notes } = report;
        if let Ok(TaskOutput::Help) = outcome {
            // The task that takes its portion reports them.
            notes.tallies.clear();
        }
        let flows = accepted.then(|| {
            if let Ok(TaskOutput::Map { fingerprint, .. }) = outcome {
                stage.note_output(
                    inputs.output_of(&info),
                    fingerprint,
                    metrics.shuffle_bytes_written,
                );
            }
            let flows = self.state.update(|log| log.figures.add(stage, &notes.profile));
            stage.profile.lock().add(std::mem::take(&mut notes.profile));
            flows
        });
        self.services.observe(info.executor, &mut notes);
        let error = match &outcome {
            Ok(_)
            | Err(TaskFailure::Cancelled | TaskFailure::BeyondPlan | TaskFailure::Recalled) => None,
            Err(TaskFailure::Failed(cause) | TaskFailure::InputLost { cause, .. }) => Some(cause),
        };
        self.state.update(|log| {
            log.summary.tasks_run += 1;
            log.summary.tasks_failed += u64::from(error.is_some());
            log.summary.spilled_bytes += metrics.spilled_bytes;
            log.ledger.strays.extend(notes.strays);
            if accepted {
                log.summary.shuffle_bytes_written += metrics.shuffle_bytes_written;
                log.reads.extend(reads);
                for Pledge { step, partition, digest } in notes.pledges {
                    let pledges = stage.rdds.get(step).and_then(|rdd| rdd.state.pledges.clone());
                    log.pledges.extend(pledges.map(|pledges| (pledges, partition, digest)));
                }
                let division = inputs.division.id;
                let portion = info.portion.map(|it| PortionId { division, index: it.index });
                let counts = |tally: &_| stage.counts(self.job, info.partition, portion, tally);
                notes.tallies.into_iter().filter(counts).for_each(|tally| log.ledger.enter(tally));
            }
        });
        self.emit(|| {
            let cancelled = !accepted && error.is_none();
            Event::TaskEnded(TaskEnd {
                info,
                error: error.map(Error::to_string),
                cancelled,
                metrics,
                flow: flows.map(|(flow, _)| flow),
                repeated: flows.unwrap_or_default().1,
                main_shuffle: notes.main_shuffle.map(|(_, shuffle)| shuffle),
            })
        });
        if accepted && let Ok(TaskOutput::Value(payload)) = outcome {
            let result = TaskResult { partition: info.partition, portion: info.portion, payload };
            self.outcome.deliver(result, stage.pipeline.max_result_size);
        }
    }

    /// Gives up this handle, and only then wakes the action. So an RDD that the action's caller
    /// drops next is freed there and then, unless a cancelled task still reads it.
    ///
    /// Returns the round if the action has not waited, for the caller to drop where it suits.
    pub fn finish(self: Arc<Self>, end: RoundEnd) -> Option<Self> {
        let outcome = self.outcome.clone();
        let abandoned = Arc::into_inner(self);
        outcome.end(end);
        abandoned
    }

    /// Waits for the end, or until the deadline, and takes the results so far, in no order.
    pub(crate) fn wait(&self, deadline: Option<Instant>) -> (Option<RoundEnd>, Vec<TaskResult>) {
        self.outcome.wait(deadline)
    }

    fn emit(&self, event: impl FnOnce() -> Event) {
        self.services.listeners.emit(event);
    }

    fn stage_info(&self, stage: &Stage, id: StageId, attempt: u32, tasks: usize) -> StageInfo {
        let (site, shuffle, rdds) =
            (stage.outline.site.clone(), stage.outline.shuffle, stage.describe());
        let kept_whole_by = stage.kept_whole_by.clone();
        StageInfo { job: self.job, stage: id, attempt, site, shuffle, tasks, kept_whole_by, rdds }
    }
}

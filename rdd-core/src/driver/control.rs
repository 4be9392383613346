//! The running jobs of a context, and the ways to cancel them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::labels::Labels;
use super::{Driver, JobState};
use crate::events::JobInfo;
use crate::{CallSite, JobId, StageId};

/// The jobs of a context that have not returned.
#[derive(Default)]
pub(super) struct ActiveJobs {
    next_id: u64,
    pub by_id: BTreeMap<JobId, Arc<JobState>>,
    /// The groups whose jobs are cancelled as they start.
    barred_groups: HashSet<String>,
}

impl Driver {
    /// The jobs that have started and not ended, the oldest first.
    pub fn active_jobs(&self) -> Vec<JobInfo> {
        self.0.jobs.lock().by_id.values().map(|job| job.info.clone()).collect()
    }

    /// Cancels a job, if it is running. Its action returns at once with an error of kind
    /// [`Cancelled`](crate::ErrorKind::Cancelled), and its tasks stop at their next batch.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let count = ctx.range(0..i64::MAX, 1).count_async();
    /// ctx.cancel_job(ctx.active_jobs()[0].job);
    /// assert_eq!(count.wait().unwrap_err().kind(), rdd::ErrorKind::Cancelled);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn cancel_job(&self, job: JobId) {
        self.cancel_where("by its id", &|state| state.info.job == job);
    }

    /// Cancels the job that is running a stage. Listeners hear the ids of stages.
    pub fn cancel_stage(&self, stage: StageId) {
        self.cancel_where(&format!("with stage {stage}"), &|state| {
            state.update(|log| log.running_stages.contains(&stage))
        });
    }

    /// Cancels the running jobs of a group.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// ctx.set_job_group("reports", "the monthly report");
    /// let count = ctx.range(0..i64::MAX, 1).count_async();
    /// ctx.cancel_job_group("reports");
    /// assert!(count.wait().is_err());
    /// assert_eq!(ctx.range(0..3, 1).count()?, 3);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn cancel_job_group(&self, group: impl AsRef<str>) {
        let group = group.as_ref();
        self.cancel_where(&with_group(group), &|state| state.info.group.as_deref() == Some(group));
    }

    /// Cancels the running jobs of a group, and each later one as it starts.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// ctx.cancel_job_group_and_future_jobs("reports");
    /// ctx.set_job_group("reports", "the monthly report");
    /// assert!(ctx.range(0..3, 1).count().is_err());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn cancel_job_group_and_future_jobs(&self, group: impl AsRef<str>) {
        self.0.jobs.lock().barred_groups.insert(group.as_ref().to_owned());
        self.cancel_job_group(group);
    }

    /// Cancels the running jobs that have a tag.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// ctx.add_job_tag("nightly");
    /// let count = ctx.range(0..i64::MAX, 1).count_async();
    /// ctx.cancel_jobs_with_tag("nightly");
    /// assert!(count.wait().is_err());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn cancel_jobs_with_tag(&self, tag: impl AsRef<str>) {
        let tag = tag.as_ref();
        self.cancel_where(&format!("by its tag {tag:?}"), &|state| state.info.tags.contains(tag));
    }

    /// Cancels all running jobs.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let count = ctx.range(0..i64::MAX, 1).count_async();
    /// ctx.cancel_all_jobs();
    /// assert!(count.wait().is_err());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn cancel_all_jobs(&self) {
        self.cancel_where("with all others", &|_| true);
    }

    fn cancel_where(&self, how: &str, is_meant: &dyn Fn(&JobState) -> bool) {
        let jobs = Vec::from_iter(self.0.jobs.lock().by_id.values().cloned());
        jobs.iter().filter(|job| is_meant(job)).for_each(|job| job.cancel(how));
    }

    /// Gives a new job its id and this thread's labels.
    pub(super) fn register_job(&self, site: CallSite) -> Arc<JobState> {
        let Labels { description, group, tags } = self.labels();
        let mut jobs = self.0.jobs.lock();
        let job = JobId(jobs.next_id);
        jobs.next_id += 1;
        let state = JobState::new(JobInfo { job, site, description, group, tags });
        if let Some(group) = &state.info.group
            && jobs.barred_groups.contains(group)
        {
            state.cancel(&with_group(group));
        }
        jobs.by_id.insert(job, state.clone());
        state
    }
}

fn with_group(group: &str) -> String {
    format!("with its group {group:?}")
}

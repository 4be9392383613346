//! Descriptions, groups and tags. Each thread has its own, for the jobs that it starts.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use super::Driver;

/// What a thread's jobs are marked with.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Labels {
    pub description: Option<String>,
    pub group: Option<String>,
    pub tags: BTreeSet<String>,
}

/// By the context's token.
pub(super) type ThreadLabels = RefCell<HashMap<u64, Labels>>;

thread_local! {
    pub(super) static LABELS: ThreadLabels = RefCell::default();
}

impl Driver {
    /// Describes the jobs that this thread starts from now on, for logs, pages and listeners.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// ctx.set_job_description("count the orders");
    /// assert_eq!(ctx.job_description().unwrap(), "count the orders");
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn set_job_description(&self, description: impl Into<String>) {
        self.with_labels(|labels| labels.description = Some(description.into()));
    }

    /// The description that this thread's jobs get.
    pub fn job_description(&self) -> Option<String> {
        self.with_labels(|labels| labels.description.clone())
    }

    /// Puts the jobs that this thread starts from now on into a group, which
    /// [`cancel_job_group`](Self::cancel_job_group) cancels as one.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// ctx.set_job_group("reports", "the monthly report");
    /// let _count = ctx.range(0..i64::MAX, 1).count_async();
    /// assert_eq!(ctx.active_jobs()[0].group.as_deref(), Some("reports"));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn set_job_group(&self, group: impl Into<String>, description: impl Into<String>) {
        self.set_job_description(description);
        self.with_labels(|labels| labels.group = Some(group.into()));
    }

    /// Gives this thread's later jobs no group and no description.
    pub fn clear_job_group(&self) {
        self.with_labels(|labels| (labels.group, labels.description) = (None, None));
    }

    /// Tags the jobs that this thread starts from now on. A job may have many tags.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// ctx.add_job_tags(["nightly", "eu"]);
    /// ctx.add_job_tag("low priority");
    /// ctx.remove_job_tag("eu");
    /// assert_eq!(Vec::from_iter(ctx.job_tags()), ["low priority", "nightly"]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn add_job_tag(&self, tag: impl Into<String>) {
        self.add_job_tags([tag]);
    }

    /// [`add_job_tag`](Self::add_job_tag) for each of the tags.
    pub fn add_job_tags(&self, tags: impl IntoIterator<Item: Into<String>>) {
        let mut tags = tags.into_iter().map(Into::into).collect();
        self.with_labels(|labels| labels.tags.append(&mut tags));
    }

    /// Leaves a tag off this thread's later jobs.
    pub fn remove_job_tag(&self, tag: impl AsRef<str>) {
        self.with_labels(|labels| labels.tags.remove(tag.as_ref()));
    }

    /// [`remove_job_tag`](Self::remove_job_tag) for each of the tags.
    pub fn remove_job_tags(&self, tags: impl IntoIterator<Item: AsRef<str>>) {
        tags.into_iter().for_each(|tag| self.remove_job_tag(tag));
    }

    /// Leaves all tags off this thread's later jobs.
    pub fn clear_job_tags(&self) {
        self.with_labels(|labels| labels.tags.clear());
    }

    /// The tags that this thread's jobs get.
    pub fn job_tags(&self) -> BTreeSet<String> {
        self.with_labels(|labels| labels.tags.clone())
    }

    pub(super) fn labels(&self) -> Labels {
        self.with_labels(|labels| labels.clone())
    }

    fn with_labels<R>(&self, f: impl FnOnce(&mut Labels) -> R) -> R {
        let stored = self.0.labels.try_with(|all| all.borrow_mut().remove(&self.token()));
        let mut labels = stored.ok().flatten().unwrap_or_default();
        let result = f(&mut labels);
        if labels != Labels::default() {
            // A thread that is shutting down has no later jobs to label.
            let _ = self.0.labels.try_with(|all| all.borrow_mut().insert(self.token(), labels));
        }
        result
    }
}

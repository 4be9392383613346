//! The objects whose end is that of a context's pods.
//!
//! The Secret owns the pods, and the driver's own pod owns the Secret. For a driver that has none
//! in the namespace, a Job without pods takes that place. The driver keeps moving its deadline, and
//! Kubernetes deletes it once that has passed. So nothing stays even if the driver's machine dies.

use std::time::{Duration, Instant, SystemTime};

use rdd_core::Result;
use serde_json::{Value, json};

use super::api::{Api, ObjectKind};
use super::manifests::reference_to;

const MIN_LEASE: Duration = Duration::from_secs(10);
const RENEWALS_PER_LEASE: u32 = 8;

pub struct Owner {
    name: String,
    secret: Value,
    /// To the Secret, once it exists.
    reference: Option<Value>,
    lease: Option<Lease>,
}

impl Owner {
    pub fn under_pod(name: &str, mut secret: Value, pod: &Value) -> Self {
        secret["metadata"]["ownerReferences"] = json!([reference_to(pod, "v1", "Pod")]);
        Self { name: name.to_owned(), secret, reference: None, lease: None }
    }

    /// It ends after the driver has been silent for about `length`.
    pub fn under_lease(name: &str, secret: Value, job: Value, length: Duration) -> Self {
        let lease = Lease { job, length: length.max(MIN_LEASE), taken: None };
        Self { name: name.to_owned(), secret, reference: None, lease: Some(lease) }
    }

    /// Renews the lease if that is due, and makes whatever is not there. A lease may have run out
    /// while the driver's machine was asleep.
    pub fn keep(&mut self, api: &Api) -> Result<&Value> {
        if let Some(lease) = &mut self.lease
            && !lease.renew(api, &self.name)?
        {
            if self.reference.is_some() {
                // It may not have followed its Job yet.
                api.delete(ObjectKind::Secret, &self.name)?;
                self.reference = None;
            }
            self.secret["metadata"]["ownerReferences"] = json!([lease.take(api, &self.name)?]);
        }
        match &mut self.reference {
            Some(reference) => Ok(reference),
            none => {
                let secret = api.create(ObjectKind::Secret, &self.secret)?;
                Ok(none.insert(reference_to(&secret, "v1", "Secret")))
            }
        }
    }

    pub fn delete(&self, api: &Api) -> Result<()> {
        api.delete(
            if self.lease.is_some() { ObjectKind::Job } else { ObjectKind::Secret },
            &self.name,
        )
    }
}

struct Lease {
    job: Value,
    length: Duration,
    /// When the Job was made, by a clock that runs while the machine sleeps, and its last renewal.
    taken: Option<(SystemTime, Instant)>,
}

impl Lease {
    /// Makes the Job, and returns a reference to it.
    fn take(&mut self, api: &Api, name: &str) -> Result<Value> {
        // A driver that may not renew it should fail now, and not when it runs out.
        api.patch(ObjectKind::Job, name, &json!({}))?;
        let now = (SystemTime::now(), Instant::now());
        self.job["spec"]["activeDeadlineSeconds"] = self.deadline(now.0);
        let job = api.create(ObjectKind::Job, &self.job)?;
        self.taken = Some(now);
        Ok(reference_to(&job, "batch/v1", "Job"))
    }

    /// `false` if there is no Job.
    fn renew(&mut self, api: &Api, name: &str) -> Result<bool> {
        let Some((made, renewed)) = self.taken else { return Ok(false) };
        if renewed.elapsed() >= self.length / RENEWALS_PER_LEASE {
            let changes = json!({ "spec": { "activeDeadlineSeconds": self.deadline(made) } });
            self.taken =
                api.patch(ObjectKind::Job, name, &changes)?.then(|| (made, Instant::now()));
        }
        Ok(self.taken.is_some())
    }

    /// It counts from the Job's start. Kubernetes turns it into nanoseconds, which must fit.
    fn deadline(&self, made: SystemTime) -> Value {
        let deadline = made.elapsed().unwrap_or_default().saturating_add(self.length);
        deadline.as_secs().min(u32::MAX.into()).into()
    }
}

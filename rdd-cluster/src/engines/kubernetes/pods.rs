//! Keeps the pods of one context running.

use std::collections::{HashMap, HashSet};
use std::thread;
use std::time::{Duration, Instant};

use kube::api::ListParams;
use rdd_core::{Error, Result};

use super::api::{Api, ObjectKind};
use super::manifests::{Blueprint, LABEL};
use super::owner::Owner;
use super::status::Pod;
use crate::Deployment;
use crate::engines::{LOG_LINES, Size};
use crate::starts::Starts;

const LOOK_INTERVAL: Duration = Duration::from_secs(2);
/// So that one look does not keep the owner's lease waiting.
const MAX_PODS_PER_LOOK: usize = 256;
/// A node reports a container's end a moment after its connections have broken.
const REPORT_TIME: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub struct Pods {
    api: Api,
    /// Of the Secret. The pods are numbered after it.
    name: String,
    owner: Owner,
    blueprint: Blueprint,
    size: Size,
    wanted: usize,
    made: u64,
    /// Those that had joined and are draining or lost, as long as they are listed.
    leaving: HashSet<String>,
    /// How those ended that the last look found over.
    ends: HashMap<String, String>,
    starts: Starts,
    /// Why the last pod was not admitted, as by a quota. That is no failed start: the others run.
    refusal: Option<Error>,
    next_look: Instant,
}

impl Pods {
    pub(super) fn launch(
        api: Api,
        name: String,
        owner: Owner,
        blueprint: Blueprint,
        size: Size,
        wanted: usize,
    ) -> Result<Self> {
        let (made, leaving, ends, starts, refusal) = Default::default();
        let next_look = Instant::now() + LOOK_INTERVAL;
        let mut pods = Self {
            api,
            name,
            owner,
            blueprint,
            size,
            wanted,
            made,
            leaving,
            ends,
            starts,
            refusal,
            next_look,
        };
        // A quota may leave room for only some of them.
        let started = pods.create(wanted).or_else(|error| match pods.list() {
            Ok(some) if !some.is_empty() => Ok(()),
            _ => Err(error),
        });
        match started.and_then(|()| pods.list()) {
            Ok(_) => Ok(pods),
            Err(error) => {
                let _ = Box::new(pods).stop();
                Err(error)
            }
        }
    }

    fn list(&self) -> Result<Vec<Pod>> {
        let pods =
            self.api.pods(&ListParams::default().labels(&format!("{LABEL}={}", self.name)))?;
        Ok(pods.iter().map(Pod::read).collect())
    }

    fn create(&mut self, count: usize) -> Result<()> {
        let owner = self.owner.keep(&self.api)?;
        let numbers = self.made + 1..=self.made + count.min(MAX_PODS_PER_LOOK) as u64;
        self.made = *numbers.end();
        let pod = |number| self.blueprint.pod(&format!("{}-{number}", self.name), owner);
        self.api.create_all(ObjectKind::Pod, numbers.map(pod))
    }

    /// Deletes the pods that are over, and returns those that count.
    fn sweep(&mut self, mut pods: Vec<Pod>) -> Vec<Pod> {
        self.leaving.retain(|name| pods.iter().any(|pod| pod.name == *name));
        pods.retain(|pod| !pod.is_being_deleted);
        let over = Vec::from_iter(pods.extract_if(.., |pod| pod.is_over));
        if let Some(pod) = over.iter().find(|pod| !self.leaving.contains(&pod.name)) {
            self.starts.failed(&pod.sentence);
        }
        if over.iter().any(|pod| pod.needs_user) {
            self.blueprint.run_as_nobody();
        }
        self.ends = over.iter().map(|pod| (pod.name.clone(), pod.sentence.clone())).collect();
        // If it fails, the next look tries again.
        let _ = over.iter().try_for_each(|pod| self.api.delete(ObjectKind::Pod, &pod.name));
        pods.retain(|pod| !self.leaving.contains(&pod.name));
        pods
    }
}

impl Deployment for Pods {
    fn total_cores(&self) -> Option<usize> {
        Some(self.size.total_cores())
    }

    fn maintain(&mut self) -> Result<()> {
        if Instant::now() < self.next_look {
            return Ok(());
        }
        if let Err(error) = self.owner.keep(&self.api) {
            self.refusal = Some(error);
        }
        // Executors need no API server, so one that does not answer is no reason to give up.
        if let Ok(pods) = self.list() {
            let alive = self.sweep(pods).len();
            if self.starts.begin_round(alive, self.wanted)? {
                // One pod is enough to find out whether there is room again.
                let count = if self.refusal.is_some() { 1 } else { self.wanted - alive };
                self.refusal = self.create(count).err();
            }
        }
        self.next_look = Instant::now() + LOOK_INTERVAL;
        Ok(())
    }

    fn resize(&mut self, executors: usize) {
        if executors > self.wanted {
            self.next_look = Instant::now();
        }
        self.wanted = executors;
    }

    fn executor_joined(&mut self) {
        self.starts.succeeded();
    }

    fn executor_leaving(&mut self, name: &str) {
        self.leaving.insert(name.to_owned());
        self.starts.succeeded();
        self.next_look = Instant::now();
    }

    fn cause_of_loss(&mut self, name: &str) -> Option<String> {
        let start = Instant::now();
        while !self.ends.contains_key(name) && start.elapsed() < REPORT_TIME {
            thread::sleep(POLL_INTERVAL);
            match self.list().ok()?.into_iter().find(|pod| pod.name == name) {
                None => return Some(format!("pod {name} was deleted")),
                Some(pod) if pod.is_over => return Some(pod.sentence),
                Some(_) => {}
            }
        }
        self.ends.remove(name)
    }

    fn executor_lost(&mut self, name: &str) {
        self.executor_leaving(name);
        // It may be frozen or cut off. The name is the executor's own word, so check it.
        if name.starts_with(&self.name) {
            let _ = self.api.delete(ObjectKind::Pod, name);
        }
    }

    fn report(&mut self) -> String {
        let mut lines = vec![format!(
            "Kubernetes was asked for {} pods of {} CPUs, with the label {LABEL}={}.",
            self.wanted, self.size.cores, self.name
        )];
        match self.list() {
            Ok(pods) => {
                lines.extend(pods.iter().take(LOG_LINES).map(|pod| format!("The {}", pod.sentence)))
            }
            Err(error) => lines.push(error.to_string()),
        }
        lines.extend(self.starts.last_failure());
        lines.extend(self.refusal.iter().map(|error| format!("The last refusal: {error}")));
        lines.join("\n")
    }

    fn stop(self: Box<Self>) -> Result<()> {
        self.owner.delete(&self.api)
    }
}

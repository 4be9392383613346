//! Keeps the pods of one context running.

use std::collections::{HashMap, HashSet};
use std::thread;
use std::time::{Duration, Instant};

use kube::api::ListParams;
use rdd_core::{Error, Result};

use super::api::{Api, Kind};
use super::manifests::{Blueprint, LABEL};
use super::owner::Owner;
use super::status::{Phase, Pod};
use crate::Deployment;
use crate::engines::{LOG_LINES, Size};

/// The pause between two looks at the pods. It doubles with each look that finds a failed start.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const MAX_DOUBLINGS: u32 = 5;
/// No more pods are made once none runs, and so many looks in a row have found failed starts.
const MAX_FAILED_STARTS: u32 = 3;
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
    failed_starts: u32,
    last_failure: Option<String>,
    next_look: Instant,
    next_keeping: Instant,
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
        let (made, leaving, ends, failed_starts, last_failure) = Default::default();
        let next_look = Instant::now() + FIRST_PAUSE;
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
            failed_starts,
            last_failure,
            next_look,
            next_keeping: next_look,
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
        if count == 0 {
            return Ok(());
        }
        let owner = self.owner.keep(&self.api)?;
        let numbers = self.made + 1..=self.made + count.min(MAX_PODS_PER_LOOK) as u64;
        self.made = *numbers.end();
        let pod = |number| self.blueprint.pod(&format!("{}-{number}", self.name), owner);
        self.api.create_all(Kind::Pod, numbers.map(pod))
    }

    /// Deletes the pods that are over, and returns those that count.
    fn sweep(&mut self, mut pods: Vec<Pod>) -> Vec<Pod> {
        self.leaving.retain(|name| pods.iter().any(|pod| pod.name == *name));
        pods.retain(|pod| !pod.is_being_deleted);
        let over = Vec::from_iter(pods.extract_if(.., |pod| pod.phase == Phase::Over));
        if let Some(pod) = over.iter().find(|pod| !self.leaving.contains(&pod.name)) {
            self.note_failure(pod.sentence());
        }
        self.ends = over.iter().map(|pod| (pod.name.clone(), pod.sentence())).collect();
        // If it fails, the next look tries again.
        let _ = over.iter().try_for_each(|pod| self.api.delete(Kind::Pod, &pod.name));
        pods.retain(|pod| !self.leaving.contains(&pod.name));
        pods
    }

    fn note_failure(&mut self, failure: String) {
        self.failed_starts += 1;
        self.last_failure = Some(failure);
    }
}

impl Deployment for Pods {
    fn total_cores(&self) -> Option<usize> {
        Some(self.size.total_cores())
    }

    fn maintain(&mut self) -> Result<()> {
        if self.next_keeping <= Instant::now() {
            if let Err(error) = self.owner.keep(&self.api) {
                self.last_failure = Some(error.to_string());
            }
            self.next_keeping = Instant::now() + FIRST_PAUSE;
        }
        if Instant::now() < self.next_look {
            return Ok(());
        }
        // Executors need no API server, so one that does not answer is no reason to give up.
        if let Ok(pods) = self.list() {
            let pods = self.sweep(pods);
            let none_runs = pods.iter().all(|pod| pod.phase != Phase::Running);
            if none_runs && self.failed_starts >= MAX_FAILED_STARTS {
                return Err(Error::other(format!(
                    "pods failed to start {MAX_FAILED_STARTS} times"
                )));
            }
            if let Err(error) = self.create(self.wanted.saturating_sub(pods.len())) {
                self.note_failure(error.to_string());
            }
        }
        self.next_look =
            Instant::now() + FIRST_PAUSE * (1 << self.failed_starts.min(MAX_DOUBLINGS));
        Ok(())
    }

    fn resize(&mut self, executors: usize) {
        if executors > self.wanted && self.failed_starts == 0 {
            self.next_look = Instant::now();
        }
        self.wanted = executors;
    }

    fn executor_leaving(&mut self, name: &str) {
        self.leaving.insert(name.to_owned());
        (self.failed_starts, self.next_look) = (0, Instant::now());
    }

    fn cause_of_loss(&mut self, name: &str) -> Option<String> {
        let start = Instant::now();
        while !self.ends.contains_key(name) && start.elapsed() < REPORT_TIME {
            thread::sleep(POLL_INTERVAL);
            match self.list().ok()?.into_iter().find(|pod| pod.name == name) {
                None => return Some(format!("pod {name} was deleted")),
                Some(pod) if pod.phase == Phase::Over => return Some(pod.sentence()),
                Some(_) => {}
            }
        }
        self.ends.remove(name)
    }

    fn executor_lost(&mut self, name: &str) {
        self.executor_leaving(name);
        // It may be frozen or cut off. The name is the executor's own word, so check it.
        if name.starts_with(&self.name) {
            let _ = self.api.delete(Kind::Pod, name);
        }
    }

    fn report(&mut self) -> String {
        let mut lines = vec![format!(
            "Kubernetes was asked for {} pods of {} CPUs, with the label {LABEL}={}.",
            self.wanted, self.size.cores, self.name
        )];
        match self.list() {
            Ok(pods) => lines
                .extend(pods.iter().take(LOG_LINES).map(|pod| format!("The {}", pod.sentence()))),
            Err(error) => lines.push(error.to_string()),
        }
        lines
            .extend(self.last_failure.iter().map(|failure| format!("The last failure: {failure}")));
        lines.join("\n")
    }

    fn stop(self: Box<Self>) -> Result<()> {
        self.owner.delete(&self.api)
    }
}

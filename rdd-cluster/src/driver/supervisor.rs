//! Keeps the launcher at work, notices when there are no executors, and ends the cluster.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rdd_core::engine::Services;
use rdd_core::{Error, Result};
use tokio::runtime::Runtime;

use super::events::Event;
use super::notice::Notice;
use super::session::Sessions;
use crate::Deployment;
use crate::net::Address;
use crate::variables::EXECUTOR_WAIT;

const MAINTENANCE_INTERVAL: Duration = Duration::from_millis(100);
/// How long the first executor of `local-cluster` waits for the others.
const GATHERING_TIME: Duration = Duration::from_secs(10);
/// How long executors have to remove their files and exit, and the network threads to end.
const EXIT_TIME: Duration = Duration::from_secs(5);

/// What is stopped when the supervisor is dropped.
pub struct LiveCluster {
    pub deployment: Box<dyn Deployment>,
    pub sessions: Arc<Sessions>,
    pub runtime: Runtime,
}

pub struct Expectation {
    /// Where executors should arrive.
    pub address: Address,
    /// How long to go on without any.
    pub wait: Duration,
    /// How many are worth a short wait at the start.
    pub executors: usize,
}

pub struct Supervisor {
    /// `None` only during the drop.
    cluster: Option<LiveCluster>,
    expected: Expectation,
    notices: mpsc::Receiver<Notice>,
    services: Arc<Services>,
    events: mpsc::Sender<Event>,
    executors: usize,
    /// Whether the cluster is meant to have no executor for now.
    is_resting: bool,
    /// When the cluster started, last lost an executor, or ended its rest.
    last_loss: Instant,
    next_maintenance: Instant,
    /// Why the launcher starts no more executors.
    launcher_failure: Option<Error>,
    /// The latest reason why an executor left or could not join.
    last_problem: Option<String>,
}

impl Supervisor {
    pub fn new(
        cluster: LiveCluster,
        expected: Expectation,
        notices: mpsc::Receiver<Notice>,
        services: Arc<Services>,
        events: mpsc::Sender<Event>,
    ) -> Self {
        Self {
            cluster: Some(cluster),
            expected,
            notices,
            services,
            events,
            executors: 0,
            is_resting: false,
            last_loss: Instant::now(),
            next_maintenance: Instant::now(),
            launcher_failure: None,
            last_problem: None,
        }
    }

    pub fn await_executors(&mut self) -> Result<()> {
        let mut first_arrival = None;
        while self.executors < self.expected.executors {
            self.step();
            if self.is_hopeless() {
                return Err(self.explain("no executor arrived"));
            }
            if self.executors > 0
                && first_arrival.get_or_insert_with(Instant::now).elapsed() > GATHERING_TIME
            {
                break;
            }
        }
        Ok(())
    }

    /// Returns once the cluster has been told to stop, and has stopped.
    pub fn run(mut self) {
        let mut was_hopeless = false;
        while self.step() {
            let is_hopeless = self.is_hopeless();
            if is_hopeless && !was_hopeless {
                let error = self.explain("all executors were lost, and no other arrived");
                let _ = self.events.send(Event::Hopeless(error));
            }
            was_hopeless = is_hopeless;
        }
    }

    /// Waits for a notice or for the time to maintain the deployment. `false` means stop.
    fn step(&mut self) -> bool {
        let Some(LiveCluster { deployment, .. }) = &mut self.cluster else {
            return false;
        };
        let until_maintenance = self.next_maintenance.saturating_duration_since(Instant::now());
        match self.notices.recv_timeout(until_maintenance) {
            Ok(Notice::Joined) => {
                self.executors += 1;
                deployment.executor_joined();
            }
            Ok(Notice::Leaving(name)) => deployment.executor_leaving(&name),
            Ok(Notice::Inquest(name, answer)) => drop(answer.send(deployment.cause_of_loss(&name))),
            Ok(Notice::Resize(executors)) => {
                if std::mem::replace(&mut self.is_resting, executors == 0) {
                    self.last_loss = Instant::now();
                }
                deployment.resize(executors);
                self.next_maintenance = Instant::now();
            }
            Ok(Notice::Lost { executor, name, reason }) => {
                self.executors -= 1;
                self.last_loss = Instant::now();
                self.last_problem = Some(format!("executor {executor} was lost: {reason}"));
                if let Some(name) = name {
                    deployment.executor_lost(&name);
                }
                self.next_maintenance = Instant::now();
            }
            Ok(Notice::Rejected(problem)) => {
                self.services.warn(problem.clone());
                self.last_problem = Some(problem);
            }
            // No warning, or a stranger could fill the log.
            Ok(Notice::WrongSecret(from)) => {
                self.last_problem =
                    Some(format!("a connection from {from} had a different secret"));
            }
            Ok(Notice::Stop) | Err(mpsc::RecvTimeoutError::Disconnected) => return false,
            Err(mpsc::RecvTimeoutError::Timeout) => {}
        }
        if self.next_maintenance <= Instant::now() {
            if self.launcher_failure.is_none() {
                self.launcher_failure = deployment.maintain().err();
            }
            self.next_maintenance = Instant::now() + MAINTENANCE_INTERVAL;
        }
        true
    }

    fn is_hopeless(&self) -> bool {
        let is_overdue = !self.is_resting && self.last_loss.elapsed() > self.expected.wait;
        self.executors == 0 && (self.launcher_failure.is_some() || is_overdue)
    }

    fn explain(&mut self, what: &str) -> Error {
        let Expectation { address, wait, .. } = &self.expected;
        let mut lines = vec![match &self.launcher_failure {
            Some(failure) => format!("{what} at {address}: {failure}"),
            None => format!("{what} at {address} within {wait:?} ({EXECUTOR_WAIT})"),
        }];
        lines.extend(self.last_problem.iter().map(|problem| format!("Most recently, {problem}.")));
        lines.extend(self.cluster.as_mut().map(|cluster| cluster.deployment.report()));
        Error::other(lines.join("\n").trim_end())
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let Some(LiveCluster { deployment, sessions, runtime }) = self.cluster.take() else {
            return;
        };
        // Whoever does not make it in time is ended by the launcher.
        let _ = runtime.block_on(async { tokio::time::timeout(EXIT_TIME, sessions.close()).await });
        runtime.shutdown_timeout(EXIT_TIME);
        if let Err(error) = deployment.stop() {
            self.services.warn(format!("executors may still be running: {error}"));
        }
    }
}

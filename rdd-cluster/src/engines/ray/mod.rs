//! The launcher of `ray://`: one Ray job, whose tasks each run an executor.
//!
//! Ray shows a job's entrypoint and variables to whoever may read the job. So these are the same
//! for all jobs, and what is particular to a context travels in a [`package`], next to `job.py`.

mod api;
mod package;

use std::net::ToSocketAddrs;
use std::thread;
use std::time::{Duration, Instant};

use rdd_core::{Error, Result};
use serde_json::json;

use self::api::JobsApi;
use super::{LOG_LINES, Size, job_name};
use crate::net::Address;
use crate::variables::{EXECUTOR_CORES, EXECUTORS};
use crate::{Deployment, ExecutorSpec, Launcher};

const DASHBOARD_PORT: u16 = 8265;
const STATUS_INTERVAL: Duration = Duration::from_secs(1);
/// How long Ray has to confirm that a job has stopped.
const STOP_TIME: Duration = Duration::from_secs(20);
const STOP_INTERVAL: Duration = Duration::from_millis(100);

/// Starts executors through the Jobs API of a Ray cluster.
pub struct RayLauncher {
    dashboard: Address,
    api: JobsApi,
}

impl RayLauncher {
    /// `dashboard` is `HOST` or `HOST:PORT`. The token is found where Ray's own tools find it.
    pub fn new(dashboard: &str) -> Result<Self> {
        let mut dashboard = Address::parse(dashboard)?;
        if dashboard.port == 0 {
            dashboard.port = DASHBOARD_PORT;
        }
        Ok(Self { api: JobsApi::new(&dashboard)?, dashboard })
    }
}

impl Launcher for RayLauncher {
    /// A dashboard listens on loopback by default, where the other nodes cannot reach the driver.
    fn engine_host(&self) -> Result<Option<String>> {
        let nodes = self.api.living_nodes()?;
        let Address { host, port } = &self.dashboard;
        let is_loopback = (host.as_str(), *port).to_socket_addrs()?.any(|to| to.ip().is_loopback());
        let head = nodes.into_iter().find(|node| is_loopback && node.is_head_node);
        Ok(Some(head.map_or_else(|| host.clone(), |head| head.node_ip)))
    }

    fn launch(&self, spec: &ExecutorSpec) -> Result<Box<dyn Deployment>> {
        let cpus = self.api.cpus_of_nodes()?;
        let size = Size::fit(spec.executors(), spec.cores(), &cpus);
        let id = job_name(spec)?;

        let executable = format!("_ray_pkg_rdd-{}.zip", spec.build_id());
        if !self.api.has_package(&executable)? {
            self.api.put_package(&executable, &package::of_executable(spec.executable())?)?;
        }
        let context = format!("_ray_pkg_{id}.zip");
        self.api.put_package(&context, &package::of_context(spec, size)?)?;

        let submitted = self.api.submit(&json!({
            "submission_id": id,
            "entrypoint": "python -u -c 'import rdd_job; rdd_job.main()'",
            "runtime_env": {
                "working_dir": format!("gcs://{executable}"),
                "py_modules": [format!("gcs://{context}")],
                // Or Ray would merge the lines that closures print.
                "env_vars": { "RAY_DEDUP_LOGS": "0" },
            },
        }));
        if submitted.is_err() {
            // It may be only the answer that was lost.
            let _ = self.api.stop(&id);
        }
        submitted?;
        Ok(Box::new(Job { api: self.api.clone(), id, size, last_status: Instant::now() }))
    }
}

struct Job {
    api: JobsApi,
    id: String,
    size: Size,
    last_status: Instant,
}

impl Job {
    fn describe_nodes(&self) -> Result<String> {
        let cpus = self.api.cpus_of_nodes()?;
        let Size { executors, cores } = self.size;
        Ok(format!(
            "It asks for {executors} executors ({EXECUTORS}) of {cores} CPUs ({EXECUTOR_CORES}). \
             Ray has {} CPUs, busy ones included, and at most {} on one node.",
            cpus.iter().sum::<usize>(),
            cpus.iter().max().unwrap_or(&0),
        ))
    }

    fn describe_log(&self) -> Result<String> {
        let log = self.api.log(&self.id)?;
        let lines: Vec<&str> = log.trim().lines().collect();
        Ok(match &lines[lines.len().saturating_sub(LOG_LINES)..] {
            [] => "Its log is empty.".into(),
            end => format!("Its log ends with:\n{}", end.join("\n")),
        })
    }
}

impl Deployment for Job {
    fn total_cores(&self) -> Option<usize> {
        Some(self.size.total_cores())
    }

    fn maintain(&mut self) -> Result<()> {
        if self.last_status.elapsed() < STATUS_INTERVAL {
            return Ok(());
        }
        // Executors need no dashboard, so one that does not answer is no reason to give up.
        let has_ended = self.api.status(&self.id).is_ok_and(|status| status.has_ended());
        self.last_status = Instant::now();
        if has_ended { Err(Error::other("the Ray job has ended")) } else { Ok(()) }
    }

    fn report(&mut self) -> String {
        let status = match self.api.status(&self.id) {
            Ok(status) => format!("The Ray job {} is {status}", self.id),
            Err(error) => {
                return format!("The status of the Ray job {} is unknown: {error}", self.id);
            }
        };
        let details = [self.describe_nodes(), self.describe_log()];
        let details = details.map(|text| text.unwrap_or_else(|error| error.to_string()));
        format!("{status}\n{}", details.join("\n"))
    }

    fn stop(self: Box<Self>) -> Result<()> {
        self.api.stop(&self.id)?;
        let start = Instant::now();
        while !self.api.status(&self.id)?.has_ended() {
            if start.elapsed() > STOP_TIME {
                let problem = format!("the Ray job {} did not stop within {STOP_TIME:?}", self.id);
                return Err(Error::other(problem));
            }
            thread::sleep(STOP_INTERVAL);
        }
        Ok(())
    }
}

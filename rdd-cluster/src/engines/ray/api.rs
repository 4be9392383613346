//! A client for the routes of Ray's dashboard that the launcher needs.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fmt, fs};

use http::{HeaderValue, Method, Request, StatusCode, header};
use rdd_core::{Error, ErrorKind, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::Agent;

use super::package::SHRINK_ADVICE;
use crate::net::Address;

const TOKEN: &str = "RAY_AUTH_TOKEN";
const TOKEN_PATH: &str = "RAY_AUTH_TOKEN_PATH";
const DEFAULT_TOKEN_FILE: &str = ".ray/auth_token";

const CONNECT_TIME: Duration = Duration::from_secs(10);
const ANSWER_TIME: Duration = Duration::from_secs(60);
const UPLOAD_TIME: Duration = Duration::from_secs(600);
/// A job's log can only be had whole.
const MAX_ANSWER_BYTES: u64 = 64 << 20;
const MAX_QUOTED_CHARS: usize = 1000;

#[derive(Deserialize)]
pub struct RayNode {
    pub node_ip: String,
    #[serde(default)]
    pub is_head_node: bool,
    state: String,
    #[serde(default)]
    resources_total: HashMap<String, f64>,
}

impl RayNode {
    fn cpus(&self) -> usize {
        self.resources_total.get("CPU").map_or(0, |&cpus| cpus as usize)
    }
}

#[derive(Deserialize)]
pub struct JobStatus {
    status: String,
    message: Option<String>,
}

impl JobStatus {
    pub fn has_ended(&self) -> bool {
        matches!(self.status.as_str(), "SUCCEEDED" | "FAILED" | "STOPPED")
    }
}

impl fmt::Display for JobStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = self.message.as_deref().unwrap_or("no message");
        write!(f, "{}: {}", self.status, excerpt(message))
    }
}

#[derive(Clone)]
pub struct JobsApi {
    agent: Agent,
    url: String,
    authorization: Option<HeaderValue>,
}

impl JobsApi {
    pub fn new(dashboard: &Address) -> Result<Self> {
        let config = Agent::config_builder()
            // The token and the secret are for this address alone.
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIME))
            .timeout_send_body(Some(UPLOAD_TIME))
            .timeout_recv_response(Some(ANSWER_TIME))
            .timeout_recv_body(Some(ANSWER_TIME))
            // The dashboard may close an idle connection just as it is used again.
            .max_idle_connections(0);
        Ok(Self {
            agent: config.build().into(),
            url: format!("http://{dashboard}"),
            authorization: find_token()?.as_deref().map(bearer).transpose()?,
        })
    }

    pub fn living_nodes(&self) -> Result<Vec<RayNode>> {
        let mut answer: Value = self.get("/api/v0/nodes?limit=10000").map_err(|error| {
            let port = "ray:// takes the address of Ray's dashboard, which is usually on port 8265";
            if error.kind() == ErrorKind::InvalidInput { error } else { error.advice(port) }
        })?;
        let nodes = answer.pointer_mut("/data/result/result").map(Value::take).unwrap_or_default();
        let nodes =
            Vec::<RayNode>::deserialize(nodes).map_err(|error| self.misunderstood(error))?;
        Ok(nodes.into_iter().filter(|node| node.state == "ALIVE").collect())
    }

    pub fn cpus_of_nodes(&self) -> Result<Vec<usize>> {
        Ok(self.living_nodes()?.iter().map(RayNode::cpus).collect())
    }

    /// Asking also makes Ray keep the package for another ten minutes.
    pub fn has_package(&self, name: &str) -> Result<bool> {
        match self.call(Method::GET, &format!("/api/packages/gcs/{name}"), &[]) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            answer => answer.map(|_| true),
        }
    }

    pub fn put_package(&self, name: &str, zip: &[u8]) -> Result<()> {
        self.call(Method::PUT, &format!("/api/packages/gcs/{name}"), zip).map(drop)
    }

    pub fn submit(&self, job: &Value) -> Result<()> {
        self.call(Method::POST, "/api/jobs/", job.to_string().as_bytes()).map(drop)
    }

    pub fn status(&self, job: &str) -> Result<JobStatus> {
        self.get(&format!("/api/jobs/{job}"))
    }

    pub fn log(&self, job: &str) -> Result<String> {
        let answer: Value = self.get(&format!("/api/jobs/{job}/logs"))?;
        Ok(answer["logs"].as_str().unwrap_or_default().to_owned())
    }

    pub fn stop(&self, job: &str) -> Result<()> {
        self.call(Method::POST, &format!("/api/jobs/{job}/stop"), &[]).map(drop)
    }

    fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        let answer = self.call(Method::GET, route, &[])?;
        serde_json::from_slice(&answer).map_err(|error| self.misunderstood(error))
    }

    fn call(&self, method: Method, route: &str, body: &[u8]) -> Result<Vec<u8>> {
        let url = format!("{}{route}", self.url);
        let answer = match self.exchange(&method, &url, body) {
            Ok((status, answer)) if status.is_success() => Ok(answer),
            Ok((status, answer)) => Err(self.refusal(status, &answer)),
            Err(error) => Err(Error::new(ErrorKind::Io, error)),
        };
        answer.map_err(|error| error.context(format_args!("asking Ray to {method} {url}")))
    }

    fn exchange(
        &self,
        method: &Method,
        url: &str,
        body: &[u8],
    ) -> Result<(StatusCode, Vec<u8>), ureq::Error> {
        let mut request = Request::builder().method(method).uri(url);
        if let Some(authorization) = &self.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let mut response = match *method {
            Method::GET => self.agent.run(request.body(())?)?,
            _ => self.agent.run(request.body(body)?)?,
        };
        let answer = response.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_vec()?;
        Ok((response.status(), answer))
    }

    fn refusal(&self, status: StatusCode, answer: &[u8]) -> Error {
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                let problem = match self.authorization {
                    Some(_) => "it refused the token",
                    None => "it wants a token",
                };
                Error::invalid_input(format!("{problem} ({status})")).advice(format_args!(
                    "put the cluster's token in {TOKEN}, in a file that {TOKEN_PATH} names, or in \
                     ~/{DEFAULT_TOKEN_FILE}"
                ))
            }
            StatusCode::PAYLOAD_TOO_LARGE => {
                Error::invalid_input(format!("the executable is past its upload limit ({status})"))
                    .advice(SHRINK_ADVICE)
            }
            _ => {
                let is_missing = status == StatusCode::NOT_FOUND;
                let kind = if is_missing { ErrorKind::NotFound } else { ErrorKind::Other };
                let answer = excerpt(&String::from_utf8_lossy(answer));
                Error::new(kind, format!("it answered {status}: {answer}"))
            }
        }
    }

    fn misunderstood(&self, error: serde_json::Error) -> Error {
        Error::invalid_data(format!(
            "{} does not answer as Ray's dashboard does: {error}",
            self.url
        ))
    }
}

/// Looks where Ray's own tools do, in the same order.
fn find_token() -> Result<Option<String>> {
    // Not through `settings`, whose errors quote the value.
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    if let Some(token) = variable(TOKEN) {
        return Ok(Some(token.to_string_lossy().into_owned()));
    }
    let default = || Some(env::home_dir()?.join(DEFAULT_TOKEN_FILE)).filter(|path| path.exists());
    let Some(path) = variable(TOKEN_PATH).map(PathBuf::from).or_else(default) else {
        return Ok(None);
    };
    let reading = format!("reading Ray's token from {}", path.display());
    fs::read_to_string(&path).map(Some).map_err(|error| Error::from(error).context(reading))
}

fn bearer(token: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| {
        Error::invalid_input(format!(
            "Ray's token ({TOKEN}) holds a line break or a control character"
        ))
    })?;
    value.set_sensitive(true);
    Ok(value)
}

fn excerpt(text: &str) -> String {
    text.trim().chars().take(MAX_QUOTED_CHARS).collect()
}

//! Calls the API server, and waits for its answers.
//!
//! Objects stay JSON, so that a template may have fields that `k8s-openapi` does not know.

use std::cell::RefCell;
use std::io;
use std::time::{Duration, UNIX_EPOCH};

use futures_util::{StreamExt, TryStreamExt, stream};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::core::{Request, request};
use kube::{Client, Config};
use rdd_core::{Error, ErrorKind, Result};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::net;

const ANSWER_TIME: Duration = Duration::from_secs(30);
const CALLS_AT_ONCE: usize = 16;

#[derive(Clone, Copy)]
pub enum ObjectKind {
    Job,
    Pod,
    Secret,
    /// Tells who is logged in. It belongs to no namespace, and needs no role.
    Review,
}

impl ObjectKind {
    /// The path of its group, its name in paths and roles, and the verbs that the driver uses.
    fn describe(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Job => ("apis/batch/v1", "jobs", "create, patch and delete"),
            Self::Pod => ("api/v1", "pods", "create, list and delete"),
            Self::Secret => ("api/v1", "secrets", "create and delete"),
            Self::Review => ("apis/authentication.k8s.io/v1", "selfsubjectreviews", "create"),
        }
    }
}

/// The kubeconfig's current context, or else the pod's service account.
pub fn config(runtime: &Runtime) -> Result<Config> {
    runtime.block_on(Config::infer()).map_err(|error| {
        Error::invalid_input(error)
            .context("looking for a Kubernetes cluster")
            .advice("set KUBECONFIG, or run the driver in a pod that has a service account")
    })
}

/// One namespace of a cluster.
pub struct Api {
    config: Config,
    client: RefCell<Option<Client>>,
    runtime: Runtime,
}

impl Api {
    pub fn new(namespace: Option<String>) -> Result<Self> {
        let runtime = net::runtime()?;
        let mut config = config(&runtime)?;
        config.default_namespace = namespace.unwrap_or(config.default_namespace);
        Ok(Self { config, client: RefCell::default(), runtime })
    }

    pub fn pods(&self, filter: &ListParams) -> Result<Vec<Value>> {
        let list = self.call("list", ObjectKind::Pod, |pods| pods.list(filter));
        let mut list = self.runtime.block_on(list)?;
        Ok(list["items"].as_array_mut().map(std::mem::take).unwrap_or_default())
    }

    /// The name of the pod that the login's token was made for, if any.
    pub fn pod_of_login(&self) -> Result<Option<String>> {
        let review = self.create(ObjectKind::Review, &json!({}))?;
        let names = &review["status"]["userInfo"]["extra"]["authentication.kubernetes.io/pod-name"];
        Ok(names[0].as_str().map(str::to_owned))
    }

    pub fn create(&self, kind: ObjectKind, object: &Value) -> Result<Value> {
        self.runtime.block_on(self.call("create", kind, |all| post(all, object)))
    }

    /// Stops at the first that fails.
    pub fn create_all(&self, kind: ObjectKind, objects: impl Iterator<Item = Value>) -> Result<()> {
        let create = |object| self.call("create", kind, move |all| post(all, &object));
        let calls = stream::iter(objects).map(create).buffered(CALLS_AT_ONCE);
        self.runtime.block_on(calls.map_ok(drop).try_collect())
    }

    /// `false` if there is no such object.
    pub fn patch(&self, kind: ObjectKind, name: &str, changes: &Value) -> Result<bool> {
        let patch = |all: Request| all.patch(name, &PatchParams::default(), &Patch::Merge(changes));
        was_found(self.runtime.block_on(self.call("patch", kind, patch)))
    }

    /// Deletes it if it is there, and with it what it owns.
    pub fn delete(&self, kind: ObjectKind, name: &str) -> Result<()> {
        let delete = |all: Request| all.delete(name, &DeleteParams::background());
        was_found(self.runtime.block_on(self.call("delete", kind, delete))).map(drop)
    }

    async fn call(
        &self,
        verb: &str,
        kind: ObjectKind,
        request: impl FnOnce(Request) -> Result<http::Request<Vec<u8>>, request::Error>,
    ) -> Result<Value> {
        let Config { cluster_url, default_namespace: namespace, .. } = &self.config;
        let (group, resource, verbs) = kind.describe();
        let answer = async {
            let all = Request::new(match kind {
                ObjectKind::Review => format!("/{group}/{resource}"),
                _ => format!("/{group}/namespaces/{namespace}/{resource}"),
            });
            self.client()?.request(request(all).map_err(kube::Error::BuildRequest)?).await
        };
        let error = match tokio::time::timeout(ANSWER_TIME, answer).await {
            Ok(Ok(object)) => return Ok(object),
            Ok(Err(kube::Error::Api(status))) => match status.code {
                401 => Error::other(status.message).advice("log in to the cluster again"),
                // A quota forbids things too, in other words.
                403 if status.message.contains("cannot ") => Error::other(status.message)
                    .advice(format_args!("the driver needs {verbs} on {resource}")),
                404 => Error::new(ErrorKind::NotFound, status.message),
                _ => Error::other(status.message),
            },
            Ok(Err(error)) => io::Error::other(error).into(),
            Err(_) => net::broken(format!("no answer within {ANSWER_TIME:?}")),
        };
        Err(error.context(format_args!("asking {cluster_url} to {verb} {resource}")))
    }

    /// Logs in, unless it has. `kube` renews tokens, but not the certificates of a login plugin.
    fn client(&self) -> kube::Result<Client> {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
        let is_valid = |it: &Client| it.valid_until().is_none_or(|end| now < end.as_second());
        let mut client = self.client.borrow_mut();
        if let Some(client) = client.clone().filter(is_valid) {
            return Ok(client);
        }
        // `kube` takes the process's provider. It panics if the program has chosen none and two
        // are compiled in, as they are with S3. One that the program has chosen stays.
        #[allow(deprecated, reason = "see `net::tls`")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Ok(client.insert(self.config.clone().try_into()?).clone())
    }
}

fn post(all: Request, object: &Value) -> Result<http::Request<Vec<u8>>, request::Error> {
    all.create(&PostParams::default(), object.to_string().into_bytes())
}

fn was_found(answer: Result<Value>) -> Result<bool> {
    match answer {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        answer => answer.map(|_| true),
    }
}

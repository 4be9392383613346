//! The launcher of `k8s`: a pod for each executor.

mod api;
mod manifests;
mod owner;
mod pods;
mod status;

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use kube::api::ListParams;
use rdd_core::plumbing::settings;
use rdd_core::{Error, ErrorKind, Result};
use serde_json::Value;

use self::api::Api;
use self::manifests::Blueprint;
use self::owner::Owner;
use self::pods::Pods;
use super::{Size, job_name};
use crate::{Deployment, ExecutorSpec, Launcher, net};

const IMAGE: &str = "RDD_K8S_IMAGE";
const NAMESPACE: &str = "RDD_K8S_NAMESPACE";
const POD_TEMPLATE: &str = "RDD_K8S_POD_TEMPLATE";
/// Kubernetes sets it in every pod.
const SERVICE_HOST: &str = "KUBERNETES_SERVICE_HOST";
const MAX_EXECUTORS: usize = 10_000;
const REDIAL_PAUSE: Duration = Duration::from_millis(250);

/// Starts executors as pods.
pub struct KubernetesLauncher {
    namespace: Option<String>,
    image: String,
    template: Option<PathBuf>,
}

impl KubernetesLauncher {
    /// Reads the `RDD_K8S_*` variables.
    pub fn from_env() -> Result<Self> {
        let image = settings::text(IMAGE)?.ok_or_else(|| {
            Error::invalid_input(format!("the master k8s needs {IMAGE}"))
                .advice("set it to an image whose entrypoint is this very executable")
        })?;
        let namespace = settings::text(NAMESPACE)?;
        Ok(Self { namespace, image, template: settings::path(POD_TEMPLATE)? })
    }

    fn template(&self) -> Result<Value> {
        let Some(path) = &self.template else { return Ok(Value::Null) };
        let read = || {
            let pod: Value = serde_saphyr::from_str(&std::fs::read_to_string(path)?)
                .map_err(Error::invalid_input)?;
            if pod["kind"] == "Pod" {
                Ok(pod)
            } else {
                Err(Error::invalid_input("it is not one Pod"))
            }
        };
        read().map_err(|error| error.context(format_args!("{POD_TEMPLATE} is {path:?}")))
    }
}

/// The pod that the driver runs in, if it does, and if that is in the executors' namespace.
fn own_pod(api: &Api, wait: Duration) -> Result<Option<Value>> {
    if settings::text(SERVICE_HOST)?.is_none() {
        return Ok(None);
    }
    // A new pod's connections are refused until its network policy or its sidecar is ready.
    let start = Instant::now();
    let bound = loop {
        match api.pod_of_login() {
            Err(error) if error.kind() == ErrorKind::Io && start.elapsed() < wait => {
                thread::sleep(REDIAL_PAUSE);
            }
            bound => break bound.ok().flatten(),
        }
    };
    // The host name is only a guess: an Indexed Job, for one, gives its pods another.
    let name = bound.or_else(|| sysinfo::System::host_name().ok()).unwrap_or_default();
    Ok(api.pods(&ListParams::default().fields(&format!("metadata.name={name}")))?.pop())
}

impl Launcher for KubernetesLauncher {
    fn engine_host(&self) -> Result<Option<String>> {
        Ok(api::config(&net::runtime()?)?.cluster_url.host().map(str::to_owned))
    }

    fn can_resize(&self) -> bool {
        true
    }

    fn launch(&self, spec: &ExecutorSpec) -> Result<Box<dyn Deployment>> {
        let size = Size::fit(spec.max_executors(), spec.cores(), &[]);
        if size.executors > MAX_EXECUTORS {
            let problem = format!("k8s starts at most {MAX_EXECUTORS} executors");
            return Err(Error::invalid_input(problem).advice("give each more cores instead"));
        }
        let name = job_name(spec)?.to_ascii_lowercase().replace('_', "-");
        let blueprint = Blueprint::new(spec, &name, &self.image, size.cores, self.template()?)?;
        let (api, secret) = (Api::new(self.namespace.clone())?, manifests::secret(spec, &name));
        let owner = match own_pod(&api, spec.wait)? {
            Some(pod) => Owner::under_pod(&name, secret, &pod),
            None => Owner::under_lease(&name, secret, blueprint.idle_job(&name), spec.wait),
        };
        let wanted = spec.executors().unwrap_or(size.executors);
        Ok(Box::new(Pods::launch(api, name, owner, blueprint, size, wanted)?))
    }
}

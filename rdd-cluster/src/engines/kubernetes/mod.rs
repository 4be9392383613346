//! The launcher of `k8s`: a pod for each executor.
//!
//! A context has one Secret. That holds what executors join with, and owns their pods, so deleting
//! it ends them all. If the driver is in a pod, that pod owns the Secret in turn.

mod kubectl;
mod manifests;
mod pods;
mod status;

use std::path::PathBuf;

use rdd_core::{Error, Result, settings};
use serde_json::Value;

use self::kubectl::Kubectl;
use self::manifests::Blueprint;
use self::pods::Pods;
use super::{Size, job_name};
use crate::{Deployment, ExecutorSpec, Launcher};

const IMAGE: &str = "RDD_K8S_IMAGE";
const NAMESPACE: &str = "RDD_K8S_NAMESPACE";
const POD_TEMPLATE: &str = "RDD_K8S_POD_TEMPLATE";
/// Kubernetes sets it in every pod.
const SERVICE_HOST: &str = "KUBERNETES_SERVICE_HOST";
const MAX_EXECUTORS: usize = 10_000;

/// Starts executors as pods.
pub struct KubernetesLauncher {
    kubectl: Kubectl,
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
        let kubectl = Kubectl { namespace: settings::text(NAMESPACE)? };
        Ok(Self { kubectl, image, template: settings::path(POD_TEMPLATE)? })
    }

    fn template(&self) -> Result<Value> {
        let Some(path) = &self.template else { return Ok(Value::Null) };
        let read = || {
            let to_json = ["create", "--dry-run=client", "--validate=false", "--filename=-"];
            let pod = self.kubectl.json(&to_json, &std::fs::read(path)?)?;
            if pod["kind"] == "Pod" {
                Ok(pod)
            } else {
                Err(Error::invalid_input("it is not one Pod"))
            }
        };
        read().map_err(|error| error.context(format_args!("{POD_TEMPLATE} is {path:?}")))
    }

    /// The pod that the driver runs in, if it does, and if that is in the executors' namespace.
    fn own_pod(&self) -> Result<Option<Value>> {
        if settings::text(SERVICE_HOST)?.is_none() {
            return Ok(None);
        }
        let name = sysinfo::System::host_name().unwrap_or_default();
        Ok(self.kubectl.pods(&format!("--field-selector=metadata.name={name}"))?.pop())
    }
}

impl Launcher for KubernetesLauncher {
    fn engine_host(&self) -> Result<Option<String>> {
        if let Some(host) = settings::text(SERVICE_HOST)? {
            return Ok(Some(host));
        }
        let config = self.kubectl.json(&["config", "view", "--minify"], &[])?;
        let server = config["clusters"][0]["cluster"]["server"].as_str().unwrap_or_default();
        let server = server.parse::<http::Uri>().map_err(|error| {
            Error::invalid_input(format!("the kubeconfig's server is {server:?}: {error}"))
        })?;
        Ok(server.host().map(str::to_owned))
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
        let secret = manifests::secret(spec, &name, self.own_pod()?.as_ref());
        let wanted = spec.executors().unwrap_or(size.executors);
        Ok(Box::new(Pods::launch(self.kubectl.clone(), name, &secret, blueprint, size, wanted)?))
    }
}

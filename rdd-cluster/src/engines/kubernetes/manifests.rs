//! The Secret, the Job and the pods of one context, as the API server takes them.

use std::collections::BTreeMap;

use rdd_core::{Error, Result};
use serde_json::{Value, json};

use crate::ExecutorSpec;
use crate::variables::{
    DRIVER_STARTED, EXECUTOR_CORES, EXECUTOR_MEMORY, EXECUTOR_NAME, SCRATCH_DIR, SECRET_FILE,
};

/// The label whose value is the name of the context.
pub const LABEL: &str = "rdd-context";
/// The container that runs the executor. A template may add others.
pub const CONTAINER: &str = "executor";
const BUDGET_PER_CORE: u64 = 1 << 30;
/// What an executor takes to remove its files, once its time to drain is over.
const EXIT_SECONDS: u64 = 5;
const NOBODY: u32 = 65534;
const SCRATCH_FOLDER: &str = "/run/rdd/scratch";
const SECRET_FOLDER: &str = "/run/rdd/secret";

pub fn secret(spec: &ExecutorSpec, name: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": { "name": name, "labels": { LABEL: name } },
        "immutable": true,
        "stringData": { "secret": spec.secret().expose() },
    })
}

pub fn reference_to(object: &Value, version: &str, kind: &str) -> Value {
    let metadata = &object["metadata"];
    json!({ "apiVersion": version, "kind": kind, "name": metadata["name"], "uid": metadata["uid"] })
}

/// What all pods of a context have in common.
pub struct Blueprint(Value);

impl Blueprint {
    pub fn new(
        spec: &ExecutorSpec,
        name: &str,
        image: &str,
        cores: usize,
        template: Value,
    ) -> Result<Self> {
        let budget = spec.memory().unwrap_or(BUDGET_PER_CORE * cores as u64);
        let resources =
            json!({ "cpu": cores.to_string(), "memory": budget.saturating_mul(2).to_string() });
        let mut variables = BTreeMap::from_iter(
            spec.variables().iter().map(|(name, value)| (name.as_str(), value.clone())),
        );
        // A new pod's connections are refused until its network policy or its sidecar is ready.
        variables.remove(DRIVER_STARTED);
        variables.extend([
            (EXECUTOR_CORES, cores.to_string()),
            (EXECUTOR_MEMORY, budget.to_string()),
            (SCRATCH_DIR, SCRATCH_FOLDER.into()),
            (SECRET_FILE, format!("{SECRET_FOLDER}/secret")),
        ]);
        let variables =
            variables.iter().map(|(name, value)| json!({ "name": name, "value": literal(value) }));
        let arguments = spec.arguments().iter().map(|argument| {
            argument.to_str().map(literal).ok_or_else(|| {
                Error::invalid_input(format!(
                    "a pod's arguments must be UTF-8, and {argument:?} is not"
                ))
            })
        });

        // A template may change these, but not the next. They pass the Pod Security level `restricted`.
        let mut pod = json!({ "spec": {
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": spec.grace().as_secs() + EXIT_SECONDS,
            "securityContext": { "runAsNonRoot": true, "seccompProfile": { "type": "RuntimeDefault" } },
            "containers": [{
                "name": CONTAINER,
                "resources": { "requests": resources, "limits": resources },
                "securityContext": { "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } },
            }],
            "volumes": [{ "name": "rdd-scratch", "emptyDir": {} }],
        }});
        merge(&mut pod, template);
        let container = json!({
            "name": CONTAINER,
            "image": image,
            "args": arguments.collect::<Result<Vec<_>>>()?,
            "env": Vec::from_iter(variables),
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": [
                { "name": "rdd-scratch", "mountPath": SCRATCH_FOLDER },
                { "name": "rdd-secret", "mountPath": SECRET_FOLDER, "readOnly": true },
            ],
        });
        merge(
            &mut pod,
            json!({
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": { "labels": { LABEL: name } },
                "spec": {
                    "restartPolicy": "Never",
                    "containers": [container],
                    "volumes": [{ "name": "rdd-secret", "secret": { "secretName": name } }],
                },
            }),
        );
        // An owner must be in its pod's namespace.
        pod["metadata"]["namespace"] = Value::Null;
        Ok(Self(pod))
    }

    /// A Job that runs no pod, and is deleted as soon as it fails. It describes an executor's pod
    /// all the same, since it must have one that the cluster's policies accept.
    pub fn idle_job(&self, name: &str) -> Value {
        json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": { "name": name, "labels": self.0["metadata"]["labels"] },
            "spec": { "parallelism": 0, "ttlSecondsAfterFinished": 0, "template": { "spec": self.0["spec"] } },
        })
    }

    /// Not from the start, as it would overrule the image's user, and the one that OpenShift assigns.
    pub fn run_as_nobody(&mut self) {
        self.0["spec"]["securityContext"]["runAsUser"] = NOBODY.into();
    }

    pub fn pod(&self, name: &str, owner: &Value) -> Value {
        // `kubectl drain` refuses a pod that has no controller, since nothing would replace it.
        let mut owner = owner.clone();
        owner["controller"] = true.into();
        let mut pod = self.0.clone();
        merge(
            &mut pod,
            json!({
                "metadata": { "name": name, "ownerReferences": [owner] },
                "spec": { "containers": [{ "name": CONTAINER, "env": [{ "name": EXECUTOR_NAME, "value": name }] }] },
            }),
        );
        pod
    }
}

/// Kubernetes would replace `$(NAME)` with a variable, and `$$` with `$`.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

/// Lays `top` over `base`. Lists of named things are merged by name, and others are replaced.
fn merge(base: &mut Value, top: Value) {
    let are_named =
        |items: &[Value]| !items.is_empty() && items.iter().all(|it| it["name"].is_string());
    match (base, top) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(top)) => {
            for (key, value) in top {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(base), Value::Array(top)) if are_named(&top) => {
            for item in top {
                match base.iter_mut().find(|other| other["name"] == item["name"]) {
                    Some(other) => merge(other, item),
                    None => base.push(item),
                }
            }
        }
        (base, top) => *base = top,
    }
}

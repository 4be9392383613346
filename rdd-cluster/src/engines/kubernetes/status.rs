//! Reads what has become of a pod, in words.

use serde_json::Value;

use super::manifests::CONTAINER;
use crate::engines::describe_exit;

/// Why a container waits, where waiting longer is unlikely to help.
const DEAD_ENDS: [&str; 5] = [
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerConfigError",
    "CreateContainerError",
];

pub struct Pod {
    pub name: String,
    /// Whether it has ended, or will never start.
    pub is_over: bool,
    pub is_being_deleted: bool,
    /// Whether it was refused since its image runs as root, or as a user without a number.
    pub needs_user: bool,
    /// Such as "pod NAME is running".
    pub sentence: String,
}

impl Pod {
    pub fn read(pod: &Value) -> Self {
        let (is_over, story) = tell(&pod["status"]);
        let name = pod["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        Self {
            is_over,
            is_being_deleted: pod["metadata"]["deletionTimestamp"].is_string(),
            needs_user: story.contains("container has runAsNonRoot and image"),
            sentence: format!("pod {name} {story}"),
            name,
        }
    }
}

/// Whether the pod is over, and its story.
fn tell(status: &Value) -> (bool, String) {
    let find = |list: &str, key: &str, value: &str| {
        let found = status[list].as_array().and_then(|all| all.iter().find(|it| it[key] == value));
        found.cloned().unwrap_or_default()
    };
    let container = find("containerStatuses", "name", CONTAINER);
    let scheduling = find("conditions", "type", "PodScheduled");
    let (ended, waiting) = (&container["state"]["terminated"], &container["state"]["waiting"]);
    if status["phase"] == "Failed" && (status["reason"].is_string() || ended.is_null()) {
        (true, format!("was ended by its node{}", why(status)))
    } else if ended["reason"] == "OOMKilled" {
        let advice = "raise RDD_EXECUTOR_MEMORY, or the memory limit in a pod template";
        (true, format!("went over its memory limit (OOMKilled); {advice}"))
    } else if let Some(code) = ended["exitCode"].as_i64() {
        (true, format!("ended with {}{}", describe_exit(code as i32), why(ended)))
    } else if DEAD_ENDS.iter().any(|&reason| waiting["reason"] == reason) {
        (true, format!("cannot start{}", why(waiting)))
    } else if scheduling["status"] == "False" {
        (false, format!("fits no node{}", why(&scheduling)))
    } else if status["phase"] == "Running" {
        (false, "is running".into())
    } else {
        (false, format!("has not started{}", why(waiting)))
    }
}

/// The reason and the message of a status, to append to a sentence.
fn why(status: &Value) -> String {
    let reason = status["reason"].as_str().map(|reason| format!(" ({reason})"));
    let message = status["message"].as_str().map(|message| format!(": {}", message.trim()));
    reason.into_iter().chain(message).collect()
}

//! The names of the variables that drivers and executors read. `docs/configuration.md` has their
//! meanings.

use std::process::Command;

pub const MASTER: &str = "RDD_MASTER";
pub const MEMORY: &str = "RDD_MEMORY";
pub const SCRATCH_DIR: &str = "RDD_SCRATCH_DIR";

pub const DRIVER_ADDRESS: &str = "RDD_DRIVER_ADDRESS";
pub const EXECUTORS: &str = "RDD_EXECUTORS";
pub const EXECUTOR_CORES: &str = "RDD_EXECUTOR_CORES";
pub const EXECUTOR_GRACE: &str = "RDD_EXECUTOR_GRACE";
pub const EXECUTOR_IDLE_TIME: &str = "RDD_EXECUTOR_IDLE_TIME";
pub const EXECUTOR_MEMORY: &str = "RDD_EXECUTOR_MEMORY";
pub const EXECUTOR_TIMEOUT: &str = "RDD_EXECUTOR_TIMEOUT";
pub const EXECUTOR_WAIT: &str = "RDD_EXECUTOR_WAIT";
#[cfg(feature = "slurm")]
pub const SLURM_DIR: &str = "RDD_SLURM_DIR";

pub const JOIN: &str = "RDD_JOIN";
pub const SECRET: &str = "RDD_SECRET";
pub const SECRET_FILE: &str = "RDD_SECRET_FILE";
pub const EXECUTOR_ADDRESS: &str = "RDD_EXECUTOR_ADDRESS";
pub const EXECUTOR_NAME: &str = "RDD_EXECUTOR_NAME";

/// Whoever has these can join the cluster.
pub const TICKET: [&str; 3] = [JOIN, SECRET, SECRET_FILE];

/// The keys of stores reach an executor over its connection, and so stay out of its variables.
const STORAGE_KEYS: [&str; 20] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_SSE_CUSTOMER_KEY_BASE64",
    "AWS_TOKEN",
    "AZURE_CLIENT_SECRET",
    "AZURE_FABRIC_SESSION_TOKEN",
    "AZURE_STORAGE_ACCESS_KEY",
    "AZURE_STORAGE_ACCOUNT_KEY",
    "AZURE_STORAGE_CLIENT_SECRET",
    "AZURE_STORAGE_CONNECTION_STRING",
    "AZURE_STORAGE_ENCRYPTION_KEY",
    "AZURE_STORAGE_KEY",
    "AZURE_STORAGE_MASTER_KEY",
    "AZURE_STORAGE_SAS_KEY",
    "AZURE_STORAGE_SAS_TOKEN",
    "AZURE_STORAGE_TOKEN",
    "GOOGLE_BEARER_TOKEN",
    "GOOGLE_SERVICE_ACCOUNT_KEY",
];

/// Has a command that starts an executor pass on all of the driver's variables but its secrets.
pub fn withhold_secrets(command: &mut Command) -> &mut Command {
    TICKET.iter().chain(&STORAGE_KEYS).fold(command, Command::env_remove)
}

/// Set by the engine: the driver was listening before this executor started, so a refused
/// connection means that it is gone.
pub const DRIVER_STARTED: &str = "RDD_DRIVER_STARTED";
/// Set by the engine: the process id of the driver that started this process, or an ancestor of
/// it, as its child.
pub const PARENT_DRIVER: &str = "RDD_PARENT_DRIVER";

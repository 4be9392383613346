//! What the other threads tell the supervisor.

use std::net::IpAddr;

use rdd_core::ExecutorId;

pub enum Notice {
    Joined,
    Lost {
        executor: ExecutorId,
        name: Option<String>,
        reason: String,
    },
    /// A process with the secret could not become an executor.
    Rejected(String),
    WrongSecret(IpAddr),
    Stop,
}

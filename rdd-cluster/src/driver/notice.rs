//! What the other threads tell the supervisor.

use std::net::IpAddr;
use std::sync::mpsc;

use rdd_core::ExecutorId;

pub enum Notice {
    Joined,
    /// The executor of that name has got SIGTERM.
    Leaving(String),
    /// Asks why the connection of the executor of that name broke.
    Inquest(String, mpsc::Sender<Option<String>>),
    /// There should be so many executors.
    Resize(usize),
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

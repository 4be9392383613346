//! Tells whether a process that left a file behind has ended.

use std::fs;

/// Names the space in which process ids mean the same: one boot of one kernel, and one container.
/// Only Linux tells.
pub(crate) fn this_machine() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let container = fs::read_link("/proc/self/ns/pid").ok()?;
    let name = format!("{boot}{}", container.display());
    Some(name.chars().filter(char::is_ascii_alphanumeric).collect())
}

/// Whether this machine has no process with this decimal id.
#[cfg(unix)]
pub(crate) fn is_dead(process: &str) -> bool {
    use rustix::io::Errno;
    use rustix::process::{Pid, test_kill_process};

    let id = process.parse().ok().filter(|id| *id > 0).and_then(Pid::from_raw);
    id.is_some_and(|id| test_kill_process(id) == Err(Errno::SRCH))
}

#[cfg(not(unix))]
pub(crate) fn is_dead(_: &str) -> bool {
    false
}

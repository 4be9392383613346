//! The running executable, which is also every executor.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Command};

use rdd_core::{Error, Result};

/// On Linux it can be read and run even after a rebuild has replaced it.
pub fn path() -> Result<PathBuf> {
    let path = env::current_exe()
        .map_err(|error| Error::from(error).context("finding the running executable"))?;
    Ok(if path.exists() { path } else { format!("/proc/{}/exe", process::id()).into() })
}

/// Runs it again, under the name that it has now.
pub fn command() -> Result<Command> {
    let mut command = Command::new(path()?);
    command.arg0(env::args_os().next().unwrap_or_default());
    Ok(command)
}

//! Asks `sinfo` and `squeue`.

use std::io;
use std::process::{Command, Stdio};

use rdd_core::{Error, ErrorKind, Result};

/// One line for each node. Without `sinfo` there are none, and `srun` may still do.
pub fn of_each_node(field: &str) -> Result<String> {
    match ask("sinfo", &["--noheader", "--Node", "--format", field]) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        answer => answer,
    }
}

/// The output of one of Slurm's commands.
pub fn ask(program: &str, arguments: &[&str]) -> Result<String> {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
    let answer = output.and_then(|output| match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim())),
    });
    answer.map_err(|error| Error::from(error).context(format_args!("running {program}")))
}

//! Asks `sinfo` and `squeue`.

use std::io;
use std::process::{Command, Stdio};

use rdd_core::{Error, Result};

/// One line for each node. If `sinfo` is missing or denied there are none, and `srun` may still do.
pub fn of_each_node(field: &str) -> String {
    ask("sinfo", &["--noheader", "--Node", "--format", field]).unwrap_or_default()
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

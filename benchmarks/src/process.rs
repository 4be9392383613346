//! What a process has used, and measurements that have a process of their own. Linux only.

use std::process::{self, Command, Stdio};
use std::{env, fs};

use rdd::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The most memory that this process has had.
pub fn peak_mib() -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    let kib = peak.and_then(|it| it.parse::<u64>().ok());
    Ok(kib.ok_or_else(|| Error::other("no VmHWM: in status"))? >> 10)
}

/// The CPU time of all threads of this process.
pub fn cpu_seconds() -> Result<f64> {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks: f64 = fields.skip(11).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum();
    Ok(ticks / TICKS_PER_SECOND)
}

/// The bytes that this process has sent on the TCP connections that are still open. It needs `ss`.
pub fn bytes_sent() -> Result<u64> {
    let options = ["--tcp", "--numeric", "--info", "--processes", "--oneline"];
    let output = Command::new("ss").args(options).output();
    let output = output.map_err(|error| Error::from(error).context("running ss"))?;
    let (sockets, own) =
        (String::from_utf8_lossy(&output.stdout), format!("pid={},", process::id()));
    let fields = sockets.lines().filter(|line| line.contains(&own)).flat_map(str::split_whitespace);
    Ok(fields.filter_map(|field| field.strip_prefix("bytes_sent:")?.parse::<u64>().ok()).sum())
}

/// Runs this program again under a memory budget, and gives what it [`report`]s.
pub fn in_child<T: DeserializeOwned>(arguments: &[&str], memory: &str) -> Result<T> {
    let mut command = Command::new(env::current_exe()?);
    let output =
        command.args(arguments).env("RDD_MEMORY", memory).stderr(Stdio::inherit()).output()?;
    let failed = |_| Error::other(format!("{arguments:?} with {memory}: {}", output.status));
    serde_json::from_slice(&output.stdout).map_err(failed)
}

/// Gives a measurement to the parent.
pub fn report(measurement: &impl Serialize) -> Result<()> {
    println!("{}", serde_json::to_string(measurement).map_err(Error::other)?);
    Ok(())
}

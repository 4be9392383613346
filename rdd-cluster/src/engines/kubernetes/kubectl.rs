//! Reaches the API server through `kubectl`, which knows every way to log in to a cluster.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rdd_core::{Error, Result};
use serde_json::Value;

/// Kept here, since `--request-timeout` makes `kubectl` ignore a pod's service account.
const ANSWER_TIME: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The read ends when the driver does, however that comes about.
const WATCHDOG: &str = r#"trap '' HUP INT TERM; read -r _; exec kubectl "$@""#;
const DELETE: [&str; 3] = ["delete", "--wait=false", "--ignore-not-found"];

#[derive(Clone)]
pub struct Kubectl {
    pub namespace: Option<String>,
}

impl Kubectl {
    pub fn pods(&self, selector: &str) -> Result<Vec<Value>> {
        let mut list = self.json(&["get", "pods", selector], &[])?;
        Ok(list["items"].as_array_mut().map(std::mem::take).unwrap_or_default())
    }

    pub fn create(&self, object: &Value) -> Result<Value> {
        self.json(&["create", "--validate=false", "--filename=-"], object.to_string().as_bytes())
    }

    /// Goes on after one that fails.
    pub fn create_all(&self, objects: impl Iterator<Item = Value>) -> Result<()> {
        let objects: String = objects.map(|object| object.to_string()).collect();
        self.run(&["create", "--validate=false", "--filename=-"], objects.as_bytes()).map(drop)
    }

    pub fn delete(&self, kind: &str, names: &[&str]) -> Result<()> {
        self.run(&[&DELETE[..], &[kind], names].concat(), &[]).map(drop)
    }

    /// Starts a process that deletes the Secret once this one has ended.
    pub fn delete_after_exit(&self, secret: &str) -> Result<Watchdog> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", WATCHDOG, "rdd-watchdog"]).args(self.options());
        shell.args(DELETE).args(["secret", secret]).process_group(0);
        let watchdog =
            shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        watchdog.map(Watchdog).map_err(|error| Error::from(error).context("running /bin/sh"))
    }

    pub fn json(&self, arguments: &[&str], input: &[u8]) -> Result<Value> {
        let output = self.run(&[arguments, &["--output=json"]].concat(), input)?;
        serde_json::from_str(&output).map_err(|error| {
            Error::invalid_data(format!("kubectl printed no JSON object: {error}"))
        })
    }

    fn options(&self) -> Option<String> {
        self.namespace.as_ref().map(|namespace| format!("--namespace={namespace}"))
    }

    fn run(&self, arguments: &[&str], input: &[u8]) -> Result<String> {
        let mut kubectl = Command::new("kubectl");
        let answer = match exchange(kubectl.args(self.options()).args(arguments), input) {
            Ok((status, output, _)) if status.success() => return Ok(output),
            Ok((status, _, errors)) => {
                // It repeats itself for each pod, and after each try to connect.
                let last = errors.trim().lines().next_back().map(str::to_owned);
                let error = Error::other(last.unwrap_or_else(|| status.to_string()));
                match errors.contains("cannot ") && errors.contains("Forbidden") {
                    true => error.advice(
                        "the driver needs create, list and delete on pods, and create and delete on secrets",
                    ),
                    false => error,
                }
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Error::from(error).advice("put kubectl on the driver's PATH")
            }
            Err(error) => error.into(),
        };
        Err(answer.context(format_args!("running kubectl {}", arguments[0])))
    }
}

/// Runs a command, and returns its status, output and errors. Its streams are files without names,
/// so that it never waits for us.
fn exchange(command: &mut Command, input: &[u8]) -> io::Result<(ExitStatus, String, String)> {
    let (mut stdin, stdout, stderr) =
        (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    let mut process =
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let start = Instant::now();
    let read = |mut file: File| file.rewind().and_then(|()| io::read_to_string(file));
    while start.elapsed() < ANSWER_TIME {
        if let Some(status) = process.try_wait()? {
            return Ok((status, read(stdout)?, read(stderr)?));
        }
        thread::sleep(POLL_INTERVAL);
    }
    process.kill().and_then(|()| process.wait())?;
    Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {ANSWER_TIME:?}")))
}

/// Dropping it calls the deletion off.
pub struct Watchdog(Child);

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

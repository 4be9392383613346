//! The `rdd-report` command, on a recorded log and on logs that the tests compose.

mod bounds;
mod command;
mod diagnoses;
mod format;
mod history;
mod log;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

const FIXTURE: &str = include_str!("../fixtures/version-1.jsonl");

/// Runs the command in a folder. The error is what it printed on stderr.
fn run(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rdd-report"));
    let output = command.current_dir(folder).args(arguments).output().unwrap();
    match output.status.code() {
        Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
        Some(1) => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("{output:?}"),
    }
}

fn html(log: impl AsRef<[u8]>) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("run.jsonl"), log).unwrap();
    run(folder.path(), &["run.jsonl"])?;
    Ok(fs::read_to_string(folder.path().join("run.html")).unwrap())
}

/// The JSON in the report on a log, by route.
fn answers(log: impl AsRef<[u8]>) -> Value {
    let html = html(log).unwrap();
    let (_, rest) = html.split_once(r#"id="answers">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

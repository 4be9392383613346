//! Turns an event log into one HTML file.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use rdd_core::storage::close_file;
use rdd_core::{Error, Result};

const USAGE: &str = "\
Usage: rdd-report LOG [REPORT]

Turns the event log that a program wrote to RDD_EVENT_LOG into one HTML file.
LOG may be a folder, of which the latest log is taken.
REPORT defaults to the name of the log with the extension .html.";

fn main() -> ExitCode {
    let arguments: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let is_option = |argument: &PathBuf| argument.to_string_lossy().starts_with('-');
    let outcome = match arguments.as_slice() {
        [help] if help == "--help" || help == "-h" => Ok(USAGE.to_owned()),
        _ if arguments.iter().any(is_option) => Err(Error::invalid_input(USAGE)),
        [log] => write_report(log, None),
        [log, report] => write_report(log, Some(report)),
        _ => Err(Error::invalid_input(USAGE)),
    };
    let (mut stream, message, code): (Box<dyn Write>, _, _) = match outcome {
        Ok(message) => (Box::new(io::stdout()), message, ExitCode::SUCCESS),
        Err(error) => (Box::new(io::stderr()), error.to_string(), ExitCode::FAILURE),
    };
    // A closed pipe does not undo the report.
    let _ = writeln!(stream, "{message}");
    code
}

fn write_report(log: &Path, report: Option<&Path>) -> Result<String> {
    let log = &if log.is_dir() { rdd_ui::latest_log(log)? } else { log.to_owned() };
    let report = &report.map_or_else(|| log.with_extension("html"), Path::to_owned);
    let html = rdd_ui::report(log)?;
    // `rdd-report *.jsonl` must not replace the second log with a report on the first.
    let is_html = report.extension().is_some_and(|end| end == "html" || end == "htm");
    let is_the_log = fs::canonicalize(report).ok() == Some(fs::canonicalize(log)?);
    if is_the_log || (report.is_file() && !is_html) {
        let error = Error::invalid_input(format!("will not replace {}", report.display()));
        return Err(error.advice("give the report another name that ends in .html"));
    }
    let written = fs::File::create(report).and_then(|mut file| {
        file.write_all(html.as_bytes())?;
        close_file(file)
    });
    written.map_err(|error| {
        Error::from(error).context(format!("cannot write {}", report.display()))
    })?;
    Ok(format!("Wrote {}", report.display()))
}

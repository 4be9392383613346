//! Reads a log back, also one that a crash cut off or a later release wrote.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use rdd_core::events::Event;
use rdd_core::{Error, Result};
use serde::de::IgnoredAny;

use super::{FORMAT, Header, Line, VERSION};
use crate::history::History;

/// A stage of 20,000 RDDs makes a line of about 3 MiB.
const MAX_LINE_BYTES: u64 = 256 << 20;
const MAX_HEADER_BYTES: u64 = 4 << 10;

/// The history that a log tells, with a note on whatever in it could not be used.
pub fn replay(log: impl Read) -> Result<History> {
    let mut lines = lines(log);
    let mut history = History::new(read_header(&mut lines)?.started_unix_ms);
    let mut unknown = 0;
    while let Some(line) = lines.next()? {
        match serde_json::from_slice::<Line<Event>>(line) {
            Ok(line) => history.apply(line.time_us, &line.event),
            Err(_) if serde_json::from_slice::<Line<IgnoredAny>>(line).is_ok() => unknown += 1,
            Err(_) => {
                let number = lines.number;
                if lines.next()?.is_some() {
                    let error = Error::invalid_data(format!("line {number} is not an event"));
                    return Err(error.advice("delete that line to see the rest"));
                }
                history.notes.push(format!("The log is cut off in line {number}."));
            }
        }
    }
    if unknown > 0 {
        history
            .notes
            .push(format!("Events that this release cannot read were skipped: {unknown}."));
    }
    history.end_log();
    Ok(history)
}

/// The log that was written last, of those that contexts have put in a folder.
pub fn latest_log(folder: &Path) -> Result<PathBuf> {
    let unreadable =
        |error| Error::from(error).context(format!("cannot read {}", folder.display()));
    let mut logs = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        if path.extension().is_some_and(|end| end == "jsonl") && is_log(&path) {
            let modified = fs::metadata(&path).and_then(|it| it.modified()).map_err(unreadable)?;
            // Of two that are as old, `events-10` comes after `events-9`.
            logs.push((modified, path.as_os_str().len(), path));
        }
    }
    logs.into_iter().max().map(|(.., path)| path).ok_or_else(|| {
        Error::invalid_input(format!("{} holds no event log", folder.display()))
            .advice("give the file or folder that RDD_EVENT_LOG named")
    })
}

/// Of any version. A program's data may lie in the same folder, as JSON Lines too.
fn is_log(path: &Path) -> bool {
    let header = || -> Option<Header> {
        let mut lines = lines(File::open(path).ok()?.take(MAX_HEADER_BYTES));
        serde_json::from_slice(lines.next().ok()??).ok()
    };
    path.is_file() && header().is_some_and(|header| header.format == FORMAT)
}

fn lines(log: impl Read) -> Lines<impl BufRead> {
    let text = DecodeReaderBytesBuilder::new().strip_bom(true).build(log);
    Lines { input: BufReader::new(text), line: Vec::new(), number: 0 }
}

fn read_header(lines: &mut Lines<impl BufRead>) -> Result<Header> {
    let line = lines.next()?.ok_or_else(|| Error::invalid_data("the file is empty"))?;
    match serde_json::from_slice::<Header>(line) {
        Ok(header) if header.format == FORMAT && header.version == VERSION => Ok(header),
        Ok(Header { format, version, .. }) if format == FORMAT => {
            Err(Error::invalid_data(format!(
                "the log has format version {version}, but this release reads version {VERSION}"
            ))
            .advice("use the rdd-report of the release that wrote it"))
        }
        _ => Err(Error::invalid_data("the first line is not the header of an rdd event log")
            .advice("give the uncompressed file that RDD_EVENT_LOG named")),
    }
}

struct Lines<R> {
    input: R,
    line: Vec<u8>,
    number: u64,
}

impl<R: BufRead> Lines<R> {
    /// The next line that is not blank.
    fn next(&mut self) -> Result<Option<&[u8]>> {
        loop {
            self.line.clear();
            self.number += 1;
            match (&mut self.input).take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line)? as u64 {
                0 => return Ok(None),
                MAX_LINE_BYTES => {
                    let (number, limit) = (self.number, MAX_LINE_BYTES >> 20);
                    return Err(Error::invalid_data(format!("line {number} is over {limit} MiB")));
                }
                _ if self.line.trim_ascii().is_empty() => {}
                _ => return Ok(Some(&self.line)),
            }
        }
    }
}

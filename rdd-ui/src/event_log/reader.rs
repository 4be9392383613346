//! Reads a log back, also one that a crash cut off or a later release wrote.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use rdd_core::events::Event;
use rdd_core::{Error, Result};
use serde::de::IgnoredAny;

use super::{FORMAT, Header, Line, VERSION};
use crate::history::History;

/// A stage of 20,000 RDDs makes a line of about 3 MiB.
const MAX_LINE_BYTES: u64 = 256 << 20;

/// The history that a log tells, with a note on whatever in it could not be used.
pub fn replay(log: impl Read) -> Result<History> {
    let text = DecodeReaderBytesBuilder::new().strip_bom(true).build(log);
    let mut lines = Lines { input: BufReader::new(text), line: Vec::new(), number: 0 };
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

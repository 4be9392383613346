//! JSON Lines: one value on each line.

mod de;
mod exact;
mod hidden;
mod keys;
mod numbers;
mod object;
mod table;
mod words;
mod wrapper;
mod write;

use rdd_core::{CallSite, Driver, Error, Rdd, Result};
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::base::bad_record::excerpt;
use crate::base::damage::damaged;
use crate::formats::text::{self, Lines};
use crate::input::{Files, batches};
use crate::rows::matching::{FolderColumn, Matching, with_nulls};
use crate::rows::shape::Shape;
use crate::{BadRecord, TextOptions};
use hidden::HiddenDecimals;
use words::{quoted, respelled, words};
use wrapper::{Lenient, Notes};
pub(crate) use write::save;

/// `judge` decides what becomes of a bad record. It may capture nothing.
pub(crate) fn source<T: DeserializeOwned, U: Send + 'static>(
    driver: &Driver,
    site: CallSite,
    files: &Files,
    options: TextOptions,
    judge: impl Fn(Result<T, BadRecord>) -> Result<U> + Copy + Send + Sync + 'static,
) -> Result<Rdd<U>> {
    text::line_source(driver, site, files, options, move |mut lines, file| {
        let shape = Shape::of::<T>();
        let columns = with_nulls(file.columns_for(Matching::of(&shape)), &shape);
        let (mut notes, mut hidden) =
            (Notes::default(), shape.hides_types().then(Default::default));
        batches(move || {
            loop {
                if !lines.advance_within_split()? {
                    return Ok(None);
                }
                if !lines.bytes().trim_ascii().is_empty() {
                    let record = judge(parse(&mut lines, &columns, &mut notes, &mut hidden));
                    let record = record.map_err(|error| note_if_cut_off(error, &lines))?;
                    return Ok(Some((record, lines.bytes().len())));
                }
            }
        })
    })
}

/// A file that ends in the midst of a value is damaged.
#[cold]
fn note_if_cut_off(error: Error, lines: &Lines) -> Error {
    let ends_early =
        || serde_json::from_slice::<IgnoredAny>(lines.bytes()).is_err_and(|e| e.is_eof());
    if lines.lacks_line_end() && ends_early() { damaged(error) } else { error }
}

fn parse<T: DeserializeOwned>(
    lines: &mut Lines,
    columns: &[FolderColumn],
    notes: &mut Notes,
    hidden: &mut Option<HiddenDecimals>,
) -> Result<T, BadRecord> {
    let Some(line) = lines.text() else {
        return Err(lines.undecodable());
    };
    // Files that were joined end to end have byte order marks within.
    let line = line.trim_start_matches('\u{feff}');
    let folders = if line.trim_start().starts_with('{') { columns } else { &[] };
    let (mut read, mut mended) = (record(line, folders, notes), None);
    if read.as_ref().is_err_and(serde_json::Error::is_syntax)
        && let Some(quoted) = quote_non_numbers(line)
    {
        read = record(mended.insert(quoted), folders, notes);
    }
    if let Some(hidden) = hidden
        && read.is_ok()
        && let Some(quoted) = hidden.quote(mended.as_deref().unwrap_or(line), &mut |line| {
            record::<T>(line, folders, notes).is_ok()
        })
    {
        read = record(&quoted, folders, notes);
    }
    match read {
        Ok(record) => Ok(record),
        Err(error) => {
            let message = explain(&error, line);
            Err(lines.bad_record(notes.faulty_field(), message))
        }
    }
}

fn record<T: DeserializeOwned>(
    line: &str,
    folders: &[FolderColumn],
    notes: &mut Notes,
) -> serde_json::Result<T> {
    notes.start_line();
    let mut json = serde_json::Deserializer::from_str(line);
    let record = T::deserialize(Lenient { folders, ..Lenient::new(&mut json, notes) })?;
    json.end().map(|()| record)
}

/// Python writes NaN and the infinities bare, which is no JSON. `None` if the line has none.
#[cold]
fn quote_non_numbers(line: &str) -> Option<String> {
    let bare = words(line).filter(|word| matches!(word.text, "NaN" | "Infinity" | "-Infinity"));
    let bare: Vec<_> = bare.collect();
    (!bare.is_empty()).then(|| respelled(line, &bare, quoted))
}

fn explain(error: &serde_json::Error, line: &str) -> String {
    let message = error.to_string().replace(" at line 1 column ", " at column ");
    let line = line.trim();
    if line.contains('\0') {
        format!("{message}; if the file is UTF-16, set the option `encoding`")
    } else if matches!(line, "[" | "{") || line.starts_with("[{") || line.ends_with(',') {
        format!("{message}; JSON Lines has one whole value on each line and no array around them")
    } else if message.starts_with("invalid type: null") {
        format!("{message}; make the field an `Option`")
    } else if message.starts_with("invalid type: string") {
        format!("{message}; read it as a String and parse it")
    } else if message.starts_with("missing field") {
        format!("{message}; make the field an `Option` if a line may lack it")
    } else if error.is_data() {
        // After advice, a position would read as a part of it.
        let advice = message.rsplit_once(" at column ").filter(|(cause, _)| cause.contains("; "));
        advice.map_or(&*message, |(cause, _)| cause).to_owned()
    } else {
        format!("{message}, so {} is not JSON", excerpt(line))
    }
}

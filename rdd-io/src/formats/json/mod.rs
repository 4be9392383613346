//! JSON Lines: one value on each line.

mod de;
mod keys;
mod numbers;
mod object;
mod wrapper;
mod write;

use std::borrow::Cow;

use rdd_core::{CallSite, Driver, Error, Rdd, Result};
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::base::bad_record::excerpt;
use crate::base::damage::damaged;
use crate::formats::text::{self, Lines};
use crate::input::{Files, FolderColumn, batches};
use crate::rows::matching::Matching;
use crate::rows::shape::Shape;
use crate::{BadRecord, TextOptions};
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
        let columns = file.columns_for(Matching::of(&Shape::of::<T>()));
        let mut notes = Notes::default();
        batches(move || {
            loop {
                if !lines.advance_within_split()? {
                    return Ok(None);
                }
                if !lines.bytes().trim_ascii().is_empty() {
                    let record = judge(parse(&mut lines, &columns, &mut notes));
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
) -> Result<T, BadRecord> {
    let Some(line) = lines.text() else {
        return Err(lines.undecodable());
    };
    // Files that were joined end to end have byte order marks within.
    let line = line.trim_start_matches('\u{feff}');
    let folders = if line.trim_start().starts_with('{') { columns } else { &[] };
    let mut text = Cow::Borrowed(line);
    loop {
        notes.start_line();
        let error = {
            let mut json = serde_json::Deserializer::from_str(&text);
            match T::deserialize(Lenient { folders, ..Lenient::new(&mut json, notes) }) {
                Ok(record) => match json.end() {
                    Ok(()) => return Ok(record),
                    Err(error) => error,
                },
                Err(error) => error,
            }
        };
        let Some(quoted) = error.is_syntax().then(|| quote_non_numbers(&text)).flatten() else {
            let message = explain(&error, line);
            return Err(lines.bad_record(notes.faulty_field(), message));
        };
        text = quoted.into();
    }
}

/// Python writes NaN and the infinities bare, which is no JSON. `None` if the line has none.
#[cold]
fn quote_non_numbers(line: &str) -> Option<String> {
    let (mut quoted, mut rest, mut in_string) = (String::new(), line, false);
    while let Some(next) = rest.chars().next() {
        let word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| rest.starts_with(word));
        let length = match (word, next) {
            (Some(word), _) if !in_string => {
                quoted.extend(["\"", word, "\""]);
                rest = &rest[word.len()..];
                continue;
            }
            (_, '\\') => rest.chars().take(2).map(char::len_utf8).sum(),
            _ => next.len_utf8(),
        };
        in_string ^= next == '"';
        quoted.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    (quoted.len() > line.len()).then_some(quoted)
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

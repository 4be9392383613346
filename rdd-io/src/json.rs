//! JSON Lines: one value on each line.

use std::io::Write;
use std::path::Path;

use rdd_core::{Batches, CallSite, Driver, Error, Rdd, Result};
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde::{Serialize, forward_to_deserialize_any};

use crate::bad_record::excerpt;
use crate::input::{FolderColumn, batches};
use crate::matching::Matching;
use crate::text::{self, Lines};
use crate::text_cell::TextCell;
use crate::{BadRecord, TextOptions, output};

/// `judge` decides what becomes of a bad record. It may capture nothing.
pub(crate) fn source<T: DeserializeOwned, U: Send + 'static>(
    driver: &Driver,
    site: CallSite,
    path: &Path,
    options: TextOptions,
    judge: impl Fn(Result<T, BadRecord>) -> Result<U> + Copy + Send + Sync + 'static,
) -> Result<Rdd<U>> {
    text::line_source(driver, site, path, options, move |mut lines, file| {
        let columns = Matching::of::<T>().folder_columns(&file.columns);
        batches(move || {
            while lines.advance_within_split()? {
                if !lines.bytes().trim_ascii().is_empty() {
                    return Ok(Some((judge(parse(&mut lines, &columns))?, lines.bytes().len())));
                }
            }
            Ok(None)
        })
    })
}

pub(crate) fn write<T: Serialize + Send + 'static>(
    records: Batches<T>,
    file: &mut dyn Write,
) -> Result<()> {
    output::write_records(records, file, |record, buffer: &mut Vec<u8>| {
        serde_json::to_writer(&mut *buffer, record).map_err(|error| {
            Error::invalid_data(format!("cannot write a record as JSON: {error}"))
        })?;
        buffer.push(b'\n');
        Ok(())
    })
}

fn parse<T: DeserializeOwned>(lines: &mut Lines, columns: &[FolderColumn]) -> Result<T, BadRecord> {
    let Some(line) = lines.text() else {
        return Err(lines.undecodable());
    };
    // Files that were joined end to end have byte order marks within.
    let line = line.trim_start_matches('\u{feff}');
    let mut json = serde_json::Deserializer::from_str(line);
    let record = match columns.is_empty() || !line.trim_start().starts_with('{') {
        true => T::deserialize(&mut json),
        false => T::deserialize(WithColumns { inner: &mut json, columns }),
    };
    match record.and_then(|record| json.end().map(|()| record)) {
        Ok(record) => Ok(record),
        Err(error) => {
            let (field, message) = (faulty_field::<T>(line), explain(&error, line));
            Err(lines.bad_record(field, message))
        }
    }
}

/// Reads the line again, the slow way that keeps track of fields.
fn faulty_field<T: DeserializeOwned>(line: &str) -> Option<String> {
    let mut json = serde_json::Deserializer::from_str(line);
    let error = serde_path_to_error::deserialize::<_, T>(&mut json).err()?;
    let path = error.path();
    let is_known = |segment: &_| !matches!(segment, serde_path_to_error::Segment::Unknown);
    (path.iter().len() > 0 && path.iter().all(is_known)).then(|| path.to_string())
}

fn explain(error: &serde_json::Error, line: &str) -> String {
    let message = error.to_string().replace(" at line 1 column ", " at column ");
    let line = line.trim();
    if line.contains('\0') {
        format!("{message}; if the file is UTF-16, set the option `encoding`")
    } else if matches!(line, "[" | "{") || line.starts_with("[{") || line.ends_with(',') {
        format!("{message}; JSON Lines has one whole value on each line and no array around them")
    } else if error.is_data() {
        message
    } else {
        format!("{message}, so {} is not JSON", excerpt(line))
    }
}

/// Wraps in turn the deserializer of an object, its visitor and its entries, to add the columns
/// that the object does not have itself.
struct WithColumns<I, C> {
    inner: I,
    columns: C,
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for WithColumns<D, &[FolderColumn]> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_map(WithColumns { inner: visitor, columns: self.columns })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for WithColumns<V, &[FolderColumn]> {
    type Value = V::Value;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.inner.expecting(f)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        let columns = self.columns.iter().rev().collect();
        self.inner.visit_map(WithColumns { inner: Some(entries), columns })
    }
}

/// `inner` is `None` once the object's own entries are read; `columns` are those still to come.
impl<'de, A: MapAccess<'de>> MapAccess<'de> for WithColumns<Option<A>, Vec<&FolderColumn>> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        if let Some(entries) = &mut self.inner
            && let Some(key) = entries.next_key::<String>()?
        {
            self.columns.retain(|(name, _)| *name != key);
            return seed
                .deserialize(TextCell::new(Some(&key)))
                .map(Some)
                .map_err(de::Error::custom);
        }
        self.inner = None;
        self.columns
            .last()
            .map(|(name, _)| seed.deserialize(StrDeserializer::new(name)))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        if let Some(entries) = &mut self.inner {
            return entries.next_value_seed(seed);
        }
        let (name, value) =
            self.columns.pop().ok_or_else(|| de::Error::custom("no value is left"))?;
        seed.deserialize(TextCell::new(value.as_deref()))
            .map_err(|error| de::Error::custom(format_args!("the folder column `{name}`: {error}")))
    }
}

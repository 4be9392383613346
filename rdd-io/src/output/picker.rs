//! Picks the values of the partition fields out of a record, as text.

use std::collections::BTreeMap;

use rdd_core::{Error, Result};
use serde::Serialize;

use crate::SaveOptions;
use crate::base::key_value::{KeyKind, KeyValue};
use crate::rows::values::{Content, KnownKind, Row};
use crate::tables::partitions::spelling;

/// A field as the record has it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct PickedField {
    /// `None` if the record has no such field.
    content: Option<Content>,
    kind: Option<KnownKind>,
    text: String,
}

impl PickedField {
    /// `None` if the record has no such field.
    pub(super) fn as_key(&self) -> Option<KeyValue> {
        let kind = match (self.content?, self.kind) {
            (Content::Null, _) => return Some(KeyValue::default()),
            (_, Some(KnownKind::Decimal)) => KeyKind::Decimal,
            (_, Some(KnownKind::Uuid)) => KeyKind::Uuid,
            (_, Some(KnownKind::Date | KnownKind::Local | KnownKind::Instant | KnownKind::Utc)) => {
                KeyKind::Moment
            }
            (Content::Number, _) if self.text == "true" || self.text == "false" => KeyKind::Truth,
            (Content::Number, _) => KeyKind::Number,
            _ => KeyKind::Text,
        };
        let text = self.kind.and_then(|kind| spelling(kind, &self.text));
        Some(KeyValue { kind, text: text.or_else(|| Some(self.text.clone())) })
    }
}

pub(super) struct Picker {
    pub keys: Vec<String>,
    /// Those of the last record, one for each key.
    pub values: Vec<PickedField>,
    row: Row,
}

impl Picker {
    pub(super) fn new(keys: &[String]) -> Self {
        let values = vec![PickedField::default(); keys.len()];
        Self { keys: keys.to_vec(), values, row: Row::of_fields(keys) }
    }

    pub(super) fn pick<T: Serialize>(&mut self, record: &T) -> Result<()> {
        let is_filled = self.row.fill(record).is_ok();
        self.take_values(is_filled)
    }

    fn take_values(&mut self, is_filled: bool) -> Result<()> {
        let Row { cells, text, field, .. } = &self.row;
        if !is_filled || cells.iter().any(|cell| cell.name.is_none()) {
            return Err(Error::invalid_input(match field {
                Some(key) => {
                    format!("`{key}` cannot name a folder; make it text, an integer or a date")
                }
                None => "`partition_by` needs records with named fields".to_owned(),
            }));
        }
        for (key, value) in self.keys.iter().zip(&mut self.values) {
            let cell = cells.iter().rfind(|cell| cell.name.as_deref() == Some(key));
            value.content = cell.map(|cell| cell.content);
            value.kind = cell.and_then(|cell| cell.kind);
            cell.map_or("", |cell| &text[cell.span.clone()]).clone_into(&mut value.text);
        }
        Ok(())
    }
}

impl SaveOptions {
    /// Replaces exactly the partitions in which `key` has one of the values, also those that get no
    /// records. A record outside them fails the job. `key` must be one of `partition_by`, and no
    /// other save mode may be set.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # #[derive(Clone, serde::Serialize, serde::Deserialize)]
    /// # struct Visit { day: u32, person: String }
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let table = folder.path().join("visits");
    /// let by_day = rdd::SaveOptions::default().partition_by(["day"]);
    /// let visits = [(1, "ada"), (2, "bo")].map(|(day, name)| Visit { day, person: name.into() });
    /// ctx.parallelize(visits, 1).save_as_json_with(&table, by_day.clone())?;
    ///
    /// let others = ctx.json_file::<Visit>(&table)?.filter(|visit| visit.person != "ada");
    /// others.save_as_json_with(&table, by_day.replace_partitions("day", [1, 2]))?;
    /// assert_eq!(ctx.json_file::<Visit>(&table)?.map(|visit| visit.day).collect()?, [2]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[must_use]
    pub fn replace_partitions(
        mut self,
        key: impl Into<String>,
        values: impl IntoIterator<Item: Serialize>,
    ) -> Self {
        let key = key.into();
        let mut picker = Picker::new(std::slice::from_ref(&key));
        let values = values.into_iter().map(|value| {
            picker.pick(&BTreeMap::from([(&key, value)]))?;
            Ok(picker.values[0].as_key().unwrap_or_default())
        });
        let values = values.collect::<Result<_>>();
        let values = values.map_err(|error| format!("a value of `replace_partitions`: {error}"));
        self.replaced = Some((key, values));
        self
    }
}

//! Picks the values of the partition fields out of a record, as text.

use rdd_core::{Error, Result};
use serde::Serialize;

use crate::rows::values::{Content, Row};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Value {
    /// `None` if the record has no such field.
    pub content: Option<Content>,
    pub text: String,
}

pub(super) struct Picker {
    pub keys: Vec<String>,
    /// Those of the last record, one for each key.
    pub values: Vec<Value>,
    row: Row,
}

impl Picker {
    pub(super) fn new(keys: &[String]) -> Self {
        let values = vec![Value::default(); keys.len()];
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
            cell.map_or("", |cell| &text[cell.span.clone()]).clone_into(&mut value.text);
        }
        Ok(())
    }
}

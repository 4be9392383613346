//! JSON Lines as the format of a table: the columns of a file that is there.

use std::collections::BTreeMap;

use rdd_core::Result;
use serde_json::Value;

use crate::SaveOptions;
use crate::tables::columns::{Column, Columns, Holds};
use crate::tables::layout::{Format, Sample};

const SAMPLE_LINES: usize = 200;

pub(super) const FORMAT: Format =
    Format { name: "JSON", extensions: &["json", "jsonl", "ndjson"], columns: stored_columns };

fn stored_columns(file: &Sample, _: &SaveOptions) -> Result<Option<Columns>> {
    let Some(lines) = file.lines()? else { return Ok(None) };
    let values = lines.iter().take(SAMPLE_LINES).filter_map(|line| serde_json::from_str(line).ok());
    let values: Vec<Value> = values.collect();
    if values.is_empty() && lines.first().is_some_and(|line| !line.trim_start().starts_with('{')) {
        return Ok(None);
    }
    let mut found = BTreeMap::<&String, Vec<&Value>>::new();
    for (key, value) in values.iter().filter_map(Value::as_object).flatten() {
        found.entry(key).or_default().extend(Some(value).filter(|value| !value.is_null()));
    }
    let column = |(name, cells): (&String, Vec<&Value>)| {
        let mut families = Vec::from_iter(cells.iter().map(|cell| family(cell)));
        families.dedup();
        let holds = if let [only] = families[..] { Holds::values(only) } else { Holds::Anything };
        Column { name: name.clone(), holds, is_required: cells.len() == values.len() }
    };
    Ok(Some(found.into_iter().map(column).collect()))
}

/// As [`fields_of`](crate::output::fields_of) names them.
fn family(value: &Value) -> &'static str {
    match value {
        Value::String(word) if !["NaN", "Infinity", "-Infinity"].contains(&&**word) => Holds::TEXT,
        Value::Bool(_) => "truth values",
        Value::Array(_) => "lists",
        Value::Object(_) => "objects",
        _ => "numbers",
    }
}

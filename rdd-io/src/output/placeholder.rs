//! The file that stands for a CSV or JSON result without records.
//!
//! DuckDB and Polars fail on a pattern that matches no file, and pyarrow on an empty file. So this
//! one has the extension that patterns ask for, and a hidden name that pyarrow passes over.

use rdd_core::Result;
use rdd_core::storage::{CheckpointStorage, Durability};

use super::plan::WritePlan;
use crate::base::url;
use crate::tables::names::{PLACEHOLDER, is_placeholder};

/// Adds or removes it after a commit. A write of the whole folder has removed any earlier one.
pub(super) fn update(
    store: &dyn CheckpointStorage,
    plan: &WritePlan,
    has_records: bool,
) -> Result<()> {
    let name = format!("{PLACEHOLDER}{}", plan.extension);
    if !is_placeholder(&name) {
        return Ok(());
    }
    let url = url::join(&plan.folder, &name);
    match (has_records, plan.mode.is_whole()) {
        (false, true) => store.put(&url, &contents(plan)?, Durability::Machine),
        (true, false) => store.delete(&url),
        _ => Ok(()),
    }
}

/// Without a record the columns are not known, but Polars needs a header.
fn contents(plan: &WritePlan) -> Result<Vec<u8>> {
    let has_header = plan.options.header && plan.extension.starts_with(".csv");
    let text = if has_header { "value\n" } else { "" };
    let (compression, mut bytes) = (super::compression(&plan.options), Vec::new());
    compression.compress(&mut bytes, |file| Ok(file.write_all(text.as_bytes())?))?;
    Ok(bytes)
}

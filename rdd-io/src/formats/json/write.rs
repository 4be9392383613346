//! Writes records as JSON Lines.

use std::path::Path;

use rdd_core::{CallSite, Error, Rdd, Result};
use serde::Serialize;

use super::exact::Exact;
use super::table::FORMAT;
use crate::{SaveOptions, output};

pub(crate) fn save<T: Serialize + Send + 'static>(
    site: CallSite,
    rdd: &Rdd<T>,
    path: &Path,
    options: &SaveOptions,
) -> Result<()> {
    let columns = |record: &T, _: &SaveOptions| output::fields_of(record);
    output::save_lines(site, rdd, path, options, &FORMAT, (columns, |_: &T| None), |options| {
        let keys = options.partition_by.clone();
        move |record: &T, buffer: &mut Vec<u8>| {
            serde_json::to_writer(&mut *buffer, &Exact::without(&keys, record)).map_err(
                |error| Error::invalid_data(format!("cannot write a record as JSON: {error}")),
            )?;
            buffer.push(b'\n');
            Ok(0)
        }
    })
}

//! Deletes the rows that a closure picks.

use rdd_core::{CallSite, Result};
use serde::de::DeserializeOwned;

use super::edits::{Edits, by_partition};
use crate::log::DataFile;
use crate::read::View;
use crate::write::{Operation, Write};

pub(crate) fn delete_where<T: DeserializeOwned + 'static>(
    site: CallSite,
    view: &View,
    is_deleted: impl Fn(&T) -> bool + Clone + Send + Sync + 'static,
) -> Result<u64> {
    let write = Write::on(&view.driver, Operation::Delete, &view.version)?;
    let pick = move |record: &T| is_deleted(record).then_some(());
    let found_in = |files: &[DataFile]| view.source(site.clone(), files).picked(pick.clone());
    let files = by_partition(view.files()?);
    let concerns = |added: &[DataFile]| {
        let mut selected = Vec::new();
        for file in added {
            if view.selection.may_admit(&view.version.layout, file)? {
                selected.push(file.clone());
            }
        }
        Ok(!found_in(&selected)?.is_empty()?)
    };
    let edits = found_in(&files)?.map(|((), place)| (place, ()));
    Edits { site: site.clone(), write, files: &files, edits, concerns: &concerns }
        .commit(|_| Ok(Box::new(|_, _| Ok(None))))
}

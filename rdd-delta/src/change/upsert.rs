//! Replaces the rows that have the key of a record, and adds the other records.

use rdd_core::{Batches, Broadcast, CallSite, Data, Error, Key, Rdd, Result, TaskContext};

use super::edits::{Edits, by_partition};
use super::key_filter::{KeyFilter, MOST_KEYS};
use super::rewrite::{NEW, Replace};
use crate::log::{DataFile, TableLayout};
use crate::read::{Selection, View};
use crate::write::{Encoder, Fit, Operation, Write};

pub(crate) fn upsert<T: Data, K: Key>(
    site: CallSite,
    view: &View,
    records: &Rdd<T>,
    key: impl Fn(&T) -> K + Clone + Send + Sync + 'static,
) -> Result<()> {
    // A key that lay outside the selection would be added a second time.
    let view = View { selection: Selection::default(), ..view.clone() };
    let write = Write::on(&view.driver, Operation::Upsert, &view.version)?;
    Encoder::new::<T>(write.layout(), Fit::Part)?;
    let files = by_partition(view.files()?);

    let parts = records.num_partitions().max(view.driver.default_parallelism());
    let keyed = records.key_by(key.clone()).map_values(Some).reduce_by_key_with(parts, |_, _| None);
    let filter = Broadcast::new(key_filter(site.clone(), &keyed)?);
    let pick = move |row: &T| Some(key(row)).filter(|key| filter.may_hold(key));
    let found_in = |files: &[DataFile]| view.source(site.clone(), files).picked(pick.clone());

    let edits =
        keyed.left_outer_join(&found_in(&files)?).map_partitions_with_index(|part, pairs| {
            (0..).zip(pairs).filter_map(move |(number, (_, (record, place)))| {
                Some((place.unwrap_or((NEW, part as u64, number)), record?))
            })
        });
    let concerns =
        |added: &[DataFile]| Ok(!added.is_empty() && !keyed.join(&found_in(added)?).is_empty()?);
    Edits { site: site.clone(), write, files: &files, edits, concerns: &concerns }
        .commit(replacing::<T>)
        .map(drop)
}

fn replacing<T: Data>(layout: &TableLayout) -> Result<Replace<T>> {
    let mut encoder = Encoder::new::<T>(layout, Fit::Part)?;
    // New rows get no default values, so the records must name the columns that have any.
    let unfit_for_new = Encoder::new::<T>(layout, Fit::Whole).err();
    Ok(Box::new(move |records, old| match (&unfit_for_new, old) {
        (Some(error), None) => Err(error.clone().context("a record has a key that no row has")),
        _ => encoder.encode(records, old).map(Some),
    }))
}

/// Fails if a key has no record, because it had several.
fn key_filter<K: Key, T: Data>(site: CallSite, keyed: &Rdd<(K, Option<T>)>) -> Result<KeyFilter> {
    let most = Broadcast::new(MOST_KEYS / keyed.num_partitions());
    let hashes = move |_: &TaskContext, pairs: Batches<(K, Option<T>)>| {
        let mut hashes = Some(Vec::new());
        pairs.try_for_each_slice(|pairs| {
            if let Some((key, _)) = pairs.iter().find(|(_, record)| record.is_none()) {
                let key = serde_json::to_string(key).unwrap_or_default();
                return Err(Error::invalid_data(format!(
                    "two records to upsert have the key {key}"
                ))
                .advice("choose one of them first, with `reduce_by_key`"));
            }
            hashes.take_if(|hashes| hashes.len() > *most);
            if let Some(hashes) = &mut hashes {
                hashes.extend(pairs.iter().map(|(key, _)| KeyFilter::hash(key)));
            }
            Ok(())
        })?;
        Ok(hashes)
    };
    let parts = keyed.context().job(site, |job| job.run(keyed, hashes.clone()))?;
    Ok(KeyFilter::new(parts.into_iter().collect::<Option<Vec<_>>>().map(|parts| parts.concat())))
}

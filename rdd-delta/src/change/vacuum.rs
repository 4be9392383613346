//! Deletes the files that no retained version has.

use std::collections::HashSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use delta_kernel::table_features::Operation;
use rdd_core::storage::ObjectInfo;
use rdd_core::{Error, Result};
use rdd_io::table_format::is_hidden;

use crate::base::error::ours;
use crate::base::location::{Location, unescaped};
use crate::log::{Action, DataFile, Version};
use crate::write::GRACE;

const DEFAULT_RETENTION: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub(crate) fn vacuum(version: &Version, older_than: Duration) -> Result<u64> {
    let (location, now) = (&version.layout.location, SystemTime::now());
    let store = version.engine.stores.get(&location.folder)?;
    let (root, log) = (format!("{location}/"), format!("{location}/_delta_log"));
    // Before the log is read, so that it knows of every listed file that has been committed.
    let objects = store.list(&location.folder, &|url| url != log)?;
    let latest = version.refreshed()?;
    check_allowed(&latest, older_than)?;

    let before = |age| now.checked_sub(age).unwrap_or(UNIX_EPOCH);
    let (mut needed, mut expired) = (HashSet::new(), HashSet::new());
    for file in latest.files(|_, _| Ok(true))? {
        needed.extend(urls(location, &file)?);
    }
    let mut note = |Action { file, is_removal, .. }| {
        if is_removal {
            let time = UNIX_EPOCH + Duration::from_millis(file.time.max(0) as u64);
            let urls = urls(location, &file)?;
            if time > before(older_than) { &mut needed } else { &mut expired }.extend(urls);
        }
        Ok(())
    };
    latest.for_each_action(&mut note)?;
    // A checkpoint has only the removals within the table's own retention.
    latest.for_each_action_in(latest.commits()?, &mut note)?;

    // An absolute path may lead into the table's folder by another way.
    let elsewhere = needed.iter().filter(|url| !url.starts_with(&root));
    let elsewhere = HashSet::<_>::from_iter(elsewhere.map(|url| name(url)));
    let objects = objects.unwrap_or_default();
    let inner_tables = objects.iter().filter_map(|object| object.url.split_once("_delta_log/"));
    let inner_tables =
        HashSet::<_>::from_iter(inner_tables.map(|it| it.0).filter(|it| *it != root));
    let is_garbage = |ObjectInfo { url, modified, .. }: &&ObjectInfo| {
        let is_stray = is_data(&url[root.len()..])
            && *modified < before(older_than.max(GRACE))
            && !inner_tables.iter().any(|table| url.starts_with(table));
        !needed.contains(url)
            && !elsewhere.contains(name(url))
            && (is_stray || expired.contains(url))
    };
    let garbage =
        Vec::from_iter(objects.iter().filter(is_garbage).map(|object| object.url.clone()));
    store.delete_all(&garbage).map(|()| garbage.len() as u64)
}

fn check_allowed(version: &Version, older_than: Duration) -> Result<()> {
    let table = version.snapshot.table_configuration();
    table.ensure_operation_supported(Operation::Write).map_err(|error| version.explain(error))?;
    let retention = table.table_properties().deleted_file_retention_duration;
    match retention.unwrap_or(DEFAULT_RETENTION) {
        retention if older_than < retention => Err(Error::invalid_input(format!(
            "{} has a retention of {retention:?}, so its files cannot go after {older_than:?}",
            version.layout.location
        ))
        .advice("wait, or lower its property `delta.deletedFileRetentionDuration`")),
        _ => Ok(()),
    }
}

/// That of the file, and of its deletion vector.
fn urls(location: &Location, file: &DataFile) -> Result<impl Iterator<Item = String> + use<>> {
    let vector = match &file.deleted_rows {
        Some(vector) => vector.descriptor()?.absolute_path(&location.root).map_err(ours)?,
        None => None,
    };
    Ok(vector.map(|url| unescaped(&url)).into_iter().chain([location.resolve(&file.path)?]))
}

fn name(url: &str) -> &str {
    url.rsplit('/').next().unwrap_or(url)
}

/// Whether a file that the log does not name is of a kind that writers leave behind.
fn is_data(path: &str) -> bool {
    !path.split('/').any(is_hidden)
        && (path.ends_with(".parquet") || name(path).starts_with("deletion_vector_"))
}

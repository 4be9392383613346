//! Saves an RDD as a table, in any of the modes.

use std::collections::HashSet;
use std::path::Path;

use delta_kernel::table_features::ColumnMappingMode;
use rdd_core::plumbing::{provenance_of, run_in_portions};
use rdd_core::storage::Stores;
use rdd_core::{Batches, Broadcast, CallSite, Data, Error, ErrorKind, Rdd, Result, TaskContext};
use rdd_io::SaveOptions;
use rdd_io::table_format::{self, Mode, NewRows, flatten, pieces};

use super::commit::{conflict, exists};
use super::encoder::schema_for;
use super::files::EXTENSION;
use super::{Change, Encoder, Fit, NewFile, Operation, Target, Write, write_files};
use crate::base::location::Location;
use crate::log::{Action, DataFile, Partition, TableLayout, Version, parse_value, spell_value};
use crate::read::Seen;

pub(crate) fn save<T: Data>(
    site: CallSite,
    rdd: &Rdd<T>,
    path: &Path,
    options: &SaveOptions,
) -> Result<()> {
    let (driver, location) = (rdd.context(), Location::new(table_format::resolve(path)?)?);
    // Another job may make the table between our two looks at it.
    let prepared = prepare(rdd, &location, options).or_else(|error| match error.kind() {
        ErrorKind::AlreadyExists => prepare(rdd, &location, options),
        _ => Err(error),
    });
    let Some((write, mut scope)) = prepared? else { return Ok(()) };
    let added = write.run(|target| {
        let task = move |task: &TaskContext, records| write_records(task, &target, records);
        driver.job(site, |job| run_in_portions(job, rdd, task.clone()))
    })?;
    if let Scope::Partitions(partitions) = &mut scope {
        partitions.extend(added.iter().map(|file| file.partition.clone()));
    }
    let layout = write.layout();
    let removes = |file: &DataFile| scope.covers(layout, file);
    let is_upset_by = |added: &[Action]| {
        added.iter().try_fold(false, |any, action| Ok(any || removes(&action.file)?))
    };
    if let Some(base) = write.base().filter(|_| !matches!(scope, Scope::Nothing)) {
        let seen = provenance_of::<Seen, _>(rdd);
        let checked = seen.iter().try_for_each(|seen| check_unchanged(seen, base, &scope));
        checked.inspect_err(|_| write.delete_files())?;
    }
    write.commit(&Change { added, removes: &removes, is_upset_by: &is_upset_by })
}

/// Checks all that can be checked before a task runs. `None` if the write has been made before.
fn prepare<T: Data>(
    rdd: &Rdd<T>,
    location: &Location,
    options: &SaveOptions,
) -> Result<Option<(Write, Scope)>> {
    let (driver, mut options) = (rdd.context(), options.clone());
    let base = Version::latest(driver.stores(), location)?;
    if let Some(base) = base.as_ref().filter(|_| options.partition_by.is_empty()) {
        options.partition_by = base.layout.key_names();
    }
    let mode = Mode::of(&options)?;
    let layout = match &base {
        Some(base) if options.once.as_ref().map_or(Ok(false), |key| base.has_write(key))? => {
            return Ok(None);
        }
        Some(_) if mode == Mode::Create => return Err(exists(location)),
        Some(base) => with_keys(&base.layout, &options.partition_by)?,
        None => {
            check_empty(driver.stores(), location)?;
            let (schema, keys) = (schema_for::<T>(&options)?, &options.partition_by);
            TableLayout::new(location.clone(), schema, ColumnMappingMode::None, keys)?
        }
    };
    Encoder::new::<T>(&layout, Fit::Whole)?;
    let (operation, scope) = match mode {
        Mode::Create => (Operation::Create, Scope::Nothing),
        Mode::Append => (Operation::Append, Scope::Nothing),
        Mode::Overwrite => (Operation::Overwrite, Scope::All),
        Mode::OverwritePartitions => (Operation::Overwrite, Scope::Partitions(HashSet::new())),
        Mode::ReplacePartitions(key, values) => {
            let field = layout.key_field(key);
            let values =
                values.iter().map(|it| spell_value(&parse_value(field, it.text.as_deref())?));
            (Operation::Overwrite, Scope::Values(key, values.collect::<Result<_>>()?))
        }
    };
    let allowed = match &scope {
        Scope::Values(key, values) => Some((*key, values.clone())),
        _ => None,
    };
    Ok(Some((Write::new(driver, operation, base.as_ref(), layout, options, allowed)?, scope)))
}

fn write_records<T: Data>(
    task: &TaskContext,
    target: &Broadcast<Target>,
    records: Batches<T>,
) -> Result<Vec<NewFile>> {
    let mut encoder = Encoder::new::<T>(&target.layout, Fit::Whole)?;
    let encoded = records.map(move |records| {
        let encode = |records| Ok(NewRows { batch: encoder.encode(records, None)?, leads: false });
        pieces(&records?).map(encode).collect()
    });
    write_files(task, target, flatten(encoded))
}

fn with_keys(layout: &TableLayout, keys: &[String]) -> Result<TableLayout> {
    let positions = keys.iter().map(|key| layout.key(key).ok());
    if positions.eq((0..layout.keys.len()).map(Some)) {
        return Ok(layout.clone());
    }
    let (location, own) = (&layout.location, layout.key_names());
    let message = format!("`partition_by` is {keys:?}, but {location} is partitioned by {own:?}");
    Err(Error::invalid_input(message).advice("use the table's keys, or leave the option out"))
}

/// A table would hide the files that are there, and its vacuum would delete them.
fn check_empty(stores: &Stores, Location { folder, .. }: &Location) -> Result<()> {
    let store = stores.get(folder)?;
    let is_foreign = |url: &&String| {
        let mut names = url[folder.len()..].split('/');
        !url.ends_with(EXTENSION) && !names.any(table_format::is_hidden)
    };
    let objects = match store.head(folder)? {
        Some(file) => vec![file],
        None => store.list(folder, &|_| true)?.unwrap_or_default(),
    };
    objects.iter().map(|object| &object.url).find(is_foreign).map_or(Ok(()), |url| {
        let message = format!("{folder} is no Delta table, but holds {url}");
        Err(Error::new(ErrorKind::AlreadyExists, message).advice("choose another folder"))
    })
}

/// Fails if the save would replace rows that changed after its job had opened the table.
fn check_unchanged(seen: &Seen, base: &Version, scope: &Scope) -> Result<()> {
    if seen.table != base.id() {
        return Ok(());
    }
    base.for_each_action_in(
        seen.version + 1..=base.number(),
        |Action { file, changes_rows, .. }| {
            let layout = &base.layout;
            match changes_rows
                && scope.covers(layout, &file)?
                && seen.selection.may_admit(layout, &file)?
            {
                true => {
                    Err(conflict(&layout.location, "changed rows that this one read and replaces"))
                }
                false => Ok(()),
            }
        },
    )
}

/// What a save replaces.
enum Scope {
    Nothing,
    All,
    Partitions(HashSet<Partition>),
    /// The partitions in which one key has any of these values.
    Values(usize, HashSet<Option<String>>),
}

impl Scope {
    fn covers(&self, layout: &TableLayout, file: &DataFile) -> Result<bool> {
        Ok(match (self, &file.partition) {
            (Self::Nothing, _) => false,
            (Self::All, _) | (_, None) => true,
            (Self::Partitions(all), Some(own)) => all.contains(&layout.respelled(own)?),
            (Self::Values(key, all), Some(own)) => all.contains(&layout.respelled(own)?[*key]),
        })
    }
}

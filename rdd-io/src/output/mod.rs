//! What all sinks share: running the job, cutting its records into files, and committing those.

mod attempt;
mod commit;
mod folders;
mod lines;
mod picker;
mod pieces;
mod placeholder;
mod plan;
mod write_id;

use std::io::Write;
use std::path::Path;

use rdd_core::{Batches, Broadcast, CallSite, Driver, Error, Rdd, Result, TaskContext};

use crate::{Compression, SaveOptions};
pub(crate) use attempt::Attempt;
use attempt::Written;
use commit::OpenWrite;
pub(crate) use folders::no_field_left;
#[cfg(feature = "parquet")]
pub(crate) use folders::{FolderId, Folders, no_such_field};
pub(crate) use lines::save_lines;
#[cfg(feature = "parquet")]
pub(crate) use pieces::{Piece, Pieces, WriteFile, flatten};
use plan::WritePlan;

/// Sinks hand the store pieces of about this size, which are still in the CPU's cache.
pub(crate) const WRITE_BYTES: usize = 256 << 10;

/// Saves each partition as the files that `write` adds to its attempt. It may capture only handles.
pub(crate) fn save<T: Send + 'static>(
    site: CallSite,
    rdd: &Rdd<T>,
    path: &Path,
    options: &SaveOptions,
    extension: &str,
    write: impl Fn(&mut Attempt, Batches<T>) -> Result<()> + Clone + Send + Sync + 'static,
) -> Result<()> {
    save_rows(site, rdd, path, options, extension, move |attempt, records| {
        let task = attempt.task.clone();
        write(attempt, records.counting(move |count| task.count_records_written(count)))
    })
}

/// As [`save`], for records that hold many rows, which `write` counts as written.
pub(crate) fn save_rows<T: Send + 'static>(
    site: CallSite,
    rdd: &Rdd<T>,
    path: &Path,
    options: &SaveOptions,
    extension: &str,
    write: impl Fn(&mut Attempt, Batches<T>) -> Result<()> + Clone + Send + Sync + 'static,
) -> Result<()> {
    let driver = rdd.context();
    let plan = WritePlan::new(driver.stores(), path, options, extension, rdd.num_partitions())?;
    let shared = Broadcast::new(plan.clone());
    let task = move |task: &TaskContext, batches: Batches<T>| {
        Attempt::run(task, &shared, |attempt| write(attempt, batches))
    };
    commit_job(driver, &plan, &|| driver.job(site.clone(), |job| job.run(rdd, task.clone())))
}

fn commit_job(
    driver: &Driver,
    plan: &WritePlan,
    job: &dyn Fn() -> Result<Vec<Written>>,
) -> Result<()> {
    let store = driver.stores().get(&plan.folder)?;
    let write = OpenWrite::start(&*store, plan)?;
    let mut all = Written::default();
    for written in job().inspect_err(|_| write.abort())? {
        all.parts.extend(written.parts);
        all.text_keys.extend(written.text_keys);
    }
    let has_records = !all.parts.is_empty();
    write.commit(all)?;
    placeholder::update(&*store, plan, has_records)
}

/// As [`save`], for a format without fields, whose files are compressed as a whole on request.
pub(crate) fn save_stream<T: Send + 'static>(
    site: CallSite,
    rdd: &Rdd<T>,
    path: &Path,
    options: &SaveOptions,
    write: impl Fn(Batches<T>, &mut dyn Write) -> Result<()> + Clone + Send + Sync + 'static,
) -> Result<()> {
    if !options.partition_by.is_empty() {
        return Err(Error::invalid_input(format!("{site} cannot use `partition_by`"))
            .advice("save as Parquet, CSV or JSON"));
    }
    save(site, rdd, path, options, &extension_with("", options), move |attempt, records| {
        let compression = compression(attempt.options());
        attempt.write_records(records, &mut |records, file| {
            compression.compress(file, |file| write(records, file)).map(|()| true)
        })
    })
}

fn compression(options: &SaveOptions) -> Compression {
    options.compression.unwrap_or(Compression::None)
}

fn extension_with(extension: &str, options: &SaveOptions) -> String {
    format!("{extension}{}", compression(options).extension())
}

/// How much a task gathers by partition at a time. It cannot spill, and is held twice for a moment.
pub(crate) fn window_bytes(task: &TaskContext) -> usize {
    (task.memory_share() / 16).clamp(256 << 10, 32 << 20) as usize
}

/// Writes records that `format` appends to a buffer.
pub(crate) fn write_records<T: Send + 'static, B: Buffer>(
    batches: Batches<T>,
    file: &mut dyn Write,
    mut format: impl FnMut(&T, &mut B) -> Result<()>,
) -> Result<()> {
    let mut buffer = B::default();
    batches.try_for_each_slice(|records| {
        for record in records {
            format(record, &mut buffer)?;
            if buffer.as_ref().len() >= WRITE_BYTES {
                file.write_all(buffer.as_ref())?;
                buffer.clear();
            }
        }
        Ok(())
    })?;
    Ok(file.write_all(buffer.as_ref())?)
}

/// Text or bytes on their way to a file.
pub(crate) trait Buffer: Default + AsRef<[u8]> {
    fn clear(&mut self);
}

impl Buffer for String {
    fn clear(&mut self) {
        String::clear(self);
    }
}

impl Buffer for Vec<u8> {
    fn clear(&mut self) {
        Vec::clear(self);
    }
}

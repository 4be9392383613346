//! What all sinks share: running the job, and committing its files.

mod commit;
pub(crate) mod markers;

use std::io::Write;
use std::path::Path;

use rdd_core::{Batches, Broadcast, CallSite, Rdd, Result, TaskContext};

use crate::{Compression, SaveOptions, url};
use commit::FolderWrite;

/// Sinks hand the store pieces of about this size, which are still in the CPU's cache.
pub(crate) const WRITE_BYTES: usize = 256 << 10;

/// Saves each partition as a file that `write` fills, or as none if `write` returns `false`. It
/// may capture only handles.
pub(crate) fn save<T: Send + 'static>(
    site: CallSite,
    rdd: &Rdd<T>,
    path: &Path,
    options: &SaveOptions,
    extension: &str,
    write: impl Fn(&TaskContext, Batches<T>, &mut (dyn Write + Send)) -> Result<bool>
    + Clone
    + Send
    + Sync
    + 'static,
) -> Result<()> {
    let driver = rdd.context();
    let folder = url::resolve(path)?;
    let store = driver.stores().get(&folder)?;
    let output =
        FolderWrite::start(&*store, folder, extension, rdd.num_partitions(), options.overwrite)?;
    let shared = Broadcast::new(output.clone());
    let task = move |task: &TaskContext, batches: Batches<T>| {
        shared.write_part(task, |file| write(task, batches, file))
    };
    let parts = driver.job(site, |job| job.run(rdd, task.clone()));
    let parts = parts.inspect_err(|_| output.abort(&*store))?;
    output.commit(&*store, parts.into_iter().flatten().collect())
}

/// As [`save`], for a format whose files are compressed as a whole if the options say so.
pub(crate) fn save_stream<T: Send + 'static>(
    site: CallSite,
    rdd: &Rdd<T>,
    path: &Path,
    options: &SaveOptions,
    extension: &str,
    write: impl Fn(Batches<T>, &mut dyn Write) -> Result<()> + Clone + Send + Sync + 'static,
) -> Result<()> {
    let compression = Broadcast::new(options.compression.unwrap_or(Compression::None));
    let extension = format!("{extension}{}", compression.extension());
    save(site, rdd, path, options, &extension, move |_, batches, file| {
        compression.compress(file, |file| write(batches, file)).map(|()| true)
    })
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

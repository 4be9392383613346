//! Files as bytes: whole, or cut into records of one length.

use std::io::{BufReader, Read};

use rdd_core::storage::ObjectInfo;
use rdd_core::{Batches, Broadcast, CallSite, Driver, Error, Rdd, Result};

use crate::BinaryOptions;
use crate::base::damage::damaged;
use crate::input::{self, Files, InputFile, RangedReader, batches};

/// A source with one record for each file: its URL, and what `read` makes of it.
pub(crate) fn file_source<T: Send + 'static>(
    driver: &Driver,
    site: CallSite,
    files: &Files,
    min_partitions: Option<usize>,
    read: impl Fn(&RangedReader) -> Result<T> + Clone + Send + Sync + 'static,
) -> Result<Rdd<(String, T)>> {
    let files = input::list(driver, files.without_ranges()?)?;
    let splits = input::cut(driver, files, min_partitions, |_| false);
    Ok(input::source(driver, site, splits, move |_, file| {
        Ok(Batches::from_vec(vec![(file.object().url.clone(), read(&file)?)]))
    }))
}

/// All of a stream that comes from `object`, unless that is more than `limit` bytes.
pub(crate) fn read_whole(stream: impl Read, object: &ObjectInfo, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(object.size.min(limit as u64) as usize);
    let read = stream.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes);
    if read.map_err(|error| Error::from(error).context(&object.url))? > limit {
        let error = Error::invalid_data(format!("{} is longer than {limit} bytes", object.url));
        return Err(error.advice("raise the option `max_record_bytes` to read it as one record"));
    }
    Ok(bytes)
}

pub(crate) fn whole_files(
    driver: &Driver,
    site: CallSite,
    files: &Files,
    options: BinaryOptions,
) -> Result<Rdd<(String, Vec<u8>)>> {
    let limit = Broadcast::new(options.max_record_bytes);
    file_source(driver, site, files, options.min_partitions, move |file| {
        read_whole(file.open(0..file.object().size)?, file.object(), *limit)
    })
}

pub(crate) fn records(
    driver: &Driver,
    site: CallSite,
    files: &Files,
    length: usize,
    options: BinaryOptions,
) -> Result<Rdd<Vec<u8>>> {
    if !(1..=options.max_record_bytes).contains(&length) {
        return Err(Error::invalid_input(format!(
            "the record length is {length}, but it must be from 1 to `max_record_bytes` ({})",
            options.max_record_bytes
        )));
    }
    let mut listed = input::list(driver, files.without_ranges()?)?;
    listed.files.retain(|file| file.object.size > 0);
    let is_cut_short = |file: &InputFile| !file.object.size.is_multiple_of(length as u64);
    if let Some(file) = listed.files.iter().find(|file| is_cut_short(file) && !file.skip_damaged) {
        let ObjectInfo { url, size, .. } = &file.object;
        return Err(Error::invalid_data(format!(
            "{url} has {size} bytes, which is no multiple of the record length {length}"
        )));
    }
    let splits = input::cut(driver, listed, options.min_partitions, |_| true);
    let length = Broadcast::new(length);
    Ok(input::source(driver, site, splits, move |split, file| {
        let length = *length;
        let [start, end] =
            [split.range.start, split.range.end].map(|at| at.next_multiple_of(length as u64));
        let size = split.file.object.size;
        let file = file.open(start.min(size)..end.min(size))?;
        let mut file = BufReader::with_capacity(64 << 10, file);
        let mut records = (start..end).step_by(length).map(move |at| {
            if size - at < length as u64 {
                return Err(damaged(format_args!("its last record has only {} bytes", size - at)));
            }
            let mut record = vec![0; length];
            file.read_exact(&mut record)?;
            Ok((record, length))
        });
        Ok(batches(move || records.next().transpose()))
    }))
}

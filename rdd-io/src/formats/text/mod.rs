//! Text files, as lines or whole.

mod decode;
mod lines;

use std::any::Any;
use std::fmt::{Display, Write as _};
use std::io::{Read, Write};

use encoding_rs::UTF_8;
use rdd_core::{Batches, Broadcast, CallSite, Driver, Emitter, Error, Rdd, Result};

use crate::base::compression::Codec;
use crate::formats::binary;
use crate::input::cuts::Cut;
use crate::input::{self, Files, InputFile, RangedReader, Split, batches};
use crate::{TextOptions, output};
pub(crate) use lines::Lines;

/// The partitions of a line-based source.
pub(crate) fn splits(driver: &Driver, files: &Files, options: &TextOptions) -> Result<Cut<Split>> {
    let is_utf8 = decode::encoding(options)? == UTF_8;
    let mut listed = input::list(driver, files.without_ranges()?)?;
    listed.files.retain(|file| file.object.size > 0);
    listed.files.iter().try_for_each(|file| Codec::of(&file.object.url).map(drop))?;
    let divisible = |file: &InputFile| is_utf8 && matches!(Codec::of(&file.object.url), Ok(None));
    Ok(input::cut(driver, listed, options.min_partitions, divisible))
}

/// A source that reads each split by giving its lines to `reader`.
pub(crate) fn line_source<T: Send + 'static>(
    driver: &Driver,
    site: CallSite,
    files: &Files,
    options: TextOptions,
    reader: impl Fn(Lines, &InputFile) -> Batches<T> + Clone + Send + Sync + 'static,
) -> Result<Rdd<T>> {
    let (splits, options) = (splits(driver, files, &options)?, shared(options));
    Ok(input::source(driver, site, splits, move |split, file| {
        Ok(reader(open_lines(split, &file, &options)?, &split.file))
    }))
}

// These three are not generic, so that they are compiled once, here.
fn shared(options: TextOptions) -> Broadcast<TextOptions> {
    Broadcast::new(options)
}

fn open_lines(
    split: &Split,
    file: &RangedReader,
    options: &Broadcast<TextOptions>,
) -> Result<Lines> {
    Lines::open(file, split.range.clone(), options)
}

pub(crate) fn strings(
    driver: &Driver,
    site: CallSite,
    files: &Files,
    options: TextOptions,
) -> Result<Rdd<String>> {
    map_lines(driver, site, files, options, str::to_owned)
}

pub(crate) fn map_lines<T: Send + 'static>(
    driver: &Driver,
    site: CallSite,
    files: &Files,
    options: TextOptions,
    map: impl Fn(&str) -> T + Clone + Send + Sync + 'static,
) -> Result<Rdd<T>> {
    line_source(driver, site, files, options, move |mut lines, _| {
        let map = map.clone();
        batches(move || lines.read_next(|line| (map(line), line.len())))
    })
}

pub(crate) fn flat_map_lines<T: Send + 'static>(
    driver: &Driver,
    site: CallSite,
    files: &Files,
    options: TextOptions,
    emit: impl Fn(&str, &mut Emitter<T>) + Clone + Send + Sync + 'static,
) -> Result<Rdd<T>> {
    line_source(driver, site, files, options, move |mut lines, _| {
        let emit = emit.clone();
        Batches::from_emitter(move |out| {
            lines.read_next(|line| {
                emit(line, out);
                line.len()
            })
        })
    })
}

/// Each file's URL and text. As in Spark, the text is whole: a UTF-8 byte order mark stays.
pub(crate) fn whole_files(
    driver: &Driver,
    site: CallSite,
    files: &Files,
    options: TextOptions,
) -> Result<Rdd<(String, String)>> {
    decode::encoding(&options)?;
    let min_partitions = options.min_partitions;
    let options = Broadcast::new(options);
    binary::file_source(driver, site, files, min_partitions, move |file| {
        let object = file.object();
        if object.size == 0 {
            return Ok(String::new());
        }
        let text = decode::decode(file, file.open(0..object.size)?, &options)?;
        let mark = if text.skipped > 0 { "\u{feff}" } else { "" };
        let bytes = mark.as_bytes().chain(text.bytes);
        match String::from_utf8(binary::read_whole(bytes, object, options.max_record_bytes)?) {
            Ok(text) => Ok(text),
            Err(error) if options.lossy => {
                Ok(String::from_utf8_lossy(error.as_bytes()).into_owned())
            }
            Err(error) => {
                let place =
                    format!("{}, byte offset {}", object.url, error.utf8_error().valid_up_to());
                Err(decode::undecodable(UTF_8).context(place))
            }
        }
    })
}

pub(crate) fn write<T: Display + Send + 'static>(
    records: Batches<T>,
    file: &mut dyn Write,
) -> Result<()> {
    output::write_records(records, file, |record, buffer: &mut String| {
        match (record as &dyn Any).downcast_ref::<String>() {
            Some(line) => buffer.push_str(line),
            None => write!(buffer, "{record}")
                .map_err(|_| Error::other("a record's `Display` failed"))?,
        }
        buffer.push('\n');
        Ok(())
    })
}

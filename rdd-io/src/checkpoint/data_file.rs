//! Writes and reads the files of one partition, within a task.

use std::fmt;
use std::io::BufWriter;
use std::marker::PhantomData;

use parquet::basic::Compression;
use parquet::file::FOOTER_SIZE;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rdd_core::storage::{Durability, ObjectInfo, ObjectWriter};
use rdd_core::{Batches, Data, Error, ErrorKind, Result, TaskContext};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::checksum::{BLOCK_BYTES, Summing, checked};
use super::manifest::{DataFile, Encoding};
use crate::base::{unique_id, url};
use crate::formats::parquet::buffer_bytes;
use crate::formats::parquet::concatenation::concatenate;
use crate::formats::parquet::encode::{Encoder, pieces};
use crate::formats::parquet::file::ParquetFile;
use crate::formats::parquet::rows::Rows;
use crate::formats::parquet::writer::FileWriter;
use crate::input::{RangedReader, explain_missing};
use crate::output::WRITE_BYTES;
use crate::rows::shape::{Scalar, Shape};

/// Small enough for a reader to fetch and check a row group in one piece.
const ROW_GROUP_BYTES: u64 = 8 << 20;
/// A file of up to this size comes from a distant store whole, with its footer.
const ONE_REQUEST_BYTES: u64 = 4 << 20;
const BINARY: Shape = Shape::Scalar(Scalar::Bytes);

/// Typed columns if the type has any.
pub(super) fn best_encoding(shape: &Shape) -> Encoding {
    Encoder::exact(shape).map_or(Encoding::Binary, |_| Encoding::Columns)
}

/// Writes one file, or two: from the first record that typed columns would not give back exactly,
/// the rest goes to a binary one.
pub(super) fn write<T: Data>(
    task: &TaskContext,
    folder: &str,
    encoding: Encoding,
    durability: Durability,
    records: Batches<T>,
) -> Result<Vec<DataFile>> {
    let start = |encoding| Writer::new(task, folder, encoding, &shape::<T>(encoding));
    let mut writer = start(encoding)?;
    let mut files = Vec::new();
    records.try_for_each_slice(|records| {
        for records in pieces(records) {
            if writer.encoding == Encoding::Columns {
                if let Ok(batch) = writer.encoder.encode(records) {
                    writer.write(&batch)?;
                    continue;
                }
                let typed = std::mem::replace(&mut writer, start(Encoding::Binary)?);
                files.push(typed.commit(task, durability)?);
            }
            let batch = writer.encoder.encode(&Vec::from_iter(records.iter().map(Encoded)))?;
            writer.write(&batch)?;
        }
        Ok(())
    })?;
    files.push(writer.commit(task, durability)?);
    Ok(files)
}

fn shape<T: Data>(encoding: Encoding) -> Shape {
    match encoding {
        Encoding::Columns => Shape::plain::<T>(),
        Encoding::Binary => BINARY,
    }
}

struct Writer {
    name: String,
    encoding: Encoding,
    encoder: Encoder,
    file: FileWriter<Out>,
    rows: u64,
}

impl Writer {
    fn new(task: &TaskContext, folder: &str, encoding: Encoding, shape: &Shape) -> Result<Self> {
        let encoder = Encoder::exact(shape)?;
        let (name, out) = create(task, folder, task.partition_id())?;
        // With no page index, a full read passes through every block, and so finds any damage.
        let properties = WriterProperties::builder()
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true)
            .set_dictionary_enabled(false)
            .set_compression(Compression::SNAPPY)
            .set_max_row_group_bytes(Some(buffer_bytes(task, ROW_GROUP_BYTES) as usize));
        let file = FileWriter::new(out, encoder.schema(), properties)?;
        Ok(Self { name, encoding, encoder, file, rows: 0 })
    }

    fn write(&mut self, batch: &arrow_array::RecordBatch) -> Result<()> {
        self.rows += batch.num_rows() as u64;
        self.file.write(batch)
    }

    fn commit(self, task: &TaskContext, durability: Durability) -> Result<DataFile> {
        let (bytes, crc32) = commit(task, self.file.finish()?, durability)?;
        task.count_records_written(self.rows);
        Ok(DataFile { name: self.name, encoding: self.encoding, rows: self.rows, bytes, crc32 })
    }
}

type Out = BufWriter<Summing<Box<dyn ObjectWriter>>>;

fn create(task: &TaskContext, folder: &str, partition: usize) -> Result<(String, Out)> {
    let name = format!("part-{partition:05}-{}.parquet", unique_id::new()?);
    task.check_cancelled()?;
    let object = task.stores().get(folder)?.create(&url::join(folder, &name))?;
    Ok((name, BufWriter::with_capacity(WRITE_BYTES, Summing::new(object))))
}

/// Gives the file's size and checksums.
fn commit(task: &TaskContext, out: Out, durability: Durability) -> Result<(u64, Vec<u32>)> {
    let (object, bytes, crc32) = out.into_inner().map_err(|error| error.into_error())?.finish();
    task.check_cancelled()?;
    object.commit(durability).map(|()| (bytes, crc32))
}

/// Writes one file with the records of several, which have one encoding.
pub(super) fn join(
    task: &TaskContext,
    folder: &str,
    partition: usize,
    files: &[DataFile],
    durability: Durability,
) -> Result<DataFile> {
    let (name, out) = create(task, folder, partition)?;
    let mut rest = files[1..].iter().map(|file| open_checked(task, folder, file)).peekable();
    let out = concatenate(open_checked(task, folder, &files[0])?, &mut rest, out)?;
    if rest.peek().is_some() {
        return Err(Error::invalid_data("the files of one partition have different columns"));
    }
    let (bytes, crc32) = commit(task, out, durability)?;
    let (encoding, rows) = (files[0].encoding, files.iter().map(|file| file.rows).sum());
    Ok(DataFile { name, encoding, rows, bytes, crc32 })
}

pub(super) fn read<T: Data>(
    task: &TaskContext,
    folder: &str,
    file: &DataFile,
    listed: Option<ObjectInfo>,
) -> Result<Batches<T>> {
    // If it is no longer as it was listed, a new look tells what has become of it.
    let opened = listed.and_then(|object| open_object(task, file, object).ok());
    let opened = opened.map_or_else(|| open_checked(task, folder, file), Ok)?;
    let mut rows = Rows::new(opened, None, &shape::<T>(file.encoding))?;
    let decoded =
        |records: Vec<Encoded<T>>| records.into_iter().map(|Encoded(record)| record).collect();
    Ok(match file.encoding {
        Encoding::Columns => rows.into_records(),
        Encoding::Binary => Batches::from_fn(move |wanted| Ok(rows.read(wanted)?.map(decoded))),
    })
}

fn open_checked(task: &TaskContext, folder: &str, file: &DataFile) -> Result<ParquetFile> {
    let url = url::join(folder, &file.name);
    let found = task.stores().get(&url)?.head(&url)?;
    let object =
        check_size(&url, file, found).map_err(|error| explain_missing(error, &url, task))?;
    open_object(task, file, object)
}

fn open_object(task: &TaskContext, file: &DataFile, object: ObjectInfo) -> Result<ParquetFile> {
    let tail_bytes = match object.size {
        size @ ..=ONE_REQUEST_BYTES if !url::is_local(&object.url) => size,
        // The whole of the last block, since it has to be fetched to be checked.
        size => size.saturating_sub(FOOTER_SIZE as u64) % BLOCK_BYTES + FOOTER_SIZE as u64,
    };
    let reader = checked(RangedReader::new(task, object.into())?, file.crc32.clone());
    Ok(ParquetFile::open(reader, tail_bytes)?.trusted())
}

/// Fails unless `found` could be `file`.
pub(super) fn check_size(
    url: &str,
    file: &DataFile,
    found: Option<ObjectInfo>,
) -> Result<ObjectInfo> {
    match found {
        Some(object) if object.size == file.bytes => Ok(object),
        Some(ObjectInfo { size, .. }) => Err(Error::invalid_data(format!(
            "the checkpoint file {url} is damaged: it has {size} bytes instead of {}",
            file.bytes
        ))),
        None => {
            Err(Error::new(ErrorKind::NotFound, format!("the checkpoint file {url} is missing")))
        }
    }
}

/// A record that serde sees as the bytes of its encoding.
struct Encoded<T>(T);

impl<T: Data> Serialize for Encoded<&T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = rdd_codec::to_vec(self.0).map_err(ser::Error::custom)?;
        // A checkpoint that cannot be read must not replace one that can.
        rdd_codec::from_slice_checked::<T>(&bytes).map_err(ser::Error::custom)?;
        serializer.serialize_bytes(&bytes)
    }
}

impl<'de, T: Data> Deserialize<'de> for Encoded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Decoding(PhantomData)).map(Self)
    }
}

struct Decoding<T>(PhantomData<T>);

impl<T: Data> de::Visitor<'_> for Decoding<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an encoded record")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<T, E> {
        rdd_codec::from_slice_checked(bytes).map_err(E::custom)
    }
}

//! Object files, which hold any `Data` exactly.
//!
//! A file is [`MAGIC`], a version, and frames. A frame is the length and the CRC-32 of its body,
//! and the body: a sequence of records in the stable encoding of `rdd_codec`. An empty frame ends
//! the file. Lengths have 64 bits, the other numbers 32, and all are little-endian.

use std::any::type_name;
use std::io::{self, BufReader, Read, Write};

use rdd_core::{Batches, CallSite, Data, Driver, Error, Rdd, Result};

use crate::base::compression::decompress;
use crate::base::damage;
use crate::base::limit::Limit;
use crate::input::{self, Files};

const MAGIC: [u8; 8] = *b"RDDOBJ\r\n";
const VERSION: u32 = 1;
const TRUSTED_BYTES: u64 = 128 << 20;
const FRAME_RECORDS: usize = 1024;

/// The bytes before a file's first frame, and those of its last.
pub(crate) const ENDS: (u64, u64) = (12, 12);

pub(crate) fn write<T: Data>(records: Batches<T>, file: &mut dyn Write) -> Result<()> {
    file.write_all(&MAGIC)?;
    file.write_all(&VERSION.to_le_bytes())?;
    records.try_for_each_slice(|records| {
        for records in records.chunks(FRAME_RECORDS) {
            let body = rdd_codec::to_vec(records)?;
            // Refuse now, while the records can be made again, a type that reads back otherwise.
            rdd_codec::from_slice_checked::<Vec<T>>(&body)?;
            write_frame(file, &body)?;
        }
        Ok(())
    })?;
    Ok(write_frame(file, &[])?)
}

fn write_frame(file: &mut dyn Write, body: &[u8]) -> io::Result<()> {
    file.write_all(&(body.len() as u64).to_le_bytes())?;
    file.write_all(&crc32fast::hash(body).to_le_bytes())?;
    file.write_all(body)
}

pub(crate) fn source<T: Data>(driver: &Driver, site: CallSite, files: &Files) -> Result<Rdd<T>> {
    let files = input::list(driver, files.without_ranges()?)?;
    let splits = input::cut(driver, files, None, |_| false);
    Ok(input::source(driver, site, splits, |split, file| {
        let url = split.file.object.url.clone();
        let limit = Limit::of(file.task());
        let mut file =
            BufReader::new(decompress(file.open(split.range.clone())?, file.object(), limit)?);
        read_header(&mut file).map_err(|error| error.context(&url))?;
        Ok(Batches::from_fn(move |_| {
            read_records(&mut file, limit).map_err(|error| error.context(&url))
        }))
    }))
}

fn read_header(file: &mut dyn Read) -> Result<()> {
    if read_up_to(file, MAGIC.len() as u64)? != MAGIC {
        return Err(damage::damaged("`save_as_object_file` did not write this file"));
    }
    match u32::from_le_bytes(read_array(file)?) {
        VERSION => Ok(()),
        other => Err(Error::invalid_data(format!("the object file has format version {other}"))
            .advice(format_args!("this build reads version {VERSION}, so use a newer rdd"))),
    }
}

/// The records of the next frame; `None` at the end of the file.
fn read_records<T: Data>(file: &mut dyn Read, limit: Limit) -> Result<Option<Vec<T>>> {
    let body = read_frame(file, limit)?;
    if body.is_empty() {
        return Ok(None);
    }
    rdd_codec::from_slice_checked(&body).map(Some).map_err(|error| {
        Error::from(error).context(format_args!("the records are not of type {}", type_name::<T>()))
    })
}

fn read_frame(file: &mut dyn Read, limit: Limit) -> Result<Vec<u8>> {
    let length = u64::from_le_bytes(read_array(file)?);
    let checksum = u32::from_le_bytes(read_array(file)?);
    // Its records take about as much again. A length that is merely damaged finds no such body.
    let body = read_up_to(file, length.min(limit.bytes() / 2 + 1))?;
    limit.check("a frame of its records", 2 * body.len() as u64)?;
    let ends_early = length == 0 && !read_up_to(file, 1)?.is_empty();
    if body.len() as u64 != length || crc32fast::hash(&body) != checksum || ends_early {
        return Err(damaged());
    }
    Ok(body)
}

fn read_array<const N: usize>(file: &mut dyn Read) -> Result<[u8; N]> {
    read_up_to(file, N as u64)?.try_into().map_err(|_| damaged())
}

/// Takes only what is really there, since a damaged length may be huge.
fn read_up_to(file: &mut dyn Read, length: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(TRUSTED_BYTES) as usize);
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn damaged() -> Error {
    damage::damaged("the object file is damaged or cut short")
}

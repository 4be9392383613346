//! The codecs that are read, and how a file shows which one it has.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use flate2::bufread::{GzDecoder, ZlibDecoder};
use rdd_core::storage::ObjectInfo;
use rdd_core::{Error, Result};

use super::beside::Beside;
use super::framing::{Compressed, HadoopBlocks, Members, NoEnd};
use super::zstandard::Zstandard;
use crate::base::limit::Limit;

/// How much of a file's start tells its format.
pub(crate) const SIGNATURE_BYTES: u64 = 10;
/// A smaller file is not worth a thread.
const LEAST_BYTES_BESIDE: u64 = 128 << 10;
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Codec {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
    Lz4,
    Snappy,
    /// zlib, which Hadoop calls so.
    Deflate,
}

impl Codec {
    /// The codec that a file's name announces.
    pub(crate) fn of(url: &str) -> Result<Option<Self>> {
        let extension = url.rsplit_once('.').map_or("", |(_, extension)| extension);
        Ok(Some(match &*extension.to_ascii_lowercase() {
            "gz" | "gzip" | "bgz" => Self::Gzip,
            "zst" | "zstd" => Self::Zstd,
            "bz2" => Self::Bzip2,
            "xz" => Self::Xz,
            "lz4" => Self::Lz4,
            "snappy" | "sz" => Self::Snappy,
            "deflate" => Self::Deflate,
            "zip" | "7z" => {
                return Err(Error::invalid_input(format!("{url} is an archive"))
                    .advice("unpack it, or compress each of its files as .gz or .zst"));
            }
            _ => return Ok(None),
        }))
    }

    fn by_signature(start: &[u8]) -> Option<Self> {
        Some(match start {
            [0x1f, 0x8b, 8, ..] => Self::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Self::Zstd,
            [b'B', b'Z', b'h', _, rest @ ..] if rest.starts_with(b"1AY&SY") => Self::Bzip2,
            _ if start.starts_with(b"\xfd7zXZ\0") => Self::Xz,
            [0x04, 0x22, 0x4d, 0x18, ..] => Self::Lz4,
            _ if start.starts_with(b"\xff\x06\0\0sNaPpY") => Self::Snappy,
            _ => return None,
        })
    }

    fn name_and_extension(self) -> (&'static str, &'static str) {
        match self {
            Self::Gzip => ("gzip", ".gz"),
            Self::Zstd => ("Zstandard", ".zst"),
            Self::Bzip2 => ("bzip2", ".bz2"),
            Self::Xz => ("xz", ".xz"),
            Self::Lz4 => ("LZ4", ".lz4"),
            Self::Snappy => ("Snappy", ".snappy"),
            Self::Deflate => ("zlib", ".deflate"),
        }
    }

    fn misnamed(self) -> Error {
        let (name, extension) = self.name_and_extension();
        Error::invalid_input(format!("it is compressed with {name}, which its name does not say"))
            .advice(format_args!("give it a name that ends in {extension}"))
    }

    /// Hadoop's LZ4 and Snappy files have the usual extensions, but no signature.
    fn decoder(
        self,
        input: Compressed,
        has_signature: bool,
        limit: Limit,
    ) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Gzip => Members::boxed(input, GzDecoder::new, GzDecoder::into_inner),
            Self::Deflate => Members::boxed(input, ZlibDecoder::new, ZlibDecoder::into_inner),
            Self::Zstd => Box::new(Zstandard::new(input, limit)?),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Xz => {
                let kib = (limit.bytes() >> 10).try_into().unwrap_or(u32::MAX);
                Box::new(lzma_rust2::XzReader::new_mem_limit(input, true, kib))
            }
            Self::Lz4 if has_signature => Members::boxed(
                input,
                |input| lz4_flex::frame::FrameDecoder::new(NoEnd(input)),
                |decoder| decoder.into_inner().0,
            ),
            Self::Lz4 => HadoopBlocks::boxed(input, limit, |block, room| {
                lz4_flex::block::decompress_into(block, room).map_err(io::Error::other)
            }),
            Self::Snappy if has_signature => Box::new(snap::read::FrameDecoder::new(input)),
            Self::Snappy => HadoopBlocks::boxed(input, limit, |block, room| {
                Ok(snap::raw::Decoder::new().decompress(block, room)?)
            }),
        })
    }
}

/// The contents of a file, decompressed if its name says so.
pub(crate) fn decompress(
    mut file: Box<dyn Read + Send>,
    ObjectInfo { url, size, .. }: &ObjectInfo,
    limit: Limit,
) -> Result<Box<dyn Read + Send>> {
    let Some(codec) = Codec::of(url)? else {
        return Ok(file);
    };
    let start = read_signature(&mut file, url)?;
    let signed = Codec::by_signature(&start);
    if let Some(other) = signed.filter(|&signed| signed != codec) {
        return Err(other.misnamed().context(url));
    }
    let file = FromStore(Cursor::new(start).chain(file));
    let input: Box<dyn BufRead + Send> = Box::new(BufReader::with_capacity(BUFFER_BYTES, file));
    let contents = Decompressed(codec.decoder(input, signed.is_some(), limit)?, limit);
    Ok(if *size < LEAST_BYTES_BESIDE {
        Box::new(contents)
    } else {
        Box::new(Beside::start(contents)?)
    })
}

pub(crate) fn read_signature(file: &mut dyn Read, url: &str) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    let read = file.take(SIGNATURE_BYTES).read_to_end(&mut start);
    read.map(|_| start).map_err(|error| Error::from(error).context(url))
}

/// Fails if what should be text starts as another well-known format does.
pub(crate) fn refuse_binary(start: &[u8], url: &str) -> Result<()> {
    let error = match Codec::by_signature(start) {
        Some(codec) => codec.misnamed(),
        None if start.starts_with(b"PAR1\x15") => {
            Error::invalid_input("it is a Parquet file").advice("read it with `parquet_file`")
        }
        None if start.starts_with(b"PK\x03\x04") => {
            Error::invalid_input("it is a zip archive, as a spreadsheet's .xlsx is")
                .advice("unpack it, or export it as CSV")
        }
        None => return Ok(()),
    };
    Err(error.context(url))
}

/// Marks the errors of the store, so that [`Decompressed`] can tell them from a decoder's.
struct FromStore<R>(R);

impl<R: Read> Read for FromStore<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::Interrupted => error,
            _ => Error::from(error).into(),
        })
    }
}

struct Decompressed<R>(R, Limit);

impl<R: Read> Read for Decompressed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            error.downcast::<Error>().unwrap_or_else(|cause| explain(cause, self.1)).into()
        })
    }
}

fn explain(cause: io::Error, limit: Limit) -> Error {
    if cause.kind() == io::ErrorKind::OutOfMemory {
        return limit.refusal("the window of its decoder");
    }
    // The libraries have no kinds of error for a dictionary that the file needs.
    let needs_dictionary =
        ["Dictionary mismatch", "DictionaryNotSupported", "requires a dictionary"];
    if cause.kind() == io::ErrorKind::Unsupported
        || needs_dictionary.iter().any(|words| cause.to_string().contains(words))
    {
        return Error::invalid_input(format!(
            "it is compressed in a way that is not read ({cause})"
        ))
        .advice("compress it again with the usual settings");
    }
    crate::base::damage::damaged(format_args!(
        "it is cut short, damaged or not compressed ({cause})"
    ))
}

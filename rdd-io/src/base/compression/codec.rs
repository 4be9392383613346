//! The codecs that are read, and how a file shows which one it has.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use flate2::bufread::{GzDecoder, ZlibDecoder};
use rdd_core::{Error, Result};

use super::framing::{HadoopBlocks, Input, Members, NoEnd};

/// How much of a file's start tells its format.
pub(crate) const SIGNATURE_BYTES: u64 = 10;
/// What `zstd --long=31` needs. Memory is taken only as a file uses it.
const ZSTD_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };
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
    fn decoder(self, input: Input, has_signature: bool) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Gzip => Members::boxed(input, GzDecoder::new, GzDecoder::into_inner),
            Self::Deflate => Members::boxed(input, ZlibDecoder::new, ZlibDecoder::into_inner),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new(input, true)),
            Self::Lz4 if has_signature => Members::boxed(
                input,
                |input| lz4_flex::frame::FrameDecoder::new(NoEnd(input)),
                |decoder| decoder.into_inner().0,
            ),
            Self::Lz4 => HadoopBlocks::boxed(input, |block, room| {
                lz4_flex::block::decompress_into(block, room).map_err(io::Error::other)
            }),
            Self::Snappy if has_signature => Box::new(snap::read::FrameDecoder::new(input)),
            Self::Snappy => HadoopBlocks::boxed(input, |block, room| {
                Ok(snap::raw::Decoder::new().decompress(block, room)?)
            }),
        })
    }
}

/// The contents of a file, decompressed if its name says so.
pub(crate) fn decompress(
    mut file: Box<dyn Read + Send>,
    url: &str,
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
    Ok(Box::new(Decompressed(codec.decoder(input, signed.is_some())?)))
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

struct Decompressed<R>(R);

impl<R: Read> Read for Decompressed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(buffer)
            .map_err(|error| error.downcast::<Error>().unwrap_or_else(explain).into())
    }
}

fn explain(cause: io::Error) -> Error {
    use io::ErrorKind::{OutOfMemory, Unsupported};
    // The libraries have no kinds of error for a dictionary that the file needs.
    let needs_dictionary =
        ["Dictionary mismatch", "DictionaryNotSupported", "requires a dictionary"];
    if matches!(cause.kind(), Unsupported | OutOfMemory)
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

//! Files that are compressed as a whole.

use std::io::{self, Read, Write};

use rdd_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// How output is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Compression {
    /// Not at all.
    None,
    /// With gzip, which every tool reads.
    Gzip,
    /// With Zstandard, which is several times as fast as gzip.
    Zstd,
}

impl Compression {
    /// The compression that a file's name announces.
    pub(crate) fn of(url: &str) -> Result<Self> {
        let extension = url.rsplit_once('.').map_or("", |(_, extension)| extension);
        match &*extension.to_ascii_lowercase() {
            "gz" | "gzip" => Ok(Self::Gzip),
            "zst" | "zstd" => Ok(Self::Zstd),
            "bz2" | "xz" | "lz4" | "snappy" | "deflate" | "zip" | "7z" => {
                Err(Error::invalid_input(format!("{url} is compressed in an unsupported way"))
                    .advice("unpack it, or compress it as .gz or .zst"))
            }
            _ => Ok(Self::None),
        }
    }

    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
        }
    }

    pub(crate) fn decompress(self, file: Box<dyn Read + Send>) -> Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::None => file,
            Self::Gzip => Box::new(Decompressed(flate2::read::MultiGzDecoder::new(file))),
            Self::Zstd => Box::new(Decompressed(zstd::Decoder::new(file)?)),
        })
    }

    /// Compresses into `file` what `fill` writes.
    pub(crate) fn compress(
        self,
        file: &mut dyn Write,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::None => fill(file)?,
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(file, Default::default());
                fill(&mut encoder)?;
                encoder.finish()?;
            }
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                fill(&mut encoder)?;
                encoder.finish()?;
            }
        }
        Ok(())
    }
}

/// Tells a decoder's own errors from those of the store below it.
struct Decompressed<R>(R);

impl<R: Read> Read for Decompressed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let explain = |cause| {
            Error::invalid_data(format!("it is cut short, damaged or not compressed ({cause})"))
        };
        Ok(self
            .0
            .read(buffer)
            .map_err(|error| error.downcast::<Error>().unwrap_or_else(explain))?)
    }
}

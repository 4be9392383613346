//! Files that are compressed as a whole.

mod beside;
mod codec;
mod framing;
mod zstandard;

use std::io::Write;

use rdd_core::Result;
use serde::{Deserialize, Serialize};

pub(crate) use codec::{Codec, SIGNATURE_BYTES, decompress, read_signature, refuse_binary};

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
    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
        }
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

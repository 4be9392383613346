//! The small file that says what a named checkpoint consists of.

use rdd_core::Result;
use serde::{Deserialize, Serialize};

use super::{checksum, document};
use crate::base::unique_id;

const FORMAT: &str = "rdd-checkpoint";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub generation: String,
    /// The text of the records' `Shape`.
    pub record_type: String,
    /// Set if keys were placed by hash: tells which program would place them alike.
    pub hashed_by: Option<String>,
    /// One for each partition, in order.
    pub files: Vec<DataFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct DataFile {
    pub name: String,
    pub encoding: Encoding,
    pub rows: u64,
    pub bytes: u64,
    /// One for each block of the file.
    pub crc32: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Encoding {
    /// Typed columns.
    Columns,
    /// One binary column, with each record as `rdd_codec::to_vec` writes it.
    Binary,
}

impl Manifest {
    pub fn encode(&self) -> Result<Vec<u8>> {
        document::encode(FORMAT, self)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let manifest: Self = document::decode(FORMAT, bytes)?;
        if !unique_id::is_valid(&manifest.generation)
            || !manifest.files.iter().all(DataFile::is_valid)
        {
            return Err(document::damaged("it lists an impossible file"));
        }
        Ok(manifest)
    }
}

impl DataFile {
    pub fn is_valid(&self) -> bool {
        self.name.starts_with("part-")
            && !self.name.contains(['/', '\\'])
            && self.crc32.len() as u64 == self.bytes.div_ceil(checksum::BLOCK_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn manifest() -> Manifest {
        let name = "part-00000-0123456789abcdef.parquet".into();
        Manifest {
            generation: "0123456789abcdef".into(),
            record_type: "(i64, string)".into(),
            hashed_by: None,
            files: vec![DataFile {
                name,
                encoding: Encoding::Columns,
                rows: 3,
                bytes: 700,
                crc32: vec![7],
            }],
        }
    }

    #[test]
    fn every_flipped_bit_and_every_cut_is_an_error() {
        let bytes = manifest().encode().unwrap();
        assert_eq!(Manifest::decode(&bytes).unwrap(), manifest());
        for at in 0..bytes.len() {
            assert!(Manifest::decode(&bytes[..at]).is_err(), "cut at {at}");
            for bit in 0..8 {
                let mut flipped = bytes.clone();
                flipped[at] ^= 1 << bit;
                assert!(Manifest::decode(&flipped).is_err(), "bit {bit} of byte {at}");
            }
        }
    }

    /// The checksum is made to fit, so that the bytes reach the parser.
    #[test]
    fn arbitrary_bytes_give_an_error_or_a_valid_manifest() {
        let mut random = rand_pcg::Pcg64::seed_from_u64(4);
        let nested = "[".repeat(10_000);
        let pieces =
            ["/", "..", "\"", "9999999999", "-", "{\"x\":", "\n", "\u{0}", "null", &nested];
        let mut accepted = 0;
        for _ in 0..5_000 {
            let mut body = document::line(&manifest()).unwrap();
            for _ in 0..random.random_range(1..4) {
                let start = random.random_range(0..body.len());
                let end = body.len().min(start + random.random_range(0..3));
                match pieces.get(random.random_range(0..2 * pieces.len())) {
                    Some(piece) => drop(body.splice(start..end, piece.bytes())),
                    None => body[start] = random.random(),
                }
            }
            assert!(Manifest::decode(&body).is_err());
            if let Ok(decoded) = Manifest::decode(&document::with_header(FORMAT, body).unwrap()) {
                accepted += 1;
                assert!(!decoded.generation.contains(['/', '.']));
                assert!(
                    decoded
                        .files
                        .iter()
                        .all(|file| !file.name.contains('/') && file.bytes <= 1 << 20)
                );
            }
        }
        assert!(accepted > 0);
    }
}

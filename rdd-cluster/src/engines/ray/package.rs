//! The two zip files of a job, which Ray unpacks on each node that runs a task of it.

use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rdd_core::{Error, Result};
use serde_json::json;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::ExecutorSpec;
use crate::engines::Size;

pub const SHRINK_ADVICE: &str = "build it with --release and `strip = true` in [profile.release], \
    and read large data from storage instead of embedding it; or put it on the nodes yourself and \
    use listen://";

/// Ray takes 100 MiB, of which this leaves a little for the zip's directory.
const UPLOAD_LIMIT: u64 = (100 << 20) - (64 << 10);
const COPY_STEP: u64 = 1 << 20;

type Zip = ZipWriter<Cursor<Vec<u8>>>;

/// The job's working folder, which all runs of one build share.
pub fn of_executable(path: &Path) -> Result<Vec<u8>> {
    pack_within(UPLOAD_LIMIT, path)
        .map_err(|error| error.context(format_args!("packing {}", path.display())))
}

fn pack_within(limit: u64, path: &Path) -> Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let size = file.metadata()?.len();
    // Inside a data centre, compressing takes longer than sending.
    let method = if size < limit { CompressionMethod::Stored } else { CompressionMethod::Deflated };
    let mut zip = Zip::new(Cursor::default());
    start_file(&mut zip, "executor", 0o755, method)?;
    while io::copy(&mut (&mut file).take(COPY_STEP), &mut zip)? > 0 {
        if zip.get_ref().is_some_and(|written| written.position() > limit) {
            return Err(Error::invalid_input(format!(
                "the executable has {} MiB, and even compressed it is past Ray's upload limit \
                 of 100 MiB",
                size >> 20
            ))
            .advice(SHRINK_ADVICE));
        }
    }
    finish(zip)
}

/// The Python package `rdd_job`, with all that it must know about one context.
pub fn of_context(spec: &ExecutorSpec, size: Size) -> Result<Vec<u8>> {
    // As bytes, because an argument need not be UTF-8.
    let arguments: Vec<&[u8]> = spec.arguments().iter().map(|text| text.as_bytes()).collect();
    let settings = json!({
        "executors": size.executors,
        "cores": size.cores,
        "memory": spec.memory(),
        "arguments": arguments,
        "variables": spec.variables(),
    });
    let mut zip = Zip::new(Cursor::default());
    for (name, text) in [
        ("rdd_job/__init__.py", include_str!("job.py")),
        ("rdd_job/settings.json", &settings.to_string()),
        ("rdd_job/secret", spec.secret().expose()),
    ] {
        start_file(&mut zip, name, 0o600, CompressionMethod::Stored)?;
        zip.write_all(text.as_bytes())?;
    }
    finish(zip)
}

fn start_file(zip: &mut Zip, name: &str, mode: u32, method: CompressionMethod) -> Result<()> {
    let options = SimpleFileOptions::default().unix_permissions(mode).compression_method(method);
    let fastest = (method == CompressionMethod::Deflated).then_some(1);
    zip.start_file(name, options.compression_level(fastest)).map_err(Error::other)
}

fn finish(zip: Zip) -> Result<Vec<u8>> {
    Ok(zip.finish().map_err(Error::other)?.into_inner())
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_pcg::Pcg64;

    use super::*;

    const LIMIT: usize = 256 << 10;

    fn packed(executable: &[u8]) -> Result<Vec<u8>> {
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(executable)?;
        pack_within(LIMIT as u64, file.path())
    }

    #[test]
    fn a_large_executable_is_compressed_to_fit() {
        let executable = b"debug information ".repeat(LIMIT / 9);
        let zip = packed(&executable).unwrap();
        assert!(zip.len() < LIMIT);
        let mut zip = zip::ZipArchive::new(Cursor::new(zip)).unwrap();
        let file = zip.by_name("executor").unwrap();
        assert_eq!(file.unix_mode(), Some(0o100755));
        assert!(io::read_to_string(file).unwrap().as_bytes() == executable);
    }

    #[test]
    fn one_that_still_does_not_fit_gets_advice() {
        let mut executable = vec![0; 2 * LIMIT];
        Pcg64::seed_from_u64(1).fill_bytes(&mut executable);
        let error = packed(&executable).unwrap_err().to_string();
        assert!(error.contains("upload limit") && error.contains("--release"), "{error}");
    }
}

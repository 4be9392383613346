//! The file that `srun` broadcasts: a shell script with the executable behind it.
//!
//! The executable alone will not do. `srun` takes an argument `:` for the start of another job,
//! and it leaves what it has broadcast on the node.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{self, Command};

use rdd_core::plumbing::settings;
use rdd_core::{Error, Result};

use crate::ExecutorSpec;
use crate::variables::{EXECUTOR_CORES, SECRET, SLURM_DIR};

const DEFAULT_FOLDER: &str = "/tmp";
const RUN: &str = include_str!("run.sh");

pub struct Bundle {
    /// It has no name, so nothing is left of it however the driver ends.
    file: File,
    /// Where it goes on a node.
    folder: PathBuf,
}

impl Bundle {
    pub fn new(spec: &ExecutorSpec, cores: usize) -> Result<Self> {
        let folder = settings::path(SLURM_DIR)?.unwrap_or_else(|| DEFAULT_FOLDER.into());
        let write = || -> io::Result<File> {
            let mut file = tempfile::tempfile()?;
            file.set_permissions(Permissions::from_mode(0o700))?;
            file.write_all(&script(spec, cores))?;
            io::copy(&mut File::open(spec.executable())?, &mut file)?;
            Ok(file)
        };
        let copying = "copying the executable to the temporary folder (TMPDIR)";
        let file = write().map_err(|error| Error::from(error).context(copying))?;
        Ok(Self { file, folder: std::path::absolute(folder)? })
    }

    /// Ends the arguments of `srun`, so that it runs a copy with that name.
    pub fn broadcast(&self, srun: &mut Command, name: &str) {
        srun.arg(format!("--bcast={}", self.folder.join(name).display()));
        srun.arg(format!("/proc/{}/fd/{}", process::id(), self.file.as_raw_fd()));
    }
}

/// Sets the variables and arguments for `run.sh`, which follows.
fn script(spec: &ExecutorSpec, cores: usize) -> Vec<u8> {
    let cores = cores.to_string();
    let own = [(EXECUTOR_CORES, cores.as_str()), (SECRET, spec.secret().expose())];
    let given = spec.variables().iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let mut script = b"#!/bin/sh\n".to_vec();
    for (name, value) in given.chain(own) {
        script
            .extend([b"export ", name.as_bytes(), b"=", &quoted(value.as_bytes()), b"\n"].concat());
    }
    script.extend(b"set --");
    for argument in spec.arguments() {
        script.push(b' ');
        script.extend(quoted(argument.as_bytes()));
    }
    script.extend(format!("\n{RUN}").as_bytes());
    // The executable begins on the line after this one.
    let lines = script.iter().filter(|&&byte| byte == b'\n').count();
    script.extend(format!("run {} \"$@\"\n", lines + 2).as_bytes());
    script
}

/// Between single quotes, no byte but the quote means anything to the shell.
fn quoted(text: &[u8]) -> Vec<u8> {
    let pieces: Vec<&[u8]> = text.split(|&byte| byte == b'\'').collect();
    [b"'", &pieces.join(&b"'\\''"[..])[..], b"'"].concat()
}

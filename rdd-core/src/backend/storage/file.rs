//! Ends the writing of a local file so that no failure goes unseen.

use std::fs::File;
use std::io;

/// Syncs and closes a file that was written, and reports the errors that a drop would ignore.
///
/// NFS, quotas and mounted object stores may report a failed write only then. A file system that
/// cannot sync is no error.
pub fn close_file(file: File) -> io::Result<()> {
    sync_file(&file)?;
    close(file)
}

/// Syncs a file, if its file system can. A failed write is reported only once, so an error from
/// here counts even if [`close_file`] then succeeds.
pub fn sync_file(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|error| if cannot_sync(&error) { Ok(()) } else { Err(error) })
}

#[cfg(unix)]
fn cannot_sync(error: &io::Error) -> bool {
    let refusals = [libc::EINVAL, libc::ENOSYS, libc::ENOTSUP, libc::EOPNOTSUPP, libc::ENOTTY];
    error.raw_os_error().is_some_and(|code| refusals.contains(&code))
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn close(file: File) -> io::Result<()> {
    // SAFETY: `into_raw_fd` gives up the descriptor, so this is the only time that it is closed.
    match unsafe { libc::close(std::os::fd::IntoRawFd::into_raw_fd(file)) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(not(unix))]
fn cannot_sync(error: &io::Error) -> bool {
    // Windows' ERROR_INVALID_FUNCTION and ERROR_NOT_SUPPORTED.
    matches!(error.raw_os_error(), Some(1 | 50))
}

/// Windows reports a failed write when the file is synced, and not when it is closed.
#[cfg(not(unix))]
fn close(_: File) -> io::Result<()> {
    Ok(())
}

//! Turns users' paths into the URLs that stores take.

use std::path::{self, Path};

use rdd_core::{Error, Result};

/// The whole URL of a path, with no `/` at its end. A local one becomes an absolute path, since
/// executors may run in other folders.
pub fn resolve(path: &Path) -> Result<String> {
    let text = as_text(path)?;
    let local = match text.split_once("://") {
        Some(("file", rest)) => rest.strip_prefix("localhost").filter(is_absolute).unwrap_or(rest),
        Some((scheme, rest)) if !scheme.contains('/') => {
            return Ok(format!("{scheme}://{}", rest.trim_end_matches('/')));
        }
        _ => text.strip_prefix("file:").filter(is_absolute).unwrap_or(text),
    };
    // On Windows, `file:///C:/data` is `C:/data`.
    let has_drive = |rest: &&str| cfg!(windows) && Path::new(rest).is_absolute();
    let absolute = path::absolute(local.strip_prefix('/').filter(has_drive).unwrap_or(local))
        .map_err(|error| Error::invalid_input(format!("cannot use the path {text:?}: {error}")))?;
    Ok(as_text(absolute.components().as_path())?.replace(path::MAIN_SEPARATOR, "/"))
}

fn is_absolute(path: &&str) -> bool {
    path.starts_with('/')
}

fn as_text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| {
        Error::invalid_input(format!("the path {} is not UTF-8", path.display()))
            .advice("rename it")
    })
}

pub(crate) fn is_local(url: &str) -> bool {
    Path::new(url).is_absolute()
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.strip_suffix('/').unwrap_or(folder))
}

/// The folder and the name of an object.
pub(crate) fn split(url: &str) -> (&str, &str) {
    url.rsplit_once('/').unwrap_or(("", url))
}

pub(crate) fn file_name(url: &str) -> &str {
    split(url).1
}

/// The part of `url` that lies below `folder`.
pub(crate) fn relative<'a>(folder: &str, url: &'a str) -> &'a str {
    url.strip_prefix(folder).unwrap_or(url).trim_start_matches('/')
}

/// Whether `url` lies within `folder`, at any depth.
pub(crate) fn is_below(folder: &str, url: &str) -> bool {
    let folder = folder.strip_suffix('/').unwrap_or(folder);
    url.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}

/// `a`, `a/b` and `a/b/c` for `a/b/c`; nothing for the empty path.
pub(crate) fn steps(path: &str) -> impl Iterator<Item = &str> {
    let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
    folders.chain([path]).filter(|step| !step.is_empty())
}

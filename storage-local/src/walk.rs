//! Lists folders.

use std::fs;
use std::path::Path;

use rdd_core::storage::{Listing, ObjectInfo};
use rdd_core::{Error, Result};

use crate::{describe, failed, if_present};

/// The regular files below `folder`, or `None` if it is no folder.
pub(crate) fn files_below(
    folder: &str,
    wanted: &dyn Fn(&str) -> bool,
) -> Result<Option<Vec<ObjectInfo>>> {
    let Some(mut found) = level(folder, "")? else {
        return Ok(None);
    };
    while let Some(subfolder) = found.folders.pop() {
        if wanted(&subfolder) {
            add_level(&mut found, &subfolder, "")?;
        }
    }
    found.into_objects(wanted).map(Some)
}

/// The entries of `folder` whose names start with `prefix`, or `None` if it is no folder.
pub(crate) fn level(folder: &str, prefix: &str) -> Result<Option<Listing>> {
    let mut found = Listing::default();
    Ok(add_level(&mut found, folder, prefix)?.then_some(found))
}

/// Returns whether the folder exists.
fn add_level(found: &mut Listing, folder: &str, prefix: &str) -> Result<bool> {
    // Without the slash, `C:` would be that drive's working folder.
    let base = format!("{}/", folder.trim_end_matches('/'));
    let Some(entries) = if_present(fs::read_dir(&base)).map_err(failed("list", folder))? else {
        return Ok(false);
    };
    for entry in entries {
        let name = entry.map_err(failed("list", folder))?.file_name();
        let text = name.to_string_lossy();
        if !text.starts_with(prefix) {
            continue;
        }
        let url = format!("{base}{text}");
        let added =
            match name.to_str() {
                Some(_) => add_entry(found, &url),
                None => Err(Error::invalid_input(format!("the name of {url} is not UTF-8"))
                    .advice("rename it")),
            };
        found.unreadable.extend(added.err().map(|error| (url, error)));
    }
    Ok(true)
}

fn add_entry(found: &mut Listing, url: &str) -> Result<()> {
    let path = Path::new(url);
    match fs::metadata(path) {
        Ok(entry) if entry.is_file() => found.objects.push(describe(url, &entry)?),
        Ok(entry) if entry.is_dir() && !path.is_symlink() => found.folders.push(url.to_owned()),
        Ok(entry) if entry.is_dir() && !leads_back(path) => {
            found.folders.push(url.to_owned());
            found.links.push(url.to_owned());
        }
        // A broken link may stand for data, unlike an entry that was deleted just now.
        Err(error) if path.is_symlink() => return Err(failed("follow", url)(error)),
        other => _ = if_present(other).map_err(failed("read", url))?,
    }
    Ok(())
}

/// Whether the link `path` leads to a folder that holds it, so that following it would never end.
fn leads_back(path: &Path) -> bool {
    let Ok(target) = fs::canonicalize(path) else {
        return false;
    };
    // What precedes a `..` does not hold the link.
    let steps = path.ancestors().zip(path.ancestors().skip(1));
    (steps.take_while(|(inner, _)| !inner.ends_with("..")))
        .any(|(_, outer)| fs::canonicalize(outer).is_ok_and(|real| real.starts_with(&target)))
}

//! Lists the files below a folder.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use rdd_core::storage::ObjectInfo;
use rdd_core::{Error, Result};

use crate::{describe, failed, if_present};

/// The regular files below `folder`, or `None` if it is no folder.
pub(crate) fn files_below(
    folder: &str,
    wanted: &dyn Fn(&str) -> bool,
) -> Result<Option<Vec<ObjectInfo>>> {
    let mut walk = Walk { wanted, ancestors: HashSet::new(), files: Vec::new() };
    Ok(walk.visit_folder(folder)?.then_some(walk.files))
}

struct Walk<'a> {
    wanted: &'a dyn Fn(&str) -> bool,
    /// The real paths of the folders being visited, so that a link back to one is not followed.
    ancestors: HashSet<PathBuf>,
    files: Vec<ObjectInfo>,
}

impl Walk<'_> {
    /// Returns whether the folder exists.
    fn visit_folder(&mut self, folder: &str) -> Result<bool> {
        let opened = fs::canonicalize(folder).and_then(|real| Ok((fs::read_dir(&real)?, real)));
        let Some((entries, real)) = if_present(opened).map_err(failed("list", folder))? else {
            return Ok(false);
        };
        if self.ancestors.insert(real.clone()) {
            for entry in entries {
                let name = entry.map_err(failed("list", folder))?.file_name();
                self.visit_entry(&Path::new(folder).join(name))?;
            }
            self.ancestors.remove(&real);
        }
        Ok(true)
    }

    fn visit_entry(&mut self, path: &Path) -> Result<()> {
        let url = path.to_string_lossy();
        let wanted = (self.wanted)(&url);
        match (path.to_str(), fs::metadata(path)) {
            (Some(_), Ok(entry)) if entry.is_file() => self.files.push(describe(&url, &entry)?),
            _ if !wanted => {}
            (None, _) => {
                let error = Error::invalid_input(format!("the name of {url} is not UTF-8"));
                return Err(error.advice("rename it"));
            }
            (_, Ok(entry)) if entry.is_dir() => _ = self.visit_folder(&url)?,
            // A broken link may stand for data, unlike an entry that was deleted just now.
            (_, Err(error)) if path.is_symlink() => return Err(failed("follow", &url)(error)),
            (_, other) => _ = if_present(other).map_err(failed("read", &url))?,
        }
        Ok(())
    }
}

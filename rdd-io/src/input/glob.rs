//! Patterns such as `logs/2024-*/{web,db}.log`.

use globset::{GlobBuilder, GlobMatcher};
use rdd_core::storage::CheckpointStorage;
use rdd_core::{Error, Result};

const SPECIAL: [char; 4] = ['*', '?', '[', '{'];

/// A plain folder, and a pattern for the paths below it.
pub(super) struct Glob {
    base: String,
    whole: GlobMatcher,
    /// The pattern for each level, for as many levels as have one of their own.
    levels: Vec<GlobMatcher>,
}

impl Glob {
    /// `None` if the URL holds no pattern.
    pub(super) fn parse(store: &dyn CheckpointStorage, url: &str) -> Result<Option<Self>> {
        let Some(start) = pattern_start(store, url)? else {
            return Ok(None);
        };
        let (base, pattern) = (&url[..(start - 1).max(1)], &url[start..]);
        let whole = matcher(pattern).map_err(|error| {
            Error::invalid_input(format!("{url} is no file, no folder and no valid glob: {error}"))
        })?;
        let levels = pattern.split('/').take_while(|level| !level.contains("**"));
        let levels = levels.map_while(|level| matcher(level).ok()).collect();
        Ok(Some(Self { base: base.to_owned(), whole, levels }))
    }

    pub(super) fn base(&self) -> &str {
        &self.base
    }

    /// Whether the pattern matches a file below the base, or one of the file's folders.
    pub(super) fn matches(&self, file: &str) -> bool {
        let folders = file.match_indices('/').map(|(end, _)| &file[..end]);
        folders.chain([file]).any(|path| self.whole.is_match(path))
    }

    pub(super) fn may_match_below(&self, folder: &str) -> bool {
        self.levels.iter().zip(folder.split('/')).all(|(level, name)| level.is_match(name))
    }
}

/// Where the first name with a pattern starts. A folder that really has such a name is plain.
fn pattern_start(store: &dyn CheckpointStorage, url: &str) -> Result<Option<usize>> {
    for (slash, _) in url.match_indices('/') {
        let start = slash + 1;
        let end = url[start..].find('/').map_or(url.len(), |length| start + length);
        if url[start..end].contains(SPECIAL) && store.list(&url[..end], &|_| false)?.is_none() {
            return Ok(Some(start));
        }
    }
    Ok(None)
}

fn matcher(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build()?;
    Ok(glob.compile_matcher())
}

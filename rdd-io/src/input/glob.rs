//! Patterns such as `logs/2024-*/{web,db}.log`.

use globset::{GlobBuilder, GlobMatcher};
use rdd_core::storage::CheckpointStorage;
use rdd_core::{Error, Result};

use crate::base::url;

const SPECIAL: [char; 4] = ['*', '?', '[', '{'];

/// A plain folder, and a pattern for the paths below it.
pub(super) struct Glob {
    base: String,
    pattern: String,
    whole: GlobMatcher,
    /// Each piece of the pattern between slashes; `None` if braces reach beyond it.
    pieces: Vec<Option<GlobMatcher>>,
    /// How many of the pieces stand for one level each.
    levels: usize,
}

impl Glob {
    /// `None` if the URL holds no pattern.
    pub(super) fn parse(store: &dyn CheckpointStorage, url: &str) -> Result<Option<Self>> {
        let Some(start) = pattern_start(store, url)? else {
            return Ok(None);
        };
        let (base, pattern) = (url[..(start - 1).max(1)].to_owned(), &url[start..]);
        let whole = matcher(pattern).map_err(|error| {
            Error::invalid_input(format!("{url} is no file, no folder and no valid glob: {error}"))
        })?;
        let pieces = Vec::from_iter(pattern.split('/').map(|piece| matcher(piece).ok()));
        let levels = (pattern.split('/').zip(&pieces))
            .take_while(|(text, piece)| piece.is_some() && !text.contains("**"))
            .count();
        Ok(Some(Self { base, pattern: pattern.to_owned(), whole, pieces, levels }))
    }

    pub(super) fn base(&self) -> &str {
        &self.base
    }

    /// What every name that it matches in the base starts with.
    pub(super) fn name_prefix(&self) -> &str {
        self.pattern.split(|c| SPECIAL.contains(&c) || c == '\\').next().unwrap_or_default()
    }

    /// Whether the pattern matches a file below the base, or one of the file's folders.
    pub(super) fn matches(&self, file: &str) -> bool {
        url::steps(file).any(|path| self.whole.is_match(path))
    }

    pub(super) fn may_match_below(&self, folder: &str) -> bool {
        let levels = self.pieces[..self.levels].iter().flatten();
        levels.zip(folder.split('/')).all(|(level, name)| level.is_match(name))
    }

    /// Whether a level at this depth or below it is likely to turn folders down.
    pub(super) fn is_choosy_from(&self, depth: usize) -> bool {
        let mut levels = self.pattern.split('/').take(self.levels).skip(depth);
        levels.any(|level| level != "*" && !level.starts_with("*."))
    }

    /// Whether the pattern spells out the first character of the last name in `step`, which is
    /// `file` or one of its folders.
    pub(super) fn spells(&self, file: &str, step: &str) -> bool {
        let start = step.len() - url::file_name(step).len();
        url::steps(file).any(|path| path.len() > start && spells(&self.whole, path, start))
    }

    pub(super) fn may_spell(&self, name: &str) -> bool {
        self.pieces.iter().any(|piece| piece.as_ref().is_none_or(|piece| spells(piece, name, 0)))
    }
}

/// Whether `path` matches only with the ASCII character at `start`, and not by a wildcard there.
fn spells(pattern: &GlobMatcher, path: &str, start: usize) -> bool {
    let with_stranger = |rest: usize| format!("{}\u{1}{}", &path[..start], &path[rest..]);
    pattern.is_match(path)
        && !pattern.is_match(with_stranger(start))
        && !pattern.is_match(with_stranger(start + 1))
}

/// Where the first name with a pattern starts. A folder that really has such a name is plain.
fn pattern_start(store: &dyn CheckpointStorage, url: &str) -> Result<Option<usize>> {
    for step in url::steps(url) {
        let name = url::file_name(step);
        if name.contains(SPECIAL) && store.list_level(step, "")?.is_none() {
            return Ok(Some(step.len() - name.len()).filter(|start| *start > 0));
        }
    }
    Ok(None)
}

fn matcher(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build()?;
    Ok(glob.compile_matcher())
}

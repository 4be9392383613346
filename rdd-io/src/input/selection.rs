//! Which names below a folder a source takes.

use super::glob::Glob;
use super::partition_filters::PartitionFilters;
use crate::base::url;
use crate::tables::{Route, names};

/// Paths are relative to `base`.
pub(super) struct Selection<'a> {
    pub base: &'a str,
    pub glob: Option<&'a Glob>,
    pub filters: &'a PartitionFilters<'a>,
    pub include_hidden: bool,
}

impl Selection<'_> {
    /// Whether the path that was given stands for a file, hidden or not.
    pub(super) fn covers(&self, file: &str) -> bool {
        self.glob.is_none_or(|glob| glob.matches(file))
    }

    /// Whether a file is left out for its name, or for that of one of its folders.
    pub(super) fn hides(&self, file: &str) -> bool {
        let is_hidden = |step: &str| {
            names::is_hidden(url::file_name(step), step.len() < file.len())
                && !self.glob.is_some_and(|glob| glob.spells(file, step))
        };
        names::is_never_data(url::file_name(file))
            || (!self.include_hidden && url::steps(file).any(is_hidden))
    }

    /// Whether a folder is left out for its name alone.
    pub(super) fn hides_folder(&self, folder: &str) -> bool {
        let name = url::file_name(folder);
        let is_asked_for =
            || self.include_hidden || self.glob.is_some_and(|glob| glob.may_spell(name));
        self.may_cover_below(folder)
            && (names::is_never_data(name) || (names::is_hidden(name, true) && !is_asked_for()))
    }

    fn may_cover_below(&self, folder: &str) -> bool {
        self.glob.is_none_or(|glob| glob.may_match_below(folder))
    }
}

impl Route for Selection<'_> {
    fn enters(&self, folder: &str) -> bool {
        self.may_cover_below(folder)
            && !self.hides_folder(folder)
            && self.filters.accept(url::file_name(folder))
    }

    fn prunes_below(&self, folder: &str) -> bool {
        self.filters.look_below(&url::join(self.base, folder))
            || self.glob.is_some_and(|glob| glob.is_choosy_from(url::steps(folder).count()))
    }

    fn name_prefix(&self) -> &str {
        self.glob.map_or("", Glob::name_prefix)
    }
}
